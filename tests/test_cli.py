import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from judges import error_db
from PIL import Image
from pytest import approx
from scipy.io import wavfile

import sparsecast as sc
from sparsecast.cli import main, report


@pytest.fixture
def files(run, system):
    A, x, y = system
    np.savetxt("A.csv", A, delimiter=",")
    np.savetxt("y.csv", y[None], delimiter=";")
    return x


def test_predict_and_its_sweeps(run):
    point = run("predict --blocks 0.4,0 --ensemble t-orthogonal --noise-var 0.0630957344")
    assert point["mse_db"] == approx(-12.682842, abs=1e-5)
    rows = run("predict --density 0.1,0.2 --rate 0.3:0.7:3 --snr-db 20 --plot p.svg")
    assert (
        rows[4]["mse"] == approx(sc.predict(sc.Sparse(0.2), sc.Gaussian(0.5), snr_db=20).mse)
        and Path("p.svg").exists()
    )
    assert run("predict --density 0.5 --critical-rate")["critical_rate"] == approx(0.8313, abs=1e-4)


def test_simulate_gives_the_librarys_answer(run):
    rows = run(
        "simulate --n 40,60 --density 0.1 --rate 0.5 --snr-db 20 --trials 100 --checkpoint c.npz --plot p.png"
    )
    assert (
        rows[1]["mse"] == sc.simulate(sc.Sparse(0.1), sc.Gaussian(0.5), 60, snr_db=20, trials=100, rng=0).mse
    )


def test_simulate_on_a_scheduler(run):
    from distributed import LocalCluster

    line = "simulate --n 20 --density 0.5 --critical-rate --trials 500"
    with LocalCluster(
        n_workers=1, host="127.0.0.1", protocol="tcp", processes=False, dashboard_address=None
    ) as cluster:
        assert run(f"{line} --scheduler {cluster.scheduler_address}") == run(line)


def test_solve_and_recover(run, files):
    assert run("solve A.csv y.csv --lam 0 --out x.npy")["certified"] and np.load("x.npy") == approx(
        files, abs=1e-7
    )
    assert np.shape(run("solve A.csv y.csv --lam 0.01:1:4:log --plot p.png")["x"]) == (100, 4)
    assert run("recover A.csv y.csv --truth x.npy --intervals i.csv --plot x.png")["nmse_db"] < -60
    assert sc.files.read("i.csv").shape == (100, 2)


def test_an_image_in_matlabs_order(run, photo):
    image, A = photo[::2, 8:56:2], sc.Gaussian(0.6).sample(768, rng=0)
    sc.files.write("A.mat", A)
    sc.files.write("y.csv", A @ image.ravel("F"))
    run("recover A.mat y.csv --shape 32x24 --order F --out x.png")
    assert error_db(sc.files.read("x.png"), image) < -15


