"""The doors for MRI: from k-space to coil maps, and to a problem for `recover`."""

from typing import Any

import numpy as np

from .. import checks, operators
from ..progress import status_line
from ..recovery import Recovery
from ..recovery.recover import recover as recover_signal
from .espirit import sensitivities
from .scan import Scan


def coil_maps(kspace: Any, *, mask: Any = None, coil_axis: int | None = None) -> np.ndarray:
    """Each coil's sensitivity, learned from the fully sampled centre of k-space by ESPIRiT.

    The arguments are as for `recover`. The maps have the shape (coils, *shape). Their squares sum to 1 over
    the coils, but for places with no signal, where they are 0. A dead coil's map is 0.
    """
    return _learned_maps(Scan.of(kspace, mask, coil_axis))


def recover(
    kspace: Any,
    *,
    mask: Any = None,
    maps: Any = None,
    coil_axis: int | None = None,
    progress: bool | None = None,
) -> Recovery:
    """The complex image behind a slice or a volume of Cartesian k-space, with nothing to tune.

    Args:
        kspace: Of shape (coils, *shape), centred, and zero where it was not sampled.
        mask: The points to use, of the image's shape. By default, those where any coil is not zero.
        maps: The coils' sensitivities, of shape (coils, *shape). By default, those of `coil_maps`.
        coil_axis: Where the coils are in `kspace`, if they are not first.
        progress: Whether to show what is being done. By default, only on a terminal.
    """
    scan = Scan.of(kspace, mask, coil_axis)
    with status_line(progress) as report:
        report("learning the coil maps")
        maps = _learned_maps(scan) if maps is None else _checked_maps(maps, scan)
    operator = operators.coils(maps[scan.is_live], scan.mask)
    return recover_signal(operator, scan.readings.ravel(), progress=progress)


def _learned_maps(scan: Scan) -> np.ndarray:
    maps = np.zeros((scan.is_live.size, *scan.mask.shape), np.complex64)
    maps[scan.is_live] = sensitivities(scan.centre(), scan.mask.shape) if len(scan.readings) > 1 else 1
    return maps


def _checked_maps(maps: Any, scan: Scan) -> np.ndarray:
    values, due = checks.as_samples("maps", maps), (scan.is_live.size, *scan.mask.shape)
    if values.shape != due:
        raise ValueError(f"maps has shape {values.shape}; for this kspace it must be {due}, with coils first")
    return values
