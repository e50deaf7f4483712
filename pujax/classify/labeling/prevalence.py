"""How many positives are hidden, on what assumption, and with what doubts."""

import math
from dataclasses import dataclass
from typing import Literal

Basis = Literal["random", "columns", "checked", "given"]
_ASSUMPTIONS: dict[Basis, str] = {
    "random": "if every positive had the same chance of being known",
    "columns": "if a positive's chance of being known depended only on the bias columns",
    "checked": "by the rows that were checked, however the known ones were found",
    "given": "by the prior that was given",
}
DOUBTS = {
    "inseparable": "The labelled and unlabelled rows cannot be told apart, so the model is of no use.",
    "collapsed": (
        "Nearly all rows that look like the known positives are known already. Either few are hidden, or the hidden "
        "ones look different, as happens when the likeliest rows were checked and then marked as known."
    ),
    "misfit": "The labels do not look random: the plainest cases seem likelier known. The interval allows for that.",
    "contradicted": (
        "The labels do not look like a random sample of so many positives, so precision and recall cannot be estimated "
        "without the columns that bias them, or a checked sample."
    ),
    "overlapping": (
        "The classes overlap too much, for so few labels, to do more than bound the count. Use the probabilities to "
        "rank rows; a prior or a checked sample would fix their level."
    ),
}


@dataclass(frozen=True)
class Prevalence:
    """What the labelling model concluded. Intervals are at 95%.

    Attributes:
        separable: False if the scores do not tell P from U.
        hidden: how many rows of U are positive. NaN where the data only bound it.
        hidden_if_biased: the same, had a doubtful case been half as likely to be known as a plain one.
        doubts: keys of `DOUBTS`.
        notes: sentences on what was found in the rows.
        identifier: a column that was found to name the groups.
    """

    prior: float
    interval: tuple[float, float]
    separable: bool
    hidden: float
    hidden_interval: tuple[float, float]
    hidden_if_biased: float
    basis: Basis
    doubts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    identifier: str | None = None

    @property
    def sentence(self) -> str:
        """The count with its interval and its assumption."""
        low, high = math.floor(self.hidden_interval[0]), math.ceil(self.hidden_interval[1])
        assumption = _ASSUMPTIONS[self.basis]
        if {"collapsed", "inseparable"} & set(self.doubts):
            return f"At least {low:,} hidden positives. The data set no upper limit."
        if math.isnan(self.hidden):
            return f"From {low:,} to {high:,} hidden positives (95% interval), {assumption}."
        if self.basis == "given":
            return f"About {self.hidden:,.0f} hidden positives, {assumption}."
        text = f"About {self.hidden:,.0f} hidden positives (95% interval {low:,} to {high:,}), {assumption}."
        if math.isnan(self.hidden_if_biased):
            return text
        supposing = "If the plainest cases were twice as likely to be known as the faintest"
        return f"{text} {supposing}, about {self.hidden_if_biased:,.0f}."
