"""Non-negative PU risk (Kiryo et al., NeurIPS 2017), and its form for biased labelling (Kato et al., ICLR 2019)."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from pujax.methods.base import static
from pujax.methods.upu import UPU, Surrogate
from pujax.prior import cut_at_share


class NNPU(UPU):
    """uPU, but a batch whose negative risk falls below −β takes a step up that risk alone, scaled by γ."""

    beta: ArrayLike = 0.0
    gamma: ArrayLike = 1.0

    def loss(self, pos: Array, unl: Array, labeled_share: ArrayLike) -> Array:
        positive, negative = self.risks(pos, unl, labeled_share)
        return jnp.where(negative + self.beta >= 0, positive + negative, -negative * self.gamma)


class NNPUSB(NNPU):
    """nnPU with the logistic loss, cut where the prior's share of the population scores higher.

    Labelling that favours the clearest positives distorts the scores but keeps their order.
    """

    surrogate: Surrogate = static("logistic")

    def threshold(self, pos: Array, unl: Array, labeled_share: ArrayLike) -> ArrayLike:
        return cut_at_share(pos, unl, self.pi, labeled_share)
