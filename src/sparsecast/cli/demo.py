"""`demo`: the whole product on the ECG and the photograph that PyWavelets ships."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import sparsecast as sc

from . import options, paths, report

_SNR_DB, _TARGET_DB = 30, -20
_ECG_RATE, _PHOTO_RATE = 0.4, 0.25
_ECG_DRAWS = 16
_SIDE, _PICTURE_RATE = 256, 0.05
_PICTURE_SNR_DB = 15  # a noisy detector; with a clean one, random patterns may be the best


def demo(
    plot: Annotated[Path, Option("--plot", "--out", help="Where to save the picture.")] = Path(
        "sparsecast-demo.png"
    ),
    save_data: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Only save ecg.csv and photo.png, to try the other commands on."),
    ] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Predict, plan, measure and recover a real ECG and a photograph.

    \b
    Examples:
      sparsecast demo
      sparsecast demo --save-data samples
    """
    import numpy as np
    import pywt

    ecg, camera = pywt.data.ecg().astype(float), pywt.data.camera()
    if save_data:
        _save_data(save_data, {"ecg.csv": ecg, "photo.png": _shrunk(camera, 64)})
        return
    paths.check_outputs([], plot=plot)
    rng, photo = np.random.default_rng(seed), _shrunk(camera, _SIDE)
    with report.working("predicting, measuring and solving"):
        checks = _theory_against_solver("ECG", ecg, _ECG_RATE, _ECG_DRAWS, rng)
        checks += _theory_against_solver("photograph", photo, _PHOTO_RATE, 1, rng)
    with report.working("planning and recovering"):
        plans, estimates = zip(
            *(_planned(ecg, estimator, rng) for estimator in ("l1", "recover")), strict=True
        )
        pictures = _rivals(photo, rng)
    recoveries = [{"method": name, "achieved_nmse_db": _error_db(x, photo)} for name, x in pictures.items()]
    if as_json:
        report.print_json({"predictions": checks, "plans": plans, "photograph": recoveries})
    else:
        report.print_table(checks, f"Predict: the certified LASSO at the theory's lam, at {_SNR_DB} dB SNR")
        report.print_table(
            list(plans), f"Plan: {_TARGET_DB} dB on the ECG's {ecg.size} samples, in 90% of draws"
        )
        report.print_table(
            recoveries,
            f"Recover: the photograph at a rate of {_PICTURE_RATE:.0%} and {_PICTURE_SNR_DB} dB SNR",
        )
    _draw(plot, ecg, plans[1], estimates[1], photo, pictures)


