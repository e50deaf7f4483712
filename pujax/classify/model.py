"""A fitted PU classifier, and prediction with it."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import expit, logit

from pujax import checks
from pujax.classify.estimates import Estimates, HeldOut
from pujax.classify.labeling import Prevalence
from pujax.classify.labeling.prevalence import DOUBTS
from pujax.classify.learners import Scorer, Training
from pujax.classify.recipe import Recipe
from pujax.driver import History
from pujax.features import Encoder, as_rows, take
from pujax.features.base import thinned

Threshold = float | Literal["f_score", "balanced"] | None
_RECALL_IN_DOUBT = 2 / 3  # most, without flooding the list where positives are rare
_PART_VALUES, _PART_LOG_ROWS = 2**21, (12, 16)  # of input that are encoded at a time, within these powers of 2 rows


@dataclass(frozen=True)
class Member:
    """One learner's part of a model."""

    encoder: Encoder
    scorer: Scorer
    weight: np.ndarray  # of its score in the log-odds, for each kept seed
    seeds: np.ndarray  # which of the scorer's seeds were kept
    training: Training


@dataclass(frozen=True, repr=False)
class Model:
    """What `pujax.fit` returns. A seed's log-odds are its `intercept` plus its members' weighted scores.

    Attributes:
        members: the weightiest net first. `history`, `stopped` and `epoch` are its.
        recipe: what made it. A loaded model has none, because a recipe holds code.
        quantiles: of each column apart, from which `explain` makes up rows to compare with.
    """

    members: tuple[Member, ...]
    intercept: np.ndarray
    prevalence: Prevalence
    held_out: HeldOut
    recipe: Recipe | None = None
    quantiles: np.ndarray | None = None

    @property
    def prior(self) -> float:
        """The share of positives in the population, as given or estimated."""
        return self.prevalence.prior

    @property
    def prior_interval(self) -> tuple[float, float]:
        """A 95% interval for an estimated prior."""
        return self.prevalence.interval

    @property
    def hidden(self) -> float:
        """How many rows of U are positive, checked ones included. NaN where the data only bound it."""
        return self.prevalence.hidden

    @property
    def hidden_interval(self) -> tuple[float, float]:
        """A 95% interval for `hidden`."""
        return self.prevalence.hidden_interval

    @property
    def doubts(self) -> tuple[str, ...]:
        """Reasons to distrust the count, as sentences."""
        return tuple(DOUBTS[doubt] for doubt in self.prevalence.doubts)

    @property
    def summary(self) -> str:
        """The count with its interval and assumption, any doubts, and what was found in the rows."""
        return " ".join([self.prevalence.sentence, *self.doubts, *self.prevalence.notes])

    @property
    def voting(self) -> tuple[Member, ...]:
        """The members that have any weight."""
        return tuple(member for member in self.members if member.weight.any()) or self.members

    @property
    def separable(self) -> bool:
        """False if the held-out rows show no difference between P and U. The model is then of no use."""
        return self.prevalence.separable

    @property
    def history(self) -> History:
        """Arrays shaped (seeds, epochs), NaN after a seed stopped."""
        return self.members[0].training.history

    @property
    def stopped(self) -> tuple[str, ...]:
        """Why each seed stopped: "converged", "steps", "max_steps", "max_seconds" or "diverged". Files that
        0.2.0 or earlier saved have "unknown".
        """
        return self.members[0].training.stopped

    @property
    def diverged(self) -> np.ndarray:
        """Which seeds diverged. They are in `history` and `stopped`, and left out of everything else."""
        return self.members[0].training.diverged

    @property
    def epoch(self) -> np.ndarray:
        """The epoch, counted from 1, that each kept seed's weights come from."""
        return self.members[0].training.epoch[~self.diverged]

    @property
    def columns(self) -> dict[str, str]:
        """The columns of a table that it reads, each with "number", "date", "category" or "text"."""
        return {name: kind for member in self.voting for name, kind in member.encoder.used.items()}

    def __repr__(self) -> str:
        names, stopped = (
            " + ".join(member.training.name for member in self.voting),
            "/".join(sorted(set(self.stopped))),
        )
        doubt = "" if self.separable else ", P and U cannot be told apart"
        return f"Model({names}, seeds={len(self.intercept)}, prior={self.prior:.3f}, stopped={stopped}{doubt})"


