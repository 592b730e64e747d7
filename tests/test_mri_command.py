"""`sparsecast mri`, on files that each format's usual library writes."""

import shutil
import subprocess
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
from judges import error_db
from PIL import Image
from scans import scan, to_kspace

import sparsecast as sc
from sparsecast.recovery import Faults

SHAPE = (32, 24)


@pytest.fixture(scope="module")
def slices():
    """The k-space, images and maps of two slices."""
    rng = np.random.default_rng(1)
    return [np.stack(own) for own in zip(*(scan(SHAPE, rng, 4, 1) for _ in range(2)), strict=True)]


@pytest.fixture
def inverted(monkeypatch):
    """For the tests of layouts, the plain inverse stands in for the recovery."""

    def recover(kspace, mask, maps, coil_axis):
        coils = np.moveaxis(kspace, coil_axis or 0, 0)
        x = np.linalg.norm(to_kspace(coils.conj()), axis=0)
        return SimpleNamespace(
            x=x,
            method="",
            noise_var=0,
            too_few_readings=False,
            mse=0,
            nmse_db=0,
            mean_is_measured=True,
            faults=Faults(),
        )

    monkeypatch.setattr(sc.mri, "recover", recover)


def matches(found, image):
    return found.shape == image.shape and error_db(np.abs(found), np.abs(image)) < -15


def save_cfl(name, values):
    np.complex64(values).ravel("F").tofile(f"{name}.cfl")
    with open(f"{name}.hdr", "w") as header:
        header.write(f"# Dimensions\n{' '.join(map(str, values.shape))}\n")


def test_from_numpy_to_pictures(run, slices):
    kspace, image, _ = (own[0] for own in slices)
    np.save("k.npy", kspace)
    assert run("mri k.npy --out x.png --out x.tif --out x.npy")["estimated_nmse_db"] < 0
    assert matches(np.load("x.npy"), image) and matches(tifffile.imread("x.tif"), image)
    assert np.corrcoef(np.ravel(Image.open("x.png")), np.abs(image).ravel())[0, 1] > 0.98


def test_matlabs_coils_come_last(run, slices):
    kspace, image, maps = (own[0] for own in slices)
    scipy.io.savemat("k.mat", {"k": np.moveaxis(kspace, 0, -1), "s": np.moveaxis(maps, 0, -1)})
    assert "--coil-axis=2" in run("mri k.mat:k --out x.npy", status=2)
    run("mri k.mat:k --maps k.mat:s --coil-axis 2 --out x.npy")
    assert error_db(np.load("x.npy"), image) < -15


def test_fastmris_slices(run, inverted, slices):
    kspace, images, _ = slices
    with h5py.File("k.h5", "w") as file:
        file["kspace"], file["reconstruction_rss"] = np.complex64(kspace), np.abs(images)
    assert [row["slice"] for row in run("mri k.h5 --out x.npy --out x.cfl")] == [0, 1]
    assert matches(np.load("x.npy"), images) and matches(sc.files.read("x.cfl")[..., 1], images[1])
    run("mri k.h5 --slice 1 --out x.npy")
    assert matches(np.load("x.npy"), images[1])
    assert "has 2, counted from 0" in run("mri k.h5 --slice 2 --out x.npy", status=2)


def test_fastmris_single_coil(run, inverted, slices):
    images = slices[1]
    with h5py.File("k.h5", "w") as file:
        file["kspace"], file["ismrmrd_header"] = np.complex64(to_kspace(images)), "<ismrmrdHeader/>"
    run("mri k.h5 --out x.npy")
    assert matches(np.load("x.npy"), images)


def test_barts_order_is_kept(run, inverted, slices):
    kspace, images, _ = slices
    save_cfl("k", kspace.transpose(2, 3, 1, 0).reshape(1, *SHAPE, 4, 1, 2))  # two echoes
    run("mri k.cfl --out x.cfl")
    assert matches(sc.files.read("x.cfl"), images.transpose(1, 2, 0).reshape(1, *SHAPE, 1, 1, 2))


def test_any_axis_may_hold_slices_and_the_last_may_hold_parts(run, inverted, slices):
    kspace, images, _ = slices
    np.save("k.npy", np.stack([kspace.real, kspace.imag], -1).transpose(2, 3, 0, 1, 4))
    run("mri k.npy --slice-axis 2 --coil-axis 3 --out x.npy")
    assert matches(np.load("x.npy"), images)


@pytest.mark.skipif(not shutil.which("bart"), reason="needs BART")
def test_bart_opens_the_image_of_its_own_phantom(run, inverted):
    def bart(line):
        return subprocess.run(["bart", *line.split()], check=True, capture_output=True, text=True).stdout

    for line in ("phantom -x 32 -s 4 -k k", "fft -iu 7 k coils", "rss 8 coils truth"):
        bart(line)
    run("mri k.cfl --out x.cfl")
    assert float(bart("nrmse truth x")) < 1e-5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--mask wrong.npy --out x.png", "mask has shape (5, 5)"),
        ("--coil-axis 3 --out x.png", "--coil-axis is 3"),
        ("--coil-axis 0 --slice-axis 0 --out x.png", "both the coils and the slices"),
        ("--out x.png --out k.npy", "already uses"),
        ("--out x.wav", "must end in"),
    ],
)
def test_a_mistake_names_its_cause(run, slices, options, message):
    np.save("k.npy", slices[0][0])
    np.save("wrong.npy", np.ones((5, 5)))
    assert message in run(f"mri k.npy {options}", status=2)
