"""A user's denoising function as a prior."""

from collections.abc import Callable

import numpy as np

from .base import Prior


class Function(Prior):
    """`function` takes one real signal or image and the noise's deviation."""

    def __init__(self, function: Callable[[np.ndarray, float], np.ndarray]) -> None:
        self.function = function

    def denoise(self, noisy: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        if np.iscomplexobj(noisy):
            return self.denoise(noisy.real, sigma * 0.5**0.5) + 1j * self.denoise(
                noisy.imag, sigma * 0.5**0.5
            )
        pairs = zip(noisy, sigma, strict=True)
        cleaned = [np.asarray(self.function(one.astype(float), float(own)), float) for one, own in pairs]
        if any(one.shape != noisy.shape[1:] or not np.isfinite(one).all() for one in cleaned):
            raise ValueError(
                f"denoiser must return finite numbers in the shape it was given, {noisy.shape[1:]}"
            )
        return np.stack(cleaned)


class Transposed(Prior):
    """A user's prior for images that were flattened by columns, which a task holds transposed."""

    def __init__(self, prior: Prior) -> None:
        self.adopt_settings(prior)
        self.prior = prior

    def denoise(self, noisy: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        axes = (0, *range(noisy.ndim - 1, 0, -1))
        return self.prior.denoise(noisy.transpose(axes), sigma).transpose(axes)
