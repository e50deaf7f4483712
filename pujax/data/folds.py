"""Which rows each run holds out, and which it trains on."""

from typing import Any, Literal, NamedTuple, Self

import numpy as np
from flax import struct
from jax import Array

from pujax import checks

Sampling = Literal["single", "case-control"]
MOST_REVIEWED = 5000  # held-out rows of a set that a run scores after each epoch
_TENTHS = 10  # without cross-fitting, runs hold out different stretches until this many are used
_PLACES_FOR_A_ROW = 8  # on average, in a weighted list: rounding then moves a typical weight by a few percent
_ENOUGH_HELD = 100  # a small set gives up to a fifth of its rows to reach this


class Folds(struct.PyTreeNode):
    """One set's row numbers, shuffled. A fold holds out one stretch of them, which may wrap round.

    Counts are leaves, so that sets of different sizes share a compiled program. They may be on the host or the device.
    """

    order: Any  # padding may follow the first `count`
    count: Any
    starts: Any  # of each fold's stretch
    sizes: Any
    n_reviewed: int | None = struct.field(pytree_node=False)  # for `training.train`; None once padded

    @classmethod
    def create(cls, order: np.ndarray, folds: int) -> Self:
        """Two or more folds hold out every row between them. With one, each run holds out about a tenth."""
        count = len(order)
        if folds > 1:
            edges = np.arange(folds + 1) * count // folds
            starts, sizes = edges[:-1], np.diff(edges)
        else:
            size = np.clip(count // _TENTHS, max(1, min(count // 5, _ENOUGH_HELD)), MOST_REVIEWED)
            starts, sizes = np.arange(_TENTHS) * size % count, np.full(_TENTHS, size)
        reviewed = int(min(sizes.min(), MOST_REVIEWED))
        return cls(order.astype(np.int32), np.int32(count), starts.astype(np.int32), sizes.astype(np.int32), reviewed)

    @classmethod
    def of_parts(cls, rows: np.ndarray, parts: np.ndarray, n_parts: int) -> Self:
        """Fold k holds out the `rows` whose part is k."""
        sizes = np.bincount(parts, minlength=n_parts).astype(np.int32)
        order, starts = rows[np.argsort(parts, kind="stable")].astype(np.int32), np.int32(sizes.cumsum() - sizes)
        return cls(order, np.int32(len(rows)), starts, sizes, int(min(sizes.min(), MOST_REVIEWED)))

    def padded(self, capacity: int) -> Self:
        return self.replace(order=np.pad(self.order, (0, capacity - len(self.order))), n_reviewed=None)

    def held_out(self, fold: Any, count: int | None = None) -> Any:
        """The first `count` rows that a fold holds out. On the host, `count` may be left out for all of them."""
        start, size = self._stretch(fold)
        return self.order[(start + np.arange(size if count is None else count, dtype=np.int32)) % self.count]

    def training(self, fold: Any, words: Array) -> Array:
        """A training row for each random word. `randint` would take two words, to remove a bias of n/2³²."""
        start, size = self._stretch(fold)
        offset = (words % (self.count - size).astype(np.uint32)).astype(np.int32)
        return self.order[(start + size + offset) % self.count]

    def trains_on(self, fold: Any, places: Any) -> Any:
        """Whether the rows at these places in `order` are among a fold's training rows."""
        start, size = self._stretch(fold)
        return (places - start) % self.count >= size

    def _stretch(self, fold: Any) -> tuple[Any, Any]:
        return self.starts[fold % len(self.starts)], self.sizes[fold % len(self.sizes)]


class Split(NamedTuple):
    """The folds of P and U, on the host. Rows are numbered through P and then through U.

    Each seed has `folds` runs, and run number `seed * folds + k` holds out the fold of that number.

    Attributes:
        targets, weights: for each row, whether it is trained on as a positive, and how often. Left out, the rows of P
            are, and all count alike. Giving them takes folds that were made with `groups`.
    """

    positive: Folds
    unlabeled: Folds
    folds: int
    labeled_share: float  # of the population, taken out of U to make P
    targets: np.ndarray | None = None
    weights: np.ndarray | None = None

    @classmethod
    def create(
        cls,
        n_positive: int,
        n_unlabeled: int,
        sampling: Sampling = "single",
        folds: int = 1,
        groups: np.ndarray | None = None,
    ) -> Self:
        """`groups` numbers each row's group from 0. The rows of a group, in P and in U, are held out together."""
        checks.choice("sampling", sampling, ("single", "case-control"))
        if checks.count("folds", folds) > min(n_positive, n_unlabeled):
            raise ValueError(f"folds is {folds}, but one of the sets has only {min(n_positive, n_unlabeled)} rows")
        shuffler, share = np.random.default_rng(0), labeled_share(n_positive, n_unlabeled, sampling)
        sets = shuffler.permutation(n_positive), n_positive + shuffler.permutation(n_unlabeled)
        if groups is None:
            return cls(Folds.create(sets[0], folds), Folds.create(sets[1], folds), folds, share)
        n_parts = folds if folds > 1 else _TENTHS if n_positive >= _TENTHS * _ENOUGH_HELD else _TENTHS // 2
        parts = _parts_of_groups(groups, n_positive, n_parts, shuffler)[groups]
        positive, unlabeled = (Folds.of_parts(rows, parts[rows], n_parts) for rows in sets)
        return cls(positive, unlabeled, folds, share)

    def for_training(self, capacity: int) -> Self:
        """Folds from which even draws follow `targets` and `weights`: each lists its rows as often as they weigh."""
        if self.targets is None or self.weights is None:
            return self
        both = self.positive, self.unlabeled
        n_parts, rows = len(self.positive.sizes), np.concatenate([folds.order for folds in both])
        parts = np.concatenate([np.repeat(np.arange(n_parts), folds.sizes) for folds in both])

        def listed(weights: np.ndarray) -> Folds:
            count = min(capacity, _PLACES_FOR_A_ROW * int(np.count_nonzero(weights)))
            picks = np.searchsorted(weights.cumsum(), (np.arange(count) + 0.5) * weights.sum() / count)
            return Folds.of_parts(rows[picks], parts[picks], n_parts)

        positive, unlabeled = (listed((self.weights * side)[rows]) for side in (self.targets, ~self.targets))
        return type(self)(positive, unlabeled, self.folds, self.labeled_share)

    @property
    def n_rows(self) -> int:
        return int(self.positive.count + self.unlabeled.count)

    def held_out(self, run: int) -> np.ndarray:
        """The rows that a run holds out: those of P, and then those of U."""
        return np.concatenate([self.positive.held_out(run), self.unlabeled.held_out(run)])

    def held_out_by_seed(self, seed: int) -> np.ndarray:
        """The rows that a seed's runs hold out, run after run."""
        return np.concatenate([self.held_out(seed * self.folds + fold) for fold in range(self.folds)])

    def is_labeled(self, rows: np.ndarray) -> np.ndarray:
        return rows < self.positive.count


def _parts_of_groups(groups: np.ndarray, n_positive: int, n_parts: int, shuffler: np.random.Generator) -> np.ndarray:
    """Groups are dealt out like cards, those with most rows of P first, so that the parts come out about even."""
    count = groups.max() + 1
    in_p, in_u = (np.bincount(own, minlength=count) for own in (groups[:n_positive], groups[n_positive:]))
    if (fewest := min(np.count_nonzero(in_p), np.count_nonzero(in_u))) < n_parts:
        raise ValueError(
            f"the rows of one set fall into only {fewest} groups, or are copies of only {fewest} rows; "
            f"at least {n_parts} are needed, because whole groups are held out"
        )
    order = np.lexsort((shuffler.random(count), -in_u, -in_p, (in_p == 0) | (in_u == 0)))
    # Mixed groups come first. Those wholly in P go on from where they stopped, and so do those wholly in U.
    turns = np.arange(count) - np.where(in_p[order] == 0, np.sum(in_u == 0), 0)
    return turns[np.argsort(order)] % n_parts


def labeled_share(n_positive: int, n_unlabeled: int, sampling: Sampling) -> float:
    return n_positive / (n_positive + n_unlabeled) if sampling == "single" else 0.0
