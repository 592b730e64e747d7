"""BART's pair of files: complex64 by columns in `.cfl`, and the sides in `.hdr`."""

import math

import numpy as np

from ..atomic import replacing
from ..output import Output
from ..source import FileError, Source

_HEADING = "# Dimensions"
_DTYPE = np.dtype("<c8")


def read(source: Source) -> np.ndarray:
    """Without BART's trailing sides of 1, and real if every imaginary part is zero."""
    source.require_no_part()
    header = source.path.with_suffix(".hdr")
    if not header.is_file():
        raise FileError(f"{source.path} needs {header}, which gives its sides; copy the two together")
    lines = [line.strip() for line in header.read_text("latin-1").splitlines()]
    sides = [int(side) for side in lines[lines.index(_HEADING) + 1].split()]
    while len(sides) > 1 and sides[-1] == 1:
        sides.pop()
    source.require_memory(math.prod(sides))
    if (size := source.path.stat().st_size) != (expected := _DTYPE.itemsize * math.prod(sides)):
        raise ValueError(f"it has {size:,} bytes, but the sides in {header.name} make {expected:,}")
    values = np.fromfile(source.path, _DTYPE).reshape(sides, order="F")
    return values if values.imag.any() else values.real


def write(output: Output) -> None:
    with replacing(output.path.with_suffix(".hdr")) as header, replacing(output.path) as file:
        header.write(f"{_HEADING}\n{' '.join(map(str, output.shape))}\n".encode())
        header.flush()  # so that a full disk shows before either file is replaced
        file.write(output.whole().astype(_DTYPE, order="F", copy=False).T.data)
