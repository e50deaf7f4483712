"""Pictures of training."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pujax import checks
from pujax.plots.axes import new_axes

if TYPE_CHECKING:  # a picture of a rate should not wait for JAX
    from pujax.classify.model import Model


def learning_curves(model: "Model", name: str | None = None, ax: Any = None) -> Any:
    """The seeds' mean and range of an entry of the history: by default, the one that chose the epoch."""
    name = name or ("log_likelihood" if "log_likelihood" in model.history else "proxy_accuracy")
    checks.choice("name", name, model.history)
    ax, values = new_axes(ax), np.ma.masked_invalid(model.history[name])
    steps = np.nanmax(model.history["step"], 0)
    (line,) = ax.plot(steps, values.mean(0))
    ax.fill_between(steps, values.min(0), values.max(0), color=line.get_color(), alpha=0.25, linewidth=0)
    ax.set(xlabel="step", ylabel=name.replace("_", " "))
    return ax
