"""PNG, JPEG and BMP, on Pillow."""

import math
import warnings

import numpy as np
from PIL import Image, ImageOps

from ..atomic import replacing
from ..output import Output
from ..source import FileError, Source
from .pixels import grey_or_colour

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".bmp": "BMP"}
_JPEG_QUALITY = 95  # the highest that Pillow's manual advises
_MAX_JPEG_SIDE = 65_500
# Values are grey levels if nearly all are within 0 to 255 but for an estimate's ripple, and are not all dark.
_RIPPLE, _DARK = 16, 32


def read(source: Source) -> np.ndarray:
    """The frames of an animated PNG go along a first axis."""
    source.require_no_part()
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(source.path, formats=list(_FORMATS.values()))
    except Image.DecompressionBombError as error:
        raise FileError(f"{source.path} is over the limit of 178 million pixels; save it as .tif") from error
    with image:
        count = getattr(image, "n_frames", 1) if image.format == "PNG" else 1  # a JPEG's others are previews
        source.require_memory(image.width * image.height * count * (3 if source.colour else 1))
        frames = []
        for frame in range(count):
            image.seek(frame)
            frames.append(_pixels(source, image))
    return frames[0] if count == 1 else np.stack(frames)


def _pixels(source: Source, image: Image.Image) -> np.ndarray:
    is_grey = image.mode in ("1", "L") or image.mode.startswith("I")
    if not is_grey and ";16B" in str(getattr(image, "tile", "")):  # Pillow would keep only the high bytes
        from imagecodecs import png_decode

        deep = png_decode(source.path.read_bytes())
        return grey_or_colour(source, deep, 2**16 - 1 if deep.shape[-1] in (2, 4) else None)
    ImageOps.exif_transpose(image, in_place=True)
    if image.has_transparency_data:
        pixels = grey_or_colour(source, np.asarray(image.convert("RGBA")), 255)
        if not is_grey:
            return pixels
    if is_grey:
        return grey_or_colour(source, np.asarray(image)[..., None])
    return grey_or_colour(source, np.asarray(image if image.mode == "RGB" else image.convert("RGB")))


def write(output: Output) -> None:
    """Several images are set side by side."""
    stack = levels(output.whole()).reshape(-1, *output.shape[-2 - output.colour :])
    across = math.ceil(len(stack) ** 0.5)
    stack = np.concatenate([stack, np.zeros_like(stack[:1]).repeat(-len(stack) % across, axis=0)])
    sheet = np.vstack([np.hstack(list(row)) for row in stack.reshape(-1, across, *stack.shape[1:])])
    kind = _FORMATS[output.path.suffix.lower()]
    if kind == "JPEG" and max(sheet.shape) > _MAX_JPEG_SIDE:
        raise output.refusal(f"a JPEG's sides are at most {_MAX_JPEG_SIDE:,} pixels; use .png or .tif")
    with replacing(output.path) as file:
        Image.fromarray(sheet).save(file, kind, quality=_JPEG_QUALITY, subsampling=0)


def levels(values: np.ndarray) -> np.ndarray:
    """From 0 to 255."""
    if values.dtype == bool:
        return values * np.uint8(255)
    values = values.astype(float)
    low, high = np.quantile(values, [0.01, 0.99])
    if not (low > -_RIPPLE and _DARK < high < 255 + _RIPPLE):
        values = (values - values.min()) * (255 / (np.ptp(values) or 1))
    return np.clip(values.round(), 0, 255).astype(np.uint8)
