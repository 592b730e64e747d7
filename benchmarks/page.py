"""Results as Markdown. A row's docstring is its heading and its method."""

import inspect
import os
import platform
import re
import statistics
import sys
from pathlib import Path

from .harness import Result


def target(each, mean=None, seeds=1):
    """States the least ratio for each case of a row and for their geometric mean, and on how many seeds."""

    def mark(row):
        row.target, row.seeds = (each, mean), seeds
        return row

    return mark


def checked(figure, is_met):
    return figure if is_met else f"{figure} **missed**"


def seconds(value):
    unit, scale = ("s", 1) if value >= 1 else ("ms", 1e3) if value >= 1e-3 else ("µs", 1e6)
    return f"{value * scale:.3g} {unit}"


def megabytes(value):
    return f"{value / 2**20:,.1f} MiB" if value >= 2**20 else f"{value / 2**10:,.0f} KiB"


def hardware():
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = model[1] if model else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, Python {platform.python_version()}"


def section(name, row, runs):
    """`runs` has the row's results for each seed."""
    each, mean = getattr(row, "target", (None, None))
    lines, ratios = [], {}
    for seed, results in runs.items():
        for result in results:
            cells = _cells(result, each) if isinstance(result, Result) else result
            lines.append({"seed": seed if len(runs) > 1 else ""} | cells)
            has_the_rows_target = isinstance(result, Result) and result.target is None
            ratios.setdefault(seed, []).extend([result.ratio] if has_the_rows_target else [])
            print(*lines[-1].values(), sep=" | ", file=sys.stderr, flush=True)
    columns = [column for column in lines[0] if any(line[column] != "" for line in lines)]
    table = [columns, ["---"] * len(columns), *([line[column] for column in columns] for line in lines)]
    title, _, method = inspect.getdoc(row).partition("\n\n")
    footer = f"Target: {each:g}x in every case. " + _summary(list(ratios.values()), mean) if each else ""
    seeds = "Seed" + "s" * (len(runs) > 1) + " " + ", ".join(map(str, runs))
    body = "\n".join("| " + " | ".join(map(str, line)) + " |" for line in table)
    parts = [f"## {name}: {title.rstrip('.')}", method, body, f"{footer}{seeds}; {hardware()}."]
    return "\n\n".join(filter(None, parts)) + "\n"


def _times(ratio):
    return f"{ratio:,.{2 if ratio < 10 else 0}f}x"


def _summary(by_seed, least):
    if len(ratios := [own for some in by_seed for own in some]) < 2:
        return ""
    means = list(map(statistics.geometric_mean, by_seed))
    words = f"Worst case {_times(min(ratios))}, and geometric mean {statistics.geometric_mean(ratios):,.1f}x"
    if len(means) > 1:
        words += f" ({min(means):.1f}x to {max(means):.1f}x by seed)"
    return (
        checked(f"{words}, against a target of {least:g}x", min(means) >= least) if least else words
    ) + ". "


def _cells(result, least):
    least = result.target or least
    memory = "" if result.memory is None else megabytes(result.memory)
    if result.allowance:
        memory += f" of {megabytes(result.allowance)}" + " **over**" * (result.memory > result.allowance)
    return {
        "case": result.case,
        "sparsecast": seconds(result.ours),
        "fastest peer": f"{result.fastest}, {seconds(result.peers[result.fastest])}",
        "ratio": checked(_times(result.ratio), result.ratio >= (least or 0)),
        "memory": memory,
        "note": result.note,
    }


def replace(path, name, text, order):
    """Put `text` in the place of that row's section, and keep the page's introduction and other sections."""
    introduction, *old = re.split(r"(?m)^(?=## \S+: )", path.read_text(encoding="utf-8"))
    sections = {part[3:].partition(":")[0]: part for part in old} | {name: text}
    parts = [introduction, *(sections[own] for own in order if own in sections)]
    path.write_text("\n\n".join(part.strip() for part in parts) + "\n", encoding="utf-8")
