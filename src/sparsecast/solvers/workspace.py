"""What is costly to learn about an operator, shared by all the solves of one call."""

import threading
import time
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import TINY
from ..operators.columnwise import resolvent_of
from ..operators.core import Operator
from ..operators.resolvent import Resolvent


class Workspace:
    """An operator with its factorisations. The call must end at `deadline`, on `time.monotonic`'s clock."""

    def __init__(self, operator: Operator, deadline: float = np.inf) -> None:
        self.operator, self.deadline = operator, deadline
        self._kept: dict[str, tuple[Hashable, Any]] = {}
        self._lock = threading.RLock()

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self.deadline

    def once(self, name: str, compute: Callable[[], Any], key: Hashable = None) -> Any:
        """What `compute` gives, kept under `name` for as long as `key` stays the same."""
        with self._lock:
            if name not in self._kept or self._kept[name][0] != key:
                self._kept[name] = key, compute()
            return self._kept[name][1]

    @property
    def resolvent(self) -> Resolvent:
        return self.once("resolvent", lambda: resolvent_of(self.operator))

    @cached_property
    def largest_eigenvalue(self) -> float:
        """‖A‖², or a bound on it if that saves products."""
        bound = self.operator.norm_bound()
        return (bound if bound < np.inf else self.resolvent.largest) + TINY
