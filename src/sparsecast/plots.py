"""Pictures of results. Each function draws on `ax`, or on the current axes, and returns them."""

from __future__ import annotations  # or `inspect.signature` would look up the types that are not imported

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from .arrays import decibels, to_numpy

if TYPE_CHECKING:
    from .experiments import SuccessMap
    from .experiments.figures import Figure
    from .experiments.trajectories import Trajectory
    from .planning import Design
    from .recovery import Recovery
    from .theory import Prediction

__all__ = ["drift", "figure", "mask", "residuals", "signal", "success_map", "trajectory"]

_TITLE_WIDTH = 90  # characters


def _axes(ax: Any) -> Any:
    if ax is not None:
        return ax
    import matplotlib.pyplot

    return matplotlib.pyplot.gca()


def figure(data: Figure, ax: Any = None) -> Any:
    """Curves and markers, such as a paper's figure from `reproduce`."""
    ax = _axes(ax)
    groups = list(dict.fromkeys(series.group or series.label for series in data.series))
    lines_drawn, labelled = dict.fromkeys(groups, 0), set()
    for series in data.series:
        group = series.group or series.label
        style = {
            "color": f"C{groups.index(group)}",
            "label": None if series.label in labelled else series.label,
        }
        labelled.add(series.label)
        if series.markers:
            spread = None if series.stderr is None else 2 * series.stderr
            ax.errorbar(
                series.x, series.y, spread, fmt="o", markersize=5, markerfacecolor="white", capsize=2, **style
            )
        else:
            ax.plot(series.x, series.y, ("-", "--", ":")[lines_drawn[group] % 3], **style)
            lines_drawn[group] += 1
    ax.set(title=data.title, xlabel=data.xlabel, ylabel=data.ylabel)
    ax.grid(alpha=0.3)
    if len(data.series) > 1:
        below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.13), "ncols": 3}
        ax.legend(
            fontsize="small",
            **below if len(labelled) > 6 else {"loc": "center left" if data.inset else "best"},
        )
    if data.inset is not None:
        inset = ax.inset_axes([0.66, 0.12, 0.3, 0.3])
        inset.plot(data.inset.x, data.inset.y, color="C3")
        inset.set_title(data.inset.label, fontsize="small")
        inset.tick_params(labelsize="x-small")
        inset.locator_params(nbins=3)
    return ax


def mask(design: Design, ax: Any = None) -> Any:
    """How often a design reads each row of its transform. Of a volume, the slice that it reads most."""
    ax, shown = _axes(ax), design.indices[design.indices >= 0]
    counts = np.bincount(shown, minlength=design.mask.size).reshape(design.mask.shape)
    while counts.ndim > 2:
        counts = max(counts, key=np.sum)
    ax.set_title(f"{design.measurements} readings, {design.sampling}", fontsize="medium")
    if counts.ndim == 2:
        ax.imshow(counts, cmap="gray", vmin=0, interpolation="nearest")
        ax.set_axis_off()
    else:
        ax.fill_between(np.arange(counts.size), counts, step="mid", linewidth=0)
        ax.set(xlabel="row of the transform", ylabel="readings", yticks=range(counts.max() + 1))
    return ax


