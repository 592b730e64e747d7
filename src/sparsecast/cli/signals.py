"""`solve` and `recover`: from a matrix and readings to a signal."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import sparsecast as sc

from . import options, paths, report

_MOST_DRAWN = 4

MatrixFile = Annotated[
    str, Argument(metavar="A", help="The matrix, or a design. data.mat:phi picks a variable.")
]
ReadingsFile = Annotated[str, Argument(metavar="Y", help="The readings, with one signal to a column.")]
Shape = Annotated[str | None, Option(metavar="ROWSxCOLUMNS", help="The signal is an image of this shape.")]
Order = Annotated[Literal["C", "F"], Option(help="The image is flattened by rows (C), or as in MATLAB (F).")]
Real = Annotated[bool, Option("--real", help="The signal is real, although the readings are complex.")]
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
    penalty: Annotated[Literal["l1", "l2", "l0", "elastic-net", "tv"], Option(help="The cost c(x).")] = "l1",
    l1_ratio: options.L1Ratio = 0.5,
    weights: Annotated[str | None, Option(metavar="FILE", help="One weight for each unknown.")] = None,
    nonnegative: options.Nonnegative = False,
    basis: options.Basis = None,
    shape: Shape = None,
    order: Order = "C",
    real: Real = False,
    tol: Annotated[float, Option(help="The relative duality gap to reach.")] = 1e-6,
    truth: Truth = None,
    out: Out = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Minimise 0.5 ||y - A x||^2 + lam c(x), with a certificate.

    With a design it runs the estimator that was planned, at another weight if --lam or --residual is given.
    Any option that changes the penalty makes the design a mere matrix.

    \b
    Examples:
      sparsecast solve A.csv y.csv --lam 0.1 --out x.npy
      sparsecast solve data.mat:A data.mat:y --lam auto --basis sym8 --out x.csv
      sparsecast solve design.npz y.csv --out x.csv
    """
    paths.check_outputs([matrix, readings, weights, truth], out=out, plot=plot)
    job = _Job.read(matrix, readings, truth, shape, order, out)
    factors = paths.read_dense(weights, job.A.shape[1]) if weights else None
    cost = options.penalty_model(penalty, l1_ratio, nonnegative, factors)
    if lam is not None and residual is not None:
        raise ValueError("give --lam or --residual, not both")
    weight: dict[str, Any] = {} if residual is None else {"residual": residual}
    if lam is not None:
        weight["lam"] = lam if lam == "auto" else options.numbers("lam", lam)
    y, is_path = job.y, lam not in (None, "auto") and len(weight["lam"]) > 1
    if is_path:
        if y.ndim > 1:
            raise ValueError(f"--lam has several values and {readings} several signals; sweep one at a time")
        y = y[:, None].repeat(len(weight["lam"]), axis=1)
    settings: dict[str, Any] = {"tol": tol, "progress": sys.stderr.isatty()} | weight
    design = None if penalty != "l1" or weights or nonnegative or basis or real else job.design
    if design and design.penalty:
        result = design.solve(job.A, y, **settings)
    elif weight and (not design or design.basis == "identity"):
        result = sc.solve(
            job.A, y, penalty=cost, basis=basis, shape=job.sides, order=job.order, real=real, **settings
        )
    elif weight:
        raise ValueError(
            f"{matrix} was planned for recover, and has no penalty; give --basis or --penalty too"
        )
    elif design:
        result = design.solve(job.A, y)
    else:
        why = "this is not the problem that the design planned, so " * bool(job.design)
        raise ValueError(
            f"{why}give --lam (a number, 0 or auto) or --residual; 'sparsecast recover' needs neither"
        )
    if isinstance(result, sc.Solution) and y.any() and not result.coefficients.any():
        report.note("warning: every coefficient is zero; lam is too large for readings in these units")
    job.finish(result, out, plot, as_json)


