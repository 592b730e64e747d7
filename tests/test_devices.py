"""Every verb on PyTorch's and CuPy's arrays gives NumPy's answer, on their device and with no graph."""

from functools import partial

import numpy as np
import pytest
from pytest import approx
from scans import scan

import sparsecast as sc
from sparsecast.arrays import to_numpy


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["cpu", "cuda", "cupy"])
def moved(request):
    """Makes an array of one library on one device."""
    if request.param == "cupy":
        return pytest.importorskip("cupy").asarray
    torch = request.getfixturevalue("torch")
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return partial(torch.tensor, device=request.param, requires_grad=True)


@pytest.fixture
def assert_same(moved):
    def assert_same(ours, expected, tolerance=1e-4):
        model = moved(0.0)
        assert type(ours) is type(model) and ours.device == model.device
        assert not getattr(ours, "requires_grad", False)
        assert to_numpy(ours) == approx(expected, abs=tolerance)

    return assert_same


@pytest.fixture
def noisy(system, rng):
    return system[0], system[2] + 0.01 * rng.standard_normal(40)


@pytest.mark.parametrize(
    "options",
    [
        {"lam": 0.05}, {"lam": 0}, {"lam": "auto"}, {"residual": 0.1}, {"lam": 0.05, "penalty": "l2"},
        {"lam": 0.01, "penalty": "l0"}, {"lam": 0.05, "penalty": "tv"}, {"lam": 0.05, "basis": "db2"},
        {"lam": 0.05, "penalty": "tv", "shape": (10, 10)}, {"lam": 0.05, "penalty": sc.L1(nonnegative=True)},
        {"lam": 0.05, "penalty": sc.GroupL1(4), "bounds": (-1, 1)}, {"lam": 0.05, "loss": sc.HuberLoss(0.01)},
    ],
)  # fmt: skip
def test_solve(options, noisy, moved, assert_same):
    A, y = noisy
    expected = sc.solve(A, y, tol=1e-9, **options)
    assert_same(sc.solve(moved(A), moved(y), tol=1e-9, **options).x, expected.x, 1e-3)


def test_solves_other_arrays_may_be_tensors_too(noisy, rng, moved, assert_same):
    def solved(wrap):
        penalty, bounds = sc.L1(wrap(weights)), (wrap(-weights), wrap(weights))
        options = {"sample_weight": wrap(weights[:40]), "x0": wrap(weights), "bounds": bounds}
        return sc.solve(*map(wrap, noisy), wrap(0.05), penalty=penalty, tol=1e-9, **options).x

    weights = rng.uniform(0.5, 2, 100)
    assert_same(solved(moved), solved(np.asarray), 1e-3)


@pytest.mark.parametrize("dtype", ["f4", "c8", "c16"])
def test_solve_a_batch_of_any_type(dtype, noisy, moved, assert_same):
    A, y = (own.astype(dtype) for own in (noisy[0], np.outer(noisy[1], [1, -2])))
    A = A * (0.6 + 0.8j) if np.iscomplexobj(A) else A
    assert_same(sc.solve(moved(A), moved(y), 0.05, tol=1e-9).x, sc.solve(A, y, 0.05, tol=1e-9).x, 1e-3)


@pytest.mark.parametrize("complex_", [False, True])
@pytest.mark.parametrize("penalty", ["l1", sc.ElasticNet(0.8)])
def test_a_random_matrix_needs_no_factorisation(complex_, penalty, rng, moved):
    A = 7 * sc.Gaussian(0.5).sample(1000, rng=rng)
    A = A + 7j * sc.Gaussian(0.5).sample(1000, rng=rng) if complex_ else A
    y = A @ sc.Sparse(0.1).sample(3000, rng=rng).reshape(1000, 3) + 0.3 * rng.standard_normal((500, 3))
    ours, expected = (sc.solve(wrap(A), wrap(y), 3.0, penalty=penalty) for wrap in (moved, np.asarray))
    assert ours.method == "message passing" and ours.objective == approx(expected.objective, rel=2e-6)


@pytest.mark.parametrize("shape", [(300, 700), (700, 300)])
def test_solve_through_masks_and_twin_columns(shape, rng, moved):
    A = (rng.random(shape) < 0.5).astype(float)
    A[:, 1] = A[:, 0]
    y = A @ sc.Sparse(0.05).sample(shape[1], rng=rng) + 0.1 * rng.standard_normal(shape[0])
    assert sc.solve(moved(A), moved(y), 2.0).objective == approx(sc.solve(A, y, 2.0).objective, rel=2e-6)


