"""Pictures of training."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pujax import checks
from pujax.plots.axes import new_axes, plain

if TYPE_CHECKING:  # a picture of a rate should not wait for JAX
    import pandas as pd

    from pujax.classify.model import Model

_AXIS_LABELS = {
    "log_likelihood": "held-out log-likelihood of the labels, above chance (nats)",
    "proxy_accuracy": "held-out score without negatives\n(accuracy if the prior is right; else it can pass 1)",
    "recall": "share of held-out positives found",
    "prior": "estimated share of positives",
    "accuracy": "test accuracy",
    "f_score": "test F-score",
    "auc": "test AUC",
}
_COLOURS, _DASHES = 10, ("-", "--", ":", "-.")  # matplotlib's cycle has ten colours; later curves differ by dashes


def learning_curves(
    model: "Model | pd.DataFrame", name: str | None = None, ax: Any = None, *, label: str | None = None
) -> Any:
    """A measure against the training step, as the mean over seeds.

    Args:
        model: a fitted model, drawn with its seeds' range. Or a table from `pujax.compare`, drawn with a standard
            error either side: each method at its chosen setting, or every row if the table has just one method.
        name: an entry of the history. Left out: test accuracy if there is one, or else what chose the epoch.
        label: for the legend, in place of the method's name; for a table, before each method's name.
    """
    ax = new_axes(ax)
    name = (_draw_model if hasattr(model, "members") else _draw_table)(ax, model, name, label)
    ax.set(xlabel="training step", ylabel=_AXIS_LABELS.get(name, plain(name.replace("_", " "))))
    ax.legend(frameon=False, fontsize="small", ncols=1 + len(ax.lines) // 7)
    return ax


def _draw_model(ax: Any, model: Any, name: str | None, label: str | None) -> str:
    if not model.history:
        raise ValueError(f"the model's main learner, {model.members[0].training.name}, has no epochs to draw")
    name = _measure(name, model.history)
    values, steps = np.ma.masked_invalid(model.history[name]), np.nanmax(model.history["step"], 0)
    _draw(ax, steps, values.mean(0), values.min(0), values.max(0), label or model.members[0].training.name)
    return name


def _draw_table(ax: Any, table: Any, name: str | None, label: str | None) -> str:
    if not hasattr(table, "attrs") or "curves" not in table.attrs:
        raise ValueError("learning_curves needs a model from pujax.fit, or a table from pujax.compare")
    curves = {(curve["method"], curve["setting"]): curve for curve in table.attrs["curves"]}
    if table.index.names != ["method", "setting"]:
        raise ValueError("the table must keep its index of method and setting: pick rows with table.loc[[method]]")
    name = _measure(name, [key for key in table.attrs["curves"][0] if f"{key}_se" in table.attrs["curves"][0]])
    several = table.index.get_level_values("method").nunique() > 1
    for row in table.index[table["chosen"]] if several and table["chosen"].any() else table.index:
        mean, error = np.array(curves[row][name], float), np.array(curves[row][f"{name}_se"], float)
        words = [label, row[0], None if several else row[1]]
        _draw(ax, curves[row]["step"], mean, mean - error, mean + error, ", ".join(filter(None, words)))
    return name


def _measure(name: str | None, known: Any) -> str:
    name = name or next((one for one in ("accuracy", "log_likelihood") if one in known), "proxy_accuracy")
    checks.choice("name", name, known)
    return name


def _draw(ax: Any, steps: Any, mean: Any, low: Any, high: Any, label: str) -> None:
    dashes = _DASHES[len(ax.lines) // _COLOURS % len(_DASHES)]
    (line,) = ax.plot(steps, mean, dashes, marker="o" if len(steps) == 1 else None, label=plain(label))
    ax.fill_between(steps, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