@pytest.mark.parametrize(
    ("sample", "target", "patterns", "export"),
    [("ecg.csv", -20, "any", "A.csv"), ("photo.png", -15, "masks", "A.tif")],
)
def test_the_hardware_round_trip(run, sample, target, patterns, export):
    run("demo --save-data .")
    options = f"--target-nmse-db {target} --snr-db 30 --patterns {patterns}"
    plan = run(f"plan --example {sample} {options} --out d.npz --export {export} --schedule s.csv")
    run(f"measure {export} {sample} --noise-var {plan['noise_var']} --out y.csv")
    assert run(f"recover d.npz y.csv --truth {sample}")["nmse_db"] < target
    assert run(f"solve d.npz y.csv --truth {sample}")["nmse_db"] == approx(plan["mean_nmse_db"], abs=1.2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("solve A.csv y.csv", "give --lam"),
        ("solve A.csv y.csv --lam 0.1 --out ./y.csv", "already uses"),
        ("solve A.csv y.csv --lam 0.1 --out nowhere/x.npy", "folder"),
        ("solve A.csv y.csv --lam much", "--lam is 'much'"),
        ("solve y.csv A.csv --lam 1", "makes 1 readings"),
        ("solve A.csv y.csv --lam 1 --penalty l1+", "--penalty is"),
        ("solve A.csv y.csv --lam 1 --penalty group", "go together"),
        ("solve A.csv y.csv --lam 1 --loss huber", "huber:0.5"),
        ("solve A.csv y.csv --lam 1 --loss poisson", "count"),
        ("solve A.csv y.csv --lam 1 --bounds 1", "LOW,HIGH"),
        ("solve A.csv y.csv --lam 1 --sample-weight A.csv", "needs 40 weights"),
        ("recover A.csv missing.csv", "missing.csv does not exist"),
        ("recover A.csv y.csv --shape 7x7", "product"),
        ("predict --density 0.1 --rate 0.5", "--noise-var and --snr-db"),
        ("plan --density 0.1 --n 100 --target-nmse-db -50 --snr-db 5", "best reachable"),
        ("reproduce figure-9", "must be one of"),
    ],
)
def test_a_mistake_exits_with_2_and_a_message(run, files, line, message):
    assert message in run(line, status=2)


def test_binary_patterns_are_plus_and_minus_one_and_keep_their_basis(run, ecg):
    sc.files.write("ecg.csv", ecg + 5000)
    plan = run(
        "plan --example ecg.csv --measurements 256 --snr-db 30 --patterns binary --out d.npz --export A.npy"
    )
    shown = np.load("A.npy") > 0
    sc.files.write("y.csv", shown @ (ecg + 5000) - ~shown @ (ecg + 5000))
    for lam in ("auto", plan["lam"]):
        assert run(f"solve d.npz y.csv --lam {lam} --truth ecg.csv --plot x.png")["nmse_db"] < -14
    assert "goes first" in run("recover y.csv d.npz", status=2)


def test_channels_are_not_taken_for_an_image(run, rng):
    sc.files.write("leads.csv", rng.standard_normal((500, 12)))
    assert "leads.csv:NUMBER" in run("predict --example leads.csv --rate 0.5 --snr-db 20", status=2)


def test_a_sweep_goes_on_past_an_unreachable_target(run):
    rows = run("plan --density 0.05 --n 300 --target-nmse-db -50,-15 --snr-db 30 --plot p.png")
    assert [row["measurements"] is None for row in rows] == [True, False]


def test_measurements_is_a_budget_with_noise_and_the_converse_with_a_target(run):
    signal = "plan --density 0.05 --n 300 --measurements 100"
    limit = run(f"{signal} --target-nmse-db -15")
    plan = run(f"{signal} --snr-db {limit['snr_db']} --out d.npz --plot p.png")
    assert plan["measurements"] == 100 and sc.load("d.npz").target_nmse_db == approx(-15, abs=0.2)
    assert Path("p.png").exists() and "not both" in run(f"{signal} --snr-db 9 --target-nmse-db -5", status=2)


def test_a_missed_tolerance_exits_with_1(run, files):
    assert "no closer than" in run(
        "solve A.csv y.csv --lam 1e-19 --tol 1e-14 --max-seconds 0.5 --out x.npy", status=1
    )


def test_reproduce(run):
    rows = run("reproduce ensembles-1 ensembles-5 lp-1 lp-2a --out figures")
    assert [row["ours"] for row in rows] == approx([row["paper"] for row in rows], abs=1e-4)
    assert len(list(Path("figures").iterdir())) == 9


