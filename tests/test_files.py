"""Binary formats. Each file is written by its format's usual library."""

import shutil
import subprocess
import tracemalloc
import wave

import h5py
import imagecodecs
import matplotlib
import numpy as np
import pandas
import pytest
import scipy.io
import scipy.io.wavfile
import scipy.sparse
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageOps

from sparsecast.files import read, sample_rate, write
from sparsecast.files.writing import write_runs

TABLE = [[1.5, -2], [0.001, 4], [5, 6.25]]
LUMINANCE = [0.299, 0.587, 0.114]


def test_a_variable_can_be_picked(tmp_path):
    scipy.io.savemat(tmp_path / "data.mat", {"phi": TABLE, "y": [1.0], "note": "text"})
    assert read(f"{tmp_path}/data.mat:phi").tolist() == TABLE
    with pytest.raises(ValueError, match=r"several variables.*data\.mat:phi"):
        read(tmp_path / "data.mat")


def test_a_structs_field_can_be_picked(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"scan": {"raw": {"y": TABLE}, "gain": 2, "note": "text"}})
    with h5py.File(tmp_path / "b.mat", "w", userblock_size=512) as file:
        file["scan/raw/y"] = np.transpose(TABLE)
    assert (
        read(f"{tmp_path}/a.mat:scan.raw.y").tolist()
        == read(f"{tmp_path}/b.mat:scan.raw.y").tolist()
        == TABLE
    )
    with pytest.raises(ValueError, match=r"pick one of .*a\.mat:scan\.raw\.y, .*a\.mat:scan\.gain$"):
        read(tmp_path / "a.mat")


def test_matlab_7_3(tmp_path):
    sparse = scipy.sparse.csc_array(np.array(TABLE))
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["A"] = np.transpose(TABLE)
        file["z"] = np.array([[(3, 4)]], [("real", float), ("imag", float)])
        group = file.create_group("S")
        group.attrs["MATLAB_sparse"] = 3
        group["data"], group["ir"], group["jc"] = (
            sparse.data,
            np.uint64(sparse.indices),
            np.uint64(sparse.indptr),
        )
    assert read(f"{tmp_path}/a.mat:A").tolist() == read(f"{tmp_path}/a.mat:S").toarray().tolist() == TABLE
    assert read(f"{tmp_path}/a.mat:z").tolist() == [[3 + 4j]]


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.mtx", scipy.io.mmwrite),
        ("a.npz", scipy.sparse.save_npz),
        ("a.mat", lambda path, A: scipy.io.savemat(path, {"A": A})),
    ],
)
def test_sparse_matrices_stay_sparse(name, save, tmp_path):
    save(tmp_path / name, scipy.sparse.csr_array(np.array(TABLE)))
    assert read(tmp_path / name).toarray().tolist() == TABLE


@pytest.mark.parametrize("suffix", [".png", ".TIF"])
def test_images_keep_their_grey_levels(suffix, tmp_path):
    levels, path = np.array([[0, 17, 255], [90, 3, 200]], np.uint8), tmp_path / f"a{suffix}"
    for image, expected in [
        (Image.fromarray(levels), levels), (Image.fromarray(levels * np.uint16(257)), levels * 257.0),
        (Image.fromarray(levels).convert("RGBA"), levels), (Image.fromarray(levels).convert("P"), levels),
    ]:  # fmt: skip
        image.save(path)
        assert read(path) == pytest.approx(expected, abs=1e-4)


@given(
    arrays(
        st.sampled_from([float, complex]),
        st.tuples(st.integers(1, 6), st.integers(1, 6)),
        elements=st.floats(-1e300, 1e300),
    ),
    st.sampled_from([".npy", ".npz", ".mat", ".h5", ".mtx", ".csv", ".tsv", ".txt"]),
)
def test_what_is_written_is_read_back(tmp_path_factory, values, suffix):
    path = tmp_path_factory.mktemp("files") / f"a{suffix}"
    write(path, values)
    assert np.array_equal(read(path), values)


@pytest.mark.parametrize(
    "suffix", [".npy", ".npz", ".mat", ".mtx", ".png", ".tif", ".jpg", ".bmp", ".h5", ".cfl", ".wav", ".xlsx"]
)
@pytest.mark.parametrize("kept", [0, 0.1, 0.7])
def test_truncated_and_corrupt_files(suffix, kept, tmp_path, rng):
    path = tmp_path / f"a{suffix}"
    write(path, rng.standard_normal((30, 30)), sample_rate=8000)
    whole = path.read_bytes()
    path.write_bytes(whole[: int(kept * len(whole))] or rng.bytes(500))
    with pytest.raises(ValueError, match=f"a{suffix} is damaged"):
        read(path)


def test_nothing_is_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    np.save(tmp_path / "a.npy", np.array([Trap()]))
    np.savez(tmp_path / "a.npz", np.array([Trap()]))
    for name in ("a.npy", "a.npz"):
        with pytest.raises(ValueError, match=name):
            read(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".csv", ".h5", ".tif", ".cfl", ".mat"])