def _shrunk(picture: Any, side: int) -> Any:
    return picture.reshape(side, len(picture) // side, side, -1).mean(axis=(1, 3))


def _save_data(folder: Path, samples: dict[str, Any]) -> None:
    for name in samples:
        if (folder / name).exists():
            raise ValueError(f"{folder / name} exists already; give --save-data another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for name, values in samples.items():
        sc.files.write(folder / name, values)
        report.note(f"saved {folder / name}")


def _error_db(estimate: Any, truth: Any) -> float:
    from ..metrics import measured_nmse_db

    return float(measured_nmse_db(estimate, truth, about_mean=True))


def _lasso(A: Any, x: Any, prediction: Any, rng: Any) -> Any:
    """The estimate from readings of `x` less its mean, with the mean put back."""
    y = A @ (x - x.mean()).ravel() + prediction.noise_var**0.5 * rng.standard_normal(A.shape[0])
    return sc.solve(A, y, prediction.lam, basis="sym8", shape=x.shape).x.reshape(x.shape) + x.mean()


def _theory_against_solver(name: str, x: Any, rate: float, draws: int, rng: Any) -> list[report.Row]:
    import numpy as np

    n, m, rows = x.size, round(rate * x.size), []
    gaussian = sc.Gaussian(m / n)
    sensing: dict[str, Any] = {"Gaussian": (gaussian, lambda: gaussian.sample(n, rng=rng))}
    if x.ndim == 2:  # the matrix itself would take 8 GiB
        spectrum = gaussian.eigenvalues(m)
        sensing = {"Gaussian spectrum": (gaussian, lambda: sc.operators.with_spectrum(n, spectrum, rng=rng))}
    sensing["orthogonal"] = sc.RowOrthogonal(m / n), lambda: sc.operators.dct(n, m, rng=rng)
    for kind, (ensemble, draw) in sensing.items():
        prediction = sc.predict(sc.Empirical(x, "sym8"), ensemble, snr_db=_SNR_DB)
        achieved = _error_db(np.array([_lasso(draw(), x, prediction, rng) for _ in range(draws)]), x)
        row = {"signal": name, "sensing": kind, "readings": m, "draws": draws}
        rows.append(row | {"predicted_nmse_db": prediction.nmse_db, "achieved_nmse_db": achieved})
    return rows


def _planned(x: Any, estimator: str, rng: Any) -> tuple[report.Row, Any]:
    design = sc.plan(x, target_nmse_db=_TARGET_DB, snr_db=_SNR_DB, estimator=estimator)
    A = design.operator(rng)
    estimate = design.solve(A, A @ x + design.noise_var**0.5 * rng.standard_normal(design.measurements)).x
    row = {"estimator": design.estimator, "sampling": design.sampling, "readings": design.measurements}
    return row | {
        "planned_nmse_db": design.prediction.nmse_db,
        "achieved_nmse_db": _error_db(estimate, x),
    }, estimate


def _rivals(x: Any, rng: Any) -> dict[str, Any]:
    """The picture by three kinds of pattern at one count. The plan sees only PyWavelets' other pictures."""
    import numpy as np
    import pywt

    examples = [_shrunk(own, _SIDE) for own in (pywt.data.ascent(), pywt.data.aero())]
    n, m = x.size, round(_PICTURE_RATE * x.size)
    deviation = (x.var() * n / m * 10 ** (-_PICTURE_SNR_DB / 10)) ** 0.5
    design = sc.plan(
        examples, measurements=m, noise_var=deviation**2, estimator="recover", sampling="multilevel"
    )
    radius = np.hypot(*np.indices(x.shape))
    lowest = sc.operators.dct(x.shape, mask=radius.argsort(axis=None).argsort().reshape(x.shape) < m)
    scrambled = sc.operators.dct(n, m, rng=rng)

    def read(A: Any, scale: float = 1.0) -> Any:
        return A @ x.ravel() + scale * deviation * rng.standard_normal(m)

    return {
        "random patterns": sc.recover(scrambled, read(scrambled), shape=x.shape).x,
        "lowest DCT, inverted": (lowest.H @ read(lowest, (m / n) ** 0.5)).reshape(x.shape),
        "planned patterns": design.solve(design.operator(), read(design.operator())).x.reshape(x.shape),
    }


def _draw(
    path: Path, ecg: Any, plan: report.Row, estimate: Any, photo: Any, pictures: dict[str, Any]
) -> None:
    with report.picture(path, (12, 6)) as figure:
        top, bottom = figure.subfigures(2, 1, height_ratios=[2, 3])
        title = (
            f"An ECG of {ecg.size} samples from {plan['readings']} readings: planned for {_TARGET_DB} dB, "
        )
        title += f"achieved {plan['achieved_nmse_db']:.1f} dB"
        sc.plots.signal(estimate, top.subplots(), truth=ecg, title=title).legend(loc=(0.25, 0.82), ncols=2)
        first, *others = bottom.subplots(1, 4)
        sc.plots.signal(photo, first, title="the photograph")
        for ax, (name, x) in zip(others, pictures.items(), strict=True):
            sc.plots.signal(
                x, ax, truth=photo, title=f"{name}, {_PICTURE_RATE:.0%}: {_error_db(x, photo):.1f} dB"
            )
