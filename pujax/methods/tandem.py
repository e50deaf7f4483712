"""The default for images, and other dense rows whose classes hardly overlap."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.nn import sigmoid, softplus
from jax.typing import ArrayLike

from pujax.backend import bits
from pujax.data import Batches
from pujax.methods.base import Info, Players, PriorMethod
from pujax.methods.mixup import mix
from pujax.methods.player import Player
from pujax.prior import unlabeled_share


class Tandem(PriorMethod):
    """PAN's two players: a discriminator D, and a classifier C that imitates it.

    D tells P from U after dropping the fraction α of U that it scores highest, which are the hidden positives. C
    descends KL(D‖C), the paper's term II, on mixtures of two rows, and so learns D's rule without the rows that D
    knows by heart.

    Attributes:
        mixing: the most that a row of U is mixed with another row.
        borrowing: D counts as positive the rows of U nearest to P, up to this fraction of the hidden positives.
    """

    follows_estimate: ClassVar[bool] = True
    horizon: ArrayLike | None = 0.2
    mixing: ArrayLike = 1.0
    borrowing: ArrayLike = 0.0

    @property
    def uses_neighbours(self) -> bool:
        return bool(self.borrowing)

    def discriminator_loss(self, pos: Array, unl: Array, alpha: Array) -> Array:
        above = (unl[:, None] < unl).sum(1, dtype=unl.dtype)
        kept = jnp.clip(above + 1 - alpha * unl.size, 0, 1)
        return softplus(-pos).mean() + (kept * softplus(unl)).sum() / kept.sum()

    def init(self, key: Array, batches: Batches) -> Players:
        d, c = (Player.create(k, self.net, batches.example, self.classifier_update) for k in bits.split(key))
        return {"discriminator": d, "classifier": c}

    def step(self, key: Array, players: Players, batches: Batches) -> tuple[Players, Info]:
        batch_key, mix_key, d_key, c_key = bits.split(key, 4)
        alpha = unlabeled_share(self.pi, batches.data.labeled_share)
        x, m, d = batches.draw(batch_key, self.borrowing * alpha), batches.size, players["discriminator"]

        def d_loss(params: Any) -> tuple[Array, Any]:
            logits, statistics = d.forward(self.net, params, x, d_key)
            return self.discriminator_loss(logits[:m], logits[m:], alpha), (logits, statistics)

        (d_value, (logits, statistics)), grads = jax.value_and_grad(d_loss, has_aux=True)(d.params)
        # A quarter of the partners come from P, so that C meets enough positives even when they are rare.
        partners = slice(m - m // 4, 2 * m - m // 4)
        weight = self.mixing * jax.random.uniform(mix_key, (m,), jnp.float32)

        def mixed(values: Array) -> Array:
            return mix(values[m:], values[partners], weight)

        def c_loss(c_logits: Array) -> Array:
            return optax.sigmoid_binary_cross_entropy(c_logits, mixed(sigmoid(logits))).mean()

        c, c_value = players["classifier"].minimize(self.net, self.classifier_update, c_loss, mixed(x), c_key)
        moved = {"discriminator": d.descend(self.classifier_update, grads, statistics), "classifier": c}
        return moved, {"discriminator_loss": d_value, "classifier_loss": c_value}