def test_a_failed_write_leaves_the_old_file(suffix, tmp_path):
    def runs():
        yield np.ones((1, 4, 4))
        raise OSError("no space left")

    (path := tmp_path / f"a{suffix}").write_text("old")
    with pytest.raises(OSError, match="no space"):
        write_runs(path, 2, runs(), name="A")
    with pytest.raises(ValueError, match="pickle"):
        write(path, np.array([object()]))
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_a_private_file_stays_private(tmp_path):
    (path := tmp_path / "a.npy").touch(0o600)
    write(path, TABLE)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".h5", ".tif"])
def test_masks_are_streamed(suffix, tmp_path):
    masks, path = np.random.default_rng(0).random((4, 128, 128)) < 0.5, tmp_path / f"a{suffix}"
    write(path, masks)  # imports the library
    tracemalloc.start()
    write_runs(path, 400, (masks.copy() for _ in range(100)), name="A")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * masks.size and np.array_equal(read(path), np.tile(masks, (100, 1, 1)))


def test_input_and_output_past_the_limits_are_refused(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("A", (10**5, 10**5), "f4")
    tifffile.imwrite(tmp_path / "a.tif", shape=(40_000, 40_000), dtype="u1")
    with open(tmp_path / "a.csv", "wb") as file:
        file.truncate(2**30 + 1)
    for name in ("a.h5", "a.tif", "a.csv"):
        with pytest.raises(ValueError, match="limit"):
            read(tmp_path / name)
    with pytest.raises(ValueError, match=r"up to 4 GiB; use \.h5"):
        write(tmp_path / "a.mat", np.broadcast_to(1.0, (2**15, 2**15)))


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (np.int8([[-3, 5], [0, 1]]), {}),
        (np.uint32([[2**32 - 1, 5], [0, 2**31]]), {}),
        (np.float64([[0.1, -1e300], [3, 4]]), {}),
        (np.int16([[-300, 5], [0, 1]]), {"byteorder": ">", "compression": "lzw"}),
        (np.uint8([[0, 200], [7, 1]]), {"photometric": "miniswhite"}),
        (np.array([[True, False], [False, False]]), {}),
        (
            np.uint8([[0, 200], [7, 1]]),
            {"colormap": np.uint16(matplotlib.colormaps["jet"](range(256)).T[:3] * 65535)},
        ),
        (np.uint16(np.arange(60).reshape(5, 2, 6)), {"imagej": True}),
    ],
)
def test_a_tiff_gives_its_values(values, options, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    assert np.array_equal(read(tmp_path / "a.tif"), values)


def test_a_tiff_saved_page_by_page_is_a_stack_unless_it_is_cut_short(tmp_path, rng):
    pages, path = rng.integers(256, size=(6, 20, 20), dtype=np.uint8), tmp_path / "a.tif"
    for page in pages:
        tifffile.imwrite(path, page, append=True)
    assert np.array_equal(read(path), pages)
    with tifffile.TiffFile(path) as file:
        cut = file.pages[4].offset
    path.write_bytes(path.read_bytes()[:cut])
    with pytest.raises(ValueError, match="cut short"):
        read(path)


def test_a_tiff_with_more_pixels_than_pillow_allows(tmp_path, monkeypatch, rng):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    write(tmp_path / "a.tif", values := rng.standard_normal((30, 30)))
    assert np.array_equal(read(tmp_path / "a.tif"), np.float32(values))


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.jpg", "a.tif"])
def test_colour(name, tmp_path, photo):
    picture, path = np.uint8(np.stack([photo, photo.T, 255 - photo], axis=-1))[:40], tmp_path / name
    tolerance = 16 if name == "a.jpg" else 1e-9
    Image.fromarray(picture).save(path, **({"quality": 98, "subsampling": 0} if name == "a.jpg" else {}))
    assert np.abs(read(path, colour=True) - picture).max() < tolerance
    assert np.abs(read(path) - picture @ LUMINANCE).max() < tolerance
    write(path, 1.0 * picture, colour=True)
    written = tifffile.imread(path) if name == "a.tif" else np.asarray(Image.open(path))
    assert np.abs(written - 1.0 * picture).max() < 2 * tolerance


@pytest.mark.parametrize("mode", ["P", "CMYK", "YCbCr"])
def test_a_photograph_in_another_colour_space_is_what_it_shows(mode, tmp_path, photo):
    image = Image.fromarray(np.uint8(np.stack([photo, photo.T, 255 - photo], axis=-1)))
    image = image.quantize() if mode == "P" else image.convert(mode)
    image.save(tmp_path / "a.tif")
    assert read(tmp_path / "a.tif") == pytest.approx(np.asarray(image.convert("RGB")) @ LUMINANCE)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_picture_is_turned_upright(name, orientation, tmp_path):
    image = Image.fromarray(np.uint8(np.arange(6).reshape(2, 3)))
    image.getexif()[0x0112] = orientation
    image.save(tmp_path / name, exif=image.getexif())
    assert np.array_equal(read(tmp_path / name), ImageOps.exif_transpose(image))


def test_sixteen_bit_colour(tmp_path, rng):
    picture = rng.integers(2**16, size=(4, 5, 3), dtype=np.uint16)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(picture))
    tifffile.imwrite(
        tmp_path / "a.tif", np.moveaxis(picture, -1, 0), photometric="rgb", planarconfig="separate"
    )
    for name in ("a.png", "a.tif"):
        assert np.array_equal(read(tmp_path / name, colour=True), picture)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("channels", [2, 4])
