"""Reading large files against each library's own call, and exporting masks."""

import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas
import tifffile
from PIL import Image

import sparsecast as sc

from .harness import median_time, once
from .page import megabytes, seconds

MOST_READING, MOST_GROWTH, MOST_MEMORY = 1.5, 12, 200 * 2**20

# Linux's high-water mark starts afresh in a new program, which getrusage's does not.
_EXPORT = """
import re, sys, time
from pathlib import Path
import sparsecast as sc
from sparsecast.cli.planning import export_patterns
design = sc.load(sys.argv[1])
start = time.perf_counter()
export_patterns(design, Path(sys.argv[2]))
print(time.perf_counter() - start, re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
"""


def reading(seed):
    """Reading 100 MB.

    `files.read` may take 1.5 times the library's own call. It gives checked float64, so the library's time
    to the same array is shown too.
    """
    with tempfile.TemporaryDirectory() as folder:
        for case, path, library in _large_files(Path(folder), np.random.default_rng(seed)):
            ours, bare = median_time(partial(sc.files.read, path)), median_time(partial(library, path))
            converted = median_time(lambda path=path, library=library: np.asarray(library(path), float))
            yield {
                "case": f"{case}, {path.stat().st_size / 1e6:.0f} MB",
                "sparsecast": seconds(ours),
                "library": seconds(bare),
                "over that": f"{ours / bare:.2f}x" + " **missed**" * (ours > MOST_READING * bare),
                "library, to float64": seconds(converted),
                "over this": f"{ours / converted:.2f}x",
            }
            path.unlink()


def _large_files(folder, rng):
    table = pandas.DataFrame(rng.standard_normal((500_000, 10)))
    table.to_csv(path := folder / "A.csv", index=False, header=False)
    yield "CSV, pandas", path, partial(pandas.read_csv, header=None)
    table = pandas.DataFrame({"Zeit": np.arange(3_500_000) / 1000, "Wert": rng.standard_normal(3_500_000)})
    table.to_csv(path := folder / "y.csv", index=False, sep=";", decimal=",")
    yield "CSV with time and decimal commas, pandas", path, partial(pandas.read_csv, sep=";", decimal=",")
    tifffile.imwrite(path := folder / "a.tif", rng.standard_normal((3500, 3600)))
    yield "float64 TIFF, tifffile", path, tifffile.imread
    counts = rng.integers(2**16, size=(7000, 7100), dtype=np.uint16)
    tifffile.imwrite(path, counts)
    yield "uint16 TIFF, tifffile", path, tifffile.imread
    Image.fromarray(counts).save(path := folder / "a.png", compress_level=1)
    yield "16-bit PNG, Pillow", path, lambda path: np.asarray(Image.open(path))


def exporting(seed):
    """Exporting ten times the masks, and refusing what is too large.

    Each export runs in a fresh process, whose peak memory includes Python and the libraries. The time may
    grow 12 times, within 200 MiB. A refusal may take a second.
    """
    with tempfile.TemporaryDirectory() as folder:
        designs = {}
        for density in (0.004, 0.085):  # about a tenth as many masks at the first
            design = sc.plan(sc.Sparse(density), 128 * 128, patterns="masks", rng=seed)
            replace(design, shape=(128, 128)).save(path := Path(folder, f"{density}.npz"))
            designs[path] = design.measurements
        few, many = designs.values()
        for suffix in (".tif", ".npy", ".h5"):
            (time, _), (more_time, memory) = (_export(path, Path(folder, f"A{suffix}")) for path in designs)
            growth = 10 * (more_time / many) / (time / few)
            yield {
                "case": f"{few:,} to {many:,} masks of 128 x 128, `{suffix}`",
                "time": f"{seconds(time)} to {seconds(more_time)}",
                "for ten times as many": f"{growth:.1f}x" + " **missed**" * (growth > MOST_GROWTH),
                "memory": megabytes(memory) + " **over**" * (memory > MOST_MEMORY),
            }
        tifffile.imwrite(path := Path(folder, "large.tif"), shape=(40_000, 40_000), dtype=np.uint8)
        spent = once(partial(_refuse, path))[0]
        time = seconds(spent) + " **missed**" * (spent > 1)
        yield {
            "case": "refusing a TIFF of 40,000 x 40,000",
            "time": time,
            "for ten times as many": "",
            "memory": "",
        }


def _export(design, out):
    command = [sys.executable, "-c", _EXPORT, design, out]
    spent, kibibytes = subprocess.run(command, check=True, capture_output=True).stdout.split()
    return float(spent), 1024 * int(kibibytes)


def _refuse(path):
    with suppress(ValueError):
        sc.files.read(path)
        raise AssertionError(f"{path} was read")
