"""Coil maps and whole reconstructions, on simulated scans whose image and maps are known."""

import numpy as np
import pytest
from pytest import approx
from scans import coordinates, falling_mask, head, ring_of_coils, scan

import sparsecast as sc
from sparsecast.mri.noise import learn_noise
from sparsecast.mri.patches import Patches
from sparsecast.mri.scan import Scan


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


def modulus_error_db(found, image):
    return 20 * np.log10(np.linalg.norm(np.abs(found) - np.abs(image)) / np.linalg.norm(image))


@pytest.mark.parametrize("shape", [(64, 55), (1, 48, 64), (20, 24, 25)])
def test_a_scan_is_recovered_with_a_true_error_figure(shape, rng):
    kspace, image, maps = scan(shape, rng)
    found, seen = sc.mri.recover(kspace), np.sum(sc.mri.coil_maps(kspace).conj() * maps * image, axis=0)
    assert found.x.shape == shape and modulus_error_db(found.x, image) < -26
    assert abs(10 * np.log10(found.mse / np.mean(np.abs(found.x - seen) ** 2))) < 4


def test_noise_is_whitened_and_the_image_keeps_its_units(rng):
    mixing = np.eye(6) + 0.3 * rng.standard_normal((6, 6))
    mixing[4] *= 20
    kspace, image, _ = scan((64, 64), rng, mixing=mixing)
    prepared = Scan.of(kspace)
    whitener = learn_noise(Patches.of(prepared.centre()), prepared.edge()).whitener
    assert np.linalg.cond(mixing) ** 2 > 1000 and np.linalg.cond(whitener @ mixing) ** 2 < 20
    assert modulus_error_db(sc.mri.recover(1e-7 * kspace).x, 1e-7 * image) < -24


def test_given_maps_need_no_centre_and_keep_the_images_phase(rng):
    kspace, image, maps = scan((48, 48), rng, rate=0.4)
    kspace[:, :, 26], kspace[3] = 0, 0
    assert np.linalg.norm(sc.mri.recover(kspace, maps=2 * maps).x - image / 2) < 0.04 * np.linalg.norm(image)


def test_one_coil_needs_no_maps(rng):
    kspace, image, _ = scan((48, 48), rng, coils=1, rate=0.5)
    assert modulus_error_db(sc.mri.recover(kspace).x, image) < -24


def test_a_smooth_phase_costs_little(rng):
    """Beside the error on the same modulus with a constant phase."""
    image, maps = head((96, 96), rng), ring_of_coils((96, 96), 4, rng)
    A = sc.operators.coils(maps, falling_mask(image.shape, 0.1, rng))
    noise = 0.01 * rng.standard_normal(A.shape[0])
    flat, turned = (
        modulus_error_db(sc.recover(A, A @ own.ravel() + noise, basis="local").x, own)
        for own in (np.abs(image), image)
    )
    assert turned < flat + 2


def test_spokes_through_coils(rng):
    image, angles = head((48, 48), rng), np.pi * np.arange(16) / 16
    spokes = np.linspace(-24, 24, 96)[:, None] * np.c_[np.cos(angles), np.sin(angles)][:, None]
    body = np.linalg.norm(coordinates(image.shape), axis=0) < 0.9
    A = sc.operators.coils(ring_of_coils(image.shape, 4, rng) * body, points=spokes)
    found = sc.recover(A, A @ image.ravel() + 0.01 * rng.standard_normal(A.shape[0]))
    assert modulus_error_db(found.x, image) < -22 and not found.x[~body].any()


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
