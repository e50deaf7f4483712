"""Made-up rows that stand in for the training rows, which a model does not keep. Their columns are independent."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.special import ndtri

from pujax.classify.model import Model
from pujax.classify.reasons.layout import Layout, as_dates
from pujax.features import (
    ColumnEncoder,
    ComponentEncoder,
    DenseColumnsEncoder,
    SparseEncoder,
    SparseTableEncoder,
    TableEncoder,
    take,
)
from pujax.features.arrays import ColumnScales
from pujax.features.text import Tfidf

_ROWS = 128  # and so quantiles: enough to show a value that one row in a hundred has
_LEVELS = (np.arange(_ROWS) + 0.5) / _ROWS
_SAMPLED_ROWS = 2000  # from which quantiles are taken
_MOST_COLUMNS = 4096  # of an array whose quantiles are kept
_ZIPF_POWER = 1.5  # a level's guessed share falls as this power of its rank; tables range from 1 to about 3
_LEAST_MEAN_SQUARE = np.arcsinh(0.25) ** 2  # of shrunk values off the median, which are typically a quarter width off
_UNSEEN = "(another level)"


def column_quantiles(model: Model, rows: Any) -> np.ndarray | None:
    """For `fit` to keep: the quantiles of each of `Layout.names` apart, with missing values last.

    A category's values are its levels' numbers. None for images and sparse matrices.
    """
    layout, sample = Layout(model), take(rows, slice(None, None, 1 + rows.shape[0] // _SAMPLED_ROWS))
    if layout.kinds:
        values = np.column_stack([_as_numbers(layout, cells) for _, cells in layout.plain("rows", sample).items()])
    elif isinstance(sample, np.ndarray) and sample.ndim == 2 and sample.shape[1] <= _MOST_COLUMNS:
        values = sample.astype(np.float64)
    else:
        return None
    return np.sort(values, 0)[(_LEVELS * len(values)).astype(int)]


def typical_row(layout: Layout) -> Any:
    """Each number's median, each category's commonest level and empty texts; or the mean image, if it is known."""
    if layout.is_sparse:
        return scipy.sparse.csr_array((1, *layout.row_shape), dtype=np.float32)
    if layout.kinds:
        medians = {
            name: centre
            for table in layout.encoders(TableEncoder)
            for name, centre in zip(table.numbers, table.scales.centre, strict=True)
        }
        return _as_table(layout, np.array([[medians.get(name, 0.0) for name in layout.names]]), {})
    known = [one.scales.centre for one in layout.encoders(ColumnEncoder)]
    known += [one.mean for one in layout.encoders(ComponentEncoder)]
    return known[0].reshape(1, *layout.row_shape) if known else np.zeros((1, *layout.row_shape))


def made_up_rows(layout: Layout, key: int = 0) -> Any:
    """From the quantiles that `fit` kept, or else from what the encoders know. None if they know too little."""
    random, quantiles = np.random.default_rng(key), layout.model.quantiles
    if layout.is_sparse:
        return _sparse_rows(layout, random)
    if quantiles is None and (quantiles := _guessed_quantiles(layout)) is None:
        return None
    values = random.permuted(quantiles, axis=0)
    if not layout.kinds:
        return values.reshape(-1, *layout.row_shape)
    return _as_table(layout, values, {name: _texts(tfidf, random) for name, tfidf in vocabularies(layout).items()})


def vocabularies(layout: Layout) -> dict[str, Tfidf]:
    return {name: tfidf for encoder in layout.encoders(SparseTableEncoder) for name, tfidf in encoder.texts.items()}


def _guessed_quantiles(layout: Layout) -> np.ndarray | None:
    if not layout.kinds:
        return next((_scaled_quantiles(one.scales) for one in layout.encoders(ColumnEncoder)), None)
    quantiles = np.zeros((_ROWS, len(layout.names)))
    for table in layout.encoders(TableEncoder):
        places = layout.names.get_indexer(table.numbers)
        quantiles[:, places[places >= 0]] = _scaled_quantiles(table.scales)[:, places >= 0]
    for place, name in enumerate(layout.names):
        if layout.kinds[name] == "category":
            shares = np.arange(1, len(layout.levels[name]) + 1) ** -_ZIPF_POWER
            quantiles[:, place] = np.searchsorted(shares.cumsum() / shares.sum(), _LEVELS)
    return quantiles


def _scaled_quantiles(scales: ColumnScales) -> np.ndarray:
    """Normal once shrunk. But a column that hardly spreads for its width must mostly sit at its median."""
    variance = np.divide(1, scales.gain**2, out=np.zeros_like(scales.gain), where=scales.gain > 0)
    mean_square = variance + scales.mean**2
    moving = np.clip(mean_square / _LEAST_MEAN_SQUARE, 1 / _ROWS, 1)  # the share of rows off the median
    mean, levels = scales.mean / moving, _LEVELS[:, None] / moving
    spread = np.sqrt(np.maximum(mean_square / moving - mean**2, 0))
    shrunk = np.where(levels < 1, mean + ndtri(levels.clip(max=_LEVELS[-1])) * spread, 0)
    return scales.centre + scales.width * np.sinh(shrunk)


def _as_numbers(layout: Layout, cells: pd.Series) -> np.ndarray:
    match layout.kinds[cells.name]:
        case "number":
            return cells.to_numpy()
        case "date":
            return (cells.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        case "category":
            return pd.Index(layout.levels[cells.name]).get_indexer(cells)
    return np.zeros(len(cells))


def _as_table(layout: Layout, values: np.ndarray, texts: dict[str, list[str]]) -> pd.DataFrame:
    """The reverse of `_as_numbers`, in the dtypes of `Layout.plain`."""

    def cells(name: str, numbers: np.ndarray) -> Any:
        match layout.kinds[name]:
            case "number":
                return numbers
            case "date":
                return as_dates(numbers)
            case "category":
                return pd.array([*layout.levels[name], _UNSEEN], "string")[numbers.astype(int)]
        return pd.array(texts.get(name, [""] * len(numbers)), "string")

    return pd.DataFrame({name: cells(name, numbers) for name, numbers in zip(layout.names, values.T, strict=True)})


def _texts(tfidf: Tfidf, random: np.random.Generator) -> list[str]:
    """Each word is in as large a share of them as in training, which its inverse document frequency gives away."""
    terms = pd.Series(tfidf.terms)
    if tfidf.by_characters:  # the shortest runs, of which a text has about one for each character
        is_unit, gap = (terms.str.len() == 2) & ~terms.str.contains("[<>]"), ""
    else:
        is_unit, gap = ~terms.str.contains("[ #]"), " "
    units, shares = terms[is_unit].to_numpy(), np.exp(1 - tfidf.idf[is_unit]) / (2 if tfidf.by_characters else 1)
    return [gap.join(random.permutation(units[random.random(len(units)) < shares])) for _ in range(_ROWS)]


def _sparse_rows(layout: Layout, random: np.random.Generator) -> scipy.sparse.csr_array:
    """How often a rare column is used is not known, so each has a 1 in one row."""
    dense = next(iter(layout.encoders(DenseColumnsEncoder)), None)
    common = dense.kept if dense else np.zeros(0, int)
    values = random.permuted(_scaled_quantiles(dense.scales), axis=0).ravel() if dense else np.zeros(0)
    rare = np.setdiff1d(np.concatenate([common, *map(layout.read_by, layout.encoders(SparseEncoder))]), common)
    rows = np.append(np.repeat(np.arange(_ROWS), len(common)), np.arange(len(rare)) % _ROWS)
    places = rows.astype(np.int32), np.append(np.tile(common, _ROWS), rare).astype(np.int32)
    return scipy.sparse.csr_array((np.append(values, np.ones(len(rare))), places), (_ROWS, *layout.row_shape), "f")