def recover(
    matrix: MatrixFile,
    readings: ReadingsFile,
    shape: Shape = None,
    order: Order = "C",
    basis: Annotated[str, Option(metavar="NAME", help="auto, identity, local, dct, or a wavelet.")] = "auto",
    noise_var: Annotated[float | None, Option(help="The variance of a reading's noise, if known.")] = None,
    nonnegative: options.Nonnegative = False,
    real: Real = False,
    truth: Truth = None,
    out: Out = None,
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
      sparsecast recover design.npz y.csv --out x.csv
    """
    import numpy as np

    paths.check_outputs([matrix, readings, truth], out=out, plot=plot, intervals=intervals)
    job = _Job.read(matrix, readings, truth, shape, order, out)
    design = job.design if basis == "auto" else None
    with report.working("recovering"):
        if design and design.weights is not None and design.basis == "identity":
            result = design.solve(job.A, job.y)  # the plan counted on a block pattern, which only it knows
        else:
            result = sc.recover(
                job.A, job.y, shape=job.sides, order=job.order, noise_var=noise_var, nonnegative=nonnegative,
                real=real, basis=design.basis if design and design.penalty is None else basis,
            )  # fmt: skip
    job.finish(result, out, plot, as_json)
    if intervals:
        if not isinstance(result, sc.Recovery):
            raise ValueError(
                "this design is solved by weighted l1, which has no intervals; add --basis identity"
            )
        ends = [end.reshape(job.A.shape[1], -1, order=job.order) for end in result.interval()]
        sc.files.write(intervals, np.hstack(ends), name="intervals")
        report.note(f"saved {intervals}")


@dataclass(frozen=True)
class _Job:
    A: Any
    y: Any
    truth: Any
    sides: tuple[int, ...]
    order: Any
    design: Any

    @classmethod
    def read(
        cls, matrix: str, readings: str, truth: str | None, shape: str | None, order: str, out: Path | None
    ) -> "_Job":
        from ..checks import signal_shape
        from ..files.reading import IMAGES

        A, own_sides, design = paths.read_matrix(matrix, order)
        if A.ndim != 2:
            raise ValueError(f"{matrix} has shape {A.shape}; it must be a matrix with a row for each reading")
        y, sides = (
            paths.read_dense(readings, A.shape[0]),
            signal_shape(options.sides(shape) or own_sides, A.shape[1]),
        )
        if len(y) != A.shape[0]:
            hint = "; the matrix may be transposed" if len(y) == A.shape[1] else ""
            raise ValueError(
                f"{readings} has shape {y.shape}, but {matrix} makes {A.shape[0]} readings{hint}"
            )
        if out and out.suffix.lower() in IMAGES and len(sides) < 2:
            raise ValueError(f"{out} is an image, so give --shape; or draw the signal with --plot")
        order = "C" if design and len(design.shape) == 2 else order
        known = paths.read_signals(truth, sides, order) if truth else None
        if known is not None and known.shape[-1] != y.size // len(y):
            raise ValueError(f"{truth} holds {known.shape[-1]} signals, but {readings} {y.size // len(y)}")
        return cls(A, y, known, sides, order, design)

    def _shaped(self, x: Any) -> Any:
        """With a last axis over the signals, even for one."""
        return x.reshape(*self.sides, -1, order=self.order)

    def finish(self, result: Any, out: Path | None, plot: Path | None, as_json: bool) -> None:
        import numpy as np

        if isinstance(result, sc.Recovery):
            facts = {name: getattr(result, name) for name in ("method", "noise_var", "too_few_readings")}
            facts |= {"estimated_mse": result.mse, "estimated_nmse_db": result.nmse_db}
        else:
            names = ("method", "lam", "objective", "gap", "infeasibility", "certified", "iterations")
            facts = {name: getattr(result, name) for name in names}
            facts["nonzeros"] = np.count_nonzero(result.coefficients, axis=0)
        x, truth = self._shaped(result.x), self.truth
        if truth is not None:
            from ..arrays import decibels

            axes = tuple(range(len(self.sides)))
            facts["nmse_db"] = decibels(
                np.mean(np.abs(x - truth) ** 2, axis=axes) / truth.var(axis=axes)
            ).squeeze()
        if out:
            self._write(out, x)
        path = []
        if x.shape[-1] > 1 and self.y.ndim == 1:
            columns = {name: own for name, own in facts.items() if np.ndim(own)}
            path = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        if as_json:
            report.print_json(facts if out else facts | {"x": result.x})
        elif path:
            report.print_table(path)
        else:
            report.print_facts(facts)
        if plot and path:
            report.plot_sweep(plot, path, ["lam"], {"nonzeros" if truth is None else "nmse_db": False})
        elif plot:
            self._draw(plot, x, result.interval() if isinstance(result, sc.Recovery) else None)
        if not (out or plot or as_json):
            report.note("add --out FILE to save the signal")

    def _draw(self, plot: Path, x: Any, interval: Any) -> None:
        """The first few signals, with an image's truth beside it."""
        count, is_image = min(x.shape[-1], _MOST_DRAWN), len(self.sides) == 2
        with report.picture(plot, (8, 1 + 3 * count)) as figure:
            grid = figure.subplots(count, 1 + (is_image and self.truth is not None), squeeze=False)
            for at, (ax, *beside) in enumerate(grid):
                title = "estimate" + f" {at + 1} of {x.shape[-1]}" * (x.shape[-1] > 1)
                title += " (modulus)" * (x.dtype.kind == "c")
                truth = None if self.truth is None else self.truth[..., at]
                band = interval and [self._shaped(end)[..., at] for end in interval]
                sc.plots.signal(x[..., at], ax, truth=truth, interval=band, title=title)
                if beside:
                    sc.plots.signal(truth, beside[0], title="truth")
                elif not is_image:
                    ax.set_xlabel("entry")
                    ax.legend()

    def _write(self, out: Path, x: Any) -> None:
        from ..files.reading import IMAGES, TEXT

        suffix = out.suffix.lower()
        if x.shape[-1] == 1:
            x = x[..., 0]
        elif suffix in IMAGES:
            x = x.transpose(2, 0, 1)
        elif suffix in (*TEXT, ".mtx"):
            x = x.reshape(self.A.shape[1], -1, order=self.order)
        sc.files.write(out, x)
        report.note(f"saved {out}")
