import numpy as np
import pytest
import scipy.sparse
from pytest import approx
from sklearn.linear_model import Lasso
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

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
