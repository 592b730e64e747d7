"""MATLAB's files: up to version 7 on SciPy, and version 7.3, which is HDF5.

pymatreader wraps the same two libraries, but misreads complex integers and complex sparse matrices in 7.3.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import h5py
import scipy.io
import scipy.sparse

from ..atomic import replacing
from ..output import Output
from ..source import FileError, Source
from . import hdf5

_NUMERIC = {"double", "single", "logical", "sparse"} | {
    f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)
}
_MAX_BYTES = 2**32 - 2**10  # a variable's length, with its header, is stored in 32 bits


def read(source: Source) -> Any:
    if h5py.is_hdf5(source.path):
        values = hdf5.read(source)
        return values if scipy.sparse.issparse(values) else values.T  # MATLAB stores by columns
    with source.path.open("rb") as file:
        start = file.read(128)  # every binary version has a zero or a one byte in its header
    if start and all(byte >= ord("\t") for byte in start) and not start.startswith(b"MATLAB"):
        raise FileError(
            f"{source.path} is text, as from Octave's plain save or from save -ascii; "
            "save it again with save -v7, or end its name in .txt if it holds one full matrix"
        )
    variables = scipy.io.whosmat(source.path)
    listed = {name: (shape, kind) for name, shape, kind in variables if kind in _NUMERIC}
    if source.part not in listed and (source.part or not listed):
        structs = [name for name, _, kind in variables if kind == "struct"]
        fields = dict(_fields(scipy.io.loadmat(source.path, variable_names=structs, spmatrix=False), structs))
        return fields[source.choose([*listed, *fields])]
    name = source.choose(list(listed))
    shape, kind = listed[name]
    if kind not in ("sparse", "logical"):  # a sparse matrix of truth values is listed as logical
        source.require_memory(math.prod(shape))
    return scipy.io.loadmat(source.path, variable_names=[name], spmatrix=False)[name]


def _fields(parent: Any, names: Iterable[str], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The arrays within structs, named as in MATLAB: `scan.raw.y`."""
    for name in names:
        value = parent[name]
        if value.dtype.names and value.size == 1:
            yield from _fields(value.flat[0], value.dtype.names, f"{prefix}{name}.")
        elif value.dtype.kind in "biufc":
            yield prefix + name, value


def write(output: Output) -> None:
    if output.size * output.dtype.itemsize > _MAX_BYTES:
        raise output.refusal(
            "a .mat file of version 5 holds up to 4 GiB; use .h5, which MATLAB's h5read opens"
        )
    with replacing(output.path) as file:
        scipy.io.savemat(file, {output.name: output.whole()}, oned_as="column")
