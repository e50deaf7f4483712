import numpy as np
import pytest

from pujax import metrics
from pujax.prior import bbe


@pytest.mark.parametrize("seed", range(4))
def test_bbe_matches_a_brute_force_search_with_ties(seed):
    rng = np.random.default_rng(seed)
    pos, unl = rng.normal(1, 1, 80).round(1), rng.normal(0, 1.3, 300).round(1)
    slack = 1.01 * (np.sqrt(np.log(40) / 600) + np.sqrt(np.log(40) / 160))
    shares = [((unl >= t).mean(), (pos >= t).mean()) for t in pos]
    q_u, q_p = min(shares, key=lambda q: (q[0] + slack) / q[1])
    assert bbe(np.float32(pos), np.float32(unl)) == pytest.approx(min(q_u / q_p, 1), abs=1e-5)


@pytest.mark.parametrize("prior", [0.1, 0.5, 0.8])
def test_bbe_and_proxy_accuracy_recover_the_truth(prior):
    rng = np.random.default_rng(0)
    y = rng.random(40_000) < prior
    pos, unl = rng.normal(2.5, 1, 40_000), rng.normal(5 * y - 2.5)
    assert bbe(pos, unl) == pytest.approx(prior, abs=0.02)
    assert metrics.proxy_accuracy(pos - 2, unl - 2, prior) == pytest.approx(np.mean((unl > 2) == y), abs=0.015)


def test_bbe_says_one_when_the_sets_are_alike():
    assert bbe(np.zeros(20), np.zeros(50)) == 1


def test_accuracy_and_f_score():
    logits, labels = np.array([1.0, 1, 1, -1, -1]), np.array([True, True, False, True, False])
    assert metrics.accuracy(logits, labels) == pytest.approx(3 / 5)
    assert metrics.f_score(logits, labels) == pytest.approx(2 / 3)
