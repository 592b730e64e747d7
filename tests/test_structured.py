"""The operators on grids, against the sums that define them and against SigPy and BART."""

import shutil
import subprocess

import numpy as np
import pytest
import scipy.fft
import scipy.linalg
import scipy.ndimage
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scans import falling_mask, ring_of_coils
from test_operators import check_resolvent, on_real_signals, partition

import sparsecast as sc
from sparsecast.arrays import standard_normal

ops = sc.operators
shapes, seeds = st.lists(st.integers(1, 7), min_size=1, max_size=3).map(tuple), st.integers(0, 999)
few = settings(max_examples=25)


def some_mask(rng, shape, share=0.5):
    mask = rng.random(shape) < share
    mask.flat[rng.integers(mask.size)] = True
    return mask


def centred_places(shape):
    return np.indices(shape).reshape(len(shape), -1).T - np.array(shape) // 2


def fourier_sums(shape, points):
    return np.exp(-2j * np.pi * (points / shape) @ centred_places(shape).T) / np.prod(shape) ** 0.5


def check_entries(A, entries, sides, rng, tolerance=1e-9):
    """All three products, on real and complex vectors and batches, in both precisions."""
    assert A.sides == A[:1].sides == (2 * A).sides == sides and A.shape == entries.shape
    assert A.mean_column_energy() == approx(np.sum(np.abs(entries) ** 2) / A.shape[1], rel=0.3)
    products = (A.forward, entries), (A.backward, entries.conj().T), (A.normal, entries.conj().T @ entries)
    for product, matrix in products:
        for dtype, batch in (("f4", ()), ("c8", (2,)), ("f8", (3,)), ("c16", ())):
            x = standard_normal(rng, (*batch, matrix.shape[1]), "c" in dtype).astype(dtype)
            before, image, due = x.copy(), product(x), x @ matrix.T
            assert np.array_equal(x, before) and image.real.dtype == x.real.dtype
            error = (tolerance if x.real.itemsize == 8 else 3e-5) * (1 + np.abs(due).max())
            assert image.shape == due.shape and np.abs(image - due).max() <= error
    rows = rng.integers(len(entries), size=4)
    assert A[rows].toarray() == approx(entries[rows], abs=tolerance)


@few
@given(shapes, seeds)
def test_masks_pick_from_the_plain_transforms(shape, seed):
    rng = np.random.default_rng(seed)
    mask = some_mask(rng, shape)
    units = np.eye(mask.size).reshape(*shape, -1)
    cosines = scipy.fft.dctn(units, axes=range(len(shape)), norm="ortho")
    check_entries(ops.sampling(mask), units[mask], shape, rng)
    check_entries(ops.dct(shape, mask=mask), cosines[mask], shape, rng)
    sums = fourier_sums(shape, centred_places(shape)[mask.ravel()])
    check_entries(ops.fourier(shape, mask=mask), sums, shape, rng)


@pytest.mark.parametrize("shape", [(16,), (4, 8), (2, 1, 4)])
def test_walsh_patterns_are_in_sequency_order(shape, rng):
    entries, mask = np.ones((1, 1)), some_mask(rng, shape)
    for side in shape:
        signs = scipy.linalg.hadamard(side)
        entries = np.kron(entries, signs[np.argsort(np.count_nonzero(np.diff(signs), axis=1))] / side**0.5)
    check_entries(ops.hadamard(shape, mask=mask), entries[mask.ravel()], shape, rng)


@few
@given(shapes, seeds, st.booleans())
def test_points_off_the_grid_and_coils(shape, seed, single):
    rng = np.random.default_rng(seed)
    points, mask = rng.uniform(-1, 1, (9, len(shape))) * shape, some_mask(rng, shape)
    maps = standard_normal(rng, (3, *shape), True).astype("c8" if single else "c16")
    sums, on_grid = fourier_sums(shape, points), fourier_sums(shape, centred_places(shape)[mask.ravel()])
    check_entries(ops.fourier(shape, points=points), sums, shape, rng, 1e-8)
    for A, own in ((ops.coils(maps, points=points), sums), (ops.coils(maps, mask), on_grid)):
        check_entries(A, np.vstack([own * one.ravel() for one in maps]), shape, rng, 1e-8)


@pytest.mark.parametrize("shape", [(128, 33), (1024,), (5001,), (2**20,)])
@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_long_sides_off_the_grid(shape, dtype, rng):
    points, x = rng.uniform(-0.5, 0.5, (3, len(shape))) * shape, standard_normal(rng, np.prod(shape), True)
    readings = ops.fourier(shape, points=points).forward(x.astype(dtype))
    assert readings.dtype == dtype
    assert readings == approx(fourier_sums(shape, points) @ x, abs=3e-4 if dtype == "c8" else 1e-8)


