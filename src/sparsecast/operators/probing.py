"""Finding a simple form of A Aᴴ from a few products, whoever wrote the operator and however it was combined.

Each form is a guess that is kept only if it reproduces A Aᴴ on a fresh random vector.
"""

import numpy as np
from scipy.sparse import csr_array

from ..arrays import TINY, energy, probe_rng, standard_normal
from .core import Matrix, Operator
from .gram import ROUNDING, Gram, orthogonal_rows, zero_rounding
from .krylov import lanczos

_TOLERANCE = 1e-11  # of a form's error, relative to A Aᴴ: far below what a certificate can see
_PROBES = 3  # with so many, two rows that are not parallel hardly ever seem so
_PARALLEL = 1e-10  # one minus the cosine between parallel rows, allowing for single precision
_MAX_RANK = 4  # 0/1 masks need 2, and removing their offset or adding a dark row 1 more each
_MAX_SKETCHED_RANK = 200  # a design's dark and complementary masks need about 100
_CENSUS_STEPS = 10  # of Lanczos' method, by which the bulk's share of the eigenvalues has settled
_SPARE_PROBES = 8


def notice_orthogonal_rows(operator: Operator) -> None:
    """Record the frame bound if A Aᴴ acts on a random vector as a multiple of the identity."""
    m, n = operator.shape
    if operator.gram is not None or m > n:
        return
    probe = standard_normal(probe_rng(), m, operator.is_complex)
    preimage = operator.backward(probe)
    bound = float(energy(preimage) / energy(probe))
    mismatch = energy(operator.forward(preimage) - probe * bound)
    if bound > 0 and mismatch <= (_TOLERANCE * bound) ** 2 * energy(probe):
        operator.gram = orthogonal_rows(bound)


def notice_simple_gram(operator: Operator) -> None:
    """Record A Aᴴ if the rows are orthogonal but for repeats, or but for a few directions."""
    for guess in (_orthogonal_but_for_repeats, _identity_plus_low_rank, _identity_plus_some_rank):
        if operator.gram is None and (gram := guess(operator)) is not None:
            probe = standard_normal(probe_rng().spawn(1)[0], operator.shape[0], operator.is_complex)
            image = operator.forward(operator.backward(probe))
            if energy(image - gram.apply(probe, lambda values: values)) <= _TOLERANCE**2 * energy(image):
                operator.gram = gram


def responses(operator: Operator) -> np.ndarray:
    """Each reading of a few random real signals, one reading to a row."""
    return operator.forward(probe_rng().standard_normal((_PROBES, operator.shape[1]))).T


def parallel_rows(rows: np.ndarray) -> np.ndarray:
    """A label for each row, counted from 0 and equal for rows that are multiples of each other."""
    units = rows / np.sqrt(energy(rows) + TINY)[:, None]
    # Any such mixture brings parallel rows together. A complex one keeps their conjugates apart.
    order = np.argsort(np.abs(units[:, 0] + (1 + 1j) * units[:, 1]))
    units = units[order]
    is_new = np.abs(np.vecdot(units[1:], units[:-1])) < 1 - _PARALLEL
    labels = np.empty(len(rows), np.intp)
    labels[order] = np.r_[0, np.cumsum(is_new)]
    return labels


def _orthogonal_but_for_repeats(operator: Operator) -> Gram | None:
    """Each set of parallel rows, such as the real parts of conjugate twins, is then one eigenvector."""
    seen = responses(operator)
    live = np.flatnonzero(energy(seen) > ROUNDING**2 * energy(seen).max())
    if not live.size:
        return None
    seen = seen[live]
    _, firsts, labels = np.unique(parallel_rows(seen), return_index=True, return_inverse=True)
    if firsts.size > operator.shape[1]:
        return None
    entries = np.vecdot(seen[firsts[labels]], seen)
    entries /= np.sqrt(np.bincount(labels, np.abs(entries) ** 2))[labels]
    vectors = Matrix(csr_array((entries, (live, labels)), shape=(operator.shape[0], firsts.size)))
    image = operator.forward(operator.backward(vectors.forward(np.ones(firsts.size))))
    return Gram(vectors.backward(image).real, vectors)


def _identity_plus_low_rank(operator: Operator) -> Gram | None:
    """The Krylov space of a random vector then closes in a few steps, and holds the odd eigenvectors."""
    m = operator.shape[0]
    vector = standard_normal(probe_rng(), m, operator.is_complex)
    span, images = np.empty((2, 0, m), vector.dtype)
    for _ in range(_MAX_RANK + 1):
        span = np.vstack([span, vector / np.sqrt(energy(vector))])
        vector = operator.forward(operator.backward(span[-1]))
        images = np.vstack([images, vector])
        for _ in range(2):  # the second pass removes the first one's rounding
            vector = vector - (span.conj() @ vector) @ span
        if energy(vector) <= _TOLERANCE**2 * energy(images).max():
            values, rotation = np.linalg.eigh(span.conj() @ images.T)
            order = np.argsort(np.abs(rotation[0]))  # the random vector lies mostly in the bulk
            odd = span.T @ rotation[:, order[:-1]]
            return Gram(zero_rounding(values[order]), Matrix(odd) if odd.size else None)
    return None


def _identity_plus_some_rank(operator: Operator) -> Gram | None:
    """Odd eigenvalues that repeat, which one Krylov space cannot hold, by a randomised range finder.

    On more probes than the rank, the bulk's eigenvalue comes out several times and exactly (Halko, Martinsson
    and Tropp, 2011).
    """
    m, rng = operator.shape[0], probe_rng()

    def apply(rows: np.ndarray) -> np.ndarray:
        return operator.forward(operator.backward(rows))

    *_, (_, shares, _) = lanczos(apply, standard_normal(rng, m, operator.is_complex), _CENSUS_STEPS)
    rank = m * max(1 - shares.max(), 0)
    if rank > min(_MAX_SKETCHED_RANK, m / 4):
        return None
    count = min(int(rank + 4 * (2 * rank) ** 0.5) + 2 * _SPARE_PROBES, m)  # the census is a χ² variable
    probes = np.linalg.qr(standard_normal(rng, (m, count), operator.is_complex))[0]
    images = np.vstack([apply(own) for own in np.array_split(probes.T, -(-count // _SPARE_PROBES))]).T
    nodes = np.linalg.eigvalsh(probes.conj().T @ images)
    bulk, least = nodes[np.argmin(nodes[2:] - nodes[:-2]) + 1], _TOLERANCE * nodes[-1]
    odd, sizes, mixing = np.linalg.svd(images - bulk * probes, full_matrices=False)
    kept = sizes > least
    if kept.all() or not kept.any():
        return None
    odd = odd[:, kept]
    excess, rotation = np.linalg.eigh(
        sizes[kept, None] * mixing[kept] @ np.linalg.pinv(odd.conj().T @ probes)
    )
    values = np.r_[excess + bulk, bulk]
    return Gram(np.where(values > _TOLERANCE * values.max(), values, 0), Matrix(odd @ rotation))
