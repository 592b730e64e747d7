import numpy as np
import pytest
import scipy.fft
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import sparsecast as sc


@given(
    st.sampled_from(["dct", "hadamard", "fourier"]), st.integers(1, 150), st.floats(0, 1), st.integers(0, 99)
)
def test_fast_operators_have_the_stated_scale_structure_and_adjoint(kind, n, share, seed):
    m = max(1, round(share * n))
    A = getattr(sc.operators, kind)(n, m, rng=seed)
    entries = A @ np.eye(n)
    assert A.H @ np.eye(m) == approx(entries.conj().T)
    if A.frame_bound is not None:
        assert entries @ entries.conj().T == approx(np.eye(m) * n / m, abs=1e-10)
    if kind == "hadamard":
        assert np.abs(entries) == approx(np.full((m, n), m**-0.5))
    else:
        assert A.frame_bound == approx(n / m)


@pytest.mark.parametrize(
    ("kind", "full"),
    [
        ("dct", scipy.fft.dct(np.eye(32), axis=0, norm="ortho")),
        ("hadamard", scipy.linalg.hadamard(32) / 32**0.5),
        ("fourier", scipy.linalg.dft(32, scale="sqrtn")),
    ],
)
def test_a_users_rows_are_not_randomised(kind, full):
    rows = [7, 0, 3, 30]
    assert getattr(sc.operators, kind)(32, rows=rows).toarray() == approx(full[rows] * 8**0.5)


@given(
    st.sampled_from(["dct", "haar", "db4", "sym8"]),
    st.lists(st.integers(1, 37), min_size=1, max_size=2),
    st.sampled_from("CF"),
)
def test_bases_are_orthonormal_at_every_size(name, shape, order):
    basis = sc.operators.basis(name, shape, order=order)
    coefficients = np.random.default_rng(0).standard_normal(basis.shape[1])
    signal = basis @ coefficients
    assert basis.H @ signal == approx(coefficients, abs=1e-9)
    assert signal @ signal == approx(coefficients @ coefficients)


def test_composition_keeps_orthogonal_rows():
    A = 3 * sc.operators.hadamard(64, 16, rng=0) @ sc.operators.basis("haar", (8, 8))
    assert A.frame_bound == approx(36) and A.toarray() @ A.toarray().T == approx(36 * np.eye(16), abs=1e-10)


@pytest.mark.parametrize("m", [20, 30, 45])
def test_t_orthogonal_blocks(m):
    for block in np.hsplit(sc.operators.t_orthogonal(60, 2, m=m, rng=0).toarray(), 2):
        assert scipy.linalg.svdvals(block) == approx(np.full(min(m, 30), max(30 / m, 1) ** 0.5))


@pytest.mark.parametrize(
    "A", [sc.Geometric(0.5, 4).sample(80, rng=0), sc.operators.geometric(80, 40, 4, rng=0).toarray()]
)
def test_geometric_spectrum(A):
    powers = scipy.linalg.svdvals(A) ** 2
    assert (powers.sum(), powers.max() / powers.mean(), np.ptp(powers[1:] / powers[:-1])) == approx(
        (80, 4, 0), abs=1e-9
    )


def test_haar_entries_have_no_preferred_sign(rng):
    corners = [sc.RowOrthogonal(1).sample(3, rng=rng)[0, 0] for _ in range(2000)]
    assert np.quantile(corners, [0.25, 0.5, 0.75]) == approx(
        [-0.5, 0, 0.5], abs=0.06
    )  # uniform, in three dimensions


@pytest.mark.parametrize("n", [2**13, 3 * 2731, 81 * 125, 10_007])
@pytest.mark.parametrize(("kind", "transform"), [("dct", scipy.fft.dct), ("fourier", scipy.fft.fft)])
def test_long_transforms_agree_with_scipys(kind, transform, n, rng):
    rows, x = rng.permutation(n), rng.standard_normal((n, 2)) + 1j * rng.standard_normal((n, 2))
    A = getattr(sc.operators, kind)(n, rows=rows)
    assert np.allclose(A @ x, transform(x, axis=0, norm="ortho")[rows], rtol=0, atol=1e-12)
    assert np.allclose(A.H @ (A @ x), x, rtol=0, atol=1e-12)
