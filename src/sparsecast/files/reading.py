"""Reading an array from whichever kind of file its extension names. Nothing is ever unpickled."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from .. import checks
from .atomic import PathLike
from .text import read_table

TEXT = (".csv", ".tsv", ".txt", ".dat")
IMAGES = (".png", ".tif", ".tiff")
MAX_TEXT_BYTES = 2**30

Loaders = dict[str, Callable[[], Any]]


def split_source(source: PathLike) -> tuple[Path, str | None]:
    """The file and the variable in `data.mat:phi`."""
    file, _, part = os.fspath(source).rpartition(":")
    return (Path(file), part) if not Path(source).exists() and Path(file).is_file() else (Path(source), None)


def read(source: PathLike, *, length: int | None = None) -> Any:
    """The array in a file, in float64 or complex128, or a SciPy sparse array if it was stored as one.

    Args:
        source: A path. `data.mat:phi` picks a variable, and `table.csv:name` or `table.csv:2` a column.
        length: How many rows are expected. A table saved the other way round is then transposed.
    """
    path, part = split_source(source)
    if not path.is_file():
        raise ValueError(f"{path} is a folder, not a file" if path.is_dir() else f"{path} does not exist")
    suffix = path.suffix.lower()
    if suffix in TEXT:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise ValueError(f"{path} is over the limit of 1 GiB for text; save it as .npy or .mat")
        values = read_table(path, part, length)
    elif suffix in _BINARY:
        loaders = _guarded(path, partial(_BINARY[suffix], path))
        values = _guarded(path, loaders[_chosen(path, part, list(loaders))])
    else:
        raise ValueError(f"{path} is of an unknown kind; its name must end in {', '.join([*_BINARY, *TEXT])}")
    if scipy.sparse.issparse(values):
        values = scipy.sparse.csc_array(values)
        _guarded(path, values.check_format)
    else:
        values = checks.as_array(os.fspath(source), values)
    turned = values.ndim == 2 and values.shape[0] != length == values.shape[1]
    return values.T if turned else values


def _guarded(path: Path, load: Callable[[], Any]) -> Any:
    try:
        return load()
    except (PermissionError, checks.TooLargeError):
        raise
    except Exception as error:  # each library has errors of its own for a broken file
        raise ValueError(
            f"{path} is damaged, cut short, or not a {path.suffix} file of numbers ({error})"
        ) from error


def _chosen(path: Path, part: str | None, names: list[str]) -> str:
    if part in names or (part is None and len(names) == 1):
        return part or names[0]
    if names == [""]:
        raise ValueError(f"{path} holds one array with no name; leave out ':{part}'")
    if not names:
        raise ValueError(f"{path} holds no array of numbers; save one as a plain variable")
    fault = "holds several variables" if part is None else f"has no variable {part!r}"
    raise ValueError(f"{path} {fault}; pick one of {', '.join(f'{path}:{name}' for name in names[:12])}")


def _npy(path: Path) -> Loaders:
    mapped = np.lib.format.open_memmap(path, "r")  # checks the header against the file's size
    checks.require_memory(str(path), mapped.size)
    return {"": lambda: np.array(mapped)}


def _npz(path: Path) -> Loaders:
    def load(name: str) -> np.ndarray:
        with np.load(path, allow_pickle=False) as archive:
            checks.require_memory(str(path), archive.zip.getinfo(f"{name}.npy").file_size / 8)
            return archive[name]

    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        names = archive.files
    if {"format", "shape", "data"} <= set(names):
        return {"": lambda: scipy.sparse.load_npz(path)}
    return {name: partial(load, name) for name in names}


def _mat(path: Path) -> Loaders:
    from .matlab import variables

    return variables(path)


def _matrix_market(path: Path) -> Loaders:
    import scipy.io

    _, columns, entries = scipy.io.mminfo(path)[:3]
    checks.require_memory(str(path), max(entries, columns))
    return {"": lambda: scipy.io.mmread(path, spmatrix=False)}


def _image(path: Path) -> Loaders:
    """Grey levels as they are stored, and colour as its luminance. Several pages go along a first axis."""
    from PIL import Image, ImageSequence

    with Image.open(path, formats=["PNG", "TIFF"]) as image:
        checks.require_memory(str(path), image.width * image.height * getattr(image, "n_frames", 1))
        if len(image.getbands()) > 1 and ";16" in str(image.tile[0][3]):
            raise ValueError("16-bit colour would lose its low bits; save it in greyscale")
        pages = [
            np.array(
                page
                if page.mode in ("1", "L", "F") or page.mode[0] == "I"
                else page.convert("RGB").convert("F")
            )
            for page in ImageSequence.Iterator(image)
        ]
    return {"": lambda: pages[0] if len(pages) == 1 else np.stack(pages)}


_BINARY: dict[str, Callable[[Path], Loaders]] = {
    ".npy": _npy, ".npz": _npz, ".mat": _mat, ".mtx": _matrix_market, **dict.fromkeys(IMAGES, _image),
}  # fmt: skip
