"""Pictures of a fitted classifier."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from pujax.plots.axes import new_axes

if TYPE_CHECKING:  # a picture of a rate should not wait for JAX
    from pujax.classify.model import Model


def score_distributions(model: "Model", ax: Any = None) -> Any:
    """Held-out probabilities of P and of U, as shares of each. Hidden positives are U's copy of P's shape."""
    ax = new_axes(ax)
    for logits, label in zip(model.held_out.known, ("labelled positive", "unlabelled"), strict=True):
        counts, edges = np.histogram(expit(logits), 25, (0, 1))
        ax.stairs(counts / len(logits), edges, fill=True, alpha=0.55, label=f"{label} ({len(logits):,})")
    ax.set(xlabel="held-out probability of being positive", ylabel="share of the set")
    ax.legend(frameon=False)
    return ax
