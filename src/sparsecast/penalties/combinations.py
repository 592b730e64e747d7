"""Sums and multiples of penalties."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from .. import checks
from ..arrays import Array
from .base import Penalty, ThresholdRule
from .terms import Grid, Term


class Sum(Penalty):
    """`a + b`. If either part is non-negative, so is the signal."""

    separable = False

    def __init__(self, *parts: Penalty) -> None:
        self.parts = parts
        self.convex = all(part.convex for part in parts)
        self.nonnegative = any(part.nonnegative for part in parts)
        self.joins_columns = any(part.joins_columns for part in parts)

    def terms(self, grid: Grid) -> list[Term]:
        return [term for part in self.parts for term in part.terms(grid)]

    def without_sign(self) -> Self:
        return type(self)(*(part.without_sign() for part in self.parts))

    def __repr__(self) -> str:
        return f"({' + '.join(map(repr, self.parts))})"


class Multiple(Penalty):
    """`factor * penalty`, which the theory covers if it covers `penalty`."""

    def __init__(self, penalty: Penalty, factor: Any) -> None:
        self.penalty, self.factor = penalty, checks.number("a penalty's factor", factor, 0)
        for name in ("convex", "separable", "degree", "weights", "nonnegative", "joins_columns"):
            setattr(self, name, getattr(penalty, name))

    def value(self, x: Array) -> Array:
        return self.factor * self.penalty.value(x)

    def prox(self, v: Array, step: Array) -> Array:
        return self.penalty.prox(v, step * self.factor)

    @property
    def has_conjugate(self) -> bool:
        return self.penalty.has_conjugate and self.factor > 0

    def conjugate(self, v: Array) -> Array:
        return self.factor * self.penalty.conjugate(v / self.factor)

    def threshold_rule(self, step: Array) -> ThresholdRule | None:
        return self.penalty.threshold_rule(step * self.factor)

    def terms(self, grid: Grid) -> list[Term]:
        terms = self.penalty.terms(grid)
        return [replace(term, weight=self.factor * term.weight) for term in terms if self.factor]

    def with_weights(self, weights: np.ndarray | None) -> Self:
        return type(self)(self.penalty.with_weights(weights), self.factor)

    def without_sign(self) -> Self:
        return type(self)(self.penalty.without_sign(), self.factor)

    def __repr__(self) -> str:
        return f"{self.factor} * {self.penalty!r}"
