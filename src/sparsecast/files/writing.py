"""Writing an array to whichever kind of file its extension names, whole or not at all."""

import csv
import io
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .atomic import PathLike, replacing
from .reading import IMAGES, TEXT

KINDS = (".npy", ".npz", ".mat", ".mtx", *TEXT, *IMAGES)
_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def write(path: PathLike, values: Any, *, name: str = "x") -> None:
    """Save `values`, as the variable `name` where the format has names.

    Text keeps every digit. TIFF holds float32, with a page for each image along a first axis. PNG holds 8
    bits: values that are not already grey levels are stretched, and several images are set side by side.
    """
    values, suffix = np.asarray(values), Path(path).suffix.lower()
    if suffix not in KINDS:
        raise ValueError(f"cannot write {path}: its name must end in {', '.join(KINDS)}")
    if suffix in IMAGES and (values.ndim not in (2, 3) or np.iscomplexobj(values)):
        raise ValueError(f"cannot write {path}: a picture needs real values and a shape; use .npy or .csv")
    with replacing(path) as file:
        if suffix == ".npy":
            np.save(file, values)
        elif suffix == ".npz":
            np.savez_compressed(file, allow_pickle=False, **{name: values})
        elif suffix in IMAGES:
            _write_image(file, values, suffix)
        elif suffix in TEXT:
            _write_text(file, values.reshape(len(values), -1), _SEPARATORS.get(suffix, " "))
        else:
            import scipy.io

            if suffix == ".mat":
                scipy.io.savemat(file, {name: values}, oned_as="column")
            else:
                scipy.io.mmwrite(file, 1.0 * values.reshape(len(values), -1))


def write_rows(path: PathLike, rows: Iterable[Iterable[Any]]) -> None:
    """A CSV file of numbers and our own labels."""
    with replacing(path) as file:
        text = io.StringIO(newline="")
        csv.writer(text).writerows(rows)
        file.write(text.getvalue().encode())


def _write_text(file: BinaryIO, table: np.ndarray, separator: str) -> None:
    for row in table:
        if table.dtype.kind == "c":  # MATLAB reads this form too
            cells = [f"{value.real!r}{value.imag:+}i" for value in row.tolist()]
        else:
            cells = list(map(repr, (row.view(np.uint8) if row.dtype == bool else row).tolist()))
        file.write(f"{separator.join(cells)}\n".encode())


def _write_image(file: BinaryIO, values: np.ndarray, suffix: str) -> None:
    from PIL import Image

    stack = values.reshape(-1, *values.shape[-2:])
    if suffix != ".png":
        first, *rest = (
            Image.fromarray(page if page.dtype == bool else page.astype(np.float32)) for page in stack
        )
        first.save(file, "TIFF", save_all=True, append_images=rest)
        return
    stack = stack.astype(float)
    low, high = np.quantile(stack, [0.01, 0.99])
    if not (low > -16 and 32 < high < 271):
        stack = (stack - stack.min()) * (255 / (np.ptp(stack) or 1))
    across = math.ceil(len(stack) ** 0.5)
    stack = np.pad(stack, [(0, -len(stack) % across), (0, 0), (0, 0)])
    sheet = np.vstack([np.hstack(list(row)) for row in stack.reshape(-1, across, *stack.shape[1:])])
    Image.fromarray(np.clip(sheet.round(), 0, 255).astype(np.uint8)).save(file, "PNG")