@settings(max_examples=60)
@given(shapes, seeds, st.sampled_from(["wrap", "reflect"]), st.booleans(), st.booleans())
def test_convolution_agrees_with_ndimage(shape, seed, boundary, symmetric, complex_):
    rng = np.random.default_rng(seed)
    kernel = standard_normal(rng, tuple(rng.integers(1, np.array(shape) + 3)), complex_)
    for axis in range(len(shape) * symmetric):
        kernel = kernel + np.flip(kernel, axis)
    units = np.eye(np.prod(shape)).reshape(-1, *shape)
    entries = np.transpose([scipy.ndimage.convolve(unit, kernel, mode=boundary).ravel() for unit in units])
    check_entries(ops.convolution(kernel, shape, boundary=boundary), entries, shape, rng)


_RNG = np.random.default_rng(2)
_SHAPE, _BOX = (6, 9), np.ones((3, 3)) / 9  # the box has exact zeros in its response
_MASK, _MAPS = some_mask(_RNG, _SHAPE), standard_normal(_RNG, (3, *_SHAPE), True)
_LINES = np.broadcast_to(np.isin(np.arange(9), [1, 3, 4, 5]), _SHAPE)
EXACT = {
    "sampling": ops.sampling(_MASK),
    "k-space": ops.fourier(_SHAPE, mask=_MASK)[2:],
    "k-space, with repeats": ops.fourier(_SHAPE, mask=_MASK)[[0, 1, 1, 5]],
    "lines": ops.fourier(_SHAPE, mask=_LINES),
    "real k-space": on_real_signals(ops.fourier(_SHAPE, mask=_MASK)),
    "real lines, turned": on_real_signals((1 + 2j) * ops.fourier(_SHAPE, mask=_LINES)),
    "real k-space, in a basis": on_real_signals(ops.fourier(_SHAPE, mask=_MASK)) @ ops.basis("haar", _SHAPE),
    "DCT": 3 * ops.dct(_SHAPE, mask=_MASK),
    "Walsh": ops.hadamard((4, 8), mask=_MASK[:4, :8]),
    "blur": ops.convolution(_BOX, _SHAPE),
    "blur, in a basis": ops.convolution([[1, 2.5, -1]], _SHAPE) @ ops.basis("dct", _SHAPE),
    "mirrored blur": ops.convolution(_BOX, _SHAPE, boundary="reflect"),
    "one flat coil": ops.coils(np.ones((1, *_SHAPE)), _MASK),
}


@pytest.mark.parametrize("name", EXACT)
def test_fast_resolvents(name, rng):
    check_resolvent(EXACT[name], rng, is_exact=True)


@pytest.mark.parametrize("where", [{"mask": _MASK}, {"points": 3 * _RNG.standard_normal((40, 2))}])
def test_coils_fall_back_on_conjugate_gradients(where, rng):
    check_resolvent(ops.coils(_MAPS, **where), rng, is_exact=False)


def test_local_gains_follow_the_density_and_nearly_bound_the_gram_matrix(rng):
    shape, angles = (16, 16), np.pi * np.arange(7) / 7
    spokes = np.linspace(-8, 8, 31)[:, None] * np.c_[np.cos(angles), np.sin(angles)][:, None]
    maps, radial = ring_of_coils(shape, 4, rng), ops.fourier(shape, points=spokes)
    on_grid = ops.coils(maps, falling_mask(shape, 0.15, rng, centre=4))
    for A in (radial, ops.coils(maps, points=spokes), 3j * on_grid, on_real_signals(radial)):
        gains = A.local_gains()
        assert gains.max() > 1.5 * gains.min()
        assert 0.5 < np.linalg.norm(A.toarray() / gains[:, None] ** 0.5, 2) ** 2 < 2


