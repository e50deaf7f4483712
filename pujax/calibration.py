"""Probabilities and the prior, with its interval, from held-out scores of positive and unlabelled rows.

Pool P and U. If a row is positive with chance p = σ(slope·score + shift), and a share c of the positives is labelled,
then the row is labelled with chance c·p. That chance levels off at c where scores are highest, and c gives the prior.
Only the slope and U's share of positives are free, so their whole posterior is computed on a grid.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.nn import log_sigmoid, sigmoid, softmax
from jax.typing import ArrayLike

_BINS = 96
_STRAYS = 0.002  # of the positives may score as anything at all, so that a few of them do not decide the slope


class Calibration(NamedTuple):
    """`slope · score + shift` is the log-odds that a row of the pool is positive."""

    slope: Array
    shift: Array
    share: Array  # of positives in U
    cautious: Array  # the lower quartile of that share
    low: Array  # the ends of its 95% interval
    high: Array
    evidence: Array  # nats by which the scores predict who is labelled better than a constant does


@jax.jit
def calibrate(pos: Array, unl: Array, share: ArrayLike | None = None) -> Calibration:
    """Fit the curve to held-out scores. If U's `share` of positives is given, only the slope is free."""
    scores = jnp.concatenate([pos, unl])
    lowest, highest = jnp.minimum(pos.min(), unl.mean() - 4 * unl.std()), pos.mean() + 4 * pos.std()
    lowest, highest = jnp.maximum(lowest, scores.min()), jnp.clip(highest, unl.mean(), scores.max())
    span = highest - lowest + 1e-12
    unit = jnp.clip((scores - lowest) / span, 0, 1)
    bins = jnp.minimum(unit * _BINS, _BINS - 1).astype(int)
    labeled, pool = (jnp.bincount(b, length=_BINS).astype(float) for b in (bins[: pos.size], bins))
    centres = jnp.bincount(bins, unit, length=_BINS) / jnp.maximum(pool, 1)
    spread = jnp.sqrt((unit[: pos.size].var() + unit[pos.size :].var()) / 2) + 1e-3

    def curve(steepness: Array, logit_share: Array) -> tuple[Array, Array]:
        """The shift at which the pool holds that many positives, and p in each bin."""
        slope, positives = steepness / spread, pos.size + sigmoid(logit_share) * unl.size

        def bisect(_: Array, ends: tuple[Array, Array]) -> tuple[Array, Array]:
            middle = (ends[0] + ends[1]) / 2
            over = jnp.sum(sigmoid(slope * centres + middle) * pool) > positives
            return jnp.where(over, ends[0], middle), jnp.where(over, middle, ends[1])

        shift, _ = jax.lax.fori_loop(0, 16, bisect, (-slope - 12, jnp.float32(12)))
        return shift, sigmoid(slope * centres + shift)

    steepness = jnp.geomspace(0.1, 25, 22)
    logit_shares = jnp.linspace(-8, 5, 105) if share is None else jax.scipy.special.logit(share)[None]
    _, p = jax.vmap(jax.vmap(curve, (None, 0)), (0, None))(steepness, logit_shares)
    rate = pos.size / scores.size
    chance = (1 - _STRAYS) * pos.size * p / jnp.sum(p * pool, -1, keepdims=True) + _STRAYS * rate
    passed_over = jnp.log1p(-jnp.minimum(chance, 1 - 1e-6)) - jnp.log1p(-rate)
    gain = jnp.sum(labeled * jnp.log(chance / rate) + (pool - labeled) * passed_over, -1)

    belief = log_sigmoid(logit_shares) + log_sigmoid(-logit_shares) - jnp.log(steepness[:, None] / 3) ** 2 / 2
    # Where classes overlap, any lower share fits too. Lean to the highest: take the top tenth of P to be plain cases.
    top = -jnp.diff(jnp.minimum(jnp.cumsum(labeled[::-1])[::-1] / (0.1 * pos.size), 1), append=0)
    anchor = -jnp.maximum(gain.max(), 0) * (1 - jnp.sum(p * top, -1)) ** 2 / 2

    def quantile(log_density: Array, q: float) -> Array:
        mass = softmax(log_density, axis=None).sum(0)
        return jnp.interp(q, jnp.cumsum(mass) - mass / 2, logit_shares)

    posterior = gain + anchor + belief
    best, cautious = quantile(posterior, 0.5), quantile(posterior, 0.25)
    # The curve is only roughly logistic, so the interval trusts the likelihood half as much, and drops the lean below.
    low, high = quantile(gain / 2 + belief, 0.025), quantile((gain + anchor) / 2 + belief, 0.975)
    chosen = jnp.exp(softmax(posterior[:, jnp.argmin(jnp.abs(logit_shares - best))]) @ jnp.log(steepness))
    slope = chosen / (spread * span)
    shares = sigmoid(jnp.array([best, cautious, jnp.minimum(low, best), jnp.maximum(high, best)]))
    return Calibration(slope, curve(chosen, best)[0] - slope * lowest, *shares, gain.max())
