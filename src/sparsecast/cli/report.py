"""Results on stdout, as tables or JSON, and pictures on disk."""

import json
import math
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def print_json(result: Any) -> None:
    print(json.dumps(_plain(result), allow_nan=False))


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null. A complex number becomes [real, imaginary]."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {name: _plain(own) for name, own in value.items()}
    if isinstance(value, complex):
        return [value.real, value.imag]
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _cell(name: str, value: Any) -> str:
    if getattr(value, "ndim", 0):
        low, high = _cell(name, value.min()), _cell(name, value.max())
        return (
            f"{value.sum()} of {value.size}"
            if value.dtype == bool
            else low
            if low == high
            else f"{low} to {high}"
        )
    value = value.item() if hasattr(value, "item") else value
    if value is None or value != value:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return format(value, ".2f" if name.endswith("_db") else ".6g") if isinstance(value, float) else str(value)


def print_facts(facts: Row) -> None:
    width = max(map(len, facts))
    for name, value in facts.items():
        print(f"{name:{width}}  {_cell(name, value)}")


def print_table(rows: list[Row], title: str = "") -> None:
    """Numbers are never cut to fit the terminal."""
    names = list(rows[0])
    lines = [names, *([_cell(name, row[name]) for name in names] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    sides = ["<" if isinstance(rows[0][name], str) else ">" for name in names]
    if title:
        print(f"\n{title}")
    for line in lines:
        print(
            "  ".join(
                f"{cell:{side}{width}}" for cell, side, width in zip(line, sides, widths, strict=True)
            ).rstrip()
        )


def print_rows(rows: list[Row], as_json: bool) -> None:
    """One point as an object or a list of facts, and a sweep as an array or a table."""
    if as_json:
        print_json(rows if len(rows) > 1 else rows[0])
    elif len(rows) > 1:
        print_table(rows)
    else:
        print_facts(rows[0])


def note(message: str) -> None:
    print(message, file=sys.stderr)


def working(label: str) -> AbstractContextManager[Any]:
    """A spinner, where stderr is a terminal."""
    from rich.console import Console

    return Console(stderr=True).status(label)


@contextmanager
def picture(path: Path, size: tuple[float, float] = (7, 4.6)) -> Iterator[Any]:
    """A figure that is saved to `path` once it is drawn. It needs no display."""
    from matplotlib.figure import Figure

    from ..files.atomic import replacing

    figure = Figure(figsize=size, layout="constrained")
    yield figure
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=110)
    note(f"saved {path}")


def plot_sweep(path: Path, rows: list[Row], swept: list[str], curves: dict[str, bool]) -> None:
    """Each of `curves` against the last swept option: as markers if true, and otherwise as lines."""
    import numpy as np

    from .. import plots
    from ..experiments.figures import Figure, Series

    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(", ".join(f"{name} {row[name]:g}" for name in swept[:-1]), []).append(row)
    series = []
    for group, own in groups.items():
        for name, markers in curves.items():
            x, y = (np.array([row[key] for row in own], float) for key in (swept[-1], name))
            label = " ".join([group, name * (len(curves) > 1)]).strip() or name
            series.append(
                Series(label, x, np.where(np.isfinite(y), y, np.nan), None, markers, group or "all")
            )
    with picture(path) as figure:
        ax = plots.figure(Figure("", swept[-1], next(iter(curves)), series), figure.subplots())
        if series[0].x.max() > 50 * series[0].x.min() > 0:
            ax.set_xscale("log")


def require_sweep(plot: Path | None, swept: list[str]) -> None:
    if plot is not None and not swept:
        raise ValueError("--plot draws a sweep; give one option several values, such as --rate 0.2:0.8:13")
