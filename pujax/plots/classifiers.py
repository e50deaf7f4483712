"""Pictures of a fitted classifier."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from pujax import checks
from pujax.plots.axes import legend, new_axes, plain, swatch

if TYPE_CHECKING:  # a picture of a rate should not wait for JAX
    import pandas as pd

    from pujax.classify.model import Model

_DRAWN_POINTS = 400
_SHOWN_FINDS = 0.95  # of all; the curve is flat from there on
_LONGEST_LABEL = 36


def score_distributions(model: "Model", ax: Any = None) -> Any:
    """Held-out probabilities of P and of U, as shares of each. Hidden positives are U's copy of P's shape."""
    ax = new_axes(ax)
    for logits, label in zip(model.held_out.known, ("labelled positive", "unlabelled"), strict=True):
        counts, edges = np.histogram(expit(logits), 25, (0, 1))
        shares = 100 * counts / len(logits)
        legend(ax, [ax.stairs(shares, edges, fill=True, alpha=0.55, label=f"{label} ({len(logits):,})")])
    ax.set(xlabel="held-out probability of being positive", ylabel="% of the set's rows", xlim=(0, 1))
    return ax


def finds(model: "Model", ax: Any = None, *, label: str | None = None) -> Any:
    """The hidden positives that checking the likeliest rows is expected to find, against the number checked."""
    from pujax.classify.reasons.finds import expected_finds

    ax, table = new_axes(ax), expected_finds(model)
    if table.empty:
        raise ValueError("every unlabelled row has been checked, so there is nothing left to find")
    table = table.iloc[: 1 + np.searchsorted(table.high, _SHOWN_FINDS * table.high.iloc[-1])]
    table = table.iloc[:: 1 + len(table) // _DRAWN_POINTS]
    (line,) = ax.plot(table.expected, label=plain(label or "likeliest first"))
    ax.fill_between(table.index, table.low, table.high, color=line.get_color(), alpha=0.25, linewidth=0)
    if table.expected.notna().all():
        legend(ax, [line, *ax.plot(table.at_random, "--", color="0.5", label="at random")])
    legend(ax, [swatch("count's interval", color=line.get_color(), alpha=0.25, linewidth=0)])
    ax.set(xlabel="unlabelled rows checked", ylabel="hidden positives found")
    ax.set(xlim=(0, ax.dataLim.x1), ylim=(0, 1.05 * ax.dataLim.y1))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:,.10g}")
    return ax


def importances(importance: "pd.Series", ax: Any = None, *, top: int = 12) -> Any:
    """Bars for the `top` largest entries of what `pujax.importance` returns."""
    is_words = importance.index.nlevels > 1
    shown = _largest(importance.droplevel(0) if is_words else importance, top)
    meaning = (
        "mean part of the log-odds, in texts with the word" if is_words else "mean size of its part of the log-odds"
    )
    return _bars(shown.sort_values(ascending=False), meaning, ax)


def reasons(parts: "pd.Series", row: "pd.Series | None" = None, ax: Any = None, *, top: int = 12) -> Any:
    """Bars for one row of `pujax.explain`, with the smaller parts added up. `row` gives the values to name."""
    if parts.ndim != 1:
        raise ValueError("parts must be one row of pujax.explain, such as explain(model, x).iloc[0]")
    parts = parts[parts != 0]
    shown = _largest(parts, top).sort_values(ascending=False)
    rest = parts.drop(shown.index)
    if row is not None:
        shown = shown.rename(
            lambda name: f"{name} = {row[name]:.6g}" if isinstance(row[name], float) else f"{name} = {row[name]}"
        )
    if len(rest):
        shown[f"the other {len(rest):,}"] = rest.sum()
    return _bars(shown, "part of the log-odds, against an average row", ax)


def _largest(values: "pd.Series", top: int) -> "pd.Series":
    return values.astype(float).iloc[np.argsort(-np.abs(values.to_numpy(float)))[: checks.count("top", top)]]


def _bars(values: "pd.Series", meaning: str, ax: Any) -> Any:
    ax, names = new_axes(ax), [" ".join(str(name).split()) for name in values.index]
    labels = [plain(name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…") for name in names]
    ax.barh(range(len(values)), values, color=np.where(values < 0, "C1", "C0"), tick_label=labels)
    ax.axvline(0, color="0.5", linewidth=0.8)
    ax.set(xlabel=meaning, ylim=(len(values) - 0.4, -0.6))
    return ax
