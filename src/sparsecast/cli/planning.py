"""`plan`, and `measure`, which stands in for the instrument."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import sparsecast as sc

from . import options, paths, report

_ENTRIES_AT_A_TIME = 2**18
_DRAWN_SHARES = (0.25, 0.5, 1, 2)  # of the planned count; each is a plan of its own
_FEWEST_DRAWN = 4


def plan(
    n: Annotated[int | None, Option("--n", help="The signal's length. By default, the example's.")] = None,
    density: options.Density = None,
    blocks: options.Blocks = None,
    nonzero: options.Nonzero = None,
    group: options.Group = 1,
    examples: options.Examples = None,
    basis: options.Basis = None,
    complex_: options.Complex = False,
    colour: options.Colour = False,
    target_nmse_db: Annotated[
        str | None,
        Option(metavar="NUMBER", help="The largest error to accept, such as -20. By default, none."),
    ] = None,
    snr_db: options.SnrDb = None,
    noise_var: options.NoiseVar = None,
    detector_var: Annotated[
        str | None,
        Option(metavar="NUMBER", help="A reading's noise variance through ±1 patterns or 0/1 masks."),
    ] = None,
    readout: options.Readout = None,
    bits: options.Bits = None,
    exposure: options.Exposure = None,
    background: options.Background = 0.0,
    estimator: Annotated[
        Literal["l1", "group", "recover"] | None,
        Option(
            help="By default l1. recover needs fewer readings, takes longer to plan for, and serves readouts."
        ),
    ] = None,
    confidence: Annotated[float, Option(help="The share of draws that must meet the target.")] = 0.9,
    patterns: Annotated[
        Literal["any", "binary", "masks", "kspace", "lines"],
        Option(help="binary is ±1, masks is 0/1, and kspace and lines are Fourier points or whole lines."),
    ] = "any",
    sampling: Annotated[
        Literal["auto", "random", "multilevel", "lowest"], Option(help="auto takes the best of the others.")
    ] = "auto",
    measurements: Annotated[
        int | None,
        Option(
            help="With noise and no target, the budget. With a target, find the most noise that this many "
            "bear or, with no signal, the most density."
        ),
    ] = None,
    seed: options.Seed = 0,
    out: Annotated[Path | None, Option(help="Save the design, as .npz.")] = None,
    export: Annotated[Path | None, Option(help="Save the patterns, one to a row or page.")] = None,
    schedule: Annotated[
        Path | None, Option(help="Save the transform's rows, signs and places, as .csv.")
    ] = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """How many measurements to take, and of which kind.

    Any NUMBER may be a list (-15,-20) or a range (10:40:7) to sweep over.

    \b
    Examples:
      sparsecast plan --density 0.05 --n 1000
      sparsecast plan --example ecg.csv --n 1024 --target-nmse-db -20 --snr-db 30 --out design.npz
      sparsecast plan --example photo.png --target-nmse-db -15 --snr-db 30 --patterns masks --export masks.tif
      sparsecast plan --example photo.png --measurements 400 --snr-db 30 --estimator recover --plot plan.png
      sparsecast plan --density 0.05 --n 1000 --target-nmse-db -15 --bits 1,2,4
      sparsecast plan --density 0.05 --n 1000 --target-nmse-db -20 --measurements 400
    """
    paths.check_outputs(examples or [], design=out, export=export, schedule=schedule, plot=plot)
    points, swept = options.sweep(
        bits=bits,
        exposure=exposure,
        density=density,
        target_nmse_db=target_nmse_db,
        snr_db=snr_db,
        noise_var=noise_var,
        detector_var=detector_var,
    )
    has_readout = options.readout_model(readout, points[0], background) is not None
    has_signal = bool(density or blocks or examples)
    has_noise = bool(snr_db or noise_var or detector_var or has_readout)
    is_converse = measurements is not None and not (has_signal and has_noise and target_nmse_db is None)
    if is_converse and has_readout:
        raise ValueError("with a readout, give a signal, and either --target-nmse-db or --measurements")
    if is_converse:
        report.require_sweep(plot, swept)
    if (out or export or schedule) and (swept or is_converse):
        raise ValueError(
            "a sweep or a converse question gives figures, not a design; plan again at the setting you choose"
        )
    if is_converse and sampling not in ("auto", "random"):
        raise ValueError("the converse questions are about random patterns; leave --sampling out")
    if n is None and not examples:
        raise ValueError("give --n, the length of the signal")
    chosen = options.penalty_model(estimator, group=group) if estimator == "group" else estimator
    shared: dict[str, Any] = {"estimator": chosen, "confidence": confidence, "patterns": patterns}
    rows = []
    for point in points:
        asked: dict[str, Any] = shared | {
            name: value for name, value in point.items() if name not in ("density", "bits", "exposure")
        }
        with report.working("planning"):
            if measurements is not None and n is not None and not has_signal:
                rows.append(point | {"max_density": sc.max_density(n, measurements, **asked)})
                continue
            signal = options.signal_model(
                point.get("density"), blocks, examples, basis, complex_, colour, nonzero, group
            )
            if not is_converse:
                asked |= {"sampling": sampling, "measurements": measurements}
                asked["readout"] = options.readout_model(readout, point, background)
                design = _design(signal, n, seed, asked, may_fail=bool(swept))
                rows.append(point | _facts(design) | (_readout_facts(design) if bits else {}))
            elif measurements is None or set(asked) - set(shared) != {"target_nmse_db"}:
                raise ValueError(
                    "with --measurements, give a noise level to plan for that budget, or --target-nmse-db "
                    "to find the noise that it bears, but not both"
                )
            else:
                rows.append(point | vars(sc.max_noise(signal, n, measurements, **asked)))
    if plot and swept:
        answer = "measurements" if measurements is None else list(rows[0])[-1]
        report.plot_sweep(plot, rows, swept, {answer: False})
    if swept or is_converse:
        report.print_rows(rows, as_json)
        return
    _save(design, out, export, schedule, paths.sample_rates(examples or []))
    if plot:
        with report.working("planning for other counts, to draw"):
            _draw(plot, design, signal, asked)
    others = [_alternative_facts(other, is_budget=measurements is not None) for other in design.alternatives]
    if as_json:
        report.print_json(rows[0] | {"alternatives": others})
    else:
        report.print_facts(rows[0])
        if others:
            report.print_table(others, "Runners-up:")


def _alternative_facts(other: Any, is_budget: bool) -> report.Row:
    facts = vars(other) | {"ensemble": type(other.ensemble).__name__}
    return {name: value for name, value in facts.items() if is_budget or name != "nmse_db"}


def _draw(path: Path, design: Any, signal: Any, asked: dict[str, Any]) -> None:
    """The mask, and each sampling's error against the number of readings."""
    import numpy as np

    from ..experiments.figures import Figure, Series

    least = design.shape[-1] if design.patterns == "lines" else _FEWEST_DRAWN
    counts = np.unique(np.clip(design.measurements * np.array(_DRAWN_SHARES), least, design.n).astype(int))
    curves: dict[str, dict[int, float]] = {}
    for m in counts.tolist():
        budget: dict[str, Any] = asked | {"target_nmse_db": None, "measurements": m}
        own: Any = sc.plan(signal, design.n, **budget)
        fared = [(other.sampling, other.nmse_db) for other in own.alternatives]
        for sampling, level in [(own.sampling, own.prediction.nmse_db), *fared]:
            curve = curves.setdefault(sampling, {})
            curve[own.measurements] = min(curve.get(own.measurements, np.inf), level)
    series = [Series(name, *np.array(list(curve.items())).T) for name, curve in curves.items()]
    with report.picture(path, (10, 4.4)) as figure:
        left, right = figure.subplots(1, 2)
        sc.plots.mask(design, left)
        sc.plots.figure(Figure("", "readings", "mean error (dB)", series), right)
        right.plot(design.measurements, design.prediction.nmse_db, "k*", markersize=12)


