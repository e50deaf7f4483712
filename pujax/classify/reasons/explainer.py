"""`pujax.explain` and `pujax.importance`."""

import dataclasses
import functools
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from pujax.classify.model import Model, check_rows, part_scores
from pujax.classify.reasons.exact import closed_form, has_closed_form
from pujax.classify.reasons.layout import Layout
from pujax.classify.reasons.parts import Parts
from pujax.classify.reasons.typical import made_up_rows, typical_row, vocabularies
from pujax.classify.reasons.walks import walked
from pujax.features import as_rows, take
from pujax.features.base import thinned

_MOST_BACKGROUND = 500  # rows; a column's mean part is then known to a twentieth of its spread
_FEWEST_TEXTS = 3  # of the background that have a word, before it is listed
_BLOCK_ROWS = 1024  # explained at a time, which bounds the memory


def explain(model: Model, x: Any, *, background: Any = None, words: bool = False) -> pd.DataFrame:
    """Split each row's log-odds among its columns.

    Args:
        x: rows, as for `predict_proba`.
        background: rows to compare with, such as the unlabelled ones. Over them, each column's parts average zero.
            Left out, they are made up from what the model knows of each column.
        words: return instead a line for each word of each text, with the columns row, column, word and part.

    Returns:
        A DataFrame with the rows and columns of `x`, or an image's patches. Each row's sum, plus the number in
        `attrs["constant"]`, is `scores(model, x).mean(0)`.
    """
    explainer, rows = Explainer(model, background), as_rows("x", x)
    layout, index = explainer.layout, x.index if isinstance(x, pd.DataFrame | pd.Series) else None
    if words and "text" not in layout.kinds.values():
        raise ValueError("words=True needs a model that reads text")
    check_rows(model, take(rows, thinned(rows)))
    parts = explainer.parts(rows, words)
    if words:
        return parts.words if index is None else parts.words.assign(row=lambda table: index[table["row"]])
    if layout.is_sparse:
        table = pd.DataFrame.sparse.from_spmatrix(parts.by_column, index).astype(pd.SparseDtype(float, 0.0))
    elif layout.is_image:
        table = pd.DataFrame(parts.by_column, columns=layout.names)
    else:
        values = np.zeros(rows.shape)
        values[:, layout.places(rows)] = parts.by_column
        table = pd.DataFrame(values, index, getattr(rows, "columns", None))
    table.attrs["constant"] = parts.constant
    return table


def importance(model: Model, background: Any = None, *, words: bool = False) -> pd.Series:
    """How far each column moves a row's log-odds, on average: the mean size of its parts, largest first.

    Args:
        background: the rows to average over. Left out, they are made up from what the model knows of each column.
        words: return instead the mean part of each common word, in the texts that have it. It may be negative.
    """
    explainer = Explainer(model, background)
    return explainer.word_importance() if words else explainer.importance()


