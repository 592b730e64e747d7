"""Simulated MRI scans, made without the package."""

import numpy as np


def coordinates(shape):
    return np.stack(
        np.meshgrid(*((np.arange(side) - side // 2) / (side / 2) for side in shape), indexing="ij")
    )


def head(shape, rng):
    """Ellipsoids of several brightnesses inside one, with a smooth phase."""
    places = np.moveaxis(coordinates(shape), 0, -1)
    inside = np.linalg.norm(places / 0.8, axis=-1) < 1
    image = 0.6 * inside
    for _ in range(8):
        centre, radii = rng.uniform(-0.5, 0.5, len(shape)), rng.uniform(0.1, 0.4, len(shape))
        image[inside & (np.linalg.norm((places - centre) / radii, axis=-1) < 1)] = rng.uniform(0.2, 1)
    return image * np.exp(1j * (places @ rng.uniform(-1, 1, len(shape)) + np.sum(places**2, axis=-1)))


def ring_of_coils(shape, count, rng):
    """Maps whose squares sum to 1."""
    places, maps = np.moveaxis(coordinates(shape), 0, -1), []
    for angle in 2 * np.pi * np.arange(count) / count:
        centre = np.array([0.7 * np.cos(3 * angle), 1.3 * np.cos(angle), 1.3 * np.sin(angle)])[-len(shape) :]
        phase = places @ rng.uniform(-1, 1, len(shape)) + rng.uniform(0, 7)
        maps.append(np.exp(1j * phase) / (0.3 + np.sum((places - centre) ** 2, axis=-1)))
    return maps / np.linalg.norm(maps, axis=0)


def falling_mask(shape, rate, rng, centre=16):
    """Points that thin out away from a full centre."""
    mask = rng.random(shape) < 1.6 * rate * (1.2 - 0.75 * np.linalg.norm(coordinates(shape), axis=0))
    mask[tuple(slice(max(side // 2 - centre // 2, 0), side // 2 + centre // 2) for side in shape)] = True
    return mask


def to_kspace(images):
    axes = tuple(range(1, images.ndim))
    return np.fft.fftshift(np.fft.fftn(np.fft.ifftshift(images, axes), axes=axes, norm="ortho"), axes)


def scan(shape, rng, coils=6, rate=0.3, noise=0.01, mixing=None):
    """The k-space, the image and the maps. The noise is white, unless a matrix mixes it across the coils."""
    image, maps = head(shape, rng), ring_of_coils(shape, coils, rng)
    hiss = noise * (rng.standard_normal(maps.shape) + 1j * rng.standard_normal(maps.shape)) / 2**0.5
    hiss = hiss if mixing is None else np.tensordot(mixing, hiss, 1)
    return (to_kspace(maps * image) + hiss) * falling_mask(shape, rate, rng), image, maps