def residuals(result: Recovery, ax: Any = None) -> Any:
    """What the estimate leaves of each corrected reading, in the order read, with the faults marked.

    Of a batch, each row's largest residual is drawn, and of complex readings the modulus. The scale is
    logarithmic beyond the trusted readings, so that wild ones do not flatten the rest.
    """
    ax, faults = _axes(ax), result.faults
    values = result.residuals.reshape(len(result.residuals), -1)
    values = np.take_along_axis(values, np.abs(values).argmax(axis=1)[:, None], 1)[:, 0]
    values = np.abs(values) if np.iscomplexobj(values) else values
    trusted = np.setdiff1d(np.flatnonzero(~np.isnan(values)), faults.distrusted)
    ax.plot(trusted, values[trusted], ".", markersize=2, color="C0", label="trusted")
    for name, marker, colour in (("wild", "x", "C3"), ("dropped", "v", "C1"), ("clipped", "^", "C2")):
        if (rows := getattr(faults, name)).size:
            ax.plot(rows, values[rows], marker, markersize=4, color=colour, label=name)
    if faults.distrusted.size:
        ax.set_yscale(
            "symlog", linthresh=10 ** np.ceil(np.log10(np.abs(values[trusted]).max(initial=0) or 1))
        )
    ax.set(xlabel="reading", ylabel="residual")
    ax.set_title(textwrap.fill(f"faults: {faults}", _TITLE_WIDTH), fontsize="small")
    ax.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def drift(result: Recovery, ax: Any = None) -> Any:
    """The gain that was found over the run, and on a second scale the offset. Of a batch, their means."""
    ax, found = _axes(ax), result.faults.drift
    if found is None:
        raise ValueError("no drift was found, so there is none to draw; result.faults.drift is None")
    shown = np.flatnonzero(~np.isnan(result.residuals.reshape(len(found.gain), -1)[:, 0]))
    for own, curves, label, colour in zip((ax, ax.twinx()), found, found._fields, ("C0", "C1"), strict=True):
        own.plot(shown, curves.real.reshape(len(curves), -1).mean(axis=1)[shown], color=colour)
        own.set_ylabel(label, color=colour)
    ax.set_xlabel("reading")
    return ax


def success_map(result: SuccessMap, ax: Any = None) -> Any:
    """The chance of exact recovery, under the theory's threshold."""
    from .theory import critical_rate

    ax = _axes(ax)
    mesh = ax.pcolormesh(result.densities, result.rates, result.probability.T, vmin=0, vmax=1)
    ax.plot(result.densities, critical_rate(result.densities), color="red", label="theory")
    ax.figure.colorbar(mesh, ax=ax, label="chance of exact recovery")
    ax.set(xlabel="density", ylabel="rate", title=f"Basis pursuit at n = {result.n}")
    ax.legend()
    return ax


def trajectory(result: Prediction | Trajectory, ax: Any = None) -> Any:
    """Message passing's error at each iteration: a prediction's, or real runs beside it."""
    ax, runs = _axes(ax), getattr(result, "runs", None)
    if runs is not None:
        ax.plot(decibels(runs.T), color="C1", alpha=0.25, linewidth=0.7)
        ax.plot(decibels(result.mse), "o", color="C1", markersize=4, label=f"mean of {len(runs)} runs")
    predicted = getattr(result, "trajectory" if runs is None else "predicted")
    ax.plot(decibels(predicted.reshape(-1, predicted.shape[-1]).T), color="C0", label="theory")
    ax.set(xlabel="iteration", ylabel="mean squared error (dB)")
    ax.grid(alpha=0.3)
    ax.legend()
    return ax


def signal(x: Any, ax: Any = None, *, truth: Any = None, interval: Any = None, title: str = "") -> Any:
    """A signal, with its `truth` and an `interval` (low, high) if given; or an image, if `x` is 2-D.

    Complex values are drawn as their modulus, and a volume as its middle slice.
    """
    ax = _axes(ax)
    x, truth = to_numpy(x), None if truth is None else to_numpy(truth)
    values, reference = (np.abs(v) if np.iscomplexobj(v) else v for v in (x, truth))
    ax.set_title(title, parse_math=False, fontsize="medium")
    if values.ndim > 1:
        values = values[tuple(side // 2 for side in values.shape[:-2])]
        low, high = (None, None) if truth is None else (np.min(reference), np.max(reference))
        ax.imshow(values, cmap="gray", vmin=low, vmax=high)
        ax.set_axis_off()
        return ax
    if interval is not None and not np.iscomplexobj(x):
        ax.fill_between(
            np.arange(values.size),
            *map(to_numpy, interval),
            color="C0",
            alpha=0.2,
            linewidth=0,
            label="interval",
        )
    if truth is not None:
        ax.plot(reference, color="0.6", linewidth=1.8, label="truth")
    ax.plot(values, color="C0", linewidth=0.9, label="estimate")
    ax.margins(x=0)
    return ax
