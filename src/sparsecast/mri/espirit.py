"""Coil sensitivities from the centre of k-space, by ESPIRiT (Uecker and others, 2014).

At each place, the sensitivities are the one vector whose point source has its patches in the signal's
subspace. They are smooth, so they are found on a coarse grid and interpolated.
"""

import numpy as np

from ..operators.interpolation import linear_interpolation
from .noise import Noise
from .patches import Patches

_COARSE_SIDE = {1: 128, 2: 48, 3: 32}  # by number of axes: linear interpolation then errs by under 1%
_ABOVE_NOISE = 1.3  # times the strongest component of noise alone, from which a component is signal
_FAINTEST = 1e-5  # of the top component's power: with fainter ones, a second vector begins to fit as well
_LEAST_FIT = 0.8  # where less of every point source's patch is in the subspace, there is no signal


def sensitivities(patches: Patches, noise: Noise, sides: tuple[int, ...]) -> np.ndarray:
    """Maps of shape (coils, *sides), whose squares sum to 1 over the coils wherever there is signal."""
    powers, vectors = patches.mixed(noise.whitener).components()
    least = max(_ABOVE_NOISE * patches.noise_edge * noise.variance, _FAINTEST * powers[-1])
    subspace = vectors[..., powers >= min(least, powers[-1])]
    coarsest = _COARSE_SIDE[sum(side > 1 for side in sides)]
    turns = [(np.linspace(0, side - 1, min(side, coarsest)) - side // 2) / side for side in sides]
    fits, vectors = np.linalg.eigh(_point_source_matrices(subspace, patches.kernel, turns))
    maps = np.tensordot(np.linalg.inv(noise.whitener), vectors[..., -1], (1, -1))
    maps, fit = (maps / np.linalg.norm(maps, axis=0)).astype(np.complex64), fits[None, ..., -1]
    # The phase is that of the mixture of coils that sees the most, so the image keeps its own.
    seen = (maps * (fit > _LEAST_FIT)).reshape(len(maps), -1)
    reference = np.linalg.eigh(seen @ seen.conj().T)[1][:, -1]
    for axis, side in enumerate(sides, 1):
        maps, fit = _interpolate(maps, axis, side), _interpolate(fit, axis, side)
    phase = np.sign(np.tensordot(reference.conj(), maps, 1)).conj()
    maps *= (phase + (phase == 0)) * (fit[0] > _LEAST_FIT) / np.linalg.norm(maps, axis=0)
    return maps


def _point_source_matrices(subspace: np.ndarray, kernel: np.ndarray, turns: list[np.ndarray]) -> np.ndarray:
    """For each place, the matrix whose form gives the share of a point source's patch that is in `subspace`.

    The places are a grid, with `turns` in fields of view from the centre along each axis.
    """
    offsets, widths = np.argwhere(kernel), np.array(kernel.shape)
    projector = np.tensordot(subspace, subspace.conj(), (2, 2)).transpose(1, 3, 0, 2)
    by_lag = np.zeros((*(2 * widths - 1), *projector.shape[2:]), np.complex64)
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
        vectors = vectors @ linear_interpolation(vectors.shape[-1], side, vectors.dtype)
    return np.ascontiguousarray(np.moveaxis(vectors, -1, axis))
