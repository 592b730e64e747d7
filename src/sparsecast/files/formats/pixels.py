"""What the picture formats share: from stored channels to grey or colour."""

import numpy as np

from ..source import FileError, Source

_LUMINANCE = np.array([299.0, 587, 114])  # in thousandths (ITU-R BT.601), so that a grey stays exact


def grey_or_colour(source: Source, channels: np.ndarray, opaque: float | None = None) -> np.ndarray:
    """`channels` has a last axis of grey or RGB, then perhaps an alpha whose full value is `opaque`."""
    if opaque is not None:
        channels, alpha = channels[..., :-1], channels[..., -1]
        if hidden := np.count_nonzero(alpha < opaque):
            raise FileError(
                f"{source.path} has {hidden:,} transparent pixels, and what shows through them is unknown; "
                "flatten it onto a background, and save it without transparency"
            )
    if source.colour:
        return channels if channels.shape[-1] == 3 else channels.repeat(3, axis=-1)
    if channels.shape[-1] == 1:
        return channels[..., 0]
    grey = np.einsum("...c,c", channels, _LUMINANCE)  # unlike @, with no float64 copy of the channels
    grey /= 1000
    return grey