def test_the_demo_achieves_what_it_predicts(run, monkeypatch):
    monkeypatch.setattr(sys.modules["sparsecast.cli.demo"], "_SIDE", 128)  # for speed
    result = run("demo")
    for row in result["predictions"]:
        assert row["achieved_nmse_db"] == approx(
            row["predicted_nmse_db"], abs=1 if row["signal"] == "ECG" else 0.5
        )
    lasso, best = result["plans"]
    assert max(best["readings"], lasso["readings"]) < 250 and best["achieved_nmse_db"] < -19
    *rivals, planned = (row["achieved_nmse_db"] for row in result["photograph"])
    assert planned < min(rivals) - 0.5
    assert Path("sparsecast-demo.png").exists()


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import sparsecast.cli", "numpy"),
        ("import sparsecast as s; s.predict(s.Sparse(0.1), s.Gaussian(0.5), snr_db=9)", "numba"),
    ],
)
def test_slow_imports_wait_until_they_are_needed(code, unwanted):
    subprocess.run(
        [sys.executable, "-c", f"{code}; import sys; assert {unwanted!r} not in sys.modules"], check=True
    )


def test_a_colour_photograph_makes_the_round_trip(run, photo):
    picture = np.uint8(np.stack([photo, photo.T, 255 - photo], axis=-1)[::2, 8:56:2])
    Image.fromarray(picture).save("photo.png")
    run("plan --example photo.png --colour --target-nmse-db -15 --snr-db 30 --out d.npz")
    run("measure d.npz photo.png --colour --out y.xlsx")
    assert (
        max(run("recover d.npz y.xlsx --colour --truth photo.png --out x.bmp --plot p.png")["nmse_db"]) < -14
    )
    assert error_db(1.0 * np.asarray(Image.open("x.bmp")), 1.0 * picture) < -14
    run("measure d.npz photo.png --out grey.csv")
    assert "measure with --colour" in run("recover d.npz grey.csv --colour", status=2)


def test_a_sound_makes_the_round_trip_at_its_own_rate(run):
    t = np.arange(1024) / 11_025
    clip = np.exp(-20 * t) * (0.5 * np.sin(2 * np.pi * 440 * t) + 0.2 * np.sin(2 * np.pi * 1320 * t))
    wavfile.write("clip.wav", 11_025, np.int16(clip * 2**15))
    run("plan --example clip.wav --basis dct --target-nmse-db -20 --snr-db 40 --out d.npz")
    run("measure d.npz clip.wav --out y.csv")
    run("recover d.npz y.csv --out x.wav")
    rate, samples = wavfile.read("x.wav")
    assert rate == 11_025 and error_db(samples, clip) < -19


def test_a_sound_needs_one_rate(run, files):
    assert "give --sample-rate" in run("solve A.csv y.csv --lam 0.1 --out x.wav", status=2)
    wavfile.write("y.wav", 300, sc.files.read("y.csv").ravel())
    for option, rate in [("", 300), ("--sample-rate 750", 750)]:
        run(f"solve A.csv y.wav --lam 0.1 --out x.wav {option}")
        assert wavfile.read("x.wav")[0] == rate


def test_time_is_dropped_from_the_readings_but_not_from_the_matrix(run):
    t = np.linspace(0, 1, 12)
    np.savetxt("A.csv", np.c_[t, t**2], delimiter=",", header="t,t2", comments="")
    np.savetxt("y.csv", np.c_[t, 3 * t - t**2], delimiter=",", header="Second,Volt", comments="")
    assert run("solve A.csv y.csv --lam 1e-9")["x"] == approx([3, -1], abs=1e-4)


def test_users_text_is_shown_as_text(run, files):
    Path("odd.csv").write_text("1.5\n\x1b[2J\n2.5\n")
    Path("word.csv").write_text("1.5,1\nsee noise_var here,1\n2.5,1\n")
    Path("my noise_var run.csv").write_text("1.5\n2.5\n")
    assert r"'\x1b[2J'" in run("solve A.csv odd.csv --lam 1", status=2)
    assert r"\x1b[31m.csv does not exist" in run("solve A.csv '\x1b[31m.csv' --lam 1", status=2)
    assert "'see noise_var here'" in run("solve A.csv word.csv --lam 1", status=2)
    assert "my noise_var run.csv has shape" in run("solve A.csv 'my noise_var run.csv' --lam 1", status=2)


