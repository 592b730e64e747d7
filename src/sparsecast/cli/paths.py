"""The files that a command is given."""

import os
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import sparsecast as sc

PICTURES = (".png", ".svg", ".pdf")
_LEAST_SIDE = 8  # a table narrower than this is columns, not an image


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
    values = sc.files.read(source, length=length)
    values = values.toarray() if hasattr(values, "toarray") else values
    return values.ravel() if values.size in (1, *values.shape) else values


def read_signal(source: str) -> Any:
    values = read_dense(source)
    if values.ndim == 2 and min(values.shape) < _LEAST_SIDE:
        raise ValueError(
            f"{source} has {values.shape[0]} rows and {values.shape[1]} columns, and is neither one signal "
            f"nor an image; pick a column of a text file as {source}:1, or by its name"
        )
    return values
