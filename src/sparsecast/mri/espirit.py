"""Coil sensitivities from the centre of k-space, by ESPIRiT (Uecker and others, 2014).

Patches of k-space span a subspace. At each place, the coils' sensitivities are the one vector whose point
source has its patches in that subspace. Round kernels, and eigenvectors on a coarse grid, make it fast
(Lobos, Chan and Haldar, 2024).
"""

import numpy as np
import scipy.linalg
from numpy.lib.stride_tricks import sliding_window_view

_WIDEST_KERNEL = 6
_MAX_COLUMNS = (
    1500  # coils times the kernel's points: an eigendecomposition of this order takes a second or so
)
_COARSE_SIDE = {1: 128, 2: 48, 3: 32}  # by number of axes: linear interpolation then errs by under 1%
_SUBSPACE = 0.02
_CROP = 0.9


def sensitivities(centre: np.ndarray, sides: tuple[int, ...]) -> np.ndarray:
    """Maps of shape (coils, *sides), whose squares sum to 1 over the coils wherever there is signal."""
    centre = centre / np.abs(centre).max()
    kernel = _kernel(centre.shape)
    windows = sliding_window_view(centre, kernel.shape, tuple(range(1, centre.ndim)))
    patches = np.moveaxis(windows[..., kernel], 0, -2).reshape(-1, len(centre) * kernel.sum())
    powers, vectors = scipy.linalg.eigh(patches.T @ patches.conj())
    subspace = vectors[:, powers > _SUBSPACE**2 * powers[-1]]
    coarsest = _COARSE_SIDE[sum(side > 1 for side in sides)]
    places = [np.linspace(0, side - 1, min(side, coarsest)) for side in sides]
    turns = [(own - side // 2) / side for own, side in zip(places, sides, strict=True)]
    fits, vectors = np.linalg.eigh(_point_source_matrices(subspace, kernel, turns))
    maps, fit = (
        np.moveaxis(vectors[..., -1], -1, 0).astype(np.complex64),
        fits[None, ..., -1].astype(np.float32),
    )
    for axis, side in enumerate(sides, 1):
        maps, fit = _interpolate(maps, axis, side), _interpolate(fit, axis, side)
    reference = np.linalg.svd(centre.reshape(len(centre), -1), full_matrices=False)[0][:, 0]
    phase = np.sign(np.tensordot(reference.astype(maps.dtype), maps.conj(), 1))
    maps *= (phase + (phase == 0)) * (fit[0] > _CROP) / np.linalg.norm(maps, axis=0)
    return maps


def _kernel(shape: tuple[int, ...]) -> np.ndarray:
    """The widest ball that leaves enough patches in a centre of this shape, (coils, *box), as a mask."""
    for widest in range(_WIDEST_KERNEL, 2, -1):
        widths = np.clip(np.array(shape[1:]) // 2, 1, widest)
        offsets = np.moveaxis(np.indices(tuple(widths)), 0, -1) - (widths - 1) / 2
        kernel = np.sum((2 * offsets / widths) ** 2, axis=-1) <= 1
        if shape[0] * kernel.sum() <= _MAX_COLUMNS:
            break
    return kernel


def _point_source_matrices(subspace: np.ndarray, kernel: np.ndarray, turns: list[np.ndarray]) -> np.ndarray:
    """For each place, the matrix whose form gives the share of a point source's patch that is in `subspace`.

    The places are a grid, with `turns` in fields of view from the centre along each axis.
    """
    offsets, widths = np.argwhere(kernel), np.array(kernel.shape)
    coils = len(subspace) // len(offsets)
    projector = (subspace @ subspace.conj().T).reshape(coils, len(offsets), coils, -1).transpose(1, 3, 0, 2)
    by_lag = np.zeros((*(2 * widths - 1), coils, coils), np.complex64)
    for offset, blocks in zip(offsets, projector, strict=True):
        by_lag[tuple((offset - offsets + widths - 1).T)] += blocks / len(offsets)
    for axis, (own, width) in enumerate(zip(turns, widths, strict=True)):
        waves = np.exp(2j * np.pi * np.outer(own, np.arange(1 - width, width))).astype(np.complex64)
        by_lag = np.moveaxis(np.tensordot(waves, by_lag, (1, axis)), 0, axis)
    return by_lag


def _interpolate(vectors: np.ndarray, axis: int, side: int) -> np.ndarray:
    """Linearly, to `side` places. An eigenvector has any phase, so each is turned to match the last."""
    vectors = np.moveaxis(vectors, axis, -1)
    if vectors.shape[-1] < side:
        turns = np.sign(np.sum(vectors[..., :-1] * vectors[..., 1:].conj(), axis=0))
        vectors[..., 1:] *= np.cumprod(turns + (turns == 0), axis=-1)
        places, knots = np.linspace(0, vectors.shape[-1] - 1, side), np.arange(vectors.shape[-1])
        vectors = vectors @ np.maximum(1 - np.abs(places - knots[:, None]), 0).astype(vectors.dtype)
    return np.ascontiguousarray(np.moveaxis(vectors, -1, axis))
