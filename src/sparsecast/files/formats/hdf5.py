"""HDF5, on h5py. An array's name is its path in the file, such as `scan/readings`."""

from dataclasses import replace
from typing import Any

import h5py
import numpy as np
import scipy.sparse

from ..atomic import replacing
from ..output import Output
from ..source import Source


def read(source: Source) -> Any:
    with h5py.File(source.path) as file:
        names: list[str] = []
        file.visititems(lambda name, item: names.append(name) if _is_array(item) else None)
        if source.path.suffix.lower() == ".mat" and source.part:  # a struct is a group
            source = replace(source, part=source.part.replace(".", "/"))
        if source.part is not None and _is_array(file.get(source.part)):  # links are not visited
            names.append(source.part)
        elif source.part is None:  # settings are often stored beside the one array
            names = [name for name in names if getattr(file[name], "shape", None) != ()] or names
        item = file[source.choose(names, "array")]
        if "MATLAB_sparse" in item.attrs:
            return _matlab_sparse(source, item)
        # An empty variable of MATLAB's holds its shape, not its entries.
        return np.empty(0) if item.attrs.get("MATLAB_empty") else _values(source, item)


def write(output: Output) -> None:
    with replacing(output.path) as file, h5py.File(file, "w") as archive:
        # HDF5 has no truth values, and h5py's stand-in for them is not read as numbers elsewhere.
        dtype = np.uint8 if output.dtype == bool else output.dtype
        dataset = archive.create_dataset(output.name, output.shape, dtype)
        for rows, run in output.placed_runs():
            dataset[rows] = run.astype(dtype, copy=False)


def _is_array(item: Any) -> bool:
    if not isinstance(item, h5py.Dataset):
        return isinstance(item, h5py.Group) and "MATLAB_sparse" in item.attrs
    is_part = item.name.startswith("/#") or "MATLAB_sparse" in item.parent.attrs
    is_text = np.bytes_(item.attrs.get("MATLAB_class", b"")) in (b"char", b"string")
    return (item.dtype.kind in "biufc" or item.dtype.names == ("real", "imag")) and not (is_part or is_text)


def _values(source: Source, dataset: Any) -> np.ndarray:
    source.require_memory(dataset.size)
    values = np.asarray(dataset[()])
    return values["real"] + 1j * values["imag"] if values.dtype.names else values


def _matlab_sparse(source: Source, group: Any) -> Any:
    shape = int(group.attrs["MATLAB_sparse"]), group["jc"].size - 1
    if "data" not in group:  # all zeros
        return scipy.sparse.csc_array(shape)
    return scipy.sparse.csc_array((_values(source, group["data"]), group["ir"][()], group["jc"][()]), shape)