def test_hidden_pixels_are_refused(name, channels, tmp_path):
    pixels = np.full((3, 5, channels), 255, np.uint8)
    pixels[0, :2, -1] = 0
    Image.fromarray(pixels).save(tmp_path / name)
    with pytest.raises(ValueError, match=r"2 transparent pixels.*flatten"):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("entry", "expected"), [("1.5D+03", 1500), ("-2.5e-1", -0.25), ("1,5", None), ("1.5-300", None)]
)
def test_matrix_market_numbers_are_never_cut_short(entry, expected, tmp_path):
    (path := tmp_path / "a.mtx").write_text(
        f"%%MatrixMarket matrix coordinate real general\n% made, by hand\n2 2 2\n1 1 {entry}\n2 2 1\n"
    )
    if expected is None:
        with pytest.raises(ValueError, match=f"line 4: '1 1 {entry}'"):
            read(path)
    else:
        assert read(path)[0, 0] == expected


def test_octaves_text_gets_the_way_out(tmp_path):
    (tmp_path / "a.mat").write_text(
        "# Created by Octave 8.4.0\n# name: A\n# type: matrix\n# rows: 1\n 1.5 2\n"
    )
    with pytest.raises(ValueError, match=r"is text.*save -v7"):
        read(tmp_path / "a.mat")


def test_an_all_zero_sparse_matrix_in_matlab_7_3(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file.create_group("S").attrs.update(MATLAB_sparse=3, MATLAB_class=np.bytes_("double"))
        file["S/jc"] = np.zeros(5, np.uint64)
    assert read(tmp_path / "a.mat").toarray().tolist() == [[0] * 4] * 3


def test_hdf5(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["scan/y"], file["gain"], file["note"] = TABLE, 20, "text"
    assert read(path).tolist() == TABLE
    with h5py.File(path, "a") as file:
        file["z"] = np.complex64([1j, 2])
    assert read(f"{path}:/z").tolist() == [1j, 2] and read(f"{path}:scan/y").tolist() == TABLE
    with pytest.raises(ValueError, match=r"several arrays; pick one of .*a\.h5:scan/y, .*a\.h5:z"):
        read(path)


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_a_sound_has_full_scale_one_at_every_depth(width, tmp_path):
    samples, half = [[0.5, -1], [0, 0.25], [-0.5, 0]], 2 ** (8 * width - 1)
    with wave.open(str(path := tmp_path / "a.wav"), "wb") as file:
        file.setparams((2, width, 22_050, 0, "NONE", ""))
        for value in np.ravel(samples):
            file.writeframes(int(half * (value + (width == 1))).to_bytes(width, "little", signed=width > 1))
    assert read(path).tolist() == samples and read(f"{path}:2").tolist() == [-1, 0.25, 0]
    write(tmp_path / "b.wav", read(path), sample_rate=sample_rate(path))
    rate, written = scipy.io.wavfile.read(tmp_path / "b.wav")
    assert rate == 22_050 and written.tolist() == samples


def test_a_written_sheet(tmp_path):
    write(tmp_path / "a.xlsx", TABLE)
    assert pandas.read_excel(tmp_path / "a.xlsx", header=None).to_numpy().tolist() == TABLE
    write(tmp_path / "a.xlsx", [1 + 2j, -3j])
    assert read(tmp_path / "a.xlsx").tolist() == [[1 + 2j], [-3j]]


@pytest.mark.skipif(not shutil.which("bart"), reason="needs BART")
def test_bart_reads_our_files_and_we_read_its(tmp_path):
    values = np.arange(24).reshape(2, 3, 4) * (1 + 2j)
    write(tmp_path / "a.cfl", values)
    subprocess.run(["bart", "slice", "1", "2", "a", "b"], cwd=tmp_path, check=True)
    assert np.array_equal(read(tmp_path / "b.cfl"), values[:, 2:])


def test_cfl_is_stored_by_columns(tmp_path):
    np.complex64([1, 2j, 3, 4, 5, 6]).tofile(tmp_path / "a.cfl")
    with pytest.raises(ValueError, match=r"needs .*a\.hdr"):
        read(tmp_path / "a.cfl")
    (tmp_path / "a.hdr").write_text("# Dimensions\n2 3 1 1 1 \n# Creator\nBART\n")
    assert read(tmp_path / "a.cfl").tolist() == read(tmp_path / "a").tolist() == [[1, 3, 5], [2j, 4, 6]]
