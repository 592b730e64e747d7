"""Reading an array from whichever kind of file its extension names. Nothing is ever unpickled."""

from typing import Any

import numpy as np
import scipy.sparse

from .. import checks
from ..parallel import map_runs
from .atomic import PathLike
from .formats import KINDS, format_of
from .source import FileError, Source, split_source

_RUN = 2**18  # entries that are converted and checked at a time, while they are in the cache


def read(
    source: PathLike,
    *,
    length: int | None = None,
    matrix: bool = False,
    colour: bool = False,
    single: bool = False,
    missing: bool = False,
) -> Any:
    """The array in a file, in float64 or complex128, or a SciPy sparse array if it was stored as one.

    Args:
        source: A path. `data.mat:phi` picks a variable, `book.xlsx:run` a sheet, and `table.csv:name`,
            `table.csv:2` or `table.csv:2-5` columns.
        length: The file holds readings, so many of each signal. A table saved the other way round is then
            transposed, and a first column that may be time is never taken for a signal.
        matrix: The file holds a matrix, so a table keeps every column of numbers but an index.
        colour: A picture gets a last axis of red, green and blue. Otherwise it is grey.
        single: Values that are stored in single precision stay so, and take half the memory.
        missing: Empty cells, NaN and marks such as `n/a` are missing readings, and come back as NaN.
    """
    file = Source(*split_source(source), length, matrix, colour, missing)
    path = file.path
    if not path.is_file():
        raise FileError(f"{path} is a folder, not a file" if path.is_dir() else f"{path} does not exist")
    if path.suffix.lower() not in KINDS:
        raise FileError(f"{path} is of an unknown kind; its name must end in {', '.join(KINDS)}")
    with file.parsing():
        values = format_of(path).read(file)
        if scipy.sparse.issparse(values):
            values = scipy.sparse.csc_array(values)
            values.check_format()
    if not scipy.sparse.issparse(values):
        values = _in_floating_point(str(source), values, single, missing)
    turned = values.ndim == 2 and values.shape[0] != length == values.shape[1]
    return values.T if turned else values


def sample_rate(source: PathLike) -> int | None:
    """A `.wav` file's samples per second, and None for any other kind of file."""
    file = Source(*split_source(source))
    with file.parsing():
        return format_of(file.path).load(file)[0] if file.path.suffix.lower() == ".wav" else None


def _in_floating_point(name: str, values: np.ndarray, single: bool, missing: bool) -> np.ndarray:
    """Checked and in memory. Converting takes longer than reading, so all cores share it."""
    if values.dtype.kind in "biufc" and values.size and values.flags.forc:
        stays = single and values.dtype in (np.float32, np.complex64)
        dtype = values.dtype if stays else np.dtype(complex if values.dtype.kind == "c" else float)
        is_ready = values.dtype == dtype and not isinstance(values, np.memmap)
        result = values if is_ready else np.empty_like(values, dtype, subok=False)
        stored, converted = values.ravel("K"), result.ravel("K")

        def convert(run: slice) -> bool:
            if not is_ready:
                converted[run] = stored[run]
            if missing:
                return not np.isinf(stored[run]).any()
            return stored.dtype.kind in "biu" or bool(np.isfinite(stored[run]).all())

        if all(map_runs(convert, values.size, _RUN)):
            return result
    try:
        return checks.as_array(name, np.array(values))
    except (ValueError, TypeError) as error:
        raise FileError(str(error)) from None
