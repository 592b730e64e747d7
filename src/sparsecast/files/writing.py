"""Writing an array to whichever kind of file its extension names, whole or not at all."""

import csv
import io
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from .. import checks
from ..arrays import to_numpy
from .atomic import PathLike, replacing
from .formats import IMAGES, KINDS, format_of
from .output import Output


def write(
    path: PathLike, values: Any, *, name: str = "x", colour: bool = False, sample_rate: int | None = None
) -> None:
    """Save `values`, in the format that the extension names.

    Text keeps every digit. TIFF holds float32, with a page for each image along a first axis. PNG, JPEG and
    BMP hold 8 bits: values that are not already grey levels are stretched, and several images are set side by
    side.

    Args:
        path: Where to save.
        values: An array.
        name: The variable's name, where the format has names.
        colour: The last axis is red, green and blue.
        sample_rate: The samples per second, which a `.wav` file needs.
    """
    values = np.atleast_1d(to_numpy(values))
    rate = None if sample_rate is None else checks.count("sample_rate", sample_rate, 1, 2**28)
    _write(Output(Path(path), values.shape, values.dtype, [values], name, colour, rate))


def write_runs(path: PathLike, count: int, runs: Iterable[np.ndarray], *, name: str) -> None:
    """`write` for an array of `count` rows that arrives in `runs` of rows, and may not fit in memory."""
    first = next(rest := iter(runs))
    _write(Output(Path(path), (count, *first.shape[1:]), first.dtype, itertools.chain([first], rest), name))


def write_rows(path: PathLike, rows: Iterable[Iterable[Any]]) -> None:
    """A CSV file of numbers and our own labels."""
    with replacing(path) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        csv.writer(text).writerows(rows)
        text.detach()


def _write(output: Output) -> None:
    suffix = output.path.suffix.lower()
    if suffix not in KINDS:
        raise output.refusal(f"its name must end in {', '.join(KINDS)}")
    if output.dtype.kind not in "biufc":
        raise output.refusal(f"the values are of type {output.dtype}; only numbers are saved, never a pickle")
    if output.colour and output.shape[-1] != 3:
        raise output.refusal(
            f"colour needs a last axis of red, green and blue, but the shape is {output.shape}"
        )
    if suffix in IMAGES and (len(output.shape) < 2 + output.colour or output.dtype.kind == "c"):
        raise output.refusal("a picture needs real values and a shape; use .npy or .csv")
    format_of(output.path).write(output)
