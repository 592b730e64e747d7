"""`solve` and `recover`: from a matrix and readings to a signal."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import sparsecast as sc

from . import costs, options, paths, report
from .job import Job

MatrixFile = Annotated[
    str, Argument(metavar="A", help="The matrix, or a design. data.mat:phi picks a variable.")
]
ReadingsFile = Annotated[str, Argument(metavar="Y", help="The readings, with one signal to a column.")]
Shape = Annotated[
    str | None, Option(metavar="SIDES", help="The signal is an image or a volume: 33x33, 16x64x64.")
]
Order = Annotated[Literal["C", "F"], Option(help="The image is flattened by rows (C), or as in MATLAB (F).")]
Real = Annotated[bool, Option("--real", help="The signal is real, although the readings are complex.")]
Missing = Annotated[
    bool, Option("--missing", help="The run stopped early, or some readings are blank: use those that exist.")
]
Out = Annotated[Path | None, Option(help="Where to save the signal.")]
Truth = Annotated[str | None, Option(metavar="FILE", help="The true signal, to measure the error against.")]


def solve(
    matrix: MatrixFile,
    readings: ReadingsFile,
    lam: Annotated[
        str | None,
        Option(metavar="NUMBER", help="The penalty's weight: a number, a list, a range, 0 or 'auto'."),
    ] = None,
    residual: Annotated[
        float | None, Option(help="In place of --lam, the largest ||y - A x|| to allow.")
    ] = None,
    penalty: Annotated[
        str | None,
        Option(metavar="COST", help=f"c(x): {costs.PENALTIES}, or a sum: 'l1:db4 + 0.5*tv'. By default, l1."),
    ] = None,
    l1_ratio: options.L1Ratio = 0.5,
    weights: Annotated[str | None, Option(metavar="FILE", help="One weight for each unknown.")] = None,
    groups: Annotated[
        str | None, Option(metavar="SIZE|FILE", help="For the group penalty: a size, or each entry's label.")
    ] = None,
    loss: Annotated[str, Option(metavar="NAME", help=f"The misfit: {costs.LOSSES}.")] = "squared",
    sample_weight: Annotated[str | None, Option(metavar="FILE", help="One weight for each reading.")] = None,
    bounds: Annotated[
        str | None, Option(metavar="LOW,HIGH", help="On the signal. Each is a number, a file or left out.")
    ] = None,
    nonnegative: options.Nonnegative = False,
    basis: options.Basis = None,
    shape: Shape = None,
    order: Order = "C",
    real: Real = False,
    tol: Annotated[float, Option(help="The relative duality gap to reach.")] = 1e-6,
    x0: Annotated[str | None, Option(metavar="FILE", help="A first guess at the signal.")] = None,
    max_seconds: Annotated[
        float | None, Option(help="Stop after so long, save the uncertified signal, and exit with 1.")
    ] = None,
    missing: Missing = False,
    colour: options.Colour = False,
    truth: Truth = None,
    out: Out = None,
    sample_rate: options.SampleRate = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Minimise 0.5 ||y - A x||^2 + lam c(x), or the same with another loss, with a certificate.

    With a design it runs the estimator that was planned, at another weight if --lam or --residual is given.
    Any option that changes the problem makes the design a mere matrix.

    \b
    Examples:
      sparsecast solve A.csv y.csv --lam 0.1 --out x.npy
      sparsecast solve data.mat:A data.mat:y --lam auto --basis sym8 --out x.csv
      sparsecast solve A.npy y.csv --shape 16x64x64 --penalty 'l1:db4 + 0.5*tv' --bounds 0,1 --lam 0.01
      sparsecast solve A.csv y.csv --loss huber:0.1 --groups 4 --lam 0.1
      sparsecast solve design.npz y.csv --out x.csv
    """
    ends = costs.ends(bounds)
    paths.check_outputs(
        [matrix, readings, weights, groups, sample_weight, x0, truth, *ends], out=out, plot=plot
    )
    job = Job.read(
        matrix,
        readings,
        truth,
        shape,
        order,
        out=out,
        colour=colour,
        sample_rate=sample_rate,
        missing=missing,
    )
    factors = paths.read_dense(weights, job.A.shape[1]) if weights else None
    labels = costs.groups(groups, job.sides, job.order)
    is_default = not any([penalty, groups, weights, nonnegative])  # --lam auto may then choose another
    penalty = penalty or ("group" if groups else "l1")
    problem: dict[str, Any] = {
        "penalty": None if is_default else costs.penalty(penalty, l1_ratio, nonnegative, factors, labels),
        "loss": costs.loss(loss),
        "sample_weight": job.read_reading_weights(sample_weight) if sample_weight else None,
        "bounds": tuple(costs.bound(end, job.sides, job.order) for end in ends) or None,
        "basis": basis, "shape": job.sides, "order": job.order, "real": real,
    }  # fmt: skip
    is_changed = any(
        [penalty != "l1", loss != "squared", weights, sample_weight, ends, nonnegative, basis, real]
    )
    settings: dict[str, Any] = {"tol": tol, "max_seconds": max_seconds, "progress": sys.stderr.isatty()}
    settings["x0"] = job.read_guess(x0) if x0 else None
    try:
        result = _solved(job, None if is_changed else job.design, problem, _weight(lam, residual), settings)
    except sc.ConvergenceError as error:
        if max_seconds is not None:  # the time that was spent is not lost: --x0 goes on from here
            job.finish(error.result, out, plot, as_json)
        raise RuntimeError(str(error).partition(", or take the")[0]) from None
    if isinstance(result, sc.Solution) and job.y.any() and not result.coefficients.any():
        report.note("warning: every coefficient is zero; lam is too large for readings in these units")
    job.finish(result, out, plot, as_json)