def test_lines_coils_and_twins_are_grouped():
    line = np.nonzero(_LINES)[1]
    assert ops.fourier(_SHAPE, mask=_MASK).reading_groups is None
    assert ops.fourier(_SHAPE, mask=np.ones(_SHAPE)).reading_groups is None
    assert partition(ops.fourier(_SHAPE, mask=_LINES[:1]).reading_groups) == partition(line)
    partial_echo = _LINES & (np.arange(6) > 1)[:, None]
    assert partition(ops.fourier(_SHAPE, mask=partial_echo).reading_groups) == partition(line[8:])
    real = on_real_signals(ops.fourier(_SHAPE, mask=_LINES))
    assert partition(real.reading_groups) == partition(np.tile(np.abs(line - 4), 2))
    assert partition(ops.coils(_MAPS, _LINES).reading_groups) == partition(np.tile(line, 3))
    spoke = ops.fourier((32, 32), points=np.c_[np.arange(-8, 8, 0.5), np.ones(32)])
    assert partition(spoke.reading_groups) == partition(np.arange(32) // 8)
    A, point = ops.coils(_MAPS, _MASK), np.tile(np.arange(_MASK.sum()), 3)
    for kept in (point % 3 > 0, np.arange(point.size) > 4):
        assert partition(A[kept].reading_groups) == partition(point[kept])
        assert A[kept].toarray() == approx(A.toarray()[kept])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ops.fourier(_SHAPE, mask=_MASK.T), r"mask has shape \(9, 6\).*\(6, 9\)"),
        (lambda: ops.coils(_MAPS, _MASK[0]), r"mask has shape \(9,\)"),
        (lambda: ops.fourier(54, rows=[1], mask=_MASK.ravel()), "got rows and mask"),
        (lambda: ops.dct(_SHAPE, mask=0.5 * _MASK), "only True and False"),
        (lambda: ops.sampling(np.zeros(4)), "nothing is measured"),
        (lambda: ops.hadamard(_SHAPE, mask=_MASK), "power of two"),
        (lambda: ops.fourier(_SHAPE, points=np.zeros((2, 7))), r"must be \(m, 2\)"),
        (lambda: ops.fourier(_SHAPE, points=[[0, np.nan]]), "finite"),
        (lambda: ops.coils(_MAPS), "exactly one of mask and points"),
        (lambda: ops.convolution([1, 2], _SHAPE), "as many axes"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def scan(shape, rng):
    image, maps = standard_normal(rng, shape, True), standard_normal(rng, (3, *shape), True)
    return image, maps, some_mask(rng, shape), rng.uniform(-0.5, 0.5, (50, len(shape))) * shape


def error(ours, theirs):
    return np.linalg.norm(ours - np.ravel(theirs)) / np.linalg.norm(ours)


@pytest.mark.parametrize("shape", [(12, 16), (9, 14), (7, 10, 5)])
def test_agreement_with_sigpy(shape, rng):
    sigpy = pytest.importorskip("sigpy")
    from sigpy.mri.linop import Sense

    image, maps, mask, points = scan(shape, rng)
    assert error(ops.fourier(shape, mask=mask) @ image.ravel(), sigpy.fft(image)[mask]) < 1e-6
    assert error(ops.coils(maps, mask) @ image.ravel(), (Sense(maps) * image)[:, mask]) < 1e-6
    if len(shape) == 2:  # SigPy compiles its interpolation anew for each number of axes
        theirs = sigpy.nufft(maps * image, points, oversamp=2, width=8)
        assert error(ops.coils(maps, points=points) @ image.ravel(), theirs) < 1e-5


@pytest.mark.skipif(not shutil.which("bart"), reason="BART is not installed")
@pytest.mark.parametrize("shape", [(12, 16, 1), (9, 14, 1), (7, 10, 5)])
def test_agreement_with_bart(shape, rng, tmp_path):
    def bart(command, *arrays):
        for index, array in enumerate(arrays):
            (tmp_path / f"{index}.hdr").write_text(f"# Dimensions\n{' '.join(map(str, array.shape))}\n")
            array.astype("c8").T.tofile(tmp_path / f"{index}.cfl")
        subprocess.run(
            ["bart", *command.split(), *map(str, range(len(arrays))), "out"], cwd=tmp_path, check=True
        )
        return np.fromfile(tmp_path / "out.cfl", "c8")

    image, maps, mask, points = scan(shape, rng)
    kspace = bart("fft -u 7", np.moveaxis(maps * image, 0, -1)).reshape(*shape, 3, order="F")
    assert error(ops.coils(maps, mask) @ image.ravel(), kspace[mask].T) < 1e-6
    points[:, np.array(shape) == 1] = 0
    # Off the grid, BART puts the origin of an odd side half a pixel beyond the centre of its own FFT.
    sums = bart("nufft -s", points.T, image) * np.exp(-1j * np.pi * (points / shape) @ (np.array(shape) % 2))
    assert error(ops.fourier(shape, points=points) @ image.ravel(), sums / image.size**0.5) < 1e-5
