"""`pujax.fit` with nothing else, against Gaussians whose posterior is known."""

import jax
import numpy as np
import pytest
import scipy.sparse
from scipy.special import expit, logit
from sklearn.datasets import load_digits
from sklearn.metrics import f1_score, precision_score, recall_score, roc_auc_score

import pujax

from conftest import hide_labels, reviews, two_blobs


def posterior(x, prior, gap=4.0):
    return expit(gap / 2 * x.sum(1) + logit(prior))


def test_twenty_positives_are_enough(test_set):
    x, y = two_blobs(600)
    model = pujax.fit(x[y][:20], x[300:])
    assert np.mean(pujax.predict(model, test_set[0]) == test_set[1]) > 0.9


@pytest.fixture(scope="module")
def overlapping():
    x, y = two_blobs(24_000, 0.2, gap=2.5)
    labeled = y & (np.arange(len(y)) % 2 == 0)
    return pujax.fit(x[labeled], x[~labeled]), x[~labeled], y[~labeled], *two_blobs(20_000, 0.2, seed=1, gap=2.5)


def test_hidden_positives_are_calibrated_and_in_order(overlapping):
    model, x, y, *_ = overlapping
    chances, p = pujax.predict_unlabeled(model), posterior(x, 0.2, 2.5)
    assert chances.sum() == pytest.approx(y.sum(), rel=0.12)
    assert np.abs(chances - 0.5 * p / (1 - 0.5 * p)).mean() < 0.025


def test_estimates_without_negatives_match_the_truth(overlapping):
    model, *_, x, y = overlapping
    called = pujax.predict(model, x)
    truth = [score(y, called) for score in (precision_score, recall_score, f1_score)]
    np.testing.assert_allclose(pujax.evaluate(model), [*truth, roc_auc_score(y, pujax.scores(model, x)[0])], atol=0.05)
    assert pujax.evaluate(model, threshold=1e-30).precision == pytest.approx(model.prior)


def test_thresholds(overlapping):
    model, *_, x, y = overlapping
    p = pujax.predict_proba(model, x)
    best = max(f1_score(y, p > cut) for cut in np.linspace(0.1, 0.9, 17))
    assert f1_score(y, pujax.predict(model, x, threshold="f_score")) > best - 0.005
    for bad in ({"threshold": 2}, {"threshold": "f1"}, {"recall": 0}, {"threshold": 0.3, "recall": 0.5}):
        with pytest.raises(ValueError, match=r"threshold|recall"):
            pujax.predict(model, x, **bad)


def test_sets_that_are_alike_are_reported():
    x = np.random.default_rng(0).normal(size=(2000, 4))
    with pytest.warns(UserWarning, match="cannot be told apart"):
        model = pujax.fit(x[:300], x[300:])
    assert not model.separable
    assert np.diff(model.prior_interval) > 0.5


def test_seeds_steps_and_a_given_prior(pu, test_set):
    model = pujax.fit(*pu, seeds=3, steps=200, prior=0.5)
    assert (model.prior, model.history["step"][:, -1].tolist()) == (0.5, [200] * 3)
    assert (((pujax.scores(model, test_set[0]) > 0) == test_set[1]).mean(1) > 0.95).all()
    assert model.stopped == ("steps",) * 3
    assert pujax.predict_unlabeled(model).shape == (len(pu[1]),)
    with pytest.raises(ValueError, match="labelled positive already"):
        pujax.fit(*pu, prior=0.01)


def test_skewed_unscaled_and_constant_columns():
    x, y = two_blobs(4000)
    x = np.c_[np.exp(2 * x[:, 0]), 1e9 + 1e3 * x[:, 1].astype(float), 1e-8 * x[:, 2:], np.full(4000, 7.0)]
    x[0, 0] = 1e30
    assert np.mean(pujax.predict(pujax.fit(*hide_labels(x, y)), x) == y) > 0.96


def test_sparse_rows_too_wide_to_make_dense():
    rng, n, width = np.random.default_rng(0), 3000, 2_000_000_000
    y = rng.random(n) < 0.4
    columns = np.c_[rng.integers(width, size=(n, 10)), rng.integers(30, size=(n, 5)) + 20 * y[:, None]]
    x = scipy.sparse.csr_matrix((rng.integers(1, 5, 15 * n), columns.ravel(), 15 * np.arange(n + 1)), (n, width))
    model = pujax.fit(*hide_labels(x, y))
    assert np.mean(pujax.predict(model, x.tocoo()) == y) > 0.95
    assert (
        sum(leaf.size for leaf in jax.tree.leaves(model.members[0].scorer.variables)) < 1000
    )  # only the columns in use have weights


def test_texts():
    texts, y = reviews(1500)
    model = pujax.fit(*map(list, hide_labels(texts, y)))
    assert np.mean(pujax.predict(model, texts) == y) > 0.93
    assert pujax.predict(model, ["great fun", "dull and slow", ""])[:2].tolist() == [True, False]


@pytest.mark.slow
def test_pixels_get_two_players_and_a_right_answer():
    x, digit = load_digits(return_X_y=True)
    pixels, y = (15 * x).astype(np.uint8).reshape(-1, 8, 8), digit % 2 == 0
    model = pujax.fit(*hide_labels(pixels[::2], y[::2], 0.3), steps=2000)
    assert isinstance(model.recipe.learners[0].method, pujax.methods.Tandem)
    assert model.prior == pytest.approx(y.mean(), abs=0.125)
    assert np.mean(pujax.predict(model, pixels[1::2]) == y[1::2]) > 0.9


def test_a_net_that_trails_the_trees_stops_after_its_trial():
    x = np.random.default_rng(0).normal(size=(2000, 4))
    pu = hide_labels(x, x[:, 0] > 0.5)
    recipe = pujax.fit(*pu).recipe.with_method(learning_rate=1e-7)  # so that the net learns next to nothing

    def last_step(trial_steps):
        stopping = recipe.stopping.replace(trial_steps=trial_steps, max_steps=recipe.stopping.patience)
        return pujax.fit(*pu, recipe=recipe.replace(stopping=stopping)).history["step"].max()

    assert last_step(60) == 60
    assert last_step(10**6) >= recipe.stopping.patience
