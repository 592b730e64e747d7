"""One operator on several signals that are laid end to end, for penalties that tie them together."""

from typing import Any

import numpy as np

from .core import Operator
from .resolvent import Resolvent


class Columnwise(Operator):
    """The block-diagonal matrix with `copies` copies of `inner`."""

    def __init__(self, inner: Operator, copies: int) -> None:
        super().__init__((copies * inner.shape[0], copies * inner.shape[1]), inner.is_complex)
        self.inner, self.copies, self.keeps_precision = inner, copies, inner.keeps_precision

    def forward(self, x: np.ndarray) -> np.ndarray:
        return self.inner.forward(x.reshape(-1, self.inner.shape[1])).reshape(*x.shape[:-1], -1)

    def backward(self, y: np.ndarray) -> np.ndarray:
        return self.inner.backward(y.reshape(-1, self.inner.shape[0])).reshape(*y.shape[:-1], -1)

    def normal(self, x: np.ndarray) -> np.ndarray:
        return self.inner.normal(x.reshape(-1, self.inner.shape[1])).reshape(x.shape)

    def mean_column_energy(self) -> float:
        return self.inner.mean_column_energy()

    def norm_bound(self) -> float:
        return self.inner.norm_bound()

    def toarray(self) -> np.ndarray:
        return np.kron(np.eye(self.copies), self.inner.toarray())


def columnwise(operator: Operator, copies: int) -> Operator:
    return operator if copies == 1 else Columnwise(operator, copies)


class _SharedResolvent:
    """The inner operator's resolvent, on each copy. The law of the eigenvalues is the same."""

    def __init__(self, operator: Columnwise) -> None:
        self.operator, self._inner = operator, Resolvent(operator.inner)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def solve(
        self, rows: np.ndarray, shift: np.ndarray, guess: Any = None, accuracy: float = 1e-10
    ) -> np.ndarray:
        guess = None if guess is None else self._apart(guess)
        shift = np.repeat(shift, self.operator.copies)
        return self._inner.solve(self._apart(rows), shift, guess, accuracy).reshape(rows.shape)

    def unstretch(self, move: np.ndarray, stretch: np.ndarray) -> np.ndarray:
        stretch = np.repeat(stretch, self.operator.copies)
        return self._inner.unstretch(self._apart(move), stretch).reshape(move.shape)

    def _apart(self, rows: np.ndarray) -> np.ndarray:
        return rows.reshape(len(rows) * self.operator.copies, -1)


def resolvent_of(operator: Operator) -> Any:
    return _SharedResolvent(operator) if isinstance(operator, Columnwise) else Resolvent(operator)
