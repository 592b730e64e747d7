"""Coil maps and whole reconstructions, on simulated scans whose image and maps are known."""

import numpy as np
import pytest
from pytest import approx
from scans import scan

import sparsecast as sc


def unexplained_db(found, image, maps):
    """The share of the coils' images that is not along the maps that were `found`."""
    images = maps * image
    rest = images - found * np.sum(found.conj() * images, axis=0)
    return 20 * np.log10(np.linalg.norm(rest) / np.linalg.norm(images))


@pytest.mark.parametrize("shape", [(64, 64), (75, 50), (1, 51, 64), (20, 37, 24)])
def test_maps_explain_the_coils_images(shape, rng):
    kspace, image, maps = scan(shape, rng)
    found = sc.mri.coil_maps(kspace)
    assert found.shape == maps.shape and unexplained_db(found, image, maps) < -33
    assert np.linalg.norm(found, axis=0)[image != 0] == approx(1, abs=1e-5)


_KSPACE, _IMAGE, _MAPS = scan((48, 40), np.random.default_rng(1))
_HOLED = _KSPACE * (np.arange(40) != 22)
_CUT_SHORT = np.concatenate([_KSPACE[:5], _KSPACE[5:] * (np.arange(40) < 28)])


def test_a_dead_coil_and_another_coil_axis():
    found = sc.mri.coil_maps(np.moveaxis(np.insert(_KSPACE, 2, 0, axis=0), 0, -1), coil_axis=-1)
    assert not found[2].any() and np.delete(found, 2, axis=0) == approx(sc.mri.coil_maps(_KSPACE), abs=1e-4)


@pytest.mark.parametrize(
    ("kspace", "options", "message"),
    [
        (_HOLED, {"mask": np.abs(np.arange(40) - 20)[None] != 2}, "no fully sampled centre.* x 3 points"),
        (_KSPACE * (np.arange(40) != 20), {}, "no fully sampled centre.*no points"),
        (_KSPACE, {"mask": np.ones((40, 48))}, r"mask has shape \(40, 48\).*\(48, 40\)"),
        (_KSPACE, {"maps": _MAPS[1:]}, r"maps has shape \(5, 48, 40\)"),
        (np.moveaxis(_KSPACE, 0, -1), {}, "coil axis is unclear.*coil_axis=2"),
        (_KSPACE[0], {}, "coil axis is unclear.*for one coil"),
        (_KSPACE, {"coil_axis": 3}, "coil_axis is 3"),
        (_KSPACE, {"coil_axis": 1}, "axis 0 does not look like k-space"),
        (np.stack([_KSPACE] * 4, axis=1), {}, "axis 1 does not look like k-space.*slices"),
        (np.fft.ifftshift(_KSPACE, (1, 2)), {}, "not centred"),
        (_CUT_SHORT, {}, "coil 5 is zero at"),
        (0 * _KSPACE, {}, "zero everywhere"),
        (_KSPACE + np.nan, {}, "finite"),
    ],
)
def test_a_scan_that_would_give_a_wrong_image_is_refused(kspace, options, message):
    with pytest.raises(ValueError, match=message):
        sc.mri.recover(kspace, **options)
