"""The default's two methods. `pujax.fit` cross-fits them, and tells them the prior as it estimates it."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.nn import log_sigmoid, sigmoid, softplus
from jax.typing import ArrayLike

from pujax.data import Batches
from pujax.methods.base import Info, Players, PriorMethod
from pujax.methods.player import Player
from pujax.prior import unlabeled_share


class AveragedMethod(PriorMethod):
    """A method whose classifier is a trained net's running average, over about the last `horizon` of its steps."""

    horizon: ArrayLike = 0.1

    def start_average(self, player: Player) -> Players:
        return {"classifier": player.replace(opt_state=None), "steps": jnp.float32(0)}

    def update_average(self, players: Players, player: Player) -> Players:
        rate = 1 / (1 + self.horizon * players["steps"])
        average = optax.incremental_update(player.replace(opt_state=None), players["classifier"], rate)
        return {"classifier": average, "steps": players["steps"] + 1}


class Bounded(AveragedMethod):
    """D alone, as σ(g)/π: the ratio of P's density to U's, which can be no more than 1/π.

    Once a row is surely positive, D gains nothing by telling labelled from hidden. Classes may overlap, so this is the
    default for tables and text.

    Attributes:
        crowded_decay: the least decay once U is mostly positive. There, noise that D learns is taken for negatives.
    """

    crowded_decay: ArrayLike = 0.0

    def loss(self, pos: Array, unl: Array, share: Array) -> Array:
        log_ratio_pos, log_ratio_unl = (log_sigmoid(g) - jnp.log(share) for g in (pos, unl))
        return softplus(-log_ratio_pos).mean() + softplus(log_ratio_unl).mean()

    def init(self, key: Array, batches: Batches) -> Players:
        d = Player.create(key, self.net, batches.example, self.classifier_update)
        return {"discriminator": d, **self.start_average(d)}

    def step(self, key: Array, players: Players, batches: Batches) -> tuple[Players, Info]:
        batch_key, net_key = jax.random.split(key)
        share = unlabeled_share(self.pi, batches.data.labeled_share)

        def loss(logits: Array) -> Array:
            # The offset starts every row at the prior, where the ratio is 1.
            pos, unl = jnp.split(logits + jnp.log(share / (1 - share)), 2)
            return self.loss(pos, unl, share)

        least = self.crowded_decay * jnp.clip((share - 0.5) / 0.3, 0, 1)
        update = self.replace(weight_decay=jnp.maximum(self.weight_decay, least)).classifier_update
        d, value = players["discriminator"].minimize(self.net, update, loss, batches.draw(batch_key), net_key)
        return {"discriminator": d, **self.update_average(players, d)}, {"discriminator_loss": value}


class Tandem(AveragedMethod):
    """PAN's two players, for images and other dense rows whose classes hardly overlap.

    D tells P from U after dropping the share of U that it scores highest, which are the hidden positives. C descends
    KL(D‖C), the paper's term II, on blends of two rows, and so learns D's rule without the rows that D knows by heart.

    Attributes:
        sharpness: multiplies D's logits in C's targets.
        mixing: the most that a row of U is blended with another row.
        borrowing: D counts as positive the rows of U nearest to P, up to this share of the hidden positives.
    """

    sharpness: ArrayLike = 2.0
    mixing: ArrayLike = 1.0
    borrowing: ArrayLike = 0.0

    def discriminator_loss(self, pos: Array, unl: Array, share: Array) -> Array:
        above = (unl[:, None] < unl).sum(1)
        kept = jnp.clip(above + 1 - share * unl.size, 0, 1)
        return softplus(-pos).mean() + (kept * softplus(unl)).sum() / kept.sum()

    def init(self, key: Array, batches: Batches) -> Players:
        d, c = (Player.create(k, self.net, batches.example, self.classifier_update) for k in jax.random.split(key))
        return {"discriminator": d, "student": c, **self.start_average(c)}

    def step(self, key: Array, players: Players, batches: Batches) -> tuple[Players, Info]:
        batch_key, mix_key, d_key, c_key = jax.random.split(key, 4)
        share = unlabeled_share(self.pi, batches.data.labeled_share)
        x, m, d = batches.draw(batch_key, self.borrowing * share), batches.size, players["discriminator"]

        def d_loss(params: Any) -> tuple[Array, Any]:
            logits, statistics = d.forward(self.net, params, x, d_key)
            return self.discriminator_loss(logits[:m], logits[m:], share), (logits, statistics)

        (d_value, (logits, statistics)), grads = jax.value_and_grad(d_loss, has_aux=True)(d.params)
        # A quarter of the partners come from P, so that C meets enough positives even when they are rare.
        partners, weight = slice(m - m // 4, 2 * m - m // 4), self.mixing * jax.random.uniform(mix_key, (m,))

        def blended(values: Array) -> Array:
            return values[m:] + weight.reshape(m, *[1] * (values.ndim - 1)) * (values[partners] - values[m:])

        def c_loss(c_logits: Array) -> Array:
            return optax.sigmoid_binary_cross_entropy(c_logits, blended(sigmoid(self.sharpness * logits))).mean()

        c, c_value = players["student"].minimize(self.net, self.classifier_update, c_loss, blended(x), c_key)
        moved = {"discriminator": d.descend(self.classifier_update, grads, statistics), "student": c}
        return moved | self.update_average(players, c), {"discriminator_loss": d_value, "classifier_loss": c_value}
