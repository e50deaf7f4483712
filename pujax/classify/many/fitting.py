"""`pujax.fit_many`: check the input, pool the rows, fit the shared learners and make each set's model."""

import dataclasses
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import scipy.sparse

from pujax import checks
from pujax.classify.learners.host import flat
from pujax.classify.many.forest import fit_forest
from pujax.classify.many.linear import fit_linear
from pujax.classify.many.models import models_of
from pujax.classify.many.net import fit_net
from pujax.classify.many.pool import Pool
from pujax.classify.many.shared import Shared
from pujax.classify.model import Model
from pujax.data import Sampling
from pujax.features import (
    ComponentEncoder,
    Encoder,
    PixelEncoder,
    Source,
    SparseEncoder,
    SparseTableEncoder,
    TopicEncoder,
    as_rows,
    encoders_for,
    offered,
)
from pujax.features.encoded import encoded
from pujax.features.kinds import named

FEWEST_ROWS = 2  # of a set: one to hold out, and one to learn from meanwhile
_FEWEST_OTHERS = 5
_MOST_SCORES = 2**28  # sets × rows. Each model keeps its held-out scores, and these then take about 5 GB.
_IN_PLACE_OF: dict[type[Encoder], type[Encoder]] = {
    SparseEncoder: TopicEncoder,
    SparseTableEncoder: TopicEncoder,
    PixelEncoder: ComponentEncoder,
}
DENSE_LEARNERS = fit_net, fit_forest
_NAMES_SHOWN = 8

Name = TypeVar("Name")


def fit_many(
    positives: Mapping[Name, Any],
    unlabeled: Any = None,
    *,
    groups: str | None = None,
    pretrained: str | Path | None = None,
    sampling: Sampling = "single",
    key: Any = 0,
) -> dict[Name, Model]:
    """Learn a classifier for each of many positive sets, from features that they share.

    Args:
        positives: each set's rows by its name, in any form that `fit` takes. A row may be in several sets.
        unlabeled: the rest of the pool, or all of it. Left out, the other sets' rows are each set's background. That
            cancels a bias in where rows were recorded, if the sets share it, but nothing can then be counted.
        groups: a column's name: rows that belong together, and are held out together.
        pretrained: a hub name or a folder: a frozen encoder for the texts or images.
        sampling: "single" if the sets and `unlabeled` together are the population, so that each set is told from all
            of them, or "case-control" if `unlabeled` is itself a sample of it, and the only background.
        key: an int or a JAX key.

    Returns:
        Each set's model by its name.
    """
    checks.choice("sampling", sampling, ("single", "case-control"))
    random, (sets, unlabeled) = np.random.default_rng(checks.seed(key)), _checked(positives, unlabeled)
    if groups is not None and not (isinstance(groups, str) and groups.strip() in list(getattr(sets[0], "columns", ()))):
        raise ValueError(f"groups must be the name of a column of the sets' tables, not {groups!r}")
    if unlabeled is None and sampling != "single":
        raise ValueError("sampling='case-control' says that unlabeled is a sample of the population, but there is none")
    pool = Pool.of(sets, unlabeled, groups and groups.strip(), sampling, random)
    _check_pool(pool, list(positives))

    source = dataclasses.replace(pool.source, pretrained=None if pretrained is None else str(pretrained))
    parts = list(_learned(source, pool, random))
    models = dict(zip(positives, models_of(parts, pool, sampling, random), strict=True))
    if useless := [name for name, model in models.items() if not model.separable]:
        shown = str(useless[:_NAMES_SHOWN])[1:-1] + (", ..." if len(useless) > _NAMES_SHOWN else "")
        warnings.warn(
            f"{len(useless)} of {len(models)} sets cannot be told from the background by their held-out rows, "
            f"so their models may be of no use: {shown}",
            stacklevel=2,
        )
    return models


def _learned(source: Source, pool: Pool, random: np.random.Generator) -> Iterator[tuple[Encoder, Shared]]:
    for encoder in offered([_IN_PLACE_OF.get(one, one) for one in encoders_for(source)], source):
        halves = encoded(source, type(encoder))[:2]
        if scipy.sparse.issparse(halves[0]):
            yield encoder, fit_linear(scipy.sparse.vstack(halves, "csr"), pool, random)
        else:
            rows = flat(np.concatenate(halves, dtype=np.float32))
            yield from ((encoder, learner(rows, pool, random)) for learner in DENSE_LEARNERS)


def _checked(positives: Any, unlabeled: Any) -> tuple[list[Any], Any]:
    """The sets and U, as rows of one form."""
    if not isinstance(positives, Mapping) or not positives:
        raise ValueError("positives must be a dict, not empty, from each set's name to its rows")
    if unlabeled is None and len(positives) < 2:
        raise ValueError("without unlabeled, the other sets are the background, so at least two sets are needed")
    given = [(f"the set {name!r}", x, FEWEST_ROWS) for name, x in positives.items()]
    given += [] if unlabeled is None else [("unlabeled", unlabeled, _FEWEST_OTHERS)]
    parts: list[Any] = []
    for name, x, fewest in given:
        rows = as_rows(name, x)
        if rows.shape[0] < fewest:
            raise ValueError(f"{name} needs at least {fewest} rows, because some are held out, but has {rows.shape[0]}")
        parts.append(named(name, rows) if isinstance(rows, pd.DataFrame) else rows)
        _check_alike(given[0][0], parts[0], name, parts[-1])
    return (parts, None) if unlabeled is None else (parts[:-1], parts[-1])


def _check_alike(first_name: str, first: Any, name: str, rows: Any) -> None:
    if (is_table := isinstance(rows, pd.DataFrame)) != isinstance(first, pd.DataFrame):
        raise ValueError(f"{first_name} and {name} must both be tables or texts, or both be arrays")
    if is_table and (odd := sorted(set(rows) ^ set(first))):
        raise ValueError(f"{first_name} and {name} must have the same columns, but only one has {odd}")
    if rows.shape[1:] != first.shape[1:]:
        raise ValueError(f"{first_name} has rows of shape {first.shape[1:]}, but {name} has {rows.shape[1:]}")


def _check_pool(pool: Pool, names: list[Any]) -> None:
    if len(names) * (count := len(pool.folds)) > _MOST_SCORES:
        raise ValueError(
            f"{len(names):,} sets × {count:,} rows is past the limit of {_MOST_SCORES:,} held-out scores; "
            "fit fewer sets at a time, or give a sample of unlabeled"
        )
    for name, members in zip(names, pool.members, strict=True):
        if (others := pool.n_background - np.sum(members < pool.n_background)) < _FEWEST_OTHERS:
            raise ValueError(f"the set {name!r} needs at least {_FEWEST_OTHERS} rows outside it, but has {others}")
    if len(np.unique(pool.folds[np.concatenate(pool.members)])) < 2 or not np.ptp(pool.folds[: pool.n_background]):
        raise ValueError("the rows of the sets, or of the background, are all one group or copies of one row")
