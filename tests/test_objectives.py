import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit, rel_entr

from pujax import objectives

M, LAM, EPS = 12, 0.3, 0.01


@pytest.fixture(params=range(3))
def logits(request):
    return np.random.default_rng(request.param).normal(0, 3, (3, M))


def kl(p, q):
    return (rel_entr(p, q) + rel_entr(1 - p, 1 - q)).sum()


def released(d_pos, d_unl, c_unl, mean_d):
    dp, d, c = expit(d_pos), expit(d_unl), expit(c_unl)
    first = np.log(dp + EPS) + np.maximum(np.log(1 - d + EPS) - np.log(1 - mean_d), 0)
    return np.mean(first + LAM * (np.log(1 - c + EPS) - np.log(c + EPS)) * (2 * d - 1))


@pytest.mark.parametrize("term_iii", [True, False])
def test_eq3_matches_float64(logits, term_iii):
    dp, d, c = expit(logits)
    expected = -kl(1.0, dp) - kl(0.0, d) + LAM * (kl(d, c) - term_iii * kl(d, 1 - c))
    assert objectives.pan_kl_value(*jnp.array(logits), LAM, term_iii) == pytest.approx(expected, rel=1e-5)


def test_eq7_matches_float64_and_eq3(logits):
    dp, d, c = expit(logits)
    expected = np.mean(np.log(dp) + np.log(1 - d) + LAM * (np.log(1 - c) - np.log(c)) * (2 * d - 1))
    value = objectives.pan_value(*jnp.array(logits), LAM)
    assert value == pytest.approx(expected, rel=1e-5)
    assert objectives.pan_kl_value(*jnp.array(logits), LAM) == pytest.approx(M * float(value), rel=1e-5)


@pytest.mark.parametrize(("value", "factor"), [(objectives.pan_value, 1 / M), (objectives.pan_kl_value, 1)])
def test_gradients_match_closed_forms(logits, value, factor):
    dp, d, c = expit(logits)
    by_probability = 1 / dp, -1 / (1 - d) + 2 * LAM * np.log((1 - c) / c), -LAM * (2 * d - 1) / (c * (1 - c))
    expected = factor * np.array(by_probability) * expit(logits) * expit(-logits)
    np.testing.assert_allclose(jax.grad(value, (0, 1, 2))(*jnp.array(logits), LAM), expected, atol=1e-5)


def test_released_matches_float64_and_finite_differences(logits):
    mean_d = expit(logits[1]).mean()  # held fixed, as the stop_gradient holds it
    value, grads = jax.value_and_grad(lambda x: objectives.released_value(*x, LAM))(jnp.array(logits))
    assert value == pytest.approx(released(*logits, mean_d), rel=1e-4)
    nudges = 1e-6 * np.eye(logits.size).reshape(-1, *logits.shape)
    slopes = [(released(*logits + h, mean_d) - released(*logits - h, mean_d)) / 2e-6 for h in nudges]
    np.testing.assert_allclose(grads.ravel(), slopes, atol=1e-5)


@pytest.mark.parametrize("term_iii", [True, False])
def test_bounded_term_becomes_the_printed_one_without_eps(logits, term_iii):
    _, d, c = jnp.array(logits)
    bounded = objectives.bounded_adversarial(d, c, 0.0, term_iii)
    assert bounded == pytest.approx(float(objectives.adversarial(d, c, term_iii)), rel=1e-4)


@pytest.mark.parametrize(
    "value",
    [
        objectives.pan_value,
        objectives.pan_kl_value,
        objectives.released_value,
        lambda *args: objectives.pan_kl_value(*args, term_iii=False),
        lambda *args: objectives.released_value(*args, term_iii=False),
    ],
)
def test_finite_at_huge_logits(value):
    for signs in np.ndindex(2, 2, 2):
        x = jnp.array([[1e4 if sign else -1e4] * 3 for sign in signs])
        out, grads = jax.value_and_grad(lambda x: value(*x, LAM))(x)
        assert np.isfinite(out)
        assert np.isfinite(grads).all()