def _design(signal: Any, n: int | None, seed: int, asked: dict[str, Any], may_fail: bool) -> Any:
    try:
        design = sc.plan(signal, n, rng=seed, **asked)
    except sc.UnreachableError:
        if may_fail:
            return None
        raise
    return design.at_unit_strength() if design.patterns == "binary" else design


def _facts(design: Any) -> report.Row:
    """With no design, the same names with no values."""
    names = ("n", "measurements", "patterns", "sampling", "estimator", "basis", "lam", "noise_var")
    return {name: design and getattr(design, name) for name in names} | {
        "shape": design and "x".join(map(str, design.shape)),
        "ensemble": design and type(design.ensemble).__name__,
        "mean_nmse_db": design and design.prediction.nmse_db,
    }


def _readout_facts(design: Any) -> report.Row:
    """Where the planned quantiser's edges lie. Those in between are evenly spaced."""
    edges = [None] if design is None else design.readout.edges
    return {"lowest_edge": edges[0], "highest_edge": edges[-1]}


def _save(design: Any, out: Path | None, export: Path | None, schedule: Path | None, rates: set[int]) -> None:
    from ..files.atomic import add_to_archive
    from ..files.writing import write_rows

    if out:
        design.save(out)
        if len(rates) == 1:
            add_to_archive(out, sample_rate=rates.pop())
    if schedule:
        write_rows(schedule, _schedule_rows(design.schedule))
    if export:
        export_patterns(design, export)
    for path in filter(None, (out, schedule, export)):
        report.note(f"saved {path}")


