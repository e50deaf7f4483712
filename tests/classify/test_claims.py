"""What the docs claim of the default, over many draws of Gaussians whose posterior is known."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

import pujax

from conftest import hide_labels, two_blobs

pytestmark = pytest.mark.slow
DRAWS = 12
CHANCE = 0.005  # that a check of a true claim fails


@pytest.mark.parametrize("prior", [0.02, 0.3, 0.9])
@pytest.mark.parametrize("sampling", ["single", "case-control"])
def test_the_prior_its_interval_and_the_probabilities(prior, sampling):
    smaller, covered, errors, excess = min(prior, 1 - prior), 0, [], []
    for draw in range(DRAWS):
        (x, y), (pool, pool_y), (fresh, _) = (two_blobs(8000, prior, seed=3 * draw + i) for i in range(3))
        positive, rest = hide_labels(x, y, 0.5, draw)
        model = pujax.fit(positive, rest if sampling == "single" else pool, sampling=sampling, key=draw)
        share = (y if sampling == "single" else pool_y).mean()
        covered += model.prior_interval[0] < share < model.prior_interval[1]
        errors.append(abs(model.prior - share) / smaller)
        # The Brier score's excess over the true posterior's, as a part of what the posterior gains over a constant.
        truth = expit(2 * fresh.sum(1) + logit(prior))
        excess.append(np.mean((pujax.predict_proba(model, fresh) - truth) ** 2) / truth.var())
    assert covered >= stats.binom.ppf(CHANCE, DRAWS, 0.95)
    assert np.mean(errors) < 0.25
    assert np.mean(excess) < 0.1


def test_a_recall_threshold_finds_at_least_that_share_on_average():
    recalls = []
    for draw in range(2 * DRAWS):
        (x, y), (fresh, truth) = (two_blobs(4000, 0.2, seed=2 * draw + i, gap=2.5) for i in range(2))
        model = pujax.fit(*hide_labels(x, y, 0.5, draw), key=draw)
        recalls.append(pujax.predict(model, fresh[truth], recall=0.9).mean())
    assert stats.ttest_1samp(recalls, 0.9, alternative="less").pvalue > CHANCE
    assert stats.ttest_1samp(recalls, 0.92, alternative="greater").pvalue > CHANCE  # and not by calling everything


def test_the_supervised_method_is_unbiased_for_a_logistic_truth():
    """Unscaled, a linear net holds the true posterior, so its weights must centre on the true ones."""
    weights = []
    for draw in range(DRAWS):
        x, y = two_blobs(6000, prior=0.2, gap=2.0, seed=draw)
        options = {"net": pujax.nets.MLP(()), "seeds": 1, "steps": 12_000, "scale": False, "key": draw}
        model = pujax.fit(x[y], x[~y], method="supervised", **options)
        at_zero, at_ones = pujax.scores(model, np.outer([0.0, 1.0], np.ones(4)))[0]
        weights.append([at_zero, (at_ones - at_zero) / 4])
    assert stats.ttest_1samp(weights, [[np.log(0.25), 1.0]]).pvalue.min() > CHANCE / 2
    assert np.std(weights, 0).max() < 0.1


def test_the_count_is_not_low_where_many_positives_are_sure():
    ratios = []
    for draw in range(DRAWS):
        x, y = two_blobs(4000, 0.4, seed=draw, gap=3.0)
        positive, rest = hide_labels(x, y, 0.5, draw)
        # Not `hidden`, which is NaN in a draw whose top rows happen to be nearly all labelled.
        count = pujax.predict_unlabeled(pujax.fit(positive, rest, key=draw)).sum()
        ratios.append(count / (y.sum() - len(positive)))
    assert np.mean(ratios) == pytest.approx(1, abs=0.07)
