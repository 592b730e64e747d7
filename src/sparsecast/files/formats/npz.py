"""NumPy's archive of arrays, which is also how SciPy saves a sparse matrix."""

import math
import zipfile
from typing import Any

import numpy as np
import scipy.sparse

from ..atomic import replacing
from ..output import Output
from ..source import Source
from . import npy


def read(source: Source) -> Any:
    with source.path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        if {"format", "shape", "data"} <= set(archive.files):
            source.require_no_part()
            source.require_memory(_entries(archive, "data"))
            return scipy.sparse.load_npz(source.path)
        name = source.choose(archive.files)
        source.require_memory(_entries(archive, name))
        return archive[name]


def write(output: Output) -> None:
    with (
        replacing(output.path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open(f"{output.name}.npy", "w", force_zip64=True) as member,
    ):
        npy.write_to(member, output)


def _entries(archive: Any, name: str) -> int:
    with archive.zip.open(f"{name}.npy") as member:
        is_first_version = np.lib.format.read_magic(member) == (1, 0)
        read_header = (
            np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        )
        return math.prod(read_header(member)[0])