class Explainer:
    """Explains rows against one background, whose own parts are worked out once."""

    def __init__(self, model: Model, background: Any = None) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"model must be a classifier from pujax.fit, not {type(model).__name__}")
        self.model, self.layout = model, Layout(model)
        self.is_made_up = background is None
        self.background = made_up_rows(self.layout) if background is None else self._sample_of(background)

    def parts(self, rows: Any, words: bool = False) -> Parts:
        """For a result of `as_rows`, by `Layout.names`."""
        constant, by_column, by_word = self._from_typical(self.layout.plain("x", rows), words)
        if self.background is None:
            return Parts(constant, by_column, by_word)
        return Parts(constant + float(self._centre.sum()), self._centred(by_column), by_word)

    def importance(self) -> pd.Series:
        layout = self.layout
        if self.is_made_up and len(layout.names) == 1:  # the held-out rows are real, and made-up ones are not
            log_odds = self.model.held_out.known[1]
            sizes = np.abs(log_odds - log_odds.mean()).mean(keepdims=True)
        else:
            self._need_background()
            sizes = abs(self._centred(self._of_background.by_column)).mean(0)
        names = layout.names
        if layout.kinds and all(name.isdecimal() for name in names):  # an array's columns, which a table made text
            names = names.astype(int) if all(name == str(int(name)) for name in names) else names
        return pd.Series(sizes, names, float, "importance").sort_values(ascending=False, kind="stable")

    def word_importance(self) -> pd.Series:
        if "text" not in self.layout.kinds.values():
            raise ValueError("words=True needs a model that reads text")
        self._need_background()
        rows = self.background
        if self.is_made_up:  # more of them, to meet rarer words
            rows = pd.concat([made_up_rows(self.layout, key) for key in range(-(-_MOST_BACKGROUND // len(rows)))])
        parts = self._from_typical(rows, True).words.groupby(["column", "word"])["part"]
        means = parts.mean()[parts.size() >= _FEWEST_TEXTS]
        return means.sort_values(ascending=False, kind="stable").rename("importance")

    @property
    def lacks_background(self) -> bool:
        """Images cannot be made up, and nor can texts without a vocabulary."""
        free = {name for name, kind in self.layout.kinds.items() if kind in ("text", "image")}
        return self.is_made_up and (self.background is None or not free <= set(vocabularies(self.layout)))

    def _need_background(self) -> None:
        if self.lacks_background:
            raise ValueError("this model knows too little of its rows to make any up, so pass some as background")

    def _sample_of(self, background: Any) -> Any:
        rows = as_rows("background", background)
        if not rows.shape[0]:
            raise ValueError("background has no rows")
        drawn = np.random.default_rng(0).choice(rows.shape[0], min(rows.shape[0], _MOST_BACKGROUND), replace=False)
        return self.layout.plain("background", take(rows, np.sort(drawn)))

    @functools.cached_property
    def _of_background(self) -> Parts:
        return self._from_typical(self.background, False)

    @functools.cached_property
    def _centre(self) -> np.ndarray:
        """Each column's mean part. In a sparse matrix, a column that most rows lack keeps a part of 0 in those rows."""
        centre = self._of_background.by_column.mean(0)
        return centre * ((self.background != 0).mean(0) >= 0.5) if self.layout.is_sparse else centre

    def _centred(self, by_column: Any) -> Any:
        if not self.layout.is_sparse:
            return by_column - self._centre
        return by_column - scipy.sparse.csr_array(self._centre[None])[np.zeros(by_column.shape[0], int)]

    def _from_typical(self, rows: Any, words: bool) -> Parts:
        if not rows.shape[0]:
            nothing = self._of_block(typical_row(self.layout), False)
            return Parts(nothing.constant, nothing.by_column[:0])
        starts = range(0, rows.shape[0], _BLOCK_ROWS)
        blocks = [self._of_block(take(rows, slice(start, start + _BLOCK_ROWS)), words) for start in starts]
        stack = functools.partial(scipy.sparse.vstack, format="csr") if self.layout.is_sparse else np.vstack
        by_word = [
            table.assign(row=table["row"] + start)
            for start, block in zip(starts, blocks, strict=True)
            for table in block.by_word
        ]
        return Parts(blocks[0].constant, stack([block.by_column for block in blocks]), tuple(by_word))

    def _of_block(self, rows: Any, words: bool) -> Parts:
        """Shapley values add up over the members. Those that share an encoder are walked together."""
        model, layout, found = self.model, self.layout, []
        by_encoder: dict[int, list[Any]] = {}
        for member in model.voting:
            if has_closed_form(layout, member):
                found.append(closed_form(layout, member, rows, words))
            else:
                by_encoder.setdefault(id(member.encoder), []).append(member)
        for members in by_encoder.values():
            alone = dataclasses.replace(model, members=tuple(members), intercept=np.zeros_like(model.intercept))
            score, read = functools.partial(_mean_score, alone), layout.read_by(members[0].encoder)
            found.append(walked(layout, score, read, rows, typical_row(layout), words))
        total = functools.reduce(Parts.plus, found)
        return total._replace(constant=total.constant + float(model.intercept.mean()))


def _mean_score(model: Model, rows: Any) -> np.ndarray:
    return part_scores(model, rows).mean(0)
