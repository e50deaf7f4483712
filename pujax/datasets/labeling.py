"""Making a PU problem from labelled rows."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from pujax import checks
from pujax.data import Sampling


class PUSample(NamedTuple):
    """Row numbers: train on `x[sample.positive]` and `x[sample.unlabeled]`."""

    positive: np.ndarray
    unlabeled: np.ndarray


def hide_labels(
    y: Any, labeled: int | float, *, sampling: Sampling = "single", propensity: Any = None, seed: int = 0
) -> PUSample:
    """Choose which positives keep their label.

    Args:
        y: True or 1 for each positive row.
        labeled: how many positives keep their label (an int), or what share of them (a float).
        sampling: "single" leaves the other rows unlabelled, and "case-control" all of them.
        propensity: for biased labelling, a weight for each row; heavier positives are likelier to be chosen.

    >>> sample = hide_labels([1, 1, 1, 1, 0, 0], 0.5)
    >>> len(sample.positive), len(sample.unlabeled)
    (2, 4)
    """
    checks.choice("sampling", sampling, ("single", "case-control"))
    rows, candidates = np.arange(len(y)), np.flatnonzero(np.asarray(y) == 1)
    count = int(labeled) if isinstance(labeled, Integral) else round(checks.share("labeled", labeled) * len(candidates))
    if not 1 <= count <= len(candidates):
        raise ValueError(f"cannot label {count} rows: y has {len(candidates)} positives")
    weights = None if propensity is None else np.asarray(propensity, float)[candidates]
    chances = None if weights is None else weights / weights.sum()
    chosen = np.sort(np.random.default_rng(seed).choice(candidates, count, replace=False, p=chances))
    return PUSample(chosen, np.delete(rows, chosen) if sampling == "single" else rows)
