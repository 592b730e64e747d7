"""What `solve` and `recover` share: reading a matrix and its readings, and reporting the signal."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import sparsecast as sc

from . import options, paths, report

_MOST_DRAWN, _MOST_LINES = 4, 48


@dataclass(frozen=True)
class Job:
    A: Any
    y: Any
    #: For each of the matrix's rows, whether it has a reading. `A` and `y` hold only those that do.
    present: Any
    #: The matrix with all its rows.
    whole: Any
    truth: Any
    sides: tuple[int, ...]
    order: Any
    design: Any
    colour: bool
    sample_rate: int | None

    @classmethod
    def read(
        cls, matrix: str, readings: str, truth: str | None, shape: str | None, order: str, *,
        out: Path | None, colour: bool, sample_rate: int | None, missing: bool,
    ) -> Job:  # fmt: skip
        from ..checks import signal_shape
        from ..files.formats import IMAGES

        A, own_sides, design = paths.read_matrix(matrix, order)
        if A.ndim != 2:
            raise ValueError(f"{matrix} has shape {A.shape}; it must be a matrix with a row for each reading")
        y = paths.read_readings(readings, A.shape[0], missing)
        sides = signal_shape(options.sides(shape) or own_sides, A.shape[1])
        if len(y) > A.shape[0] or (len(y) < A.shape[0] and not missing):
            hint = "; if the run stopped early, add --missing" * (len(y) < A.shape[0])
            hint = "; the matrix may be transposed" if len(y) == A.shape[1] else hint
            raise ValueError(
                f"{readings} has shape {y.shape}, but {matrix} makes {A.shape[0]} readings{hint}"
            )
        if out and out.suffix.lower() in IMAGES and len(sides) < 2:
            raise ValueError(f"{out} is an image, so give --shape; or draw the signal with --plot")
        if colour and y.shape[1:] != (3,):
            raise ValueError(
                f"{readings} has shape {y.shape}, but --colour needs a column each for red, green and blue; "
                "measure with --colour too"
            )
        order = "C" if design and len(design.shape) > 1 else order
        known = paths.read_signals(truth, sides, order, colour) if truth else None
        if known is not None and known.shape[-1] != y.size // len(y):
            raise ValueError(f"{truth} holds {known.shape[-1]} signals, but {readings} {y.size // len(y)}")
        sample_rate = paths.sample_rate(sample_rate, [matrix, readings, truth], out)
        present = _present(readings, y, A.shape[0])
        whole = A
        if not present.all():
            A, y = A[present.nonzero()[0]], y[present[: len(y)]]
        return cls(A, y, present, whole, known, sides, order, design, colour, sample_rate)

    @property
    def n(self) -> int:
        return math.prod(self.sides)

    def as_picture(self, sides: tuple[int, ...], truth: str | None) -> Job:
        """For an estimate whose tiles have been joined."""
        return replace(
            self, sides=sides, truth=paths.read_signals(truth, sides, self.order, False) if truth else None
        )

    def masked(self) -> tuple[Any, Any]:
        """The whole matrix and masked readings, which keep their places in the run."""
        import numpy as np

        y = np.ma.masked_all((len(self.present), *self.y.shape[1:]), self.y.dtype)
        y[self.present] = self.y
        return self.whole, y

    def read_reading_weights(self, source: str) -> Any:
        weights = paths.read_dense(source, len(self.present))
        if weights.shape != self.present.shape:
            raise ValueError(
                f"{source} has shape {weights.shape}; it needs {len(self.present)} weights, one a reading"
            )
        return weights[self.present]

    def read_guess(self, source: str) -> Any:
        """From a file such as `--out` writes."""
        guess = paths.read_signals(source, self.sides, self.order, self.colour)
        columns = guess.reshape(self.n, -1, order=self.order)
        return columns[:, 0] if columns.shape[1] == 1 else columns

    def with_truth_at_scale_of(self, x: Any) -> Job:
        """For an estimate whose scale is arbitrary, which is then judged at its best."""
        axes, x = tuple(range(len(self.sides))), self._shaped(x)
        overlap = abs((x.conj() * self.truth).real.sum(axes))
        return replace(self, truth=self.truth * (abs(x) ** 2).sum(axes) / overlap) if overlap.all() else self

    def _shaped(self, x: Any) -> Any:
        """With a last axis over the signals, even for one."""
        return x.reshape(*self.sides, -1, order=self.order)

    def finish(self, result: Any, out: Path | None, plot: Path | None, as_json: bool) -> None:
        import numpy as np

        if isinstance(result, sc.Recovery):
            facts = report.recovery_facts(result)
        else:
            names = ("method", "lam", "objective", "gap", "infeasibility", "certified", "iterations")
            facts = {name: getattr(result, name) for name in names}
            facts["nonzeros"] = np.count_nonzero(result.coefficients, axis=0)
        x, truth = self._shaped(result.x), self.truth
        if truth is not None:
            from ..metrics import measured_nmse_db

            flat = (values.reshape(self.n, -1) for values in (x, truth))
            facts["nmse_db"] = measured_nmse_db(*flat, about_mean=True, axis=0).squeeze()
        if out:
            self._write(out, x)
        path = []
        if x.shape[-1] > 1 and self.y.ndim == 1:
            columns = {name: own for name, own in facts.items() if np.ndim(own)}
            path = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        lines = report.line_rows(getattr(result, "lines", None))
        if as_json:
            facts |= {"lines": lines} if lines else {}
            report.print_json(facts if out else facts | {"x": result.x})
        elif path:
            report.print_table(path)
        else:
            report.print_facts(facts)
            if lines:
                report.print_table(
                    lines[:_MOST_LINES], f"{len(lines):,} spectral lines, in cycles and e-folds a sample"
                )
            if len(lines) > _MOST_LINES:
                report.note("add --json for all the lines")
        if plot and path:
            report.plot_sweep(plot, path, ["lam"], {"nonzeros" if truth is None else "nmse_db": False})
        elif plot:
            self._draw(plot, x, result.interval() if isinstance(result, sc.Recovery) else None)
        if not (out or plot or as_json):
            report.note("add --out FILE to save the signal")

    def _draw(self, plot: Path, x: Any, interval: Any) -> None:
        """The first few signals, with an image's truth beside it."""
        if self.colour and len(self.sides) == 2 and x.dtype.kind != "c":
            self._draw_in_colour(plot, x)
            return
        count, is_image = min(x.shape[-1], _MOST_DRAWN), len(self.sides) > 1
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

    def _draw_in_colour(self, plot: Path, x: Any) -> None:
        from ..files.formats.picture import levels

        pictures = {"estimate": x} | ({} if self.truth is None else {"truth": self.truth})
        with report.picture(plot, (8, 4.4)) as figure:
            for at, (title, values) in enumerate(pictures.items(), 1):
                ax = figure.add_subplot(1, len(pictures), at, title=title)
                ax.imshow(levels(values))
                ax.set_axis_off()

    def _write(self, out: Path, x: Any) -> None:
        from ..files.formats import FLAT, IMAGES

        suffix, count = out.suffix.lower(), x.shape[-1]
        if suffix == ".wav" or (suffix in FLAT and (count > 1 or len(self.sides) > 2)):
            x = x.reshape(self.n, -1, order=self.order)
        elif count == 1:
            x = x[..., 0]
        elif suffix in IMAGES and not self.colour:
            x = x.transpose(-1, *range(x.ndim - 1))
        sc.files.write(out, x, colour=self.colour, sample_rate=self.sample_rate)
        report.note(f"saved {out}")


def _present(readings: str, y: Any, count: int) -> Any:
    """A row counts if every signal has a reading in it."""
    import numpy as np

    present = np.pad(~np.isnan(y).reshape(len(y), -1).any(axis=1), (0, count - len(y)))
    if not present.any():
        raise ValueError(f"{readings} has no row with all of its readings")
    if not present.all():
        report.note(f"using {present.sum():,} of {count:,} readings")
    return present
