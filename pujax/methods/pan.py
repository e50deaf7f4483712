"""Predictive adversary networks (Hu et al., AAAI 2021)."""

from functools import partial
from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.lax import stop_gradient
from jax.typing import ArrayLike

from pujax import checks, objectives
from pujax.backend import bits
from pujax.backend.adam import adam
from pujax.data import Batches
from pujax.methods.base import Info, Method, Players, static
from pujax.methods.player import Optimizer, Player, with_decay


class PAN(Method):
    """A discriminator D tells P from U, and the classifier C learns to agree with it. No prior is needed.

    The defaults are the authors' released form, in which both players move after one forward pass.
    `PAN(objective="printed", discriminator_steps=1)` is Algorithm 1 as printed, which collapses.

    Attributes:
        net, optimizer, weight_decay: C's. `discriminator` and `discriminator_optimizer` default to them.
        lam: the weight of the adversarial term for D. It is C's whole loss, so C takes it unweighted.
        eps: added inside the released objective's logarithms.
        term_iii: False drops term III, for the paper's ablation.
        discriminator_steps: k. If given, D takes k steps and then C takes one, each on a fresh batch.
    """

    optimizer: Optimizer = static(partial(adam, b1=0.5))
    weight_decay: ArrayLike = 1e-3
    discriminator: nn.Module | None = static(None)
    discriminator_optimizer: Optimizer | None = static(None)
    discriminator_weight_decay: ArrayLike = 1e-3
    lam: ArrayLike = 2e-3
    eps: ArrayLike = 0.01
    objective: Literal["released", "printed"] = static("released")
    term_iii: bool = static(True)
    discriminator_steps: int | None = static(None)

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("objective", self.objective, ("released", "printed"))
        if self.discriminator_steps is not None:
            checks.count("discriminator_steps", self.discriminator_steps)

    def init(self, key: Array, batches: Batches) -> Players:
        keys, x = bits.split(key), batches.example
        roles = self._roles.items()
        return {name: Player.create(k, net, x, update) for k, (name, (net, update)) in zip(keys, roles, strict=True)}

    def step(self, key: Array, players: Players, batches: Batches) -> tuple[Players, Info]:
        if self.discriminator_steps is None:
            return self._move(("discriminator", "classifier"), players, key, batches)
        keys = bits.split(key, self.discriminator_steps + 1)
        players, _ = jax.lax.scan(partial(self._move, ("discriminator",), batches=batches), players, keys[1:])
        return self._move(("classifier",), players, keys[0], batches)

    @property
    def _roles(self) -> dict[str, tuple[nn.Module, optax.GradientTransformation]]:
        optimizer = self.discriminator_optimizer or self.optimizer
        update = with_decay(optimizer, self.learning_rate, self.discriminator_weight_decay)
        return {
            "discriminator": (self.discriminator or self.net, update),
            "classifier": (self.net, self.classifier_update),
        }

    def _move(self, movers: tuple[str, ...], players: Players, key: Array, batches: Batches) -> tuple[Players, Info]:
        """Play one batch, and update the players named in `movers`."""
        batch_key, *net_keys = bits.split(key, 3)
        x = batches.draw(batch_key)
        inputs = {"discriminator": x, "classifier": x[batches.size :]}
        roles = self._roles

        def losses(params: dict[str, Any]) -> tuple[Array, tuple[Info, dict[str, Any]]]:
            out, statistics = {}, {}
            for net_key, (name, (net, _)) in zip(net_keys, roles.items(), strict=True):
                out[name], statistics[name] = players[name].forward(net, params[name], inputs[name], net_key)
            d_pos, d_unl = jnp.split(out["discriminator"], 2)
            fit = self._likelihood(d_pos, d_unl)
            d_loss = -fit - self.lam * self._adversarial(d_unl, stop_gradient(out["classifier"]))
            c_loss = self._adversarial(stop_gradient(d_unl), out["classifier"])
            return d_loss + c_loss, ({"discriminator_loss": d_loss, "classifier_loss": c_loss}, statistics)

        grads, (info, statistics) = jax.grad(losses, has_aux=True)({name: players[name].params for name in roles})
        moved = {name: players[name].descend(roles[name][1], grads[name], statistics[name]) for name in movers}
        return players | moved, info

    def _likelihood(self, d_pos: Array, d_unl: Array) -> Array:
        if self.objective == "printed":
            return objectives.likelihood(d_pos, d_unl)
        return objectives.hinged_likelihood(d_pos, d_unl, self.eps)

    def _adversarial(self, d_unl: Array, c_unl: Array) -> Array:
        if self.objective == "printed":
            return objectives.adversarial(d_unl, c_unl, self.term_iii)
        return objectives.bounded_adversarial(d_unl, c_unl, self.eps, self.term_iii)
