"""The files that a command is given."""

import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import sparsecast as sc

PICTURES = (".png", ".svg", ".pdf")
_MOST_OBLONG = 4  # a table longer than this many times its width is channels, not an image


def check_outputs(inputs: Iterable[str | None], **outputs: Path | list[Path] | None) -> None:
    """Refuse, before any work, an output that cannot be written or would replace a file in use."""
    from ..files.formats import KINDS
    from ..files.source import split_source

    taken = [split_source(source)[0] for source in inputs if source]
    kinds: dict[str, tuple[str, ...]] = {"plot": PICTURES, "design": (".npz",), "schedule": (".csv",)}
    kinds["residuals"] = PICTURES
    kinds["image"] = tuple(kind for kind in KINDS if kind != ".wav")
    listed = {role: own if isinstance(own, list) else [own] for role, own in outputs.items() if own}
    for role, path in ((role, path) for role, own in listed.items() for path in own):
        if role != "checkpoint" and path.suffix.lower() not in kinds.get(role, KINDS):
            raise ValueError(f"cannot write {path}: its name must end in {', '.join(kinds.get(role, KINDS))}")
        if path.is_dir() or not os.access(path.resolve().parent, os.W_OK):
            raise ValueError(f"cannot write {path}: it is a folder, or its folder is missing or read-only")
        if any(_is_same_file(path, other) for other in taken):
            raise ValueError(f"cannot write {path}: this command already uses that file; pick another name")
        taken.append(path)


def _is_same_file(path: Path, other: Path) -> bool:
    return path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other))


def sample_rate(given: int | None, inputs: Iterable[str | None], *outputs: Path | None) -> int | None:
    """The rate for whichever outputs are sounds: the one given, or else the one that the inputs share."""
    sound = next((path for path in outputs if path and path.suffix.lower() == ".wav"), None)
    if given or sound is None:
        return given
    rates = sample_rates(inputs)
    if len(rates) != 1:
        found = f"the inputs have {' and '.join(map(str, sorted(rates)))} Hz" if rates else "no input has one"
        raise ValueError(f"{sound} needs a sample rate, and {found}; give --sample-rate")
    return rates.pop()


def sample_rates(inputs: Iterable[str | None]) -> set[int]:
    """Those of the sounds, and of the designs that were planned from sounds."""
    import numpy as np

    rates = set()
    for source in filter(None, inputs):
        if _is_design(source):
            with np.load(source) as archive:
                rates.add(int(archive.get("sample_rate", 0)))
        else:
            rates.add(sc.files.sample_rate(source) or 0)
    return rates - {0}


def _is_design(source: str) -> bool:
    import zipfile

    if not (source.lower().endswith(".npz") and zipfile.is_zipfile(source)):
        return False
    try:
        with zipfile.ZipFile(source) as archive:
            return "sparsecast.npy" in archive.namelist()
    except zipfile.BadZipFile:
        return False


def suffix(source: str | Path) -> str:
    from ..files.source import split_source

    return split_source(source)[0].suffix.lower()


def read_matrix(source: str, order: str = "C") -> tuple[Any, tuple[int, ...] | None, Any]:
    """A, the shape of the signal if the file tells it, and the design if the file is one."""
    if _is_design(source):
        design = sc.load(source)
        return design.operator(), design.shape, design
    A = sc.files.read(source, matrix=True)
    if A.ndim > 2:  # a stack of patterns
        return A.reshape(len(A), -1, order=order), A.shape[1:], None
    return A, None, None


def read_dense(source: str, length: int | None = None, colour: bool = False, missing: bool = False) -> Any:
    """An array, with a single row or column as a vector."""
    if _is_design(source):
        raise ValueError(f"{source} is a design, which goes first, in the place of the matrix")
    values = sc.files.read(source, length=length, colour=colour, missing=missing)
    values = values.toarray() if hasattr(values, "toarray") else values
    return values.ravel() if values.size in (1, *values.shape) else values


def read_readings(source: str, length: int, missing: bool) -> Any:
    try:
        return read_dense(source, length, missing=missing)
    except ValueError as error:
        if missing or "is nan" not in str(error):
            raise
        raise ValueError(f"{error}; or add --missing to leave such readings out") from None


def read_signals(source: str, sides: tuple[int, ...], order: str = "C", colour: bool = False) -> Any:
    """Signals or images of the given shape, along a last axis."""
    from ..files.formats import IMAGES

    is_flat = len(sides) == 1 and suffix(source) not in IMAGES
    values = read_dense(source, sides[0] if is_flat else None, colour)
    own_sides = values.shape[:-1] if colour else values.shape
    if colour and values.shape[-1] != 3:
        raise ValueError(
            f"{source} has shape {values.shape}, but --colour needs a last axis of three channels"
        )
    if values.shape[: len(sides)] == sides:
        return values.reshape(*sides, -1)
    if math.prod(own_sides) == math.prod(sides) and 1 in (len(sides), len(own_sides)):  # one is flattened
        return values.reshape(*sides, -1, order=order)
    raise ValueError(f"{source} has shape {values.shape}, but the signal has shape {sides}")


def read_entries(source: str, sides: tuple[int, ...], order: str) -> Any:
    """A number for each entry of the signal, flattened as it is."""
    values = read_signals(source, sides, order)
    if values.shape[-1] > 1:
        raise ValueError(f"{source} has {values.shape[-1]} columns; pick one as {source}:NUMBER")
    return values.ravel(order)


def read_examples(source: str, colour: bool) -> list[Any]:
    """The signal or image in a file, or each channel of a sound or a colour picture."""
    from ..files.formats import IMAGES

    values = read_dense(source, colour=colour)
    if (colour and values.shape[2:] == (3,)) or (suffix(source) == ".wav" and values.ndim == 2):
        return [values[..., channel] for channel in range(values.shape[-1])]
    if (
        values.ndim == 2
        and suffix(source) not in IMAGES
        and max(values.shape) > _MOST_OBLONG * min(values.shape)
    ):
        raise ValueError(
            f"{source} is a table of shape {values.shape}, neither one signal nor an image; pick the signal "
            f"as {source}:NAME or {source}:NUMBER, counting from 1, and repeat --example for several"
        )
    return [values]
