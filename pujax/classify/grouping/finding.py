"""The groups that a fit keeps whole, as the user gave them or as the rows show them."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from pujax.classify.grouping import keys, purity
from pujax.classify.grouping.hashing import equal_rows
from pujax.classify.grouping.near import near_copies
from pujax.classify.grouping.overlap import twins_in_unlabeled
from pujax.classify.records import Records, withholding
from pujax.features import Encoder, Source
from pujax.features.base import thinned
from pujax.features.encoded import encoded
from pujax.features.kinds import KINDS, column_kinds, named

_MOST_LISTED = 5  # columns that a note names
_WIDEST_TABLE = 100  # an array with more columns is searched for whole copies only
_LARGEST_SET = 64, 0.01  # rows, or this share of all. A larger set that is not wholly labelled is just a common value.


class Grouping(NamedTuple):
    """Rows are numbered through P and then through U."""

    groups: np.ndarray | None = None  # each row's, from 0; None if every row stands alone
    basis: str = ""  # what they were told by, in words
    column: str | None = None  # an identifier, which is then no feature
    twins: np.ndarray | None = None  # for each row of U, the row of P that it repeats, or -1

    def notes(self) -> list[str]:
        """What was done about it, as sentences."""
        said = []
        if self.twins is not None:
            said.append(f"{np.sum(self.twins >= 0):,} unlabelled rows repeat a labelled one, and count as positives.")
        if self.groups is not None and self.basis:
            said.append(
                f"{len(self.groups):,} rows form {self.groups.max() + 1:,} groups ({self.basis}), each kept whole."
            )
        return said


def by_cells(source: Source, records: Records, seek: bool) -> tuple[Source, Grouping]:
    """The user's groups, or else any that the cells show, and the source without their identifier."""
    found = _found_in_cells(source, records.n_unlabeled) if seek and not _is_on_disk(source) else Grouping()
    if found.column is not None:
        source = dataclasses.replace(
            source, positive=withholding(source.positive, {found.column: "it names the groups"})
        )
    return source, found if records.groups is None else _grouped(records.groups, "as given", found)._replace(
        column=found.column
    )


def by_encoding(source: Source, encoder: Encoder, found: Grouping) -> Grouping:
    """Near copies among the encoded rows, for where the cells showed no groups."""
    if encoder.kind == "tokens" or _is_on_disk(source):
        return found
    positive, unlabeled, _ = encoded(source, type(encoder))
    n_positive, stays = positive.shape[0], slice(None) if found.twins is None else found.twins < 0
    if (sets := near_copies(positive, unlabeled[stays])) is None or not purity.labeled_as_one(sets, n_positive):
        return found
    labels = np.zeros(n_positive + unlabeled.shape[0], int)
    labels[:n_positive], labels[n_positive:][stays] = sets[:n_positive], sets[n_positive:]
    return _grouped(_without_common_values(labels, n_positive), "near copies", found)


def _is_on_disk(source: Source) -> bool:
    """Such rows are not read through just to look for copies."""
    return isinstance(source.unlabeled, np.memmap)


def _grouped(labels: pd.Series, basis: str, found: Grouping) -> Grouping:
    """Rows with one label form a group. A row of U that repeats one of P joins its group."""
    groups = keys.codes_of(labels)
    if found.twins is not None:
        rows = np.flatnonzero(found.twins >= 0)
        groups[len(groups) - len(found.twins) + rows] = groups[found.twins[rows]]
    return Grouping(pd.factorize(groups)[0], basis, None, found.twins)


def _found_in_cells(source: Source, n_unlabeled: int) -> Grouping:
    """Rows that are equal in every column, in an identifier, or in all but the columns that vary within a group."""
    positive, unlabeled, n_positive = source.positive, source.unlabeled, source.positive.shape[0]
    if isinstance(positive, pd.DataFrame):
        sample, kinds = source.once(column_kinds)
        read, column = [name for name in kinds if kinds[name] in KINDS], keys.identifier(sample, kinds)
        searched = sample.table[: sample.n_positive][[name for name in read if name != column]]
    else:
        is_table = not scipy.sparse.issparse(positive) and positive.ndim == 2 and positive.shape[1] <= _WIDEST_TABLE
        read, column, searched = [], None, pd.DataFrame(positive[thinned(positive)] if is_table else None)
    if isinstance(positive, pd.DataFrame) and not read:
        return Grouping()
    copies = equal_rows(positive, unlabeled, read)
    twins = np.full(unlabeled.shape[0], -1)  # known negatives follow U, and are nobody's twins
    twins[:n_unlabeled] = twins_in_unlabeled(copies[: n_positive + n_unlabeled], n_positive)
    stays = np.concatenate([np.ones(n_positive, bool), twins < 0])
    found = Grouping(twins=None if stays.all() else twins)
    if column is not None:
        cells = [named("the table", x)[column] for x in (positive, unlabeled)]
        return _grouped(pd.concat(cells, ignore_index=True), f"the column {column!r}", found)._replace(column=column)

    accepted = {"exact copies": copies} if purity.labeled_as_one(copies[stays], n_positive) else {}
    for columns, picked in dict.fromkeys(keys.steady_columns(searched) if searched.size else ()):
        if 0 < len(columns) < searched.shape[1] and _may_be_a_key(source, columns, picked):
            others, sets = [name for name in searched if name not in columns], equal_rows(positive, unlabeled, columns)
            if purity.labeled_as_one(sets[stays], n_positive, picked=picked):
                listed = ", ".join(map(repr, others)) if len(others) <= _MOST_LISTED else f"{len(others)} columns"
                accepted[f"copies that differ only in {listed}"] = sets
    if accepted:
        basis = min(accepted, key=lambda basis: (len(np.unique(accepted[basis][:n_positive])), len(basis), basis))
        return _grouped(_without_common_values(accepted[basis], n_positive), basis, found)
    return found if found.twins is None else _grouped(pd.Series(np.arange(len(copies))), "", found)


def _may_be_a_key(source: Source, columns: tuple[Any, ...], picked: int) -> bool:
    """A look at a sample of U, where sets can only seem purer, spares most keys a pass over all the rows."""
    positive, unlabeled = source.positive, source.unlabeled
    in_sample = equal_rows(positive, unlabeled[:: thinned(unlabeled).step * 2], columns)
    return purity.labeled_as_one(in_sample, positive.shape[0], picked=picked)


def _without_common_values(sets: np.ndarray, n_positive: int) -> pd.Series:
    size = np.bincount(sets)
    common = size > max(_LARGEST_SET[0], _LARGEST_SET[1] * len(sets))
    return pd.Series(sets).mask((common & (np.bincount(sets[:n_positive], minlength=len(size)) < size))[sets])
