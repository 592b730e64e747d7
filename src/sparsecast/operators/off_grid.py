"""The Fourier transform at any points, on FINUFFT (Barnett, Magland and af Klinteberg, 2019)."""

import itertools
import math
from functools import partial
from typing import Any

import numpy as np
import scipy.fft

from .. import checks
from ..arrays import Array, cast, is_single, like, to_numpy
from ..parallel import cores, thread_map
from .core import Operator, workers_for
from .density import neighbour_density

_MAX_AXES = 3  # FINUFFT's limit
_DOUBLE_TOLERANCE = 1e-10  # far below what a certificate can see
_SINGLE_TOLERANCE = 1e-5
_SINGLE_OVERSAMPLING = (
    1.5  # as accurate as the usual 2, and over twice as fast where the sides are powers of two
)
_BLOCK = 4  # cells of k-space on a side
_LONGEST_SINGLE = 1024  # along a longer side, rounding the points to single precision would err by over 1e-4


class OffGridFourier(Operator):
    """Σ x[p] exp(−2πi k·(p − centre) / sides) / √n, for each row k of `points`."""

    sides: tuple[int, ...]
    is_worth_probing = False

    def __init__(self, sides: tuple[int, ...], points: np.ndarray) -> None:
        super().__init__((len(points), math.prod(sides)), True, sides=sides)
        self.points = points
        self._angles = np.ascontiguousarray(2 * np.pi * ((points / sides + 0.5) % 1 - 0.5).T)
        self._padded = tuple(scipy.fft.next_fast_len(2 * side - 1) for side in sides)
        self._response: np.ndarray | None = None

    def forward(self, x: Array) -> Array:
        readings = self._transform(2, to_numpy(x).reshape(-1, *self.sides), isign=-1)
        return like(readings.reshape(*x.shape[:-1], -1), x) / math.sqrt(self.shape[1])

    def backward(self, y: Array) -> Array:
        readings = to_numpy(y).reshape(-1, self.shape[0]) / math.sqrt(self.shape[1])
        return like(self._transform(1, readings, self.sides, isign=1).reshape(*y.shape[:-1], -1), y)

    def normal(self, x: Array) -> Array:
        """Aᴴ A is Toeplitz, so a convolution on a grid twice as wide (Wajer and Pruessmann, 2001).

        The axes are padded and cropped one by one, which spares the transforms of lines of zeros.
        """
        if self._response is None:
            self._response = self._point_spread_response()
        values, workers = to_numpy(x).reshape(-1, *self.sides), workers_for(math.prod(self._padded))
        for axis, length in enumerate(self._padded, 1):
            values = scipy.fft.fft(values, length, axis, workers=workers)
        values *= self.table("response", self._response, values)
        for axis, side in reversed(list(enumerate(self.sides, 1))):
            values = scipy.fft.ifft(values, axis=axis, overwrite_x=True, workers=workers)
            values = values[(slice(None),) * axis + (slice(side),)]
        return like(values.reshape(x.shape), x)

    def mean_column_energy(self) -> float:
        return self.shape[0] / self.shape[1]

    def local_gains(self) -> np.ndarray:
        return 1 + neighbour_density(self)

    def _reading_groups(self) -> np.ndarray | None:
        """Neighbours along a spoke predict each other too well, so the points of a block go together."""
        return np.unique(self.points // _BLOCK, axis=0, return_inverse=True)[1].ravel()

    def _rows(self, indices: np.ndarray) -> Operator:
        return OffGridFourier(self.sides, self.points[indices])

    def _point_spread_response(self) -> np.ndarray:
        """The point spread is made an orthant at a time, so that FINUFFT's own grid stays small."""
        spread, sides = np.zeros(self._padded, complex), np.array(self.sides)
        for behind in itertools.product((0, 1), repeat=sides.size):
            firsts = np.array(behind) * (1 - sides)
            weights = np.exp(1j * (firsts + sides // 2) @ self._angles) / self.shape[1]
            lags = np.ix_(*(first + np.arange(side) for first, side in zip(firsts, sides, strict=True)))
            spread[lags] = self._transform(1, weights[None], self.sides, isign=1)[0]
        return np.ascontiguousarray(scipy.fft.fftn(spread, overwrite_x=True, workers=cores()).real)

    def _transform(self, kind: int, values: np.ndarray, *sides: Any, isign: int) -> np.ndarray:
        """Both kinds get one kernel and one grid, which makes each the exact adjoint of the other."""
        import finufft

        single = is_single(values) and max(self.sides) <= _LONGEST_SINGLE
        values = np.ascontiguousarray(cast(values, single=single, to_complex=True))
        # The rounding of a point's phase grows with the side, and FINUFFT refuses a tolerance below it.
        rounding = max(self.sides) * float(np.finfo(values.dtype).eps)
        transform = partial(
            getattr(finufft, f"nufft{len(self.sides)}d{kind}"), *self.table("angles", self._angles, values),
            eps=max(rounding, _SINGLE_TOLERANCE if single else _DOUBLE_TOLERANCE), isign=isign,
            upsampfac=_SINGLE_OVERSAMPLING if single else 2.0, nthreads=1, showwarn=0,
        )  # fmt: skip
        # FINUFFT's own threads spin while they wait, which on a busy machine makes it up to 40 times slower.
        pieces = np.array_split(values, min(len(values), workers_for(len(values) * self.shape[1])))
        return np.concatenate(thread_map(lambda piece: transform(piece, *sides), pieces))


def at_points(shape: Any, points: Any) -> OffGridFourier:
    sides = checks.sides(shape)
    if len(sides) > _MAX_AXES:
        raise ValueError(f"shape is {sides}; points off the grid can have at most {_MAX_AXES} axes")
    places = checks.in_range("points", points, -math.inf)
    places = places[:, None] if places.ndim == len(sides) == 1 else places
    if places.ndim < 2 or places.shape[-1] != len(sides):
        raise ValueError(
            f"points has shape {places.shape}; for a signal of shape {sides} it must be (m, {len(sides)}), "
            "in cycles per field of view"
        )
    return OffGridFourier(sides, places.reshape(-1, len(sides)))
