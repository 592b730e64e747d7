"""Compiling with Numba. Importing it is slow, so modules with kernels are imported only when needed."""

from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call, and keep the result on disk where that is possible.

    The disk cache misses edits to a kernel in another file, so kernels call only their own file's.
    """
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder is writable
        return numba.njit(**_OPTIONS)(function)
