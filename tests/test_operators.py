from unittest.mock import patch

import numpy as np
import pytest
import scipy.fft
import scipy.linalg
import scipy.sparse.linalg
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import sparsecast as sc
from sparsecast.operators.offset import Offset
from sparsecast.operators.pieces import Masks
from sparsecast.operators.real import for_real_signals
from sparsecast.operators.resolvent import Resolvent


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
    st.lists(st.integers(1, 37), min_size=1, max_size=3),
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


def test_a_basis_in_fortran_order_takes_volumes_flattened_that_way(rng):
    volume = rng.standard_normal((3, 4, 5))
    coefficients = sc.operators.basis("dct", volume.shape, order="F").H @ volume.ravel("F")
    assert coefficients == approx(scipy.fft.dctn(volume, norm="ortho").ravel())


def on_real_signals(A):
    return for_real_signals(sc.operators.as_operator(A), np.zeros(A.shape[0], complex))[0]


def _masks(n=64, m=24):
    return Masks(sc.operators.hadamard(n, m, rng=0) * m**0.5)


_DRAW = np.random.default_rng(1).standard_normal
_TWINS = [0, 1, 2, 5, 24, 46, 47, 9]
#: Operators whose resolvent needs no conjugate gradients, however large they are.
EXACT = {
    "rows": lambda: sc.operators.dct(40, 20, rng=0)[3:15],
    "repeated rows": lambda: 2 * sc.operators.dct(40, 20, rng=0)[[1, 4, 4, 7, 4, 1, 0]],
    "padded Hadamard": lambda: sc.operators.hadamard(59, 30, rng=0)[::2],
    "masks": _masks,
    "some masks, in a basis": lambda: _masks()[2:] @ sc.operators.basis("haar", 64),
    "masks less their offset": lambda: Offset(_masks()).operator,
    "twins": lambda: on_real_signals(sc.operators.fourier(48, rows=_TWINS)),
    "some parts of twins": lambda: on_real_signals(sc.operators.fourier(48, rows=_TWINS))[
        [1, 6, 2, 8, 9, 14]
    ],
    "dense, with repeats": lambda: sc.operators.as_operator(_DRAW((9, 20)))[[0, 1, 2, 2, 5, 0]],
    "tall, with repeated columns": lambda: sc.operators.as_operator(np.tile(_DRAW((30, 4)), 2)),
    "a spectrum": lambda: 1j * sc.operators.geometric(40, 20, 3, rng=0),
}


def check_resolvent(A, rng, is_exact):
    with patch("sparsecast.operators.resolvent.SMALL_OPERATOR", 0):  # as if it were too large to make dense
        entries, resolvent = A.toarray(), Resolvent(A)
    (m, n), shift = A.shape, np.array([0.05, 2.0])
    assert resolvent.is_exact == is_exact
    x, y = (rng.standard_normal((2, size)).astype(A.dtype) for size in (n, m))
    normal, powers = entries.conj().T @ entries, scipy.linalg.svdvals(entries) ** 2
    inverses = np.linalg.inv(normal + shift[:, None, None] * np.eye(n))
    assert A.normal(x) == approx(x @ normal.T, abs=1e-9)
    assert resolvent.solve_normal(x, shift) == approx(np.matvec(inverses, x), abs=1e-7)
    assert A.backward(resolvent.solve(y, shift)) == approx(np.matvec(inverses, A.backward(y)), abs=1e-7)
    single = x.astype(np.complex64 if A.is_complex else np.float32)
    solved = resolvent.solve_normal(single, shift)
    assert solved.dtype == single.dtype and solved == approx(np.matvec(inverses, x), abs=2e-3)
    assert powers[0] * (1 - 1e-9) <= resolvent.largest <= powers[0] * (1 + 1e-9 if is_exact else 1.15)
    if is_exact:
        assert resolvent.rate == approx(np.linalg.matrix_rank(entries, rtol=1e-12) / n)
        assert resolvent.freedom(shift) == approx((powers / (powers + shift[:, None])).sum(axis=1) / n)


@pytest.mark.parametrize("name", EXACT)
def test_structure_survives_combination(name, rng):
    check_resolvent(EXACT[name](), rng, is_exact=True)


@pytest.mark.parametrize("shape", [(30, 50), (50, 30)])
def test_conjugate_gradients_serve_the_rest(shape, rng):
    check_resolvent(sc.operators.as_operator(scipy.sparse.csr_array(_DRAW(shape) / 6)), rng, is_exact=False)


