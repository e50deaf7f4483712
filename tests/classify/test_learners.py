"""The learners that join the net on tables."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import pujax
from pujax.classify.learners import KernelLearner, TreeLearner, kernel
from pujax.features import ColumnEncoder, Source
from pujax.features.screening import ScreenedEncoder
from pujax.stopping import Stopping

from conftest import hide_labels, two_blobs


def ring(n, seed):
    x = np.random.default_rng(seed).normal(size=(n, 4))
    return x, np.hypot(x[:, 0], x[:, 1]) > 1.6


@pytest.mark.parametrize("learner", [TreeLearner, KernelLearner])
def test_each_learns_a_ring_and_survives_saving(learner, tmp_path):
    (x, y), (fresh, truth) = ring(3000, 0), ring(2000, 1)
    model = pujax.fit(*hide_labels(x, y), recipe=pujax.Recipe((learner(ColumnEncoder),), Stopping(), seeds=2))
    assert roc_auc_score(truth, pujax.predict_proba(model, fresh)) > 0.97
    pujax.save(tmp_path / "m", model)
    np.testing.assert_array_equal(pujax.scores(pujax.load(tmp_path / "m"), fresh), pujax.scores(model, fresh))


@pytest.mark.parametrize("learner", [TreeLearner, KernelLearner])
def test_held_out_scores_do_not_remember_the_labels(learner):
    x = np.random.default_rng(0).normal(size=(2000, 10))
    with pytest.warns(UserWarning, match="cannot be told apart"):
        pujax.fit(x[:300], x[300:], recipe=pujax.Recipe((learner(ColumnEncoder),), Stopping()))


def test_the_ridge_regression_matches_scikit_learns():
    x, y = two_blobs(500, gap=1.0)
    weights = np.random.default_rng(0).random(500)
    expected = LogisticRegression(C=1 / 20, tol=1e-8).fit(x.astype(float), y, weights).coef_[0]
    np.testing.assert_allclose(kernel._ridge_logistic(x, y, weights, 20.0), expected, atol=1e-3)


def test_columns_of_noise_are_screened_out_but_many_weak_ones_are_not():
    (x, y), noise = two_blobs(4000, 0.3), np.random.default_rng(1).normal(size=(4000, 200))
    kept = ScreenedEncoder.fit(Source(*hide_labels(np.c_[x, noise], y))).kept
    assert kept[:4].tolist() == [0, 1, 2, 3]
    assert len(kept) <= 6
    assert ScreenedEncoder.fit(Source(*hide_labels(np.c_[x, noise + 0.08 * y[:, None]], y))) is None
    assert ScreenedEncoder.fit(Source(*hide_labels(noise[:, :30], y))) is None
