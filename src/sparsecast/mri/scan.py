"""A user's k-space, checked once: which axis holds the coils, and which points were sampled."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import checks
from ..arrays import TINY, cast

_MAX_AXES = 3
# Along an axis of k-space the middle quarter holds far more power than the rest. Along coils or slices it
# holds about as much. These are ratios of the two mean powers.
_PEAKED, _FLAT = 10.0, 2.0
_FEW_COILS = 16  # among fewer, a strong coil in the middle could pass for the peak of k-space
_STRAY_ZEROS = 0.05  # the share of a coil's readings that rounding to integers may leave at exactly 0
_CENTRE_SIDE = {1: 64, 2: 32, 3: 24}  # by number of axes: more points hardly improve the maps
_EDGE_SHARE = 0.2  # of the readings
_LEAST_CENTRE = 6  # points on a side, which hold four places for a kernel of three


@dataclass(frozen=True)
class Scan:
    """`readings` has a row for each live coil, and a column for each point where `mask` is true."""

    readings: np.ndarray
    mask: np.ndarray
    #: For each of the user's coils, whether it read anything.
    is_live: np.ndarray

    @classmethod
    def of(cls, kspace: Any, mask: Any = None, coil_axis: int | None = None) -> Scan:
        values = checks.as_samples("kspace", kspace)
        if values.ndim < 2:
            raise ValueError(
                f"kspace has shape {values.shape}; it must be (coils, *shape), even for one coil"
            )
        axis = 0 if coil_axis is None else checks.count("coil_axis", coil_axis, -values.ndim, values.ndim - 1)
        if not values.any():
            raise ValueError("kspace is zero everywhere, so nothing was measured")
        _check_axes(values, axis % values.ndim, is_told=coil_axis is not None)
        coils = np.moveaxis(values, axis, 0)
        sampled = checks.mask("mask", coils.any(axis=0) if mask is None else mask, coils.shape[1:])
        readings = cast(coils[:, sampled], to_complex=True)
        zeros = np.mean(readings == 0, axis=1)
        is_live = zeros < 1
        if not is_live.any():
            raise ValueError("kspace is zero wherever mask is true, so nothing was measured")
        if mask is None and zeros[is_live].max() > _STRAY_ZEROS:
            coil = np.argmax(zeros * is_live)
            raise ValueError(
                f"coil {coil} is zero at {zeros[coil]:.0%} of the points that others sampled. Check that "
                f"axis {axis} is the coil axis, leave that coil out, or give mask if its zeros are readings"
            )
        return cls(readings[is_live], sampled, is_live)

    @property
    def has_centre(self) -> bool:
        box = self.mask[_full_box(self.mask)]
        return bool(box.all() and np.all(box.shape >= np.minimum(self.mask.shape, _LEAST_CENTRE)))

    def centre(self) -> np.ndarray:
        """The fully sampled box about the origin of k-space, shaped (coils, *box)."""
        box = _full_box(self.mask)
        if not self.has_centre:
            origin = tuple(side // 2 for side in self.mask.shape)
            size = " x ".join(map(str, self.mask[box].shape))
            found = f"only {size} points" if self.mask[box].all() else "no points"
            raise ValueError(
                f"kspace has no fully sampled centre to learn the coil maps from: {found} about index "
                f"{origin}, and each side needs at least {_LEAST_CENTRE}. Sample a "
                "centre of about 24 points a side, or give maps from another scan"
            )
        columns = np.cumsum(self.mask).reshape(self.mask.shape) - 1
        return self.readings[:, columns[box]]

    def edge(self) -> np.ndarray:
        """The readings that are farthest from the origin, with a row for each coil."""
        places = zip(np.nonzero(self.mask), self.mask.shape, strict=True)
        radii = sum(((own - side // 2) / side) ** 2 for own, side in places)
        return self.readings[:, radii >= np.quantile(radii, 1 - _EDGE_SHARE)]


def _full_box(mask: np.ndarray) -> tuple[slice, ...]:
    """Grows a box from the origin, a face at a time, for as long as it stays fully sampled."""
    longest = _CENTRE_SIDE[max(1, sum(side > 1 for side in mask.shape))]
    box = [slice(side // 2, side // 2 + 1) for side in mask.shape]
    for _ in range(longest):
        for axis, side in enumerate(mask.shape):
            for before, after in ((1, 0), (0, 1)):
                wider = slice(max(box[axis].start - before, 0), min(box[axis].stop + after, side))
                if wider.stop - wider.start <= longest and mask[(*box[:axis], wider, *box[axis + 1 :])].all():
                    box[axis] = wider
    return tuple(box)


def _check_axes(values: np.ndarray, coil_axis: int, is_told: bool) -> None:
    """Refuses axes that would be taken for what they are not, since they would still give an image."""
    shape, axes = values.shape, range(values.ndim)
    power = np.abs(values) / np.abs(values).max()
    power *= power
    profiles = [power.sum(axis=tuple(set(axes) - {axis}), dtype=float) for axis in axes]
    peaks = {axis: _middle_over_rest(profiles[axis]) for axis in axes if shape[axis] > 1}
    spatial = [axis for axis in peaks if axis != coil_axis]
    flat = [axis for axis in spatial if peaks[axis] < _FLAT]
    if not is_told and shape[0] >= _FEW_COILS and peaks[0] > _PEAKED:
        advice = (
            f"give coil_axis={flat[0]} if they are along that axis" if flat else "for one coil, add an axis"
        )
        raise ValueError(
            f"the coil axis is unclear: kspace has shape {shape}, and axis 0 looks like k-space. Coils come "
            f"first; {advice}, or give coil_axis=0 to insist"
        )
    for axis in flat:
        if shape[axis] >= _FEW_COILS and _middle_over_rest(np.fft.fftshift(profiles[axis])) > _PEAKED:
            raise ValueError(
                f"kspace is not centred: along axis {axis} its power lies at the ends. Put the origin at "
                "index side // 2, as numpy.fft.fftshift does"
            )
    if flat and max(peaks[axis] for axis in spatial) > _PEAKED:
        raise ValueError(
            f"kspace has shape {shape}, and axis {flat[0]} does not look like k-space: its power has no "
            f"peak in the middle. If that is the coil axis, give coil_axis={flat[0]}. If it holds slices, "
            "echoes or frames, take them one at a time"
        )
    if not 1 <= len(spatial) <= _MAX_AXES:
        raise ValueError(f"kspace has shape {shape}; beside the coils it needs 1 to {_MAX_AXES} longer axes")


def _middle_over_rest(profile: np.ndarray) -> float:
    is_middle = np.abs(np.arange(profile.size) - profile.size // 2) <= profile.size / 8
    return float(profile[is_middle].mean() / (profile[~is_middle].mean() + TINY**0.5))
