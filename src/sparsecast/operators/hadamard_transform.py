"""Hadamard transforms, as Kronecker products of small matrices."""

import math
from functools import cache

import numpy as np

from ..arrays import Array, cast, is_complex, is_single, namespace
from .pieces import Transform

_LARGEST_FACTOR = 1024  # of a Paley matrix that makes n itself a Hadamard order
_LARGEST_PADDING_FACTOR = 64  # when padding anyway, a slow factor is not worth it
_SYLVESTER_BITS = 4  # 16 x 16 factors balance arithmetic against passes over memory


class Hadamard(Transform):
    """The orthonormal Hadamard transform of an order that `hadamard_order` returned."""

    def __init__(self, n: int) -> None:
        super().__init__((n, n))
        core = _paley_order(n, _LARGEST_FACTOR)
        bits = (n // core).bit_length() - 1
        groups = np.array_split(np.arange(bits), max(1, round(bits / _SYLVESTER_BITS)))
        factors = ([_paley(core)] if core > 1 else []) + [_sylvester(group.size) for group in groups]
        self.factors = [factor / math.sqrt(len(factor)) for factor in factors]

    def forward(self, x: Array) -> Array:
        return self._apply(x, transpose=False)

    def backward(self, y: Array) -> Array:
        return self._apply(y, transpose=True)

    def _apply(self, x: Array, transpose: bool) -> Array:
        xp, shape = namespace(x), x.shape
        for index, entries in enumerate(self.factors):
            factor = self.table(f"factor {index}", entries, x)
            factor = cast(factor if transpose else factor.mT, single=is_single(x), to_complex=is_complex(x))
            # Each product transforms the leading digit of the index and moves it to the end.
            x = xp.reshape(x, (-1, len(entries), shape[-1] // len(entries))).mT @ factor
        return xp.reshape(x, shape)


def hadamard_order(n: int) -> int:
    """`n` if a Hadamard matrix of that order can be built here, and otherwise a slightly larger order."""
    if _paley_order(n, _LARGEST_FACTOR):
        return n
    cores = [1] + [order for order in range(12, _LARGEST_PADDING_FACTOR + 1, 4) if _has_paley(order)]
    return min(core << (-(-n // core) - 1).bit_length() for core in cores)


def _paley_order(n: int, limit: int) -> int:
    """The smallest Paley order that a power of two extends to `n`: 1 for a power of two, 0 for none."""
    odd = n // (n & -n)
    if odd == 1:
        return 1
    orders = (odd << bits for bits in range(2, 11))
    return next((order for order in orders if order <= limit and n % order == 0 and _has_paley(order)), 0)


def _has_paley(order: int) -> bool:
    return _is_prime(order - 1) or (order % 8 == 4 and _is_prime(order // 2 - 1))


def _is_prime(q: int) -> bool:
    return q > 1 and all(q % d for d in range(2, math.isqrt(q) + 1))


def _sylvester(bits: int) -> np.ndarray:
    index = np.arange(2**bits)
    return (-1.0) ** np.bitwise_count(index[:, None] & index)


@cache
def _paley(order: int) -> np.ndarray:
    """Paley's two constructions, from the quadratic residues modulo a prime."""
    first_kind = _is_prime(order - 1)
    q = order - 1 if first_kind else order // 2 - 1
    character = -np.ones(q)
    character[np.arange(q) ** 2 % q] = 1
    character[0] = 0
    conference = np.zeros((q + 1, q + 1))
    conference[0, 1:] = 1
    conference[1:, 0] = -1 if first_kind else 1
    conference[1:, 1:] = character[(np.arange(q)[:, None] - np.arange(q)) % q]
    if first_kind:
        return conference + np.eye(order)
    return np.kron(conference, _sylvester(1)) + np.kron(np.eye(q + 1), [[1, -1], [-1, -1]])
