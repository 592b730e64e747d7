"""Sums of a few tones or decaying lines, at any frequencies."""

from .base import Prior


class SpectralLines(Prior):
    """It has no denoiser: `lines.Pursuit` fits its parameters to the readings."""

    name, description = "lines", "spectral lines"
    has_offset, is_simple = False, True