@pytest.mark.parametrize("rows", [3, -1, slice(1, None, 3), [5, 0, 5], np.arange(12) % 3 == 0])
@pytest.mark.parametrize(
    "wrap", [lambda A: A, lambda A: A.toarray(), lambda A: scipy.sparse.csr_array(A.toarray())]
)
def test_rows_of_any_operator(rows, wrap):
    A = sc.operators.as_operator(wrap(sc.operators.fourier(20, 12, rng=0)))
    assert A[rows].toarray() == approx(np.atleast_2d(A.toarray()[rows]))
    for bad in (12, np.ones(5, bool), [], (1, 2)):
        with pytest.raises(IndexError, match="rows"):
            A[bad]


def partition(labels):
    return sorted(np.flatnonzero(labels == label).tolist() for label in np.unique(labels))


@pytest.mark.parametrize("wrap", [lambda A: A, lambda A: A.toarray(), lambda A: (1 + 2j) * A])
def test_conjugate_twins_are_left_out_together(wrap):
    A = on_real_signals(wrap(sc.operators.fourier(16, rows=[0, 3, 5, 13])))
    assert partition(A.reading_groups) == [[0, 4], [1, 3, 5, 7], [2, 6]]
    assert partition((2 * A[[1, 2, 7]] @ sc.operators.basis("dct", 16)).reading_groups) == [[0, 2], [1]]


@pytest.mark.parametrize("wrap", [np.asarray, scipy.sparse.csr_array, scipy.sparse.linalg.aslinearoperator])
@pytest.mark.parametrize("is_intercept", [False, True])
def test_an_offset_is_removed_and_found_as_least_squares_would(wrap, is_intercept, rng):
    entries, y = rng.standard_normal((30, 6)), rng.standard_normal((2, 30))
    offset = Offset(sc.operators.as_operator(wrap(entries)), np.ones(30) if is_intercept else None)
    x = np.linalg.lstsq(offset.operator.toarray(), offset.remove(y).T, rcond=1e-10)[0].T
    whole = np.c_[entries, np.ones(30)] if is_intercept else entries
    fitted = x @ entries.T + offset.best(y, x)[:, None] * offset.direction
    assert fitted == approx((whole @ np.linalg.lstsq(whole, y.T)[0]).T)


def test_an_unmeasured_offset_is_left_alone():
    A = sc.operators.dct(32, rows=[1, 2, 3])
    offset = Offset(A)
    assert not offset.is_measured and offset.operator is A and offset.best(np.ones(3)) == 0


def test_matvec_takes_a_batch_along_the_last_axis(rng):
    A, x = sc.operators.fourier(6, 6, rng=0), rng.standard_normal((2, 6, 6))
    entries = A.toarray()
    for batch in (x, x[0], x[0, 0]):
        assert A.matvec(batch) == approx(batch @ entries.T)
        assert A.rmatvec(batch) == approx(batch @ entries.conj())
    assert A.matvec(x[0, :, :1]) == approx(entries @ x[0, :, :1])


def test_pytorch_and_numpy_mix(rng):
    torch = pytest.importorskip("torch")
    entries, x = rng.standard_normal((5, 8)), rng.standard_normal((8, 2)) + 1j
    for matrix in (entries, torch.tensor(entries, requires_grad=True), scipy.sparse.csr_array(entries)):
        A = sc.operators.as_operator(matrix)[1:]
        for vectors in (x, torch.tensor(x)):
            image = A @ vectors
            assert type(image) is type(vectors) and np.asarray(image) == approx(entries[1:] @ x)
            solved = Resolvent(A).solve_normal(A.normal(vectors.T) + vectors.T, np.ones(2))
            assert np.asarray(solved) == approx(x.T)


class RunningSum(sc.operators.Operator):
    def __init__(self, n):
        super().__init__((n, n))

    def forward(self, x):
        return np.cumsum(x, axis=-1)

    def backward(self, y):
        return np.cumsum(y[..., ::-1], axis=-1)[..., ::-1]


def test_a_users_subclass_is_an_operator_like_any_other(rng):
    A, x = RunningSum(60)[::2], np.zeros(60)
    x[[0, 30]] = 2, -1
    entries = np.tril(np.ones((60, 60)))[::2]
    assert sc.solve(A, A @ x, 0.1).objective == approx(
        sc.solve(entries, entries @ x, 0.1).objective, rel=1e-5
    )

    class Wrong(RunningSum):
        backward = RunningSum.forward

    with pytest.raises(ValueError, match="wrong adjoint"):
        sc.solve(Wrong(60)[::2], A @ x, 0.1)
