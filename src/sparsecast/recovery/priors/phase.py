"""Real denoisers for complex signals."""

from collections.abc import Callable

import numpy as np

from ...operators.interpolation import linear_interpolation

# A complex image's phase is followed on a grid of at most so many knots a side, at least so far apart.
_PHASE_KNOTS, _PHASE_SPACING = 30, 4


def on_real_parts(
    clean: Callable[[np.ndarray, np.ndarray], np.ndarray], noisy: np.ndarray, sigma: np.ndarray
) -> np.ndarray:
    """A complex image is first turned by its smoothed phase, which leaves little in its imaginary part."""
    if not np.iscomplexobj(noisy):
        return clean(noisy, sigma)
    phase = _smooth_phase(noisy) if noisy.ndim > 2 else np.ones(1, noisy.dtype)
    turned = noisy * phase.conj()
    parts = clean(np.r_[turned.real, turned.imag], np.r_[sigma, sigma] * 0.5**0.5)
    return (parts[: len(noisy)] + 1j * parts[len(noisy) :]) * phase


def _smooth_phase(images: np.ndarray) -> np.ndarray:
    """The phase of each image after averaging it onto a coarse grid, and interpolating back."""
    knots = np.clip(np.array(images.shape[1:]) // _PHASE_SPACING + 1, 2, _PHASE_KNOTS)
    hats = [linear_interpolation(*own, images.dtype) for own in zip(knots, images.shape[1:], strict=True)]
    smooth = images
    for matrix in (*(own.T for own in hats), *hats):  # each product moves an axis from the front to the end
        smooth = smooth.reshape(len(images), len(matrix), -1).mT @ matrix
    sizes = np.abs(smooth)
    phase = smooth * (1 / np.maximum(sizes, np.finfo(sizes.dtype).tiny))
    return np.where(sizes > np.finfo(sizes.dtype).tiny, phase, 1).reshape(images.shape)
