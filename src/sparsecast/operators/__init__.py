"""Matrices, fast transforms and bases. Every operator is a SciPy `LinearOperator`."""

from .bases import basis
from .blur import convolution
from .coil_array import coils
from .convert import as_operator, check_adjoint
from .core import Operator
from .coupling import coupled
from .masked import sampling
from .transforms import dct, fourier, geometric, hadamard, t_orthogonal, with_spectrum

__all__ = [
    "Operator",
    "as_operator",
    "basis",
    "check_adjoint",
    "coils",
    "convolution",
    "coupled",
    "dct",
    "fourier",
    "geometric",
    "hadamard",
    "sampling",
    "t_orthogonal",
    "with_spectrum",
]