def _weight(lam: str | None, residual: float | None) -> dict[str, Any]:
    if lam is None:
        return {} if residual is None else {"residual": residual}
    if residual is not None:
        raise ValueError("give --lam or --residual, not both")
    return {"lam": lam if lam == "auto" else options.numbers("lam", lam)}


def _solved(
    job: Job, design: Any, problem: dict[str, Any], weight: dict[str, Any], settings: dict[str, Any]
) -> Any:
    """By the design's own estimator if there is one, and otherwise the `problem` of the options."""
    y, lams = job.y, weight.get("lam")
    if isinstance(lams, list) and len(lams) > 1:
        if y.ndim > 1:
            raise ValueError("--lam has several values and the readings several signals; sweep one at a time")
        y = y[:, None].repeat(len(lams), axis=1)
    if design and design.penalty:
        return design.solve(job.A, y, **settings, **weight)
    if weight and (not design or design.basis == "identity"):
        return sc.solve(job.A, y, **problem, **settings, **weight)
    if weight:
        raise ValueError(
            "the design was planned for recover, and has no penalty; give --basis or --penalty too"
        )
    if design:
        return design.solve(job.A, y)
    why = "this is not the problem that the design planned, so " * bool(job.design)
    raise ValueError(
        f"{why}give --lam (a number, 0 or auto) or --residual; 'sparsecast recover' needs neither"
    )


def recover(
    matrix: MatrixFile,
    readings: ReadingsFile,
    shape: Shape = None,
    order: Order = "C",
    tiles: Annotated[
        str | None,
        Option(
            metavar="GRID|FILE",
            help="The columns of Y are tiles of one picture: 8x8, or a file of their places.",
        ),
    ] = None,
    basis: Annotated[
        str, Option(metavar="NAME", help="auto, identity, local, lines, dct, or a wavelet.")
    ] = "auto",
    noise_var: Annotated[float | None, Option(help="The variance of a reading's noise, if known.")] = None,
    readout: options.Readout = None,
    exposure: Annotated[
        float | None, Option(help="The readings are counts, so many to a unit of A x.")
    ] = None,
    background: options.Background = 0.0,
    nonnegative: options.Nonnegative = False,
    real: Real = False,
    missing: Missing = False,
    faults: Annotated[
        bool, Option(help="Look for drift, a dark level, and wild, dropped or clipped readings.")
    ] = True,
    colour: options.Colour = False,
    truth: Truth = None,
    out: Out = None,
    sample_rate: options.SampleRate = None,
    residuals: Annotated[
        Path | None, Option(help="Draw the readings' residuals and their faults, to this picture.")
    ] = None,
    intervals: Annotated[
        Path | None, Option(help="Save 95% intervals: each signal's lows, then its highs.")
    ] = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """The best estimate of the signal, with nothing to tune.

    \b
    Examples:
      sparsecast recover A.csv y.csv --out x.csv --plot x.png
      sparsecast recover A.mat y.csv --shape 33x33 --order F --out x.png
      sparsecast recover A.npy blocks.csv --shape 33x33 --tiles 8x8 --out picture.png
      sparsecast recover design.npz y.csv --out x.csv
    """
    import numpy as np

    places = tiles if tiles and not options.is_sides(tiles) else None
    paths.check_outputs(
        [matrix, readings, truth, places], out=out, plot=plot, intervals=intervals, residuals=residuals
    )
    if tiles and colour:
        raise ValueError(
            "--tiles and --colour both say what the columns of Y are; recover each colour's tiles apart"
        )
    job = Job.read(
        matrix,
        readings,
        None if tiles else truth,
        shape,
        order,
        out=out,
        colour=colour,
        sample_rate=sample_rate,
        missing=missing,
    )
    design = job.design if basis == "auto" else None
    recording = options.readout_model(readout, {} if exposure is None else {"exposure": exposure}, background)
    recording = recording or (job.design and job.design.readout)
    grid = sc.files.read(places, matrix=True) if places else options.sides(tiles)
    with report.working("recovering"):
        if not (recording or tiles) and design and design.weights is not None and design.basis == "identity":
            result = design.solve(job.A, job.y)  # the plan counted on a block pattern, which only it knows
        else:
            result = sc.recover(
                *job.masked(), shape=job.sides, order=job.order, noise_var=noise_var, nonnegative=nonnegative,
                real=real, basis=design.basis if design and design.penalty is None else basis,
                readout=recording, faults=faults, tiles=grid,
            )  # fmt: skip
    job = job.as_picture(result.x.shape, truth) if tiles else job
    if recording and recording.is_scale_free and job.truth is not None:
        job = job.with_truth_at_scale_of(result.x)
    job.finish(result, out, plot, as_json)
    if not isinstance(result, sc.Recovery):
        if intervals or residuals:
            raise ValueError(
                "this design is solved by weighted l1, which has no intervals and looks for no faults; "
                "add --basis identity"
            )
        return
    if residuals:
        _draw_residuals(residuals, result)
    elif result.faults and not as_json:
        report.note("add --residuals FILE.png to see the faults")
    if intervals:
        ends = [end.reshape(job.n, -1, order=job.order) for end in result.interval()]
        sc.files.write(intervals, np.hstack(ends), name="intervals", sample_rate=job.sample_rate)
        report.note(f"saved {intervals}")


def _draw_residuals(path: Path, result: Any) -> None:
    drawings = [sc.plots.residuals] + [sc.plots.drift] * (result.faults.drift is not None)
    with report.picture(path, (8, 1 + 3 * len(drawings))) as figure:
        for draw, ax in zip(
            drawings, figure.subplots(len(drawings), squeeze=False, sharex=True).flat, strict=True
        ):
            draw(result, ax)
