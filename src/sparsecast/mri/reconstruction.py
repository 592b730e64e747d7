"""The doors for MRI: from k-space to coil maps, and to a problem for `recover`."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import checks, operators
from ..arrays import Array, cast, is_foreign, like
from ..progress import status_line
from ..recovery import Recovery
from ..recovery.recover import recover as recover_signal
from .espirit import sensitivities
from .noise import learn_noise
from .patches import Patches
from .scan import Scan


def coil_maps(kspace: Any, *, mask: Any = None, coil_axis: int | None = None) -> Array:
    """Each coil's sensitivity, learned from the fully sampled centre of k-space by ESPIRiT.

    The arguments are as for `recover`. The maps have the shape (coils, *shape). Their squares sum to 1 over
    the coils, but for places with no signal, where they are 0. A dead coil's map is 0.
    """
    scan = Scan.of(kspace, mask, coil_axis)
    maps = np.zeros((scan.is_live.size, *scan.mask.shape), np.complex64)
    maps[scan.is_live] = _calibrate(scan)[0]
    return _in_the_library_of(kspace, maps)


def recover(
    kspace: Any,
    *,
    mask: Any = None,
    maps: Any = None,
    coil_axis: int | None = None,
    faults: bool = True,
    progress: bool | None = None,
) -> Recovery:
    """The complex image behind a slice or a volume of Cartesian k-space, with nothing to tune.

    Args:
        kspace: Of shape (coils, *shape), centred, and zero where it was not sampled.
        mask: The points to use, of the image's shape. By default, those where any coil is not zero.
        maps: The coils' sensitivities, of shape (coils, *shape). By default, those of `coil_maps`.
        coil_axis: Where the coils are in `kspace`, if they are not first.
        faults: Leave out wild and clipped points. The result's indices are into `kspace[:, mask].ravel()`,
            of the live coils.
        progress: Whether to show on stderr what is being done. By default, only on a terminal.
    """
    scan = Scan.of(kspace, mask, coil_axis)
    with status_line(progress) as report:
        report("learning the coils' noise and maps")
        maps, whitener = _calibrate(scan, None if maps is None else _checked_maps(maps, scan)[scan.is_live])
    whitened = np.tensordot(like(whitener, maps), maps, 1)
    # The unknown is the image over this shading, in which the noise is as even as it was before whitening.
    shading = np.linalg.norm(maps, axis=0)
    np.divide(shading, np.linalg.norm(whitened, axis=0), out=shading, where=shading > 0)
    whitened *= shading
    mask = scan.mask.squeeze()  # a slice that is stored as a volume is still a slice
    operator = operators.coils(whitened.reshape(-1, *mask.shape), mask)
    readings = (whitener @ scan.readings).ravel()
    result = recover_signal(operator, readings, basis="local", faults=faults, progress=progress).times(
        shading
    )
    return replace(result, x=_in_the_library_of(kspace, result.x))


def _in_the_library_of(kspace: Any, values: np.ndarray) -> Array:
    return like(values, cast(kspace[..., :1])) if is_foreign(kspace) else values


def _calibrate(scan: Scan, maps: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The live coils' maps, unless they are given, and the matrix that whitens their noise."""
    coils = len(scan.readings)
    if coils == 1 or (maps is not None and not scan.has_centre):
        return np.ones((1, *scan.mask.shape), np.complex64) if maps is None else maps, np.eye(coils)
    patches = Patches.of(scan.centre())
    noise = learn_noise(patches, scan.edge())
    return sensitivities(patches, noise, scan.mask.shape) if maps is None else maps, noise.whitener


def _checked_maps(maps: Any, scan: Scan) -> np.ndarray:
    values, due = checks.as_samples("maps", maps), (scan.is_live.size, *scan.mask.shape)
    if values.shape != due:
        raise ValueError(f"maps has shape {values.shape}; for this kspace it must be {due}, with coils first")
    return values
