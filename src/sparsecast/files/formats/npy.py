"""NumPy's file of one array."""

from typing import IO

import numpy as np

from ..atomic import replacing
from ..output import Output
from ..source import Source


def read(source: Source) -> np.ndarray:
    source.require_no_part()
    mapped = np.lib.format.open_memmap(source.path, "r")  # checks the header against the file's size
    source.require_memory(mapped.size)
    return mapped


def write(output: Output) -> None:
    with replacing(output.path) as file:
        write_to(file, output)


def write_to(file: IO[bytes], output: Output) -> None:
    header = {"descr": output.dtype.str, "fortran_order": False, "shape": output.shape}
    np.lib.format.write_array_header_1_0(file, header)
    for run in output.runs:
        file.write(run.ravel().view(np.uint8).data)
