from operator import attrgetter, methodcaller

import numpy as np
import pytest
import scipy.sparse
from pytest import approx
from sklearn.linear_model import Lasso, QuantileRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sparsecast import HuberLoss
from sparsecast.sklearn import CertifiedLasso, SparseRecovery

pytestmark = pytest.mark.filterwarnings("ignore::sparsecast.TooFewReadingsWarning")


@parametrize_with_checks([CertifiedLasso(), SparseRecovery()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"positive": True}])
@pytest.mark.parametrize("wrap", [np.asarray, scipy.sparse.csr_array])
def test_it_matches_scikit_learns_lasso(options, wrap, system):
    X, y = system[0] + 0.1, system[2] + 3
    ours, theirs = (
        CertifiedLasso(0.002, **options).fit(wrap(X), y),
        Lasso(0.002, tol=1e-12, max_iter=10**6, **options).fit(X, y),
    )
    assert ours.coef_ == approx(theirs.coef_, abs=1e-5) and ours.intercept_ == approx(
        theirs.intercept_, abs=1e-5
    )


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (CertifiedLasso(), {"certifiedlasso__alpha": [1, 1e-3]}),
        (SparseRecovery(), {"sparserecovery__positive": [True, False]}),
    ],
)
def test_in_a_pipeline_and_a_grid_search(estimator, grid, system, rng):
    X = rng.standard_normal((90, 100))
    search = GridSearchCV(make_pipeline(StandardScaler(), estimator), grid, cv=3).fit(X, X @ system[1] + 5)
    assert search.best_index_ == 1 and search.best_score_ > 0.99


@pytest.mark.parametrize("targets", [(), (1,), (2,)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_weights_and_shapes_are_those_of_scikit_learns_lasso(targets, fit_intercept, system, rng):
    X, y, weights = system[0] + 0.1, rng.standard_normal((40, *targets)) + 3, rng.integers(4, size=40) / 7
    ours, theirs = (
        kind(0.01, fit_intercept=fit_intercept, tol=1e-12, **more).fit(X, y, sample_weight=weights)
        for kind, more in ((CertifiedLasso, {}), (Lasso, {"max_iter": 10**6}))
    )
    for read in (attrgetter("coef_"), attrgetter("intercept_"), methodcaller("predict", X)):
        assert np.shape(read(ours)) == np.shape(read(theirs)) and read(ours) == approx(read(theirs), abs=1e-6)


@pytest.mark.parametrize("wrap", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("alpha", [0, 0.02])
def test_the_absolute_loss_is_scikit_learns_median_regression(wrap, alpha, rng):
    X, weights = rng.standard_normal((60, 12)), rng.uniform(0.5, 2, 60)
    y = X[:, 0] - 5 + rng.standard_cauchy(60)
    ours = CertifiedLasso(2 * alpha, loss="absolute", tol=1e-8).fit(wrap(X), y, sample_weight=weights)
    theirs = QuantileRegressor(alpha=alpha).fit(X, y, sample_weight=weights)
    assert ours.coef_ == approx(theirs.coef_, abs=1e-4) and ours.intercept_ == approx(
        theirs.intercept_, abs=1e-4
    )


def test_positive_leaves_the_intercept_free_under_any_loss(rng):
    X = rng.standard_normal((80, 5))
    y = X @ [2, -1, 0, 0, 1] - 7
    huge, squared = (
        CertifiedLasso(0.01, loss=loss, positive=True).fit(X, y) for loss in (HuberLoss(99), "squared")
    )
    assert huge.coef_ == approx(squared.coef_, abs=1e-3) and huge.intercept_ == approx(
        squared.intercept_, abs=1e-3
    )


def test_a_robust_fit_does_not_depend_on_where_the_features_lie(rng):
    X = rng.standard_normal((40, 60))
    y = X[:, :3] @ [3, -2, 1] + 10 + 0.1 * rng.standard_normal(40)
    near, far = (CertifiedLasso(0.05, loss="absolute").fit(X + offset, y) for offset in (0, 1e6))
    assert far.predict(X + 1e6) == pytest.approx(near.predict(X), abs=1e-3)
