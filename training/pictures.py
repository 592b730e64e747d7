"""The training pictures: crops of free photographs, and synthetic scenes with what those lack."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

SIDE = 176
_SUPERSAMPLING = 2
_SYNTHETIC_SHARE = 0.35
_TILTED_SHARE = 0.4  # most of the photographs are landscapes, whose edges are level


def listed(folder):
    """The photographs that photographs.txt names, wherever they lie under `folder`."""
    lines = Path(__file__).with_name("photographs.txt").read_text(encoding="utf-8").splitlines()
    names = [name for line in lines if not line.startswith("#") for name in line.split()]
    found = {path.stem: path for path in sorted(Path(folder).rglob("*.jpg")) if "scene" not in path.parts}
    return [found[name] for name in names]


def picture(seed, photographs):
    """One picture of SIDE x SIDE, with values in about [0, 1]."""
    rng = np.random.default_rng(seed)
    if rng.random() > _SYNTHETIC_SHARE:
        return _crop(photographs[rng.integers(len(photographs))], rng)
    return _dead_leaves(photographs, rng)


def _crop(path, rng):
    """Shrunk by at least a quarter, which leaves little of the JPEG's blocks."""
    with Image.open(path) as photograph:
        photograph.draft("RGB", (1000, 1000))
        grey = np.asarray(photograph.convert("RGB"), np.float32) @ rng.dirichlet([3, 5, 2]).astype("f") / 255
    span = round(SIDE * np.exp(rng.uniform(np.log(1.3), np.log(min(grey.shape) / SIDE))))
    top, left = rng.integers(np.array(grey.shape) - span + 1)
    crop = grey[top : top + span, left : left + span] ** rng.uniform(0.7, 1.4)
    if rng.random() < _TILTED_SHARE:
        mirrored = Image.fromarray(np.pad(crop, span // 4, "symmetric"))
        crop = np.asarray(mirrored.rotate(rng.uniform(0, 90), Image.BICUBIC))[span // 4 :, span // 4 :]
    return _shrunk(crop[:span, :span], rng)


def _shrunk(values, rng):
    kernel = rng.choice([Image.LANCZOS, Image.BICUBIC, Image.BILINEAR, Image.BOX])
    return np.asarray(Image.fromarray(np.ascontiguousarray(values, "f")).resize((SIDE, SIDE), int(kernel)))


def _dead_leaves(photographs, rng):
    """Shapes that hide one another, with sizes from a power law (Lee, Mumford and Huang, 2001)."""
    side, textured = SIDE * _SUPERSAMPLING, rng.choice([0, 0.4, 0.9, 0.9])
    count = round(np.exp(rng.uniform(np.log(6), np.log(300))))
    radii = np.sort(side / 3 * count**-0.55 * rng.random(count) ** -0.55)[::-1]
    backdrop = _crop(photographs[rng.integers(len(photographs))], rng).repeat(2, 0).repeat(2, 1)
    scene = backdrop.copy() if textured else np.full((side, side), rng.random(), "f")
    for radius in np.minimum(radii, side / 2):
        outline = _outline(side, radius, rng)
        if box := outline.getbbox():
            cover = np.asarray(outline.crop(box), "f") / 255
            window = scene[box[1] : box[3], box[0] : box[2]]
            texture = _texture(cover.shape, backdrop, rng) if rng.random() < textured else 0
            window += cover * (rng.random() + texture - window)
    has_hard_edges = not textured and rng.random() < 0.4  # as phantoms and test targets do
    return scene[::_SUPERSAMPLING, ::_SUPERSAMPLING] if has_hard_edges else _shrunk(scene, rng)


def _outline(side, radius, rng):
    mask, centre, kind = Image.new("L", (side, side)), rng.uniform(0, side, 2), rng.random()
    pen, turn = ImageDraw.Draw(mask), np.exp(1j * np.pi * rng.random() * (rng.random() < 0.7))
    if kind < 0.04:
        words = "".join(map(chr, rng.integers(48, 123, 12)))
        pen.text(tuple(centre), words, 255, ImageFont.load_default(max(radius / 2, 14)), "mm")
        return mask
    corners = 64 if kind < 0.5 else rng.choice([3, 4, 4])
    angles = 2 * np.pi * (np.arange(corners) + 0.5) / corners
    stretch = np.exp(rng.uniform(0, rng.choice([0.4, 2.2])))
    points = complex(*centre) + turn * radius * (np.cos(angles) * stretch + 1j * np.sin(angles) / stretch**2)
    vertices = list(zip(points.real, points.imag, strict=True))
    if rng.random() < 0.1:
        pen.line([*vertices, vertices[0]], 255, int(rng.integers(2, 7)))
    else:
        pen.polygon(vertices, 255)
    return mask.filter(ImageFilter.GaussianBlur(rng.uniform(1, 6))) if rng.random() < 0.08 else mask


def _texture(shape, backdrop, rng):
    """Shading, stripes or a weave that bend a little, or a piece of a photograph."""
    rows, columns = np.indices(shape)
    places, kind = (rows + 1j * columns) * np.exp(2j * np.pi * rng.random()), rng.random()
    if kind < 0.3:
        return rng.uniform(0, 0.5) * (places.real - places.real.mean()) / max(shape)
    if kind < 0.6:
        piece = backdrop[::-1, ::-1][: shape[0], : shape[1]]
        return rng.uniform(0.2, 1) * (piece - piece.mean())
    period, bend = np.exp(rng.uniform(np.log(5), np.log(36))), rng.normal(0, 0.15) / max(shape)
    phases = 2 * np.pi * (places + bend * places**2) / period
    waves = np.sin(phases.real) + (kind > 0.88) * np.sin(phases.imag * rng.uniform(0.5, 1))
    return rng.uniform(0.03, 0.3) * np.tanh(rng.uniform(0.7, 3) * (waves + rng.uniform(-0.6, 0.6)))
