"""VPU, Dist-PU and LBE against their papers' equations, in float64 NumPy."""

import jax
import numpy as np
import optax
import pytest
from scipy import stats
from scipy.optimize import approx_fprime
from scipy.special import expit, logit

from pujax.backend import bits
from pujax.data import Batches
from pujax.methods import LBE, VPU, DistPU
from pujax.methods.mixup import beta_weights
from pujax.nets import MLP

KEY, M = jax.random.key(0), 16
PLAIN = {"net": MLP(()), "optimizer": optax.sgd, "learning_rate": 1.0, "weight_decay": 0.0}


def weights(player):
    layer = player.params["Dense_0"]
    return np.float64(np.r_[layer["kernel"][:, 0], layer["bias"]])


def chance(w, x):
    return expit(x @ w[:-1] + w[-1])


def one_step(method, data, epochs=0):
    """The players before and after a step, its batch of P and U, and the key of its mixtures."""
    batches, (batch_key, mix_key, _) = Batches(data, 0, M), bits.split(KEY, 3)
    before = method.init(KEY, batches)
    for _ in range(epochs):
        before = method.end_epoch(before)
    after, _ = jax.jit(method.step)(KEY, before, batches)
    return before, after, *np.split(np.float64(batches.draw(batch_key)), 2), mix_key


@pytest.mark.parametrize("concentration", [0.3, 1.0, 6.0])
def test_mixtures_have_beta_weights(concentration):
    draws = np.asarray(beta_weights(KEY, concentration, 20_000))
    assert stats.kstest(draws, stats.beta(concentration, concentration).cdf).statistic < 0.015


def test_a_vpu_step_descends_the_variational_loss_and_its_mixup_term(data):
    before, after, pos, unl, key = one_step(VPU(lam=0.5, **PLAIN), data)
    share, gamma = float(data.labeled_share), np.float64(beta_weights(key, 0.3, M))

    def loss(w):
        population = share * chance(w, pos).mean() + (1 - share) * chance(w, unl).mean()
        mixed, target = gamma[:, None] * pos + (1 - gamma[:, None]) * unl, gamma + (1 - gamma) * chance(w, unl)
        consistency = np.mean((np.log(target) - np.log(chance(w, mixed))) ** 2)
        return np.log(population) - np.log(chance(w, pos)).mean() + 0.5 * consistency

    start = weights(before["classifier"])
    np.testing.assert_allclose(start - weights(after["classifier"]), approx_fprime(start, loss), atol=1e-4)


def test_vpu_cuts_at_half_of_its_largest_probability():
    assert expit(VPU().threshold(logit([0.1, 0.6]), logit([0.3, 0.2]), 0.0)) == pytest.approx(0.3)


@pytest.mark.parametrize("warm", [0, 1])
def test_a_dist_pu_step_aligns_the_labels_and_mixes_once_warm(warm, data):
    method = DistPU(prior=0.3, entropy_weight=0.2, mixup_weight=5.0, mixed_entropy_weight=0.4, warmup_epochs=1, **PLAIN)
    before, after, pos, unl, key = one_step(method, data, epochs=warm)
    start, share, part = weights(before["classifier"]), float(data.labeled_share), np.float64(beta_weights(key, 6.0, M))
    partners, labels = np.r_[pos[-1:], unl[:-1]], np.r_[1, chance(start, unl)]

    def cross_entropy(s, y):
        return -(y * np.log(s) + (1 - y) * np.log(1 - s))

    def loss(w):
        s_pos, s_unl = chance(w, pos), chance(w, unl)
        s_mixed = chance(w, (1 - part[:, None]) * unl + part[:, None] * partners)
        alignment = 2 * 0.3 * abs(s_pos.mean() - 1) + abs(share * s_pos.mean() + (1 - share) * s_unl.mean() - 0.3)
        mixup = (1 - part) * cross_entropy(s_mixed, labels[1:]) + part * cross_entropy(s_mixed, labels[:-1])
        later = 5 * mixup.mean() + 0.4 * cross_entropy(s_mixed, s_mixed).mean()
        return alignment + 0.2 * cross_entropy(s_unl, s_unl).mean() + warm * later

    np.testing.assert_allclose(start - weights(after["classifier"]), approx_fprime(start, loss), atol=1e-4)


def test_an_lbe_step_ascends_the_likelihood_of_who_was_labelled(data):
    """At the weights of the expectation, EM's gradient is that of the likelihood itself (Fisher's identity)."""
    before, after, pos, unl, _ = one_step(LBE(propensity_weight_decay=0.0, **PLAIN), data)
    odds = float(data.positive.count / data.unlabeled.count)

    def log_likelihood(both):
        h, eta = np.split(both, 2)
        on_pos, on_unl = (chance(h, x) * expit(logit(chance(eta, x)) + np.log(2 * odds)) for x in (pos, unl))
        return np.log(on_pos).mean() + np.log(1 - on_unl).mean() / odds

    start, end = (np.r_[weights(one["classifier"]), weights(one["propensity"])] for one in (before, after))
    np.testing.assert_allclose(end - start, approx_fprime(start, log_likelihood), atol=1e-4)
