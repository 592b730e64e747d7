"""Every verb on real PyTorch tensors gives NumPy's answer, as a tensor with no graph behind it."""

import numpy as np
import pytest
from pytest import approx
from scans import scan

import sparsecast as sc

torch = pytest.importorskip("torch")


def tracked(values):
    return torch.tensor(values, requires_grad=True)


def assert_same(ours, expected, tolerance=1e-4):
    assert isinstance(ours, torch.Tensor) and not ours.requires_grad
    assert ours.numpy() == approx(expected, abs=tolerance)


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
def test_solve(options, noisy):
    A, y = noisy
    expected = sc.solve(A, y, tol=1e-9, **options)
    assert_same(sc.solve(tracked(A), tracked(y), tol=1e-9, **options).x, expected.x, 1e-3)


def test_solves_other_arrays_may_be_tensors_too(noisy, rng):
    def solved(wrap):
        penalty, bounds = sc.L1(wrap(weights)), (wrap(-weights), wrap(weights))
        options = {"sample_weight": wrap(weights[:40]), "x0": wrap(weights), "bounds": bounds}
        return sc.solve(*map(wrap, noisy), wrap(0.05), penalty=penalty, tol=1e-9, **options).x

    weights = rng.uniform(0.5, 2, 100)
    assert_same(solved(tracked), solved(np.asarray), 1e-3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64, torch.complex128])
def test_solve_a_batch_of_any_type(dtype, noisy):
    A, y = (torch.tensor(own).to(dtype) for own in (noisy[0], np.outer(noisy[1], [1, -2])))
    A = A * (0.6 + 0.8j) if dtype.is_complex else A
    assert_same(sc.solve(A, y, 0.05, tol=1e-9).x, sc.solve(A.numpy(), y.numpy(), 0.05, tol=1e-9).x, 1e-3)


@pytest.mark.parametrize("kind", ["hadamard", "fourier", "dct"])
def test_solve_through_a_transform(kind, system):
    A, x = getattr(sc.operators, kind)(128, 60, rng=0), np.r_[system[1], np.zeros(28)]
    assert_same(sc.solve(A, A @ tracked(x), 0).x, x)


def test_solve_path(noisy):
    A, y = noisy
    ours, expected = (sc.solve_path(wrap(A), wrap(y), [0.5, 0.05]) for wrap in (tracked, np.asarray))
    assert_same(ours.x, expected.x, 1e-2)


def test_recover(noisy):
    A, y = noisy
    ours, expected = sc.recover(tracked(A), tracked(y)), sc.recover(A, y)
    assert_same(ours.x, expected.x)
    assert ours.nmse_db == approx(expected.nmse_db, abs=0.01)
    assert np.asarray(ours.interval()[1]) == approx(expected.interval()[1], abs=1e-4)


def test_mri(rng):
    kspace = scan((16, 16), rng, 2, 0.8)[0]
    assert_same(sc.mri.recover(tracked(kspace)).x, sc.mri.recover(kspace).x)
    assert_same(sc.mri.coil_maps(tracked(kspace)), sc.mri.coil_maps(kspace))


def test_predict(ecg):
    A = sc.Gaussian(0.5).sample(256, rng=0)
    ours, expected = (
        sc.predict(sc.Empirical(wrap(ecg[:256]), "db4"), wrap(A), snr_db=wrap(20.0))
        for wrap in (tracked, np.asarray)
    )
    assert ours.mse == approx(expected.mse)


def test_plan(ecg):
    design, expected = (sc.plan(wrap(ecg), measurements=200, snr_db=30) for wrap in (tracked, np.asarray))
    assert design.prediction.mse == approx(expected.prediction.mse)
    A = design.operator()
    assert_same(design.solve(A, A @ tracked(ecg)).x, design.solve(A, A @ ecg).x, 0.1)


@pytest.mark.parametrize("estimator", ["l1", "l0"])
def test_simulate(estimator, system):
    ours, expected = (
        sc.simulate(sc.Sparse(0.05), wrap(system[0]), snr_db=30, estimator=estimator, trials=8, rng=0)
        for wrap in (tracked, np.asarray)
    )
    assert ours.mse == approx(expected.mse, rel=1e-2)


def test_a_tensor_is_saved(tmp_path, system):
    sc.files.write(tmp_path / "x.npy", tracked(system[1]))
    assert np.array_equal(np.load(tmp_path / "x.npy"), system[1])


def test_a_sparse_tensor_gets_the_way_out(noisy):
    with pytest.raises(TypeError, match="to_dense"):
        sc.solve(torch.tensor(noisy[0]).to_sparse(), noisy[1], 0.1)


def test_apples_gpu_is_left_for_the_cpu(noisy):
    class OnMetal(torch.Tensor):
        """Like a tensor on that device, it has no float64."""

        device = torch.device("mps")

        def cpu(self):
            return self.as_subclass(torch.Tensor)

        def to(self, *_, **__):
            raise TypeError("Cannot convert a MPS Tensor to float64 dtype")

    A, y = (torch.tensor(own, dtype=torch.float32) for own in noisy)
    assert_same(
        sc.solve(A.as_subclass(OnMetal), y.as_subclass(OnMetal), 0.05).x, sc.solve(A, y, 0.05).x.numpy()
    )
