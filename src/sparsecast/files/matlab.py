"""MATLAB's files: version 5 through SciPy, and version 7.3, which is HDF5."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

from .. import checks

_NUMERIC = {"double", "single", "logical", "sparse"} | {
    f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)
}


def variables(path: Path) -> dict[str, Callable[[], Any]]:
    """A loader for each numeric variable."""
    import h5py

    if not h5py.is_hdf5(path):
        listed = scipy.io.whosmat(path)
        return {
            name: partial(_classic, path, name, shape, kind)
            for name, shape, kind in listed
            if kind in _NUMERIC
        }
    with h5py.File(path) as file:
        kinds = {
            name: np.bytes_(item.attrs.get("MATLAB_class", b"double")).decode() for name, item in file.items()
        }
    return {
        name: partial(_hdf5, path, name)
        for name, kind in kinds.items()
        if kind in _NUMERIC and name[0] != "#"
    }


def _classic(path: Path, name: str, shape: tuple[int, ...], kind: str) -> Any:
    if kind not in ("sparse", "logical"):
        checks.require_memory(f"{path}:{name}", np.prod(shape, dtype=float))
    return scipy.io.loadmat(path, variable_names=[name], spmatrix=False)[name]


def _hdf5(path: Path, name: str) -> Any:
    import h5py

    def values(dataset: Any) -> np.ndarray:
        checks.require_memory(f"{path}:{name}", dataset.size)
        array = dataset[()]
        return array["real"] + 1j * array["imag"] if array.dtype.names else array

    with h5py.File(path) as file:
        item = file[name]
        if item.attrs.get("MATLAB_empty"):  # such a variable holds its shape, not its entries
            return np.empty(0)
        if "MATLAB_sparse" not in item.attrs:
            return values(item).T  # MATLAB stores by columns
        shape = int(item.attrs["MATLAB_sparse"]), item["jc"].size - 1
        return scipy.sparse.csc_array((values(item["data"]), item["ir"][()], item["jc"][()]), shape)
