"""Checks on users' arguments. Every error names the argument, what was wrong and what is allowed."""

import math
from numbers import Integral
from typing import Any

import numpy as np

from .arrays import Array, cast, is_foreign, is_single, to_numpy

MAX_DENSE_BYTES = 8 * 2**30


class TooLargeError(ValueError):
    """An array is past the size limit."""


def as_array(name: str, value: Any, *, finite: bool = True) -> Array:
    """`value` as a non-empty float64 or complex128 array, in its own array library."""
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise ValueError(
            f"{_first(name, np.ma.getmaskarray(value))} is masked; fill or drop the masked entries"
        )
    if not is_foreign(value):
        try:
            value = np.asarray(value)
            if value.dtype.kind == "O":  # pandas' nullable and mixed columns
                value = np.asarray(value.tolist())
        except ValueError as error:
            raise ValueError(f"{name} is ragged: every row must have the same length") from error
        if value.dtype.kind not in "biufc":
            raise TypeError(f"{name} must hold only numbers, but has entries of type {value.dtype}")
    if 0 in value.shape:
        raise ValueError(f"{name} is empty (shape {tuple(value.shape)}); it needs at least one entry")
    value = cast(value)
    if finite:
        require_finite(name, value)
    return value


def as_samples(name: str, value: Any) -> np.ndarray:
    """As `as_array`, but in NumPy, and single precision stays single: such arrays can fill the memory."""
    if type(value) is np.ndarray and value.size and is_single(value):
        require_finite(name, value)
        return value
    return to_numpy(as_array(name, value))


def require_finite(name: str, value: Array, way_out: str = "") -> None:
    values = to_numpy(value)
    bad = ~np.isfinite(values)
    if bad.any():
        raise ValueError(f"{_first(name, bad)} is {values[bad][0]}; every entry must be finite{way_out}")


def in_range(name: str, value: Any, low: float, high: float = math.inf, *, open_low: bool = False) -> Array:
    """`value` as a real NumPy array (0-d for a number) whose entries lie between `low` and `high`."""
    values = to_numpy(as_array(name, value))
    if values.dtype.kind == "c":
        raise TypeError(f"{name} must be real, not complex")
    bad = (values <= low if open_low else values < low) | (values > high)
    if bad.any():
        allowed = f"{'above' if open_low else 'at least'} {low:g}"
        allowed += f" and at most {high:g}" if math.isfinite(high) else ""
        raise ValueError(f"{_first(name, bad)} is {values[bad][0]:g}; it must be {allowed}")
    return values


def number(name: str, value: Any, low: float, high: float = math.inf, *, open_low: bool = False) -> float:
    if isinstance(value, int | float) and low < value < high:  # the usual case, with no array
        return float(value)
    values = in_range(name, value, low, high, open_low=open_low)
    if values.ndim:
        raise ValueError(f"{name} must be a single number, not an array of shape {values.shape}")
    return float(values)


def count(name: str, value: Any, low: int = 1, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} is {value!r}; it must be an integer")
    number(name, value, low, high)
    return int(value)


def one_of(name: str, value: Any, choices: Any) -> Any:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}; it must be one of {', '.join(map(repr, choices))}")
    return value


def exactly_one(**options: Any) -> str:
    """The name of the one option that is not None."""
    given = [name for name, value in options.items() if value is not None]
    if len(given) != 1:
        raise ValueError(f"give exactly one of {' and '.join(options)}; got {' and '.join(given) or 'none'}")
    return given[0]


def signal_shape(shape: Any, n: int) -> tuple[int, ...]:
    """The shape of a signal with `n` entries: (n,) unless the user gives its sides."""
    if shape is None:
        return (n,)
    given = sides(shape)
    if math.prod(given) != n:
        raise ValueError(f"shape is {given}; it needs sides whose product is n = {n}")
    return given


def sides(shape: Any) -> tuple[int, ...]:
    """A length, or the lengths of any number of axes."""
    given = tuple(count("each side of shape", side) for side in np.atleast_1d(shape).tolist())
    if not given:
        raise ValueError("shape is (); it needs at least one side")
    return given


def mask(name: str, value: Any, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """`value`, of booleans or of 0 and 1, as a boolean array of this shape. Its sides of 1 are stretched."""
    values = as_samples(name, value)
    shape = shape or values.shape or (1,)
    if values.ndim != len(shape) or np.any((np.array(values.shape) != shape) & (np.array(values.shape) > 1)):
        raise ValueError(f"{name} has shape {values.shape}; it needs the signal's shape, {shape}")
    bad = (values != 0) & (values != 1)
    if bad.any():
        raise ValueError(
            f"{_first(name, bad)} is {values[bad][0]:g}; a mask holds only True and False, or 1 and 0"
        )
    if not values.any():
        raise ValueError(f"{name} is false everywhere, so nothing is measured")
    return np.broadcast_to(values != 0, shape)


def require_memory(what: str, entries: float, alternative: str = "use a design or a sparse matrix") -> None:
    """Refuse at once to build a float64 array that is past the size limit."""
    if 8 * entries > MAX_DENSE_BYTES:
        raise TooLargeError(
            f"{what} would take {8 * entries / 2**30:,.1f} GiB of memory, and the limit is "
            f"{MAX_DENSE_BYTES // 2**30} GiB; {alternative}"
        )


def _first(name: str, bad: np.ndarray) -> str:
    """`name[i, j]` for the first true entry of `bad`."""
    place = ", ".join(map(str, np.unravel_index(np.argmax(bad), bad.shape)))
    return f"{name}[{place}]" if place else name
