"""PAN's objectives (Hu et al., AAAI 2021), on logits.

`d_pos` and `d_unl` are the discriminator D's logits on positive and unlabelled rows, and `c_unl` is the
classifier C's on the same unlabelled rows. D ascends a value and C descends it. Values and gradients stay
finite however large the logits are.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.nn import log_sigmoid, sigmoid
from jax.typing import ArrayLike


def bernoulli_kl(p: Array, q: Array) -> Array:
    """KL(σ(p) ‖ σ(q)) for each pair of logits."""
    return sigmoid(p) * (log_sigmoid(p) - log_sigmoid(q)) + sigmoid(-p) * (log_sigmoid(-p) - log_sigmoid(-q))


def pan_kl_value(d_pos: Array, d_unl: Array, c_unl: Array, lam: ArrayLike, term_iii: bool = True) -> Array:
    """Eq. 3, as sums. With m rows in each batch it is m times `pan_value`."""
    one = log_sigmoid(d_pos).sum() + log_sigmoid(-d_unl).sum()
    two = bernoulli_kl(d_unl, c_unl).sum()
    three = bernoulli_kl(d_unl, -c_unl).sum() if term_iii else 0.0
    return one + lam * (two - three)


def pan_value(d_pos: Array, d_unl: Array, c_unl: Array, lam: ArrayLike) -> Array:
    """Eq. 7 exactly, as means. It is linear in C's logits, so training on it collapses.

    >>> zero = jnp.zeros(4)
    >>> round(float(pan_value(zero, zero, zero, lam=1e-4)), 4)  # 2 log ½
    -1.3863
    """
    return likelihood(d_pos, d_unl) + lam * adversarial(d_unl, c_unl)


def released_value(
    d_pos: Array, d_unl: Array, c_unl: Array, lam: ArrayLike, eps: ArrayLike = 0.01, term_iii: bool = True
) -> Array:
    """What the authors' released code optimises, as means. This is the form that trains."""
    return hinged_likelihood(d_pos, d_unl, eps) + lam * bounded_adversarial(d_unl, c_unl, eps, term_iii)


def likelihood(d_pos: Array, d_unl: Array) -> Array:
    """Term I: D's log-likelihood when every unlabelled row counts as negative."""
    return log_sigmoid(d_pos).mean() + log_sigmoid(-d_unl).mean()


def adversarial(d_unl: Array, c_unl: Array, term_iii: bool = True) -> Array:
    """Term II less term III, which is (log(1−C) − log C)·(2D−1), or term II alone."""
    return jnp.mean(-c_unl * jnp.tanh(d_unl / 2) if term_iii else bernoulli_kl(d_unl, c_unl))


def hinged_likelihood(d_pos: Array, d_unl: Array, eps: ArrayLike) -> Array:
    """Term I as released: only the unlabelled rows that D scores below their mean are pushed down."""
    log_mean_negative = jax.nn.logsumexp(log_sigmoid(-d_unl)) - jnp.log(d_unl.size)
    margin = _floored_log(-d_unl, eps) - jax.lax.stop_gradient(log_mean_negative)
    return _floored_log(d_pos, eps).mean() + jax.nn.relu(margin).mean()


def bounded_adversarial(d_unl: Array, c_unl: Array, eps: ArrayLike, term_iii: bool = True) -> Array:
    """`adversarial` with ε inside each logarithm, so that C gains nothing from ever larger logits."""
    log_c, log_not_c = _floored_log(c_unl, eps), _floored_log(-c_unl, eps)
    if term_iii:
        return jnp.mean((log_not_c - log_c) * jnp.tanh(d_unl / 2))
    log_d, log_not_d = _floored_log(d_unl, eps), _floored_log(-d_unl, eps)
    return jnp.mean(sigmoid(d_unl) * (log_d - log_c) + sigmoid(-d_unl) * (log_not_d - log_not_c))


def _floored_log(logit: Array, eps: ArrayLike) -> Array:
    return jnp.log(sigmoid(logit) + eps)