def test_a_table_is_never_cut_or_marked_up(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "10")
    report.print_table(
        [{"name": "[red]a[/red] :smile:\x1b", "value": 1.234567e-100}, {"name": "b", "value": 2}]
    )
    assert capsys.readouterr().out.splitlines()[2:] == [
        r"[red]a[/red] :smile:\x1b  1.23457e-100",
        r"b                                    2",
    ]


def test_a_windows_code_page_prints(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", stdout := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    with pytest.raises(SystemExit) as caught:
        main(["reproduce", "ensembles-5", "--out", str(tmp_path)])
    stdout.seek(0)
    assert caught.value.code == 0 and r"\u03bb" in stdout.read()


@pytest.mark.parametrize("verb", ["solve", "recover"])
def test_the_readings_that_exist_are_used_once_the_user_says_so(verb, run):
    design, x = sc.plan(sc.Sparse(0.1), 128, rng=0), np.zeros(128)
    design.save("d.npz")
    x[[3, 50, 90]] = 1.5, -2, 1
    lines = [repr(value) for value in (design.operator() @ x).tolist()][:-5]
    lines[1] = lines[7] = ""
    Path("y.csv").write_text("\n".join(lines))
    assert "add --missing" in run(f"{verb} d.npz y.csv", status=2)
    assert run(f"{verb} d.npz y.csv --missing")["x"] == approx(x, abs=1e-3)  # a shift would lose x whole


@pytest.mark.parametrize(
    ("line", "arguments"),
    [
        ("--loss absolute", lambda w: {"loss": "absolute"}),
        (
            "--loss huber:1e-2 --sample-weight w.csv",
            lambda w: {"loss": sc.HuberLoss(0.01), "sample_weight": w},
        ),
        ("--bounds -1,0.5", lambda w: {"bounds": (-1, 0.5)}),
        ("--bounds ,labels.npy", lambda w: {"bounds": (None, np.arange(100) % 7)}),
        ("--groups 4", lambda w: {"penalty": sc.GroupL1(4)}),
        ("--groups labels.npy --shape 20x5", lambda w: {"penalty": sc.GroupL1(np.arange(100) % 7)}),
        ("--penalty invariant:haar", lambda w: {"penalty": sc.L1(basis="haar", invariant=True)}),
        (
            "--penalty 'l1:dct + 5e-1*tv' --shape 4x5x5 --order F",
            lambda w: {"penalty": sc.L1(basis="dct") + 0.5 * sc.TV(), "shape": (4, 5, 5), "order": "F"},
        ),
    ],
)
def test_solves_options_are_the_librarys_arguments(line, arguments, run, files, system, rng):
    np.savetxt("w.csv", weights := rng.uniform(0, 3, 40))
    np.save("labels.npy", np.arange(100) % 7)
    expected = sc.solve(system[0], system[2], 0.1, **arguments(weights))
    assert run(f"solve A.csv y.csv --lam 0.1 {line}")["objective"] == approx(expected.objective, rel=1e-5)


def test_joint_sparsity(run, system, files):
    np.save("y.npy", y := np.outer(system[2], [1, -0.1]))
    expected = sc.solve(system[0], y, 0.1, penalty=sc.GroupL1()).x
    assert np.array(run("solve A.csv y.npy --lam 0.1 --penalty joint")["x"]) == approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["x.npy", "x.csv", "x.tif", "x.mat"])
def test_a_volume_out_of_time_is_saved_and_can_be_taken_up(name, run, files):
    line = "solve A.csv y.csv --lam 0.01 --penalty tv --shape 4x5x5 --order F"
    assert "raise --max-seconds" in run(f"{line} --max-seconds 1e-9 --out {name}", status=1)
    cold = run(f"{line} --x0 {name} --out done_{name}")
    assert run(f"{line} --x0 done_{name} --tol 1e-2")["iterations"] < cold["iterations"]
