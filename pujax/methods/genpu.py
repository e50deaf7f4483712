"""Generative PU learning (Hou et al., IJCAI 2018)."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jax.nn import softplus
from jax.typing import ArrayLike

from pujax.backend import bits
from pujax.backend.adam import adam
from pujax.data import Batches
from pujax.methods.base import Info, Players, PriorMethod, static
from pujax.methods.player import Optimizer, Player, Rate, logits
from pujax.nets import MLP
from pujax.prior import population_mean

_CRITICS = {"d_pos": MLP(()), "d_neg": MLP(()), "d_unl": MLP((256, 256))}


class Generators(nn.Module):
    """Two MLPs from noise to rows in [−1, 1]: one for each class."""

    width: int

    @nn.compact
    def __call__(self, noise: Array) -> list[Array]:
        def generate(x: Array) -> Array:
            for _ in range(2):
                x = nn.leaky_relu(nn.Dense(256)(x), 0.2)
            return nn.tanh(nn.Dense(self.width)(x))

        return [generate(x) for x in noise]


class GenPU(PriorMethod):
    """Two generators make positives and negatives, and an ordinary classifier learns from what they make.

    One critic draws the positives towards P, one drives the negatives away from P, and a third draws their
    mixture towards the population. The classifier trains alongside, so that every epoch can be judged.
    """

    optimizer: Optimizer = static(partial(adam, b1=0.5))
    learning_rate: Rate = 3e-4
    positive_weight: ArrayLike = 0.01
    negative_weight: ArrayLike = 1.0  # the authors' 100 suits one digit against another, and fails on several
    noise_width: int = static(64)

    def init(self, key: Array, batches: Batches) -> Players:
        x, update = batches.example, self.classifier_update
        if not isinstance(x, Array) or not jnp.issubdtype(x.dtype, jnp.floating):
            raise ValueError("GenPU generates dense real numbers, so it cannot learn from text or sparse rows")
        sample_key, g_key, c_key, *d_keys = bits.split(key, 6)
        sample = batches.replace(size=1024).draw(sample_key).reshape(2048, -1)
        noise = jnp.zeros((2, 1, self.noise_width), jnp.float32)
        return {
            "bounds": (sample.min(0), sample.max(0)),
            "generators": Player.create(g_key, Generators(x[0].size), noise, update),
            "classifier": Player.create(c_key, self.net, x, update),
            **{name: Player.create(k, _CRITICS[name], x, update) for name, k in zip(_CRITICS, d_keys, strict=True)},
        }

    def step(self, key: Array, players: Players, batches: Batches) -> tuple[Players, Info]:
        batch_key, noise_key, net_key = bits.split(key, 3)
        low, high = players["bounds"]
        centre, radius = (high + low) / 2, jnp.maximum(high - low, 1e-6) / 2
        real = batches.draw(batch_key)
        pos, unl = jnp.clip((real.reshape(2, batches.size, -1) - centre) / radius, -1, 1)
        noise = jax.random.normal(noise_key, (2, batches.size, self.noise_width), jnp.float32)
        generators, update, pi = players["generators"], self.classifier_update, self.pi
        fakes: Any
        fakes, to_generators = jax.vjp(lambda p: Generators(len(low)).apply({"params": p}, noise), generators.params)

        def two_class(logits: Array) -> Array:
            first, second = jnp.split(logits, 2)
            return softplus(-first).mean() + softplus(second).mean()

        def mixture(logits: Array) -> Array:
            pos, unl, fake_pos, fake_neg = logits.reshape(4, -1)
            real = population_mean(softplus(-pos).mean(), softplus(-unl).mean(), batches.data.labeled_share)
            return real + pi * softplus(fake_pos).mean() + (1 - pi) * softplus(fake_neg).mean()

        moved: dict[str, Any] = {}
        for name, loss, rows in (
            ("d_pos", two_class, [pos, fakes[0]]),
            ("d_neg", two_class, [pos, fakes[1]]),
            ("d_unl", mixture, [pos, unl, *fakes]),
        ):
            moved[name], _ = players[name].minimize(_CRITICS[name], update, loss, jnp.concatenate(rows), net_key)

        def generator_loss(fakes: list[Array]) -> Array:
            def critic(name: str, x: Array) -> Array:
                return logits(_CRITICS[name], moved[name].variables, x)

            towards_p = self.positive_weight * softplus(-critic("d_pos", fakes[0])).mean()
            away_from_p = self.negative_weight * softplus(critic("d_neg", fakes[1])).mean()
            return towards_p + away_from_p + 2 * softplus(-critic("d_unl", jnp.concatenate(fakes))).mean()

        def classifier_loss(logits: Array) -> Array:
            fake_pos, fake_neg = jnp.split(logits, 2)
            return pi * softplus(-fake_pos).mean() + (1 - pi) * softplus(fake_neg).mean()

        g_loss, by_fakes = jax.value_and_grad(generator_loss)(fakes)
        moved["generators"] = generators.descend(update, *to_generators(by_fakes), {})
        made = (centre + radius * jnp.concatenate(fakes)).reshape(real.shape)
        moved["classifier"], c_loss = players["classifier"].minimize(self.net, update, classifier_loss, made, net_key)
        return players | moved, {"generator_loss": g_loss, "classifier_loss": c_loss}
