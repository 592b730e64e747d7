"""The files that a command is given."""

import math
import os
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import sparsecast as sc

PICTURES = (".png", ".svg", ".pdf")
_MOST_OBLONG = 4  # a table longer than this many times its width is channels, not an image


def check_outputs(inputs: Iterable[str | None], **outputs: Path | None) -> None:
    """Refuse, before any work, an output that cannot be written or would replace a file in use."""
    from ..files.reading import split_source
    from ..files.writing import KINDS

    taken = [split_source(source)[0] for source in inputs if source]
    kinds = {"plot": PICTURES, "design": (".npz",), "schedule": (".csv",)}
    for role, path in outputs.items():
        if path is None:
            continue
        if role != "checkpoint" and path.suffix.lower() not in kinds.get(role, KINDS):
            raise ValueError(f"cannot write {path}: its name must end in {', '.join(kinds.get(role, KINDS))}")
        if path.is_dir() or not os.access(path.resolve().parent, os.W_OK):
            raise ValueError(f"cannot write {path}: it is a folder, or its folder is missing or read-only")
        for other in taken:
            if path.resolve() == other.resolve() or (
                path.exists() and other.exists() and path.samefile(other)
            ):
                raise ValueError(
                    f"cannot write {path}: this command already uses that file; pick another name"
                )
        taken.append(path)


def read_design(source: str) -> Any:
    """The design in `source`, or None if the file is of another kind."""
    if not (source.lower().endswith(".npz") and zipfile.is_zipfile(source)):
        return None
    try:
        with zipfile.ZipFile(source) as archive:
            is_ours = "sparsecast.npy" in archive.namelist()
    except zipfile.BadZipFile:
        return None
    return sc.load(source) if is_ours else None


def read_matrix(source: str, order: str = "C") -> tuple[Any, tuple[int, ...] | None, Any]:
    """A, the shape of the signal if the file tells it, and the design if the file is one."""
    design = read_design(source)
    if design is not None:
        return design.operator(), design.shape, design
    A = sc.files.read(source)
    if A.ndim == 3:  # a stack of patterns
        return (A if order == "C" else A.mT).reshape(len(A), -1), A.shape[1:], None
    return A, None, None


def read_dense(source: str, length: int | None = None) -> Any:
    """An array, with a single row or column as a vector."""
    if read_design(source):
        raise ValueError(f"{source} is a design, which goes first, in the place of the matrix")
    values = sc.files.read(source, length=length)
    values = values.toarray() if hasattr(values, "toarray") else values
    return values.ravel() if values.size in (1, *values.shape) else values


def read_signals(source: str, sides: tuple[int, ...], order: str = "C") -> Any:
    """Signals or images of the given shape, along a last axis."""
    values = read_dense(source, sides[0] if len(sides) == 1 else None)
    if values.shape[: len(sides)] == sides:
        return values.reshape(*sides, -1)
    if values.size == math.prod(sides) and 1 in (len(sides), values.ndim):  # flattened, on one side only
        return values.reshape(*sides, 1, order=order)
    raise ValueError(f"{source} has shape {values.shape}, but the signal has shape {sides}")


def read_signal(source: str) -> Any:
    values = read_dense(source)
    is_picture = source.lower().endswith((".png", ".tif", ".tiff"))
    if values.ndim == 2 and not is_picture and max(values.shape) > _MOST_OBLONG * min(values.shape):
        raise ValueError(
            f"{source} is a table of shape {values.shape}, neither one signal nor an image; pick the signal "
            f"as {source}:NAME or {source}:NUMBER, counting from 1, and repeat --example for several"
        )
    return values
