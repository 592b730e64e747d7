"""The few helpers that let one piece of code run on NumPy, CuPy and PyTorch arrays."""

from typing import Any

import numpy as np

# Any array of the array API standard. The standard has no static type yet.
type Array = Any
type Seed = int | np.random.Generator | np.random.SeedSequence | None

TINY = 1e-300
_NATIVE = (np.ndarray, np.generic, int, float, complex, list, tuple)
# By type of array, since asking takes as long as a step on a GPU.
_are_foreign: dict[type, bool] = {}
_namespaces: dict[type, Any] = {}
_kept_entries = 0


def is_foreign(x: object) -> bool:
    """Whether `x` is worked on in an array library other than NumPy.

    Dask's arrays are not: each step of a solver needs values, so they are computed once, into NumPy.
    """
    if isinstance(x, _NATIVE):
        return False
    if type(x) not in _are_foreign:
        from array_api_compat import is_array_api_obj, is_dask_array

        _are_foreign[type(x)] = is_array_api_obj(x) and not is_dask_array(x)
    return _are_foreign[type(x)]


def namespace(x: Array) -> Any:
    """The array API namespace of `x`."""
    if not is_foreign(x):
        return np  # NumPy 2 follows the standard, and the compatibility wrapper slows it down
    if type(x) not in _namespaces:
        from array_api_compat import array_namespace

        _namespaces[type(x)] = array_namespace(x)
    return _namespaces[type(x)]


def is_complex(x: Array) -> bool:
    return x.dtype.kind == "c" if isinstance(x.dtype, np.dtype) else "complex" in str(x.dtype)


def is_single(x: Array) -> bool:
    xp = namespace(x)
    return bool(x.dtype == xp.float32 or x.dtype == xp.complex64)


def cast(x: Array, *, single: bool = False, to_complex: bool = False) -> Array:
    """`x` in single or double precision. Complex stays complex. Every user's array comes in through here."""
    x = _workable(x) if is_foreign(x) else x
    xp = namespace(x)
    if to_complex or is_complex(x):
        return xp.astype(x, xp.complex64 if single else xp.complex128, copy=False)
    return xp.astype(x, xp.float32 if single else xp.float64, copy=False)


def _workable(x: Array) -> Array:
    """Another library's array, free of its graph of gradients and on a device that has float64."""
    from array_api_compat import is_cupy_array, is_torch_array

    if is_cupy_array(x) and not hasattr(type(x), "mT"):
        raise TypeError("CuPy's arrays need CuPy 14 or later; upgrade it, or pass cupy.asnumpy(array)")
    if not is_torch_array(x):
        return x
    if "strided" not in str(x.layout):
        raise TypeError(
            "PyTorch's sparse tensors are not supported; pass .to_dense(), or a SciPy sparse array"
        )
    return x.detach().cpu() if x.device.type == "mps" else x.detach()  # Apple's GPU has no float64


def like(values: Array, model: Array) -> Array:
    """`values` in the library, on the device and (unless they are indices) at the precision of `model`."""
    if type(model) is np.ndarray and type(values) is np.ndarray and values.dtype == model.dtype:
        return values
    xp = namespace(model)
    if namespace(values) is not xp:  # PyTorch takes no read-only or reversed view
        values = to_numpy(values) if xp is np else np.require(to_numpy(values), requirements=["C", "W"])
    moved = xp.asarray(values, device=model.device)
    if xp.isdtype(moved.dtype, ("integral", "bool")):
        return moved
    return cast(moved, single=is_single(model))


def to_numpy(x: Array) -> np.ndarray:
    if not is_foreign(x):
        return np.asarray(x)
    from array_api_compat import is_cupy_array, is_torch_array

    if is_torch_array(x):
        return x.numpy(force=True)
    return x.get() if is_cupy_array(x) else np.from_dlpack(x)


def conjugate(x: Array) -> Array:
    return namespace(x).conj(x) if is_complex(x) else x


def clip(x: Array, low: Array, high: Array) -> Array:
    """The compatibility layer's own `clip` assigns through masks, which makes CuPy wait for its device."""
    xp = namespace(x)
    return np.clip(x, low, high) if xp is np else xp.minimum(xp.maximum(x, low), high)


def inner(a: Array, b: Array) -> np.ndarray:
    """The real inner product of each pair of rows, as NumPy float64."""
    xp = namespace(a)
    product = xp.vecdot(a, b)
    return to_numpy(xp.real(product) if is_complex(product) else product).astype(np.float64, copy=False)


def energy(x: Array) -> np.ndarray:
    """The squared norm of each row, as NumPy float64."""
    return inner(x, x)


def take_rows(x: Array, rows: np.ndarray) -> Array:
    """`x[rows]` for ascending, distinct `rows`, with no copy when they are all of them."""
    if rows.size == x.shape[0]:
        return x
    return namespace(x).take(x, like(rows, x), axis=0)


def put_rows(target: Array, rows: np.ndarray, values: Array) -> Array:
    """A copy of `target` with `target[rows] = values`, for ascending, distinct `rows`."""
    count = target.shape[0]
    if rows.size == count:
        return values
    sources = np.arange(count)
    sources[rows] = count + np.arange(rows.size)
    xp = namespace(target)
    return xp.take(xp.concat([target, values], axis=0), like(sources, target), axis=0)


def column(values: np.ndarray, model: Array) -> Array:
    """One number for each row of `model`, ready to multiply it."""
    return like(values[:, None], model)


def keep_freed_memory(entries: int) -> None:
    """Have malloc keep the temporaries of a loop over so many entries, which spares a page fault on each.

    glibc keeps twice the largest block that it has seen freed, for blocks below 32 MiB: see mallopt(3).
    """
    global _kept_entries
    if (wanted := min(12 * entries, 4_000_000)) > _kept_entries:
        _kept_entries = np.empty(wanted).size


def standard_normal(rng: np.random.Generator, shape: int | tuple[int, ...], complex_: bool) -> np.ndarray:
    """Gaussian draws of mean squared modulus 1."""
    if complex_:
        return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)) * np.sqrt(0.5)
    return rng.standard_normal(shape)


def probe_rng() -> np.random.Generator:
    """Repeatable randomness for probing. With a common seed, a probe could be a row of the user's matrix."""
    return np.random.default_rng(0x5BA25ECA57)


def decibels(ratio: Array) -> Array:
    with np.errstate(divide="ignore"):
        return 10 * np.log10(ratio)


def unwrap(value: Array) -> Array:
    """A Python scalar for a single point, and otherwise the array."""
    value = np.asarray(value)
    return value.item() if value.ndim == 0 else value


def brief(value: Array) -> str:
    """A number to six figures, or an array's shape: for reprs."""
    if value is None or isinstance(value, bool | str):
        return repr(value)
    shape = tuple(getattr(value, "shape", ()))
    return f"<array of shape {shape}>" if shape else f"{value:.6g}"


def describe(result: object, *names: str) -> str:
    """The repr of a result: its class and its main fields."""
    fields = ", ".join(f"{name}={brief(getattr(result, name))}" for name in names)
    return f"{type(result).__name__}({fields})"
