"""`reproduce`: the papers' figures, as pictures and CSV."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import sparsecast as sc

from . import options, report


def reproduce(
    figures: Annotated[
        list[str], Argument(help="all, or any of ensembles-1 to ensembles-5, lp-1, lp-2a, lp-2b, thresholds.")
    ],
    out: Annotated[Path, Option(help="The folder for the pictures and the CSV files.")] = Path("figures"),
    full: Annotated[bool, Option("--full", help="Use the papers' numbers of trials.")] = False,
    seed: options.Seed = 0,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Redraw the papers' figures, with their numbers beside ours.

    \b
    Examples:
      sparsecast reproduce all --out figures/
      sparsecast reproduce lp-2b --full
    """
    from ..checks import one_of
    from ..experiments.figures import FIGURES
    from ..files.writing import write_rows

    names = (
        list(FIGURES)
        if "all" in figures
        else [one_of("the figure", name, ["all", *FIGURES]) for name in figures]
    )
    if out.is_file():
        raise ValueError(f"--out is {out}, which is a file; give a folder")
    out.mkdir(parents=True, exist_ok=True)
    rows = []
    with options.executor(scheduler) as executor:
        for name in names:
            data = sc.reproduce(name, full=full, rng=seed, executor=executor)
            write_rows(out / f"{name}.csv", [("series", "x", "y", "stderr"), *_points(data)])
            with report.picture(out / f"{name}.png") as figure:
                sc.plots.figure(data, figure.subplots())
            rows += [{"figure": name, **comparison._asdict()} for comparison in data.comparisons]
    if rows:
        write_rows(out / "comparison.csv", [rows[0].keys(), *(row.values() for row in rows)])
    if as_json:
        report.print_json(rows)
    elif rows:
        report.print_table(rows)
    report.note(f"saved the pictures and their numbers in {out}")


def _points(data: Any) -> list[tuple[Any, ...]]:
    return [
        (series.label, series.x[at], series.y[at], "" if series.stderr is None else series.stderr[at])
        for series in filter(None, [*data.series, data.inset])
        for at in range(len(series.x))
    ]
