"""The rows of all the sets as one pool, in which a row that several sets list stands once."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import scipy.sparse

from pujax.classify.grouping import keys
from pujax.classify.grouping.hashing import equal_rows
from pujax.classify.grouping.overlap import twins_in_unlabeled
from pujax.data import Sampling
from pujax.features import Source, take
from pujax.features.kinds import KINDS, column_kinds

FOLDS = 4
_RARE_REPEATS = 0.1  # of the rows, within their own sets. With more, equal rows in two sets need not be one thing.
_MOST_COPIES = 64  # more equal rows are just a common value, which no fold could do without


class Pool(NamedTuple):
    """The rows of U come first, and then those that only the sets have, in the order given."""

    rows: Any
    n_unlabeled: int
    n_background: int  # the first so many rows are those that each set is told from
    members: list[np.ndarray]  # the numbers of each set's rows
    groups: np.ndarray  # of each row
    folds: np.ndarray  # which one holds out each row

    @classmethod
    def of(
        cls, sets: list[Any], unlabeled: Any, groups: str | None, sampling: Sampling, random: np.random.Generator
    ) -> Self:
        """From checked rows of one form. `unlabeled` may be None."""
        rows, sizes = _stacked(sets if unlabeled is None else [*sets, unlabeled]), [x.shape[0] for x in sets]
        copies, n_listed = _copies(rows), sum(sizes)
        first = _first_listings(copies[:n_listed], sizes)
        recorded, in_u = np.unique(first), np.arange(n_listed, len(copies))
        twins = twins_in_unlabeled(copies[np.r_[recorded, in_u]], len(recorded))
        kept = np.r_[in_u, np.delete(recorded, twins[twins >= 0])]
        place = np.zeros(len(copies), int)
        place[kept] = np.arange(len(kept))
        place[recorded[twins[twins >= 0]]] = np.flatnonzero(twins >= 0)
        members, rows, copies = np.split(place[first], np.cumsum(sizes)[:-1]), take(rows, kept), copies[kept]

        labels = pd.Series(copies).mask(np.bincount(copies)[copies] > _MOST_COPIES)
        if groups is not None:
            labels, rows = rows[groups].reset_index(drop=True), rows.drop(columns=groups)
        codes = pd.factorize(keys.codes_of(labels))[0]
        n_background = len(in_u) if sampling == "case-control" and len(in_u) else len(kept)
        return cls(rows, len(in_u), n_background, members, codes, _folds(codes, members, random))

    @property
    def source(self) -> Source:
        """For fitting encoders, which see no labels, but take their rows in two parts."""
        return Source(*_halves(self.rows))

    def training_members(self, fold: int) -> scipy.sparse.csr_array:
        """Shaped (sets, rows): 1 where a set lists a row that the fold trains on."""
        own = [rows[self.folds[rows] != fold] for rows in self.members]
        ends = np.cumsum([0, *map(len, own)])
        return scipy.sparse.csr_array((np.ones(ends[-1], "f"), np.concatenate(own), ends), (len(own), len(self.folds)))

    def training_background(self, fold: int) -> np.ndarray:
        return np.flatnonzero(self.folds[: self.n_background] != fold)


def _stacked(parts: list[Any]) -> Any:
    if isinstance(parts[0], pd.DataFrame):
        table = pd.concat(parts, ignore_index=True)
        table.attrs = {key: value for part in parts for key, value in part.attrs.items()}
        return table
    if any(map(scipy.sparse.issparse, parts)):
        return scipy.sparse.vstack([scipy.sparse.csr_array(x, dtype=np.float32) for x in parts], "csr")
    return np.concatenate(parts)


def _halves(rows: Any) -> tuple[Any, Any]:
    return take(rows, slice(middle := rows.shape[0] // 2)), take(rows, slice(middle, None))


def _copies(rows: Any) -> np.ndarray:
    """Numbers that are equal for rows that are equal in all that can be learned from."""
    halves, read = _halves(rows), None
    if isinstance(rows, pd.DataFrame):
        read = [name for name, kind in column_kinds(Source(*halves))[1].items() if kind in KINDS]
    return np.arange(len(rows)) if read == [] else equal_rows(*halves, read)


def _first_listings(copies: np.ndarray, sizes: list[int]) -> np.ndarray:
    """For each row of the sets, the place where the same thing is first listed. A set lists each thing once."""
    listings = pd.DataFrame({"set": np.repeat(np.arange(len(sizes)), sizes), "copy": copies})
    repeat = listings.groupby(["set", "copy"]).cumcount().to_numpy()
    if np.mean(repeat > 0) > _RARE_REPEATS:
        return np.arange(len(copies))
    _, first, which = np.unique(copies + repeat * (copies.max() + 1), return_index=True, return_inverse=True)
    return first[which]


def _folds(groups: np.ndarray, members: list[np.ndarray], random: np.random.Generator) -> np.ndarray:
    """Groups are dealt out like cards, those of the smallest sets first, so that each set is spread over the folds."""
    count = groups.max() + 1
    if count < FOLDS:
        raise ValueError(
            f"the rows fall into only {count} groups, or are copies of only {count} rows; "
            f"at least {FOLDS} are needed, because whole groups are held out"
        )
    turn = np.full(count, len(members))
    for place, rows in reversed(list(enumerate(sorted(members, key=len)))):
        turn[groups[rows]] = place
    return (np.argsort(np.lexsort((random.random(count), turn))) % FOLDS)[groups]
