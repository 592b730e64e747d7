"""Results on stdout, as tables or JSON, and pictures on disk."""

import math
import re
import sys
from collections.abc import Container, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

Row = dict[str, Any]

# Terminal controls, and the marks that reverse the direction of text.
_CONTROLS = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"
_UNLIMITED = 100_000  # a console's width, so that numbers are never cut to fit the terminal


def print_json(result: Any) -> None:
    import json

    print(json.dumps(_plain(result), allow_nan=False))


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null. A complex number becomes [real, imaginary]."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if hasattr(value, "distrusted"):  # the faults of a recovery
        value = {"summary": str(value)} | vars(value) | {"drift": value.drift and value.drift._asdict()}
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
    return (
        format(value, ".2f" if name.endswith("_db") else ".6g")
        if isinstance(value, float)
        else _as_text(str(value))
    )


def _as_text(text: str) -> str:
    return re.sub(_CONTROLS, lambda control: repr(control[0])[1:-1], text)


def recovery_facts(result: Any) -> Row:
    names = ("method", "noise_var", "too_few_readings", "mean_is_measured", "faults")
    facts = {name: getattr(result, name) for name in names}
    return facts | {"estimated_mse": result.mse, "estimated_nmse_db": result.nmse_db}


def line_rows(lines: Any) -> list[Row]:
    """Of one signal, or with their column of y for several."""
    if isinstance(lines, list):
        return [{"column": at} | row for at, own in enumerate(lines) for row in own.rows()]
    return [] if lines is None else lines.rows()


def print_facts(facts: Row) -> None:
    _print_columns({"name": list(facts), "value": [_cell(*fact) for fact in facts.items()]}, has_header=False)


def print_table(rows: list[Row], title: str = "") -> None:
    if title:
        print(f"\n{title}")
    numeric = [name for name, value in rows[0].items() if not isinstance(value, str)]
    _print_columns({name: [_cell(name, row[name]) for row in rows] for name in rows[0]}, numeric)


def _print_columns(
    columns: dict[str, list[str]], numeric: Container[str] = (), has_header: bool = True
) -> None:
    from rich.box import Box
    from rich.console import Console
    from rich.table import Table

    rule = Box("    \n" * 2 + " -  \n" + "    \n" * 5, ascii=True)  # a line under each heading, and no other
    table = Table(box=rule, show_header=has_header, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
    for name in columns:
        table.add_column(name, justify="right" if name in numeric else "left", no_wrap=True)
    table.add_row(*map("\n".join, columns.values()))  # Rich lays out one tall cell far sooner than many
    console = Console(width=_UNLIMITED, markup=False, emoji=False, highlight=False)
    for line in console.render_lines(table, pad=False):
        print("".join(segment.text for segment in line).rstrip())


def print_rows(rows: list[Row], as_json: bool) -> None:
    """One point as an object or a list of facts, and a sweep as an array or a table."""
    if as_json:
        print_json(rows if len(rows) > 1 else rows[0])
    elif len(rows) > 1:
        print_table(rows)
    else:
        print_facts(rows[0])


def note(message: str) -> None:
    print(_as_text(message), file=sys.stderr)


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
