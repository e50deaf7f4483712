import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from pujax.estimator import PUClassifier

from conftest import two_blobs

X, TRUTH = two_blobs(1500)
LABELED = TRUTH & (np.arange(1500) % 3 == 0)
WORDS = "words do not say which class is the labelled one"
FEW = "fewer than five rows of a class is an error, because some are held out"
COPIES = "a row that is repeated is taken for a copy, and counts once"
EXCEPTIONS = {
    "check_classifiers_classes": WORDS,
    "check_fit2d_1feature": FEW,
    **{f"check_sample_weight_equivalence_on_{kind}_data": COPIES for kind in ("dense", "sparse")},
}


@pytest.mark.filterwarnings("ignore:.*cannot be told apart")
@parametrize_with_checks([PUClassifier(steps=30)], expected_failed_checks=lambda _: EXCEPTIONS)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("y", [LABELED, LABELED.astype(int), np.where(LABELED, 1, -1)])
def test_label_forms_in_a_pipeline(y):
    pipeline = pickle.loads(pickle.dumps(clone(make_pipeline(StandardScaler(), PUClassifier())).fit(X, y)))
    assert pipeline.classes_.tolist() == sorted(set(y.tolist()))
    assert np.mean((pipeline.predict(X) == y.max()) == TRUTH) > 0.95
    np.testing.assert_allclose(pipeline.predict_proba(X).sum(1), 1)
    assert np.mean((pipeline[-1].out_of_fold_ > 0.5) == TRUTH) > 0.95


def test_grid_search_does_not_reward_calling_everything_positive():
    search = GridSearchCV(PUClassifier(steps=100), {"threshold": [1e-30, 0.5, 1 - 1e-9]}, cv=2).fit(X, LABELED)
    assert search.best_params_ == {"threshold": 0.5}
    assert search.cv_results_["mean_test_score"][0] == 0


@pytest.mark.slow
def test_tables_and_sparse_rows():
    table = pd.DataFrame({"a": np.where(np.arange(1500) % 7, X[:, :2].sum(1), np.nan), "b": pd.cut(X[:, 2:].sum(1), 9)})
    for x in (table, scipy.sparse.csr_array(X)):
        assert np.mean(PUClassifier().fit(x, LABELED).predict(x) == TRUTH) > 0.93


def test_masks_and_polars_are_read_as_pandas_is():
    X, y = two_blobs(300)
    masked = np.ma.masked_greater(X, 2)
    frame = pd.DataFrame(masked.filled(np.nan), columns=list("abcd"))
    forms = frame, masked, masked.filled(np.nan), pl.from_pandas(frame)
    expected, *others = (PUClassifier(steps=30).fit(x, y).predict_proba(x) for x in forms)
    np.testing.assert_array_equal(others, [expected] * 3)


def test_too_few_positives():
    with pytest.raises(ValueError, match="positive has only 2 rows"):
        PUClassifier().fit(X, np.arange(1500) < 2)


def test_groups_and_weights_are_routed_to_the_fit():
    rows = np.repeat(np.arange(750), 2)
    with sklearn.config_context(enable_metadata_routing=True):
        classifier = (
            PUClassifier().set_fit_request(groups=True, sample_weight=True).set_score_request(sample_weight=False)
        )
        params = {"groups": rows, "sample_weight": np.where(X[rows, 0] > 0, 1.0, 2.0)}
        result = cross_validate(
            classifier, X[rows], LABELED[rows], cv=GroupKFold(2), params=params, return_estimator=True
        )
    model = result["estimator"][0].model_
    assert "375 groups (as given)" in model.summary
    assert set(model.held_out.population) == {1, 2}


def test_three_label_values_get_advice_that_works():
    y = np.where(~TRUTH & (np.arange(1500) % 4 == 0), -1, LABELED * 1)
    with pytest.raises(ValueError, match="negative="):
        PUClassifier().fit(X, y)
    chances = PUClassifier().fit(X, y == 1, negative=y == -1).out_of_fold_
    assert (chances[y == -1] == 0).all()
    assert np.mean((chances > 0.5) == TRUTH) > 0.95
