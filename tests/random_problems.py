"""Seeded convex problems that mix `solve`'s options, each judged by CVXPY.

`plain` ones have the squared loss and one penalty, with λ down to 1e-8 of its largest useful value and wild
units. The others combine operators, sums of penalties, losses, weights, bounds, bases, shapes and columns.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from itertools import product

import cvxpy as cp
import numpy as np
import scipy.sparse
from scipy.sparse.linalg import aslinearoperator

import sparsecast as sc

TOL = 1e-6
WRAPS = [np.asarray, np.asarray, np.asfortranarray, scipy.sparse.csr_array, aslinearoperator]


@dataclass
class Case:
    """A problem in units where A and y are of order 1. x and y have a column for each signal."""

    A: np.ndarray
    y: np.ndarray
    form: str
    value: float
    cost: Callable  # of the coefficients, as a CVXPY expression
    options: dict
    operator: object
    synthesis: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    is_complex: bool
    weights: np.ndarray
    units: dict = field(default_factory=lambda: {"A": 1.0, "x": 1.0, "lam": 1.0})

    def misfit(self, fit):
        loss, miss, weights = self.options.get("loss", "squared"), fit - self.y, self.weights[:, None]
        if loss == "squared":
            return cp.sum_squares(cp.multiply(np.sqrt(weights), miss)) / 2
        if loss == "poisson":
            kept = self.weights > 0
            fit = fit[kept] if fit.variables() else np.maximum(fit.value[kept], 0)
            return cp.sum(cp.multiply(weights[kept], cp.kl_div(self.y[kept], fit)))
        each = cp.abs(miss) if loss == "absolute" else cp.huber(cp.abs(miss), loss.delta) / 2
        return cp.sum(cp.multiply(weights, each))

    def residual(self, fit):
        return cp.norm(cp.vec(cp.multiply(np.sqrt(self.weights)[:, None], fit - self.y), order="C"))


def _matrix(rng, m, n, complex_):
    A = rng.standard_normal((m, n)) + (1j * rng.standard_normal((m, n)) if complex_ else 0)
    kind = rng.integers(7)
    if kind == 0:
        u, s, vh = np.linalg.svd(A, full_matrices=False)
        A = u * np.geomspace(1, 10 ** -rng.uniform(0, 6), s.size) @ vh
    elif kind == 1:
        A = A * 10 ** rng.uniform(-4, 0, n)
    elif kind == 2:
        A = np.maximum(A.real > 0, np.eye(m, n))
    elif kind == 3:
        A = A * (rng.random((m, n)) < 0.2) + np.eye(m, n)
    elif kind == 4:
        A = 0.33 * A + A[:, :1]
        A[:, -1] = A[:, 0]
    return A * np.sqrt(n) / np.linalg.norm(A)


def _structured(rng, shape, complex_):
    mask = rng.random(shape) < 0.6
    mask.flat[0] = True
    if complex_:
        maps = rng.standard_normal((2, *shape)) + 1j * rng.standard_normal((2, *shape))
        return (
            sc.operators.fourier(shape, mask=mask)
            if rng.random() < 0.5
            else sc.operators.coils(maps / 2, mask)
        )
    blur = sc.operators.convolution(rng.random((2,) * len(shape)), shape)
    return [sc.operators.dct(shape, mask=mask), sc.operators.sampling(mask), blur][rng.integers(3)]


def _weights(rng, size):
    return (
        rng.uniform(0.2, 3, size) * (rng.random(size) > rng.choice([0, 0.05])) if rng.random() < 0.3 else None
    )


def _net(rng, shape, sign):
    weights, ratio = _weights(rng, np.prod(shape)), rng.choice([1, 1, 1, 1, rng.uniform(0.1, 0.95), 0])
    penalty = sc.ElasticNet(ratio, weights=weights, **sign) if ratio else sc.L2(**sign)
    factors = 1 if weights is None else weights[:, None]
    return (
        sc.L1(weights, **sign) if ratio == 1 else penalty,
        lambda x: ratio * cp.sum(cp.multiply(factors, cp.abs(x))) + (1 - ratio) / 2 * cp.sum_squares(x),
    )


def _variation(rng, shape, sign):
    isotropic = rng.random() < 0.6
    steps = [np.eye(k, k=1) - np.diag(np.arange(k) < k - 1) for k in shape]
    along = [reduce(np.kron, [s if s is own else np.eye(len(s)) for s in steps]) for own in steps]

    def cost(x):
        parts = cp.vstack([cp.vec(D @ x, order="C") for D in along])
        return cp.sum(cp.norm(parts, 2, axis=0) if isotropic else cp.abs(parts))

    return sc.TV(isotropic=isotropic, **sign), cost


def _groups(rng, shape, sign):
    n, size = np.prod(shape), int(shape[-1])
    by_size = rng.random() < 0.5
    labels = np.arange(n) // size if by_size else 3 * rng.integers(max(2, n // 3), size=n) - 5
    weights = _weights(rng, np.unique(labels).size)
    pairs = list(zip(np.unique(labels), np.ones(n) if weights is None else weights, strict=False))
    return (
        sc.GroupL1(size if by_size else labels, weights=weights, **sign),
        lambda x: sum(weight * cp.sum(cp.norm(x[labels == label], 2, axis=0)) for label, weight in pairs),
    )


def _joint(rng, shape, sign):
    weights = _weights(rng, np.prod(shape))
    factors = 1 if weights is None else weights
    return sc.GroupL1(weights=weights, **sign), lambda x: cp.sum(cp.multiply(factors, cp.norm(x, 2, axis=1)))


def _analysis(rng, shape, sign):
    is_dyadic = all(side.bit_count() == 1 for side in shape) and np.prod(shape) <= 16
    name = rng.choice(["haar", "db2"] + ["dct"] * (not is_dyadic))
    K, places = sc.operators.basis(name, shape).toarray().T, np.arange(np.prod(shape)).reshape(shape)
    if is_dyadic:
        shifts = [np.roll(places, shift, range(len(shape))).ravel() for shift in product(*map(range, shape))]
        K = np.vstack([K[:, shift] for shift in shifts]) / len(shifts)
    return sc.L1(basis=name, invariant=is_dyadic, **sign), lambda x: cp.sum(cp.abs(K @ x))


def _penalty(rng, shape, sign, kinds, most):
    penalty, cost = kinds[0](rng, shape, sign)
    for kind in kinds[1 : rng.integers(1, most + 1)]:
        (other, own), factor = kind(rng, shape, {}), 10 ** rng.uniform(-1.5, 1)
        penalty, cost = penalty + factor * other, lambda x, a=cost, b=own, c=factor: a(x) + c * b(x)
    factor = 2.5 if most > 1 and rng.random() < 0.15 else 1
    return penalty if factor == 1 else factor * penalty, lambda x: factor * cost(x)


def draw(seed, plain):
    rng = np.random.default_rng([seed, plain])

    def chance(share, always=False):
        return rng.random() < share and (always or not plain)

    sides = rng.integers(2, 8, 2) * (3 if plain and chance(0.08, True) else 1)
    shapes = [(int(sides.prod()),), tuple(sides.tolist()), (2, int(sides[0]), 3), (4, 4), (16,), (2, 4, 2)]
    shape = shapes[rng.integers(2 if plain else 6)]
    n, columns = int(np.prod(shape)), 3 if chance(0.15) else 1
    m = max(2, int(n * rng.choice([0.2, 0.4, 0.6, 0.9, 1.0, 1.5])))
    loss = rng.choice(["absolute", "huber", "poisson"]) if chance(0.55) else "squared"
    complex_, nonnegative = chance(0.2, True) and n < 150 and loss != "poisson", chance(0.2, True)
    is_bounded, options = chance(0.3), {"shape": shape}
    options["real"] = complex_ and chance(0.3, True)
    is_complex = complex_ and not (options["real"] or nonnegative or is_bounded)

    operator = _structured(rng, shape, complex_) if chance(0.2) and loss != "poisson" else None
    A = _matrix(rng, m, n, complex_) if operator is None else operator.toarray()
    A, synthesis = np.abs(A) if loss == "poisson" else A, np.eye(n)
    kinds = [_net] * 6 + [_variation] if plain else [_net, _net, _variation, _groups, _analysis]
    if chance(0.15):
        kinds, options["basis"] = [_net, _groups], str(rng.choice(["dct", "haar"]))
        synthesis = sc.operators.basis(options["basis"], shape).toarray()
        if chance(0.3):
            synthesis = options["basis"] = np.c_[synthesis, rng.standard_normal((n, n)) / n**0.5]
    kinds = [_joint] * (columns > 1) + list(rng.permutation(kinds))
    grid = shape if synthesis.shape[1] == n else (n, 2)
    options["penalty"], cost = _penalty(rng, grid, {"nonnegative": nonnegative}, kinds, 1 if plain else 3)

    signal = sc.Sparse(rng.uniform(0.05, 0.3), complex=is_complex)
    x = np.stack([signal.sample(n, rng=rng) + np.eye(n)[1] for _ in range(columns)], axis=1)
    x = np.abs(x) if nonnegative or loss == "poisson" else x
    lower, upper = np.full(n, 0.0 if nonnegative else -np.inf), np.full(n, np.inf)
    if is_bounded:
        low = [None, 0, -0.3, rng.uniform(-1, 0.2, n)][rng.integers(4)]
        high = [None, 0.8, rng.uniform(0.3, 2, n)][rng.integers(low is None, 3)]
        options["bounds"], x = (low, high), np.clip(x.T, low, high).T
        lower, upper = (
            np.maximum(lower, -np.inf if low is None else low),
            np.minimum(upper, high if high is not None else np.inf),
        )

    form = rng.choice(["lam"] * 4 + ["zero"] + ["residual"] * (loss == "squared"))
    clean, weights = A @ x, np.ones(len(A))
    level = 10 ** rng.uniform(-4 if plain else -2, -1) * (np.linalg.norm(clean) or 1) / clean.size**0.5
    y = clean + level * rng.standard_normal(clean.shape) * (form != "zero")
    if loss == "poisson" and form != "zero":
        y = rng.poisson(10 * np.maximum(clean, 0)) / 10
    if loss in ("absolute", "huber") and form != "zero":
        y[0] += 30 * level
    if loss != "squared":
        options["loss"] = sc.HuberLoss(level) if loss == "huber" else str(loss)
    if chance(0.35):
        weights = options["sample_weight"] = (
            rng.uniform(0.1, 4, len(A)) * np.r_[1, rng.random(len(A) - 1) > 0.1]
        )
    slopes = {"squared": y, "huber": level * np.sign(y)}.get(loss, np.sign(y + 0.1))
    value = {
        "lam": np.abs(A.conj().T @ slopes).max() * 10 ** rng.uniform(-8 if plain else -3.5, 0.1),
        "zero": 0.0,
        "residual": 1.2 * np.linalg.norm(np.sqrt(weights)[:, None] * (y - clean)),
    }[form]
    y = np.maximum(y, 0) if loss == "poisson" else y
    case = Case(A, y, form, value, cost, options, operator, synthesis, lower, upper, is_complex, weights)
    if plain and chance(0.4, True):
        a, s = 10 ** rng.uniform(-6, 6, 2)
        ratio = getattr(options["penalty"], "l1_ratio", 1)
        s = s if ratio in (0, 1) else 1.0
        case.units = {"A": a, "x": s, "lam": a**2 * (s if ratio else 1)}
    if operator is None:
        case.operator = WRAPS[rng.integers(5)](A * case.units["A"])
    return case


def outside_optimum(case):
    """The coefficients of a minimiser, by Clarabel or else SCS. None if both fail."""
    z = cp.Variable((case.synthesis.shape[1], case.y.shape[1]), complex=case.is_complex)
    x, fit = case.synthesis @ z, case.A @ case.synthesis @ z
    low, high = np.isfinite(case.lower), np.isfinite(case.upper)
    constraints = [x[low] >= case.lower[low, None]] if low.any() else []
    constraints += [x[high] <= case.upper[high, None]] if high.any() else []
    objective, kept = case.cost(z), case.weights > 0
    if case.form == "lam":
        objective += case.misfit(fit) / case.value
    else:
        constraints += [
            fit[kept] == case.y[kept] if case.form == "zero" else case.residual(fit) / case.value <= 1
        ]
    for solver, options in [
        (cp.CLARABEL, {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11}),
        (cp.CLARABEL, {}),
        (cp.SCS, {"eps": 1e-10, "max_iters": 20_000}),
    ]:
        try:
            cp.Problem(cp.Minimize(objective), constraints).solve(solver, **options)
        except cp.SolverError:
            continue
        if z.value is not None:
            return z.value
    return None


def solved(case):
    scale, y = case.units["A"] * case.units["x"], case.y[:, 0] if case.y.shape[1] == 1 else case.y
    form = (
        {"residual": case.value * scale}
        if case.form == "residual"
        else {"lam": case.value * case.units["lam"]}
    )
    return sc.solve(case.operator, y * scale, **case.options, **form)


def judged(case, z):
    """The objective at the coefficients z, and how far they are from the constraints."""
    x, cost = case.synthesis @ z, case.cost(cp.Constant(z)).value
    fit, size = cp.Constant(case.A @ x), np.linalg.norm(np.sqrt(case.weights) * case.y.T) + 1e-300
    outside = np.linalg.norm(x.real.T - np.clip(x.real.T, case.lower, case.upper)) / (
        np.linalg.norm(x) + 1e-9
    )
    if case.options.get("loss") == "poisson":
        outside = max(outside, np.linalg.norm(np.minimum(fit.value[case.weights > 0], 0)) / max(size, 1e-6))
    if case.form == "lam":
        return case.misfit(fit).value + case.value * cost, outside
    if (
        case.form == "zero" and "loss" in case.options
    ):  # the loss has the weights, and the constraint has none
        kept = case.weights > 0
        return cost, max(
            outside, np.linalg.norm((fit.value - case.y)[kept]) / (np.linalg.norm(case.y[kept]) + 1e-300)
        )
    return cost, max(outside, (case.residual(fit).value - case.value) / (case.value or size))


def verdict(seed, plain):
    """ "agrees", "raised", "no reference" (certified, but CVXPY failed), or "silent miss"."""
    case = draw(seed, plain)
    try:
        solution = solved(case)
    except sc.ConvergenceError:
        return "raised"
    ours, violation = judged(case, solution.coefficients.reshape(-1, case.y.shape[1]) / case.units["x"])
    x = solution.x.real.T
    is_within = np.all((x >= case.lower) & (x <= case.upper))
    if not (violation <= 1.001 * TOL and solution.gap <= TOL and solution.certified and is_within):
        return "silent miss"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        reference = outside_optimum(case)
    theirs, violation = (np.inf, np.inf) if reference is None else judged(case, reference)
    if ours - theirs <= solution.gap * ours + 1e-8 * ours + (1e-22 if case.form == "lam" else 1e-9):
        return "agrees" if theirs < np.inf else "no reference"
    return "silent miss" if violation <= 1e-10 else "no reference"