def scores(model: Model, x: Any) -> np.ndarray:
    """Each seed's logits, shaped (seeds, n). Above zero means positive."""
    rows = as_rows("x", x)
    check_rows(model, take(rows, thinned(rows)))
    return part_scores(model, rows)


def check_rows(model: Model, sample: Any) -> None:
    """Judge an even sample of all the rows that are to be scored."""
    for member in model.voting:
        member.encoder.check("x", sample)


def part_scores(model: Model, rows: Any) -> np.ndarray:
    """`scores` without `check_rows`, for rows that come a part at a time."""
    out = np.repeat(model.intercept[:, None], rows.shape[0], 1)
    step = 1 << int(np.clip(math.log2(_PART_VALUES / max(math.prod(rows.shape[1:]), 1)), *_PART_LOG_ROWS))
    for start in range(0, rows.shape[0], step):
        part = slice(start, start + step)
        encodings: dict[int, Any] = {}  # members share encoders
        for member in model.voting:
            if (key := id(member.encoder)) not in encodings:
                encodings[key] = member.encoder.encode("x", take(rows, part))
            found = member.scorer(*encodings[key])
            out[:, part] += member.weight[:, None] * found[member.seeds]
    return out


def predict_proba(model: Model, x: Any) -> np.ndarray:
    """The chance that each new row is positive, averaged over the seeds. The default method's is calibrated."""
    return expit(scores(model, x)).mean(0)


def predict(model: Model, x: Any, *, threshold: Threshold = None, recall: float | None = None) -> np.ndarray:
    """True for each row whose probability is above a threshold.

    Args:
        threshold: a probability; "f_score" for the one that gives the best F-score; or "balanced" for the prior, which
            calls the rows that are likelier positive than average. Left out, it is ½, which gives the best accuracy,
            unless the level of the probabilities is in doubt and ½ would miss most known positives. It then falls,
            at most to the prior, until it finds two thirds of them.
        recall: use instead the threshold that finds this share of the positives.
    """
    return predict_proba(model, x) > probability_threshold(model, threshold, recall)


def predict_unlabeled(model: Model) -> np.ndarray:
    """The chance that each unlabelled training row is a hidden positive, from runs that did not train on it."""
    if np.isnan(model.held_out.unlabeled).any():
        raise ValueError("only a cross-fitted model holds out every row: fit it with folds=4")
    return model.held_out.hidden.copy()


def evaluate(model: Model, *, threshold: Threshold = None, recall: float | None = None) -> Estimates:
    """Precision, recall, F-score and AUC at a threshold of `predict`, estimated from the held-out rows.

    They are NaN if the labels cannot be a random sample of as many positives as the given prior says there are.
    """
    cut = logit(probability_threshold(model, threshold, recall))
    if "contradicted" in model.prevalence.doubts:
        return Estimates(*[math.nan] * 4)
    return model.held_out.estimates(model.prior, cut)


def probability_threshold(model: Model, threshold: Threshold = None, recall: float | None = None) -> float:
    """The probability that `predict` cuts at."""
    if recall is not None:
        if threshold not in (None, 0.5):
            raise ValueError("give threshold or recall, not both")
        return float(expit(model.held_out.recall_cut(checks.share("recall", recall))))
    if threshold is None:
        if not _half_is_no_cut(model):
            return 0.5
        return min(0.5, max(model.prior, float(expit(model.held_out.recall_cut(_RECALL_IN_DOUBT)))))
    if isinstance(threshold, str):
        checks.choice("threshold", threshold, ["f_score", "balanced"])
        return model.prior if threshold == "balanced" else float(expit(model.held_out.best_f_score_cut()))
    return checks.share("threshold", threshold)


def _half_is_no_cut(model: Model) -> bool:
    level_unknown = {"overlapping", "collapsed"} & set(model.prevalence.doubts)
    return bool(level_unknown and np.nanmedian(model.held_out.positive) < 0)
