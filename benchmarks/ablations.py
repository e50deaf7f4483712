"""The default with one ingredient taken away or added, as options of `pujax.fit`."""

import jax
import optax
from jax.nn import softplus

from pujax import objectives
from pujax.methods import Bounded, Tandem
from pujax.methods.player import Player
from pujax.nets import MLP, TableNet

IMAGE = {"net": MLP((256, 128), input_dropout=0.4), "horizon": 0.2}
TABLE = {"net": TableNet(5), "learning_rate": 2e-3, "weight_decay": 2e-3}


class Untrimmed(Tandem):
    def discriminator_loss(self, pos, unl, share):
        return softplus(-pos).mean() + softplus(unl).mean()


class Adversarial(Tandem):
    """D also ascends the adversarial term of PAN against C."""

    lam: float = 2e-3

    def step(self, key, players, batches):
        batch_key, _, d_key, _ = jax.random.split(key, 4)
        unl, d = batches.draw(batch_key)[batches.size :], players["discriminator"]
        c_unl = self.score(players["student"].variables, unl)

        def term(params):
            return -self.lam * objectives.bounded_adversarial(d.forward(self.net, params, unl, d_key)[0], c_unl, 0.01)

        # Adding the term's gradient to D's own is the same as adding the term to D's loss.
        extra = jax.grad(term)(d.params)

        class Pushed(Player):
            def descend(self, optimizer, grads, statistics):
                return d.descend(optimizer, optax.tree.add(grads, extra), statistics)

        return super().step(key, players | {"discriminator": Pushed(d.params, d.statistics, d.opt_state)}, batches)


class Unbounded(Bounded):
    def loss(self, pos, unl, share):
        offset = jax.scipy.special.logit(share)
        return softplus(offset - pos).mean() + softplus(unl - offset).mean()


IMAGES = {
    "default": {},
    "no trimming of U": {"method": Untrimmed(**IMAGE)},
    "no blending": {"method": Tandem(**IMAGE, mixing=0.0)},
    "no averaging": {"method": Tandem(**IMAGE | {"horizon": 0.0})},
    "one player (Bounded)": {"method": Bounded(**IMAGE)},
    "with the adversarial term": {"method": Adversarial(**IMAGE)},
}
TABLES = {
    "default": {},
    "no ramps": {"net": TableNet(0)},
    "no bound": {"method": Unbounded(**TABLE)},
    "no averaging": {"method": Bounded(**TABLE, horizon=0.0)},
    "two players (Tandem)": {"method": Tandem(**TABLE)},
}
TEXT = {
    "default": {},
    "no topics": {"scale": False},
    "no topics, and Adam": {"method": Bounded(net=MLP(()), learning_rate=1e-2)},
}
