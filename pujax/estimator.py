"""A scikit-learn estimator over `pujax.fit`."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

import pujax
from pujax.classify.model import Threshold, probability_threshold
from pujax.features import as_rows, is_texts, take


class PUClassifier(ClassifierMixin, BaseEstimator):
    """Learns from y that is 1 or True for labelled positives, and 0, -1 or False for unlabelled rows.

    `predict` returns the first of those for a positive and the second for a negative. The parameters are those of
    `pujax.fit` and `pujax.predict`, with `random_state` for `key`.

    Attributes:
        model_: the `pujax.Model`.
        prior_: the share of positives in the population.
    """

    def __init__(
        self,
        method: Any = None,
        *,
        net: Any = None,
        pretrained: str | None = None,
        augment: Any = None,
        bias: Any = None,
        recipe: Any = None,
        folds: int | None = None,
        seeds: int | None = None,
        steps: int | None = None,
        max_seconds: float | None = None,
        precision: str | None = None,
        batch_size: int | None = None,
        prior: float | None = None,
        sampling: str = "single",
        threshold: Threshold = None,
        recall: float | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.method = method
        self.net = net
        self.pretrained = pretrained
        self.augment = augment
        self.bias = bias
        self.recipe = recipe
        self.folds = folds
        self.seeds = seeds
        self.steps = steps
        self.max_seconds = max_seconds
        self.precision = precision
        self.batch_size = batch_size
        self.prior = prior
        self.sampling = sampling
        self.threshold = threshold
        self.recall = recall
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, checked: Any = None, negative: Any = None
    ) -> Self:
        """Each option has a value for every row of X, and can come through scikit-learn's metadata routing.

        `negative` is True for a known negative. `checked` is read only on the unlabelled rows.
        """
        if y is None:
            raise ValueError("PUClassifier requires y to be passed, but the target y is None")
        rows, y = self._rows(X, reset=True), column_or_1d(y, warn=True)
        check_consistent_length(rows, y)
        if (kind := type_of_target(y, "y", raise_unknown=True)) != "binary":
            advice = " If one of 0 and -1 marks known negatives, pass y == 1, and negative=(y == that value)."
            is_ambiguous = set(y.tolist()) == {1, 0, -1}
            raise ValueError(f"Only binary classification is supported. y is {kind}.{advice if is_ambiguous else ''}")
        self.classes_ = np.unique(y)
        if len(self.classes_) != 2:
            raise ValueError("y holds only one class: it needs both labelled positives and unlabelled rows")
        if y.dtype.kind in "US" or isinstance(y[0], str):
            raise ValueError(f"y must be 1 or True for a labelled positive, not words such as {self.classes_.tolist()}")
        options = self.get_params(deep=False)
        del options["threshold"], options["recall"]
        key = check_random_state(options.pop("random_state")).randint(2**31)
        labeled = y == self.classes_[1]
        cleared = np.zeros(len(y), bool) if negative is None else _by_row("negative", negative, y).astype(bool)
        if (labeled & cleared).any():
            raise ValueError("a row cannot be both a labelled positive and a known negative")
        unlabeled = ~(labeled | cleared)
        sets = (labeled, unlabeled, cleared)[: 3 if cleared.any() else 2]
        for option, (name, values) in {
            "weights": ("sample_weight", sample_weight),
            "groups": ("groups", groups),
        }.items():
            if values is not None:
                options[option] = [_by_row(name, values, y)[own] for own in sets]
        options["checked"] = None if checked is None else _by_row("checked", checked, y)[unlabeled]
        options["negative"] = take(rows, cleared) if cleared.any() else None
        self.model_ = pujax.fit(take(rows, labeled), take(rows, unlabeled), key=key, **options)
        self.prior_, self.labeled_, self.unlabeled_ = self.model_.prior, labeled, unlabeled
        probability_threshold(self.model_, self.threshold, self.recall)  # a bad one fails here, not at `predict`
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        positive = pujax.predict_proba(self.model_, self._rows(X)).astype(float)
        return np.stack([1 - positive, positive], 1)

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        called = pujax.predict(self.model_, self._rows(X), threshold=self.threshold, recall=self.recall)
        return self.classes_[called.astype(int)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Recall on the labelled rows less the share of the others called positive.

        It ranks classifiers as balanced accuracy would, needs no prior, and is 0 for one that calls every row alike.
        """
        called, labeled = self.predict(X) == self.classes_[1], column_or_1d(y) == self.classes_[1]
        if labeled.all() or not labeled.any():
            raise ValueError("scoring needs both labelled positives and unlabelled rows")
        weight = np.ones(len(labeled)) if sample_weight is None else np.asarray(sample_weight)
        recall, others = (np.average(called[rows], weights=weight[rows]) for rows in (labeled, ~labeled))
        return float(recall - others)

    @property
    def out_of_fold_(self) -> np.ndarray:
        """For each training row, the chance that it is positive: 1 or 0 if known, or by `pujax.predict_unlabeled`."""
        chances = self.labeled_.astype(float)
        chances[self.unlabeled_] = pujax.predict_unlabeled(self.model_)
        return chances

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True  # measured against y, which is not the truth
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _rows(self, X: Any, reset: bool = False) -> Any:
        if np.ma.is_masked(X) or hasattr(X, "to_pandas"):  # scikit-learn would drop the mask, or the columns' types
            X = as_rows("X", X)
        if not isinstance(X, pd.DataFrame) and not is_texts(X):
            return validate_data(
                self, X, reset=reset, accept_sparse="csr", allow_nd=True, ensure_all_finite="allow-nan"
            )
        if reset:  # later, pujax matches columns by name itself
            validate_data(self, as_rows("X", X), skip_check_array=True)
        return as_rows("X", X)


def _by_row(name: str, values: Any, y: np.ndarray) -> np.ndarray:
    if (array := np.asarray(values)).shape != y.shape:
        raise ValueError(f"{name} must hold a value for each of the {len(y)} rows, not shape {array.shape}")
    return array
