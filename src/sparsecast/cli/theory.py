"""`predict` and `simulate`."""

from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import sparsecast as sc

from . import options, paths, report

_FIELDS = ("lam", "mse", "mse_db", "nmse_db", "optimal_mse", "support_fraction", "stable")
_READOUT_FIELDS = ("equivalent_noise_var", "mse", "mse_db", "nmse_db")


def predict(
    density: options.Density = None,
    blocks: options.Blocks = None,
    nonzero: options.Nonzero = None,
    group: options.Group = 1,
    examples: options.Examples = None,
    basis: options.Basis = None,
    complex_: options.Complex = False,
    ensemble: options.EnsembleName = "gaussian",
    rate: options.Rate = None,
    kappa: options.Kappa = None,
    matrix: options.Matrix = None,
    noise_var: options.NoiseVar = None,
    snr_db: options.SnrDb = None,
    readout: options.Readout = None,
    bits: options.Bits = None,
    exposure: options.Exposure = None,
    background: options.Background = 0.0,
    estimator: options.Estimator = None,
    l1_ratio: options.L1Ratio = 0.5,
    lam: Annotated[
        str | None, Option(metavar="NUMBER", help="The penalty's weight. By default, the best.")
    ] = None,
    critical_rate: Annotated[
        bool, Option("--critical-rate", help="Give the least rate for exact recovery with no noise.")
    ] = False,
    trajectory: Annotated[
        bool, Option("--trajectory", help="Give message passing's error at each iteration.")
    ] = False,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """What the error will be, from theory.

    Any NUMBER may be a list (0.1,0.2) or a range (0.1:0.9:9, or 1e-4:1:9:log) to sweep over.

    \b
    Examples:
      sparsecast predict --density 0.1 --rate 0.5 --snr-db 20
      sparsecast predict --example ecg.csv --ensemble row-orthogonal --rate 0.2:0.8:7 --snr-db 30 --plot p.png
      sparsecast predict --density 0.1 --rate 0.5 --bits 1:6:6
      sparsecast predict --density 0.05:0.5:10 --critical-rate
    """
    import numpy as np

    paths.check_outputs([*(examples or []), matrix], plot=plot)
    points, swept = options.sweep(
        bits=bits, exposure=exposure, density=density, kappa=kappa, noise_var=noise_var, snr_db=snr_db,
        rate=rate, lam=lam,
    )  # fmt: skip
    _require_one_question(plot, swept, trajectory, critical_rate or readout or bits or exposure)
    penalty, rows = options.penalty_model(estimator, l1_ratio, group=group), []
    A = paths.read_matrix(matrix)[0] if matrix and not critical_rate else None
    # All else broadcasts, so one call serves each readout.
    for _, run in groupby(points, lambda point: (point.get("bits"), point.get("exposure"))):
        alike = list(run)
        varying = [name for name in swept if name not in ("bits", "exposure")]
        grid: dict[str, Any] = alike[0] | {name: np.array([own[name] for own in alike]) for name in varying}
        signal = options.signal_model(
            grid.get("density"), blocks, examples, basis, complex_, nonzero=nonzero, group=group
        )
        recording = options.readout_model(readout, grid, background)
        if critical_rate:
            _require_noiseless(grid, matrix, recording)
            kind = options.ensemble_model(ensemble, grid | {"rate": 1}, signal, None)
            fields = {"critical_rate": sc.critical_rate(signal, estimator=penalty or "l1", ensemble=kind)}
        else:
            kind = options.ensemble_model(ensemble, grid, signal, A)
            settings = {name: grid.get(name) for name in ("noise_var", "snr_db", "lam")}
            prediction = sc.predict(signal, kind, estimator=penalty, readout=recording, **settings)
            if trajectory:
                _show_trajectory({"mse": prediction.trajectory}, prediction, plot, as_json)
                return
            fields = {name: getattr(prediction, name) for name in (_READOUT_FIELDS if recording else _FIELDS)}
        rows += [
            point | {name: np.ravel(own)[at] for name, own in fields.items()}
            for at, point in enumerate(alike)
        ]
    report.print_rows(rows, as_json)
    if plot:
        report.plot_sweep(plot, rows, swept, {"critical_rate" if critical_rate else "nmse_db": False})


def simulate(
    n: Annotated[str | None, Option("--n", metavar="NUMBER", help="The signal's length.")] = None,
    density: options.Density = None,
    blocks: options.Blocks = None,
    nonzero: options.Nonzero = None,
    group: options.Group = 1,
    examples: options.Examples = None,
    basis: options.Basis = None,
    complex_: options.Complex = False,
    ensemble: options.EnsembleName = "gaussian",
    rate: options.Rate = None,
    kappa: options.Kappa = None,
    matrix: options.Matrix = None,
    noise_var: options.NoiseVar = None,
    snr_db: options.SnrDb = None,
    readout: options.Readout = None,
    bits: options.Bits = None,
    exposure: options.Exposure = None,
    background: options.Background = 0.0,
    estimator: options.Estimator = None,
    l1_ratio: options.L1Ratio = 0.5,
    lam: Annotated[
        str | None, Option(metavar="NUMBER", help="The penalty's weight, or 'oracle'. By default, the best.")
    ] = None,
    critical_rate: Annotated[
        bool, Option("--critical-rate", help="Remove rows until noiseless basis pursuit fails.")
    ] = False,
    trajectory: Annotated[
        bool, Option("--trajectory", help="Run message passing, and give each iteration's error.")
    ] = False,
    target_nmse_db: Annotated[float | None, Option(help="The error that counts as a success.")] = None,
    trials: Annotated[
        int | None, Option(help="Signals to draw at each point: 1000, or 10 for a trajectory.")
    ] = None,
    seed: options.Seed = 0,
    checkpoint: Annotated[Path | None, Option(help="Keep progress in this file, and resume from it.")] = None,
    scheduler: options.Scheduler = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Measure the error by experiment, beside the theory's answer.

    Any NUMBER may be a list (0.1,0.2) or a range (0.1:0.9:9, or 1e-4:1:9:log) to sweep over.

    \b
    Examples:
      sparsecast simulate --n 200 --density 0.1 --rate 0.5 --snr-db 20
      sparsecast simulate --n 200 --density 0.1 --rate 0.3:0.7:5 --noise-var 0.01 --plot check.png
      sparsecast simulate --n 30 --density 0.5 --critical-rate --trials 100000 --checkpoint run.npz
    """
    paths.check_outputs([*(examples or []), matrix], plot=plot, checkpoint=checkpoint)
    fixed_lam = lam if lam == "oracle" else None
    points, swept = options.sweep(
        bits=bits, exposure=exposure, density=density, kappa=kappa, noise_var=noise_var, snr_db=snr_db,
        rate=rate, n=n, lam=None if fixed_lam else lam,
    )  # fmt: skip
    _require_one_question(plot, swept, trajectory, critical_rate or readout or bits or exposure or fixed_lam)
    if n is None and (matrix is None or critical_rate):
        raise ValueError("give --n, the length of the signal")
    A, rows = paths.read_matrix(matrix)[0] if matrix else None, []
    with options.executor(scheduler) as executor:
        for at, point in enumerate(points, 1):
            signal = options.signal_model(
                point.get("density"), blocks, examples, basis, complex_, nonzero=nonzero, group=group
            )
            recording = options.readout_model(readout, point, background)
            size: Any = round(point["n"]) if n else None
            own_file = checkpoint.with_stem(f"{checkpoint.stem}-{at}") if checkpoint and swept else checkpoint
            run: dict[str, Any] = {
                "trials": 1000 if trials is None else trials,
                "rng": seed,
                "executor": executor,
                "checkpoint": own_file,
            }
            penalty = options.penalty_model(estimator, l1_ratio, group=group)
            if trajectory:
                found: Any = sc.simulate_trajectory(
                    signal, options.ensemble_model(ensemble, point, signal, A), size,
                    estimator=penalty or "l1", trials=10 if trials is None else trials, rng=seed,
                    **{name: point.get(name) for name in ("noise_var", "snr_db", "lam")},
                )  # fmt: skip
                _show_trajectory({"mse": found.mse, "predicted_mse": found.predicted}, found, plot, as_json)
                return
            if critical_rate:
                _require_noiseless(point, matrix, recording)
                if estimator not in (None, "l1"):
                    raise ValueError(
                        "simulate --critical-rate is for l1; for another estimator, sweep --rate"
                    )
                kind = options.ensemble_model(ensemble, point | {"rate": 1}, signal, None)
                found = sc.simulate_critical_rate(signal, size, ensemble=kind, **run)
                row = {"n": size, "critical_rate": found.rate, "stderr": found.stderr}
                row["predicted"] = sc.critical_rate(signal, ensemble=kind)
            else:
                run |= {name: point.get(name) for name in ("noise_var", "snr_db")}
                run |= {"lam": point.get("lam", fixed_lam), "target_nmse_db": target_nmse_db}
                kind = options.ensemble_model(ensemble, point, signal, A)
                result = sc.simulate(
                    signal,
                    kind,
                    size,
                    estimator=penalty,
                    readout=recording,
                    **run,
                )
                row = {name: getattr(result, name) for name in ("n", "lam", "mse", "mse_stderr", "nmse_db")}
                row["predicted_nmse_db"] = result.prediction and result.prediction.nmse_db
                if target_nmse_db is not None or point.get("noise_var") == 0:
                    row["success_rate"] = result.success_rate
            rows.append(point | row)
    report.print_rows(rows, as_json)
    if plot:
        measured, predicted = (
            ("critical_rate", "predicted") if critical_rate else ("nmse_db", "predicted_nmse_db")
        )
        report.plot_sweep(plot, rows, swept, {measured: True, predicted: False})


def _require_one_question(plot: Path | None, swept: list[str], trajectory: bool, other: Any) -> None:
    if not trajectory:
        report.require_sweep(plot, swept)
    elif swept or other:
        raise ValueError(
            "--trajectory is for one setting; leave out sweeps, readouts, the oracle and --critical-rate"
        )


def _show_trajectory(columns: dict[str, Any], result: Any, plot: Path | None, as_json: bool) -> None:
    steps = enumerate(zip(*columns.values(), strict=True))
    report.print_rows(
        [{"iteration": at, **dict(zip(columns, own, strict=True))} for at, own in steps], as_json
    )
    if plot:
        with report.picture(plot, (7, 4.5)) as figure:
            sc.plots.trajectory(result, figure.subplots())


def _require_noiseless(point: dict[str, Any], matrix: str | None, readout: Any) -> None:
    if matrix or readout or point.keys() & {"rate", "noise_var", "snr_db", "lam"}:
        raise ValueError(
            "--critical-rate finds the rate with no noise; leave out the rate, matrix, noise, readout and lam"
        )
