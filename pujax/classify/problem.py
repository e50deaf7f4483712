"""One fit's rows, with all that is known of them, and the folds that follow from it."""

from typing import NamedTuple, Self

import numpy as np

from pujax.classify.grouping import Grouping, purity
from pujax.classify.labeling import Observed
from pujax.classify.records import Records
from pujax.data import Sampling, Split
from pujax.features import Source
from pujax.features.ramps import RampEncoder

# Among rows that were checked, every positive is known, and not just the usual third or so. A negative that is known
# therefore weighs about three times what an unlabelled row does.
_KNOWN_NEGATIVE_WEIGHT = 3.0


class Problem(NamedTuple):
    """The source's unlabelled rows end with the known negatives, if there are any."""

    source: Source
    observed: Observed
    n_unlabeled: int
    grouping: Grouping
    bias: RampEncoder | None

    @classmethod
    def of(cls, source: Source, records: Records, grouping: Grouping, sampling: Sampling) -> Self:
        first, count = records.n_positive, len(records.outcome)
        labeled, in_u = np.arange(count) < first, np.arange(count) < first + records.n_unlabeled
        twin = np.zeros(count, bool)
        if grouping.twins is not None:
            twin[first:] = grouping.twins >= 0
        weight = np.ones(count) if records.weight is None else records.weight
        worth = weight * weight[labeled].sum() / np.sum(weight[labeled] ** 2)
        if grouping.groups is not None:
            worth[~twin] *= purity.row_weights(grouping.groups[~twin], first)
        population = weight * (~twin if sampling == "single" else in_u & ~labeled)
        bias, design = None, None
        if records.bias is not None:
            bias = RampEncoder.fit(Source(*records.bias))
            design = np.concatenate([bias.encode("the bias columns", x)[0] for x in records.bias])
        outcome = np.where(twin, 1.0, records.outcome)
        observed = Observed(labeled, in_u & ~twin, outcome, weight, worth, population, design)
        return cls(source, observed, records.n_unlabeled, grouping, bias)

    @property
    def in_unlabeled(self) -> slice:
        first = self.source.positive.shape[0]
        return slice(first, first + self.n_unlabeled)

    def split(self, folds: int) -> Split:
        """Checked positives are trained on as P is. Rows of U that repeat one of P are not trained on."""
        observed, groups, first = self.observed, self.grouping.groups, self.source.positive.shape[0]
        twin = ~observed.pooled & (observed.outcome == 1)
        weights = observed.worth * ~twin * np.where(observed.outcome == 0, _KNOWN_NEGATIVE_WEIGHT, 1)
        targets = observed.labeled | (observed.outcome == 1)
        is_plain = not np.ptp(weights) and not targets[first:].any()
        if groups is None and not is_plain:
            groups = np.arange(len(weights))
        split = Split.create(first, len(weights) - first, "single", folds, groups)
        split = split._replace(labeled_share=observed.labeled_share)
        return split if is_plain else split._replace(targets=targets, weights=weights / weights[:first].max())
