"""Shapley values for any scorer, by walking from a typical row to the row in question, one piece at a time.

A piece's part is the change in the score at its step, averaged over a few orders. Each order is also walked backwards,
which makes the result exact if no more than two pieces interact at a time. Whatever the order, the steps add up.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from pujax.classify.reasons.layout import Layout
from pujax.classify.reasons.parts import Parts, summed_by, word_table

_STEPS, _MOST_PAIRS = 120, 4  # a row gets about this many steps, in from one to so many pairs of walks
_MOST_PIECES = 2048  # the work grows as their square
_PASSAGES = 8  # into which a text is cut; each costs two passes through a text encoder
_BLOCK_VALUES = 2**23  # of mixed rows that are made at a time

Score = Callable[[Any], np.ndarray]


class TooWideError(ValueError):
    pass


class _Pieces(NamedTuple):
    differ: np.ndarray  # (rows, pieces): where a row is not as the typical row is
    mixed: Callable[[np.ndarray, np.ndarray], Any]  # these rows with the pieces of a mask, and otherwise typical
    row_values: int
    most_pairs: int = _MOST_PAIRS


def walked(layout: Layout, score: Score, read: np.ndarray, rows: Any, typical: Any, words: bool) -> Parts:
    """`read` holds the numbers of the columns that `score` depends on."""
    if layout.is_sparse:
        return _of_sparse(score, read, rows, typical)
    if layout.kinds:
        return _of_table(layout, score, read, rows, typical, words)
    return _of_array(layout, score, read, rows, typical)


def _shapley(score: Score, pieces: _Pieces) -> tuple[float, np.ndarray]:
    """The typical row's score, and each piece's part."""
    n_rows, count = pieces.differ.shape
    if count > _MOST_PIECES:
        raise TooWideError(
            f"a net's score can be split among at most {_MOST_PIECES:,} values of a row, and these have more"
        )
    pairs = np.clip(_STEPS // max(2 * count, 1), 1, pieces.most_pairs if count > 2 else 1)
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(count), (pairs, 1)), axis=1)
    orders = np.vstack([orders, orders[:, ::-1]]) if count > 1 else orders
    ranks = np.argsort(orders, 1)
    row, walk, step = np.c_[[0, 0, -1], np.nonzero(pieces.differ[:, orders])]  # before step 0, the row is typical
    reached, size = np.empty(len(row)), max(1, _BLOCK_VALUES // pieces.row_values)
    for first in range(0, len(row), size):
        block = slice(first, first + size)
        reached[block] = score(pieces.mixed(row[block], ranks[walk[block]] <= step[block, None]))
    sets_out = np.diff(row * len(orders) + walk) > 0
    changes = reached[1:] - np.where(sets_out, reached[0], reached[:-1])
    totals = np.bincount(row[1:] * count + orders[walk[1:], step[1:]], changes, n_rows * count)
    return float(reached[0]), totals.reshape(n_rows, count) / len(orders)


def _of_array(layout: Layout, score: Score, read: np.ndarray, rows: np.ndarray, typical: np.ndarray) -> Parts:
    values, usual = rows.reshape(len(rows), -1), typical.ravel()
    if not usual.any():
        usual = usual.astype(rows.dtype)  # so that bytes and token numbers stay what they are
    differ = summed_by(layout.name_of_value, values != usual, len(layout.names)).toarray()[:, read] > 0
    piece = np.searchsorted(read, layout.name_of_value).clip(max=len(read) - 1)  # an unread value may go with any

    def mixed(numbers: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return np.where(mask[:, piece], values[numbers], usual).reshape(-1, *rows.shape[1:])

    start, parts = _shapley(score, _Pieces(differ, mixed, len(usual)))
    return Parts(start, summed_by(read, parts, len(layout.names)).toarray())


def _of_sparse(score: Score, read: np.ndarray, rows: scipy.sparse.csr_array, typical: Any) -> Parts:
    """A row's k-th piece is its k-th entry."""
    entries = rows[:, read]
    lengths = np.diff(entries.indptr)
    differ = np.arange(min(lengths.max(), _MOST_PIECES + 1)) < lengths[:, None]

    def like(taken: scipy.sparse.csr_array, values: np.ndarray) -> scipy.sparse.csr_array:
        columns = read[taken.indices].astype(taken.indptr.dtype)
        return scipy.sparse.csr_array((values, columns, taken.indptr), (taken.shape[0], typical.shape[1]))

    def mixed(numbers: np.ndarray, mask: np.ndarray) -> scipy.sparse.csr_array:
        taken = entries[numbers]
        return like(taken, taken.data * mask[differ[numbers]])

    start, parts = _shapley(score, _Pieces(differ, mixed, max(differ.shape[1], 1)))
    return Parts(start, like(entries, parts[differ]))


def _of_table(
    layout: Layout, score: Score, read: np.ndarray, rows: pd.DataFrame, typical: pd.DataFrame, words: bool
) -> Parts:
    """A piece is a cell or, if `words` are wanted, a passage of a text."""
    names = layout.names[read]
    passages = {name: _passages(rows[name]) for name in names if words and layout.kinds[name] == "text"}
    owners = np.repeat(read, [_PASSAGES if name in passages else 1 for name in names])
    own = {name: owners == number for name, number in zip(names, read, strict=True)}
    stacked = pd.concat([rows, typical], ignore_index=True)
    cells = {name: column.array for name, column in stacked.items()}
    differ = np.column_stack(
        [
            passages[name] != "" if name in passages else np.asarray(cells[name][:-1] != cells[name][-1])
            for name in names
        ]
    )

    def mixed(numbers: np.ndarray, mask: np.ndarray) -> pd.DataFrame:
        def column(name: str) -> Any:
            if name in passages:
                return np.where(mask[:, own[name]], passages[name][numbers], "").sum(1)
            return cells[name].take(np.where(mask[:, own[name].argmax()], numbers, -1) if name in own else numbers)

        return pd.DataFrame({name: column(name) for name in layout.names}, copy=False)

    has_costly_cells = any(layout.kinds[name] in ("text", "image") for name in names)
    start, parts = _shapley(score, _Pieces(differ, mixed, len(layout.names), 1 if has_costly_cells else _MOST_PAIRS))
    by_word = []
    for name, cut in passages.items():
        quoted = pd.Series(cut[cut != ""], dtype="string").str.strip().str.lower().to_numpy()
        by_word.append(word_table(np.nonzero(cut != "")[0], name, quoted, parts[:, own[name]][cut != ""]))
    return Parts(start, summed_by(owners, parts, len(layout.names)).toarray(), tuple(by_word))


def _passages(texts: pd.Series) -> np.ndarray:
    """Shaped (texts, `_PASSAGES`): runs of whole words, which joined again are the text."""
    split = (
        np.array(words or [text], object) for text, words in zip(texts, texts.str.findall(r"\s*\S+\s*"), strict=True)
    )
    return np.array([["".join(run) for run in np.array_split(words, _PASSAGES)] for words in split], object)
