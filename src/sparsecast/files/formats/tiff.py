"""TIFF, on tifffile. Samples are read as they are stored, and pages go along a first axis."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from ..atomic import replacing
from ..output import Output
from ..source import FileError, Source
from .pixels import grey_or_colour

_CLASSIC_BYTES = 2**32 - 2**25  # beyond it, offsets need BigTIFF
_TAG_BYTES = 256  # for each page
_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.CFA)


def read(source: Source) -> np.ndarray:
    with _lost_pages_raise(), tifffile.TiffFile(source.path) as file:
        stacks = [series for series in file.series if not series.keyframe.is_reduced] or list(file.series)
        if source.part is not None or len({series.shape for series in stacks}) != 1:
            stacks = [stacks[int(source.choose([str(at + 1) for at in range(len(stacks))], "image")) - 1]]
        source.require_memory(sum(series.size for series in stacks))
        images = [_pixels(source, series) for series in stacks]
    return images[0] if len(images) == 1 else np.stack(images)


def write(output: Output) -> None:
    dtype = np.dtype(bool if output.dtype == bool and not output.colour else np.float32)
    sides = output.shape[-2 - output.colour :]
    count = output.size // math.prod(sides)
    runs = output.runs if len(output.shape) > len(sides) else [output.whole()]
    pages = (page.astype(dtype, copy=False) for run in runs for page in run.reshape(-1, *sides))
    with replacing(output.path) as file:
        tifffile.imwrite(
            file,
            pages,
            shape=output.shape,
            dtype=dtype,
            photometric="rgb" if output.colour else "minisblack",
            bigtiff=output.size * dtype.itemsize + count * _TAG_BYTES > _CLASSIC_BYTES,
        )


@contextmanager
def _lost_pages_raise() -> Iterator[None]:
    """tifffile only logs that a file is cut short, and goes on with the pages that it found."""
    faults = []

    def note(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR and "TiffTag" not in record.getMessage():
            faults.append(record.getMessage())
        return False

    tifffile.logger().addFilter(note)
    try:
        yield
    finally:
        tifffile.logger().removeFilter(note)
    if faults:
        raise ValueError(faults[0])


def _pixels(source: Source, series: Any) -> np.ndarray:
    page, is_plain = series.keyframe, series.dataoffset is not None and series.keyframe.is_memmappable
    values = series.asarray(out="memmap" if is_plain else None)  # a plain file is converted with no copy
    has_alpha = bool({EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA} & set(page.extrasamples))
    if page.photometric == PHOTOMETRIC.PALETTE and (source.colour or not _is_colour_scale(page, values)):
        channels = _palette(page)[values]
    elif page.photometric in (*_GREY, PHOTOMETRIC.PALETTE) and not has_alpha:
        is_layered = page.samplesperpixel > 1 and page.planarconfig == tifffile.PLANARCONFIG.CONTIG
        channels = (np.moveaxis(values, -1, -3) if is_layered else values)[..., None]
    elif page.photometric in (*_GREY, PHOTOMETRIC.RGB) or (
        page.photometric == PHOTOMETRIC.YCBCR and page.compression != 1
    ):
        channels = (
            values if page.planarconfig == tifffile.PLANARCONFIG.CONTIG else np.moveaxis(values, -3, -1)
        )
        channels = channels[..., : 3 + has_alpha]
    else:
        channels, has_alpha = _converted_by_pillow(source), False
    opaque = 1 if values.dtype.kind == "f" else 2**page.bitspersample - 1
    return grey_or_colour(source, _upright(channels, page), opaque if has_alpha else None)


def _converted_by_pillow(source: Source) -> np.ndarray:
    """tifffile leaves printers' colour spaces, such as CMYK, as they are."""
    from PIL import Image

    with Image.open(source.path, formats=["TIFF"]) as image:
        if getattr(image, "n_frames", 1) > 1:
            raise FileError(f"{source.path} has several pages in {image.mode}; save them in grey or RGB")
        return np.asarray(image.convert("RGB"))


def _palette(page: Any) -> np.ndarray:
    """In levels of 0 to 255. The standard asks for 16 bits, but some programs write 8."""
    return (page.colormap >> 8 if page.colormap.max() > 255 else page.colormap).astype(np.uint8).T


def _is_colour_scale(page: Any, values: np.ndarray) -> bool:
    """A look-up table for showing measured values varies smoothly, and a reduced set of colours does not."""
    colours = _palette(page)[int(values.min()) : int(values.max()) + 1].astype(int)
    is_bend = np.abs(np.diff(colours, 2, axis=0)).max(axis=1) > 2  # more than rounding explains
    return bool(is_bend.sum() <= len(is_bend) / 10)


def _upright(channels: np.ndarray, page: Any) -> np.ndarray:
    orientation = int(page.tags.valueof("Orientation", 1))
    turned = channels.swapaxes(-3, -2) if orientation > 4 else channels
    return turned[
        ..., :: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1, :
    ]