@pytest.mark.parametrize("kind", ["hadamard", "fourier", "dct"])
def test_solve_through_a_transform(kind, system, moved, assert_same):
    A, x = getattr(sc.operators, kind)(128, 60, rng=0), np.r_[system[1], np.zeros(28)]
    assert_same(sc.solve(A, A @ moved(x), 0).x, x)


@pytest.mark.parametrize("kind", ["fourier", "dct", "sampling", "convolution", "coils"])
@pytest.mark.parametrize("penalty", ["l1", "tv", sc.L1(basis="haar", invariant=True)])
def test_solve_through_an_instrument(kind, penalty, rng, moved, assert_same):
    kspace, image, maps = scan((16, 16), rng, 2, 0.6)
    mask = kspace.any(axis=0) & (rng.random((16, 16)) < 0.7)
    if kind == "coils":
        A = sc.operators.coils(maps, mask)
    elif kind == "convolution":
        A = sc.operators.convolution(np.outer([1, 4, 1], [1, 4, 1]) / 36, (16, 16))
    else:
        A = (
            sc.operators.sampling(mask)
            if kind == "sampling"
            else getattr(sc.operators, kind)((16, 16), mask=mask)
        )
    y = A @ np.abs(image).ravel()
    ours, expected = (sc.solve(A, wrap(y), 0.01, penalty=penalty) for wrap in (moved, np.asarray))
    assert ours.objective == approx(expected.objective, rel=2e-6)
    assert_same(A @ ours.x.reshape(-1), A @ expected.x.ravel(), 0.01)


def test_solve_path(noisy, moved, assert_same):
    A, y = noisy
    ours, expected = (sc.solve_path(wrap(A), wrap(y), [0.5, 0.05]) for wrap in (moved, np.asarray))
    assert_same(ours.x, expected.x, 1e-2)


def test_recover(noisy, moved, assert_same):
    A, y = noisy
    ours, expected = sc.recover(moved(A), moved(y)), sc.recover(A, y)
    assert_same(ours.x, expected.x)
    assert ours.nmse_db == approx(expected.nmse_db, abs=0.01)
    assert to_numpy(ours.interval()[1]) == approx(expected.interval()[1], abs=1e-4)


def test_mri(rng, moved, assert_same):
    kspace = scan((16, 16), rng, 2, 0.8)[0]
    assert_same(sc.mri.recover(moved(kspace)).x, sc.mri.recover(kspace).x)
    assert_same(sc.mri.coil_maps(moved(kspace)), sc.mri.coil_maps(kspace))


def test_predict(ecg, moved):
    A = sc.Gaussian(0.5).sample(256, rng=0)
    ours, expected = (
        sc.predict(sc.Empirical(wrap(ecg[:256]), "db4"), wrap(A), snr_db=wrap(20.0))
        for wrap in (moved, np.asarray)
    )
    assert ours.mse == approx(expected.mse)


def test_plan(ecg, moved, assert_same):
    design, expected = (sc.plan(wrap(ecg), measurements=200, snr_db=30) for wrap in (moved, np.asarray))
    assert design.prediction.mse == approx(expected.prediction.mse)
    A = design.operator()
    assert_same(design.solve(A, A @ moved(ecg)).x, design.solve(A, A @ ecg).x, 0.1)


@pytest.mark.parametrize("estimator", ["l1", "l0"])
def test_simulate(estimator, system, moved):
    ours, expected = (
        sc.simulate(sc.Sparse(0.05), wrap(system[0]), snr_db=30, estimator=estimator, trials=8, rng=0)
        for wrap in (moved, np.asarray)
    )
    assert ours.mse == approx(expected.mse, rel=1e-2)


def test_a_tensor_is_saved(tmp_path, system, moved):
    sc.files.write(tmp_path / "x.npy", moved(system[1]))
    assert np.array_equal(np.load(tmp_path / "x.npy"), system[1])


def test_a_sparse_tensor_gets_the_way_out(noisy, torch):
    with pytest.raises(TypeError, match="to_dense"):
        sc.solve(torch.tensor(noisy[0]).to_sparse(), noisy[1], 0.1)


def test_apples_gpu_is_left_for_the_cpu(noisy, torch):
    class OnMetal(torch.Tensor):
        """Like a tensor on that device, it has no float64."""

        device = torch.device("mps")

        def cpu(self):
            return self.as_subclass(torch.Tensor)

        def to(self, *_, **__):
            raise TypeError("Cannot convert a MPS Tensor to float64 dtype")

    A, y = (torch.tensor(own, dtype=torch.float32) for own in noisy)
    ours = sc.solve(A.as_subclass(OnMetal), y.as_subclass(OnMetal), 0.05).x
    assert ours.numpy() == approx(sc.solve(A, y, 0.05).x.numpy(), abs=1e-4)