def export_patterns(design: Any, path: Path) -> None:
    from ..files.writing import write_runs

    write_runs(path, design.operator().shape[0], _patterns(design), name="A")


def _patterns(design: Any) -> Iterator[Any]:
    """A few at a time, so that they need not fit in memory. Binary ones are at unit strength."""
    import numpy as np

    from ..progress import progress_bar

    adjoint = design.operator().H
    count, step = adjoint.shape[1], max(1, _ENTRIES_AT_A_TIME // design.n)
    with progress_bar("exporting", count, None) as show:
        for start in range(0, count, step):
            run = (
                adjoint.columns(np.arange(start, min(start + step, count))).conj().reshape(-1, *design.shape)
            )
            yield (
                run > 0.5
                if design.patterns == "masks"
                else run.round()
                if design.patterns == "binary"
                else run
            )
            show(start)


def _schedule_rows(schedule: Any) -> Iterator[list[Any]]:
    from ..planning.schedule import TABLES

    yield ["transform", "length", "block", "table", "index", "value"]
    for table in TABLES:
        for block, values in enumerate(getattr(schedule, table)):
            for index, value in enumerate(values.astype(int).tolist()):
                yield [schedule.transform, schedule.length, block, table, index, value]


def measure(
    design: Annotated[str, Argument(help="A design from plan, or a matrix.")],
    signal: Annotated[str, Argument(help="The signal or image to measure.")],
    out: Annotated[Path, Option(help="Where to save the readings.")],
    noise_var: Annotated[float | None, Option(min=0, help="By default, what the design planned for.")] = None,
    colour: options.Colour = False,
    sample_rate: options.SampleRate = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Make the noisy readings that an instrument would, through the design's readout if it has one.

    \b
    Examples:
      sparsecast measure design.npz ecg.csv --out y.csv
      sparsecast measure design.npz photo.jpg --colour --out y.csv
    """
    import numpy as np

    from ..arrays import standard_normal

    paths.check_outputs([design, signal], out=out)
    A, shape, planned = paths.read_matrix(design)
    x = paths.read_signals(signal, shape or A.shape[1:], colour=colour).reshape(A.shape[1], -1)
    if noise_var is None and planned is None:
        raise ValueError("a matrix has no planned noise; give --noise-var, which may be 0")
    variance, y = planned.noise_var if noise_var is None else noise_var, A @ x
    rng = np.random.default_rng(seed)
    y = y + variance**0.5 * standard_normal(rng, y.shape, np.iscomplexobj(y))
    y = planned.readout.read(y, rng) if planned and planned.readout else y
    sample_rate = paths.sample_rate(sample_rate, [signal if paths.suffix(signal) == ".wav" else design], out)
    sc.files.write(out, y.squeeze(), name="y", sample_rate=sample_rate)
    report.print_rows([{"measurements": len(y), "noise_var": variance}], as_json)
    report.note(f"saved {out}")
