"""Which encoders may suit the rows. Where there are several, held-out rows decide between their learners."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import scipy.sparse

from pujax.features.arrays import ColumnEncoder, RawEncoder, sample_of
from pujax.features.base import Encoder, Source
from pujax.features.images import PixelEncoder
from pujax.features.pretrained import PretrainedEncoder, mention_option, readable_columns
from pujax.features.sparse import DenseColumnsEncoder, SparseEncoder
from pujax.features.tables import NarrowTableEncoder, SparseTableEncoder, TableEncoder
from pujax.features.text import TokenEncoder
from pujax.nets import WIDE, TextCNN

_SHARED_RANGE = 0.9  # of the range of all values, which a typical pixel spans and a typical measurement does not
_SMOOTH = 0.2  # the correlation of neighbouring features, above which they are likelier pixels than columns
_CORRELATED_ROWS = 2000
_WIDEST_TABLE = 4096  # rows with more features, that may be an image, are one


def encoders_for(source: Source) -> tuple[type[Encoder], ...]:
    """The likeliest comes first. Of those that have something to offer, the first reads every column."""
    if isinstance(source.positive, pd.DataFrame):
        return (
            (TokenEncoder,)
            if isinstance(source.net, TextCNN)
            else (TableEncoder, SparseTableEncoder, NarrowTableEncoder)
        )
    if scipy.sparse.issparse(source.positive) or scipy.sparse.issparse(source.unlabeled):
        return SparseEncoder, DenseColumnsEncoder
    if not source.scale or isinstance(source.net, TextCNN):
        return (RawEncoder,)
    if any(x.dtype.kind == "f" and np.isnan(x.min()) for x in (source.positive, source.unlabeled)):
        return (TableEncoder,)  # which flags what is missing
    rows = sample_of(source)
    flat, shaped = rows.reshape(len(rows), -1), rows.ndim > 2
    one_unit = flat.shape[1] >= WIDE and _share_a_range(flat)
    if not shaped and not one_unit:
        return (ColumnEncoder,)
    if (shaped and one_unit) or flat.shape[1] > _WIDEST_TABLE:
        return (PixelEncoder,)
    return (PixelEncoder, ColumnEncoder) if shaped or _is_smooth(flat) else (ColumnEncoder, PixelEncoder)


def offered(wanted: Iterable[type[Encoder]], source: Source) -> list[Encoder]:
    """Those that have something to offer, fitted, after the pretrained encoder if there is one.

    A net or an augmentation of the user's expects one form of the rows, and gets the first.
    """
    if source.pretrained is not None and source.augment is not None:
        raise ValueError("augment changes the rows at each step, but pretrained encodes them once: give only one")
    fitted = _fitted(wanted, source)
    if (first := next(fitted, None)) is None:
        raise ValueError(f"no column can be learned from: each of {list(source.positive)} is an identifier or empty")
    return [first, *fitted] if source.net is source.augment is None else [first]


def likeliest_encoder(source: Source) -> Encoder:
    return offered(encoders_for(source)[: 0 if source.pretrained else None], source)[0]


def _fitted(wanted: Iterable[type[Encoder]], source: Source) -> Iterator[Encoder]:
    columns = source.once(readable_columns)
    if source.pretrained is not None:
        yield source.once(PretrainedEncoder.fit)
    else:
        for kind in columns.values():
            mention_option(kind)
    # P and U are often kept in different folders, so the letters of a path would give the label away.
    paths = {name for name, kind in columns.items() if kind == "image"}
    for one in wanted:
        if (encoder := source.once(one.fit)) and (source.pretrained is None or paths.isdisjoint(encoder.used)):
            yield encoder


def _share_a_range(rows: np.ndarray) -> bool:
    low, high = rows.min(0).astype(np.float64), rows.max(0).astype(np.float64)
    return bool(np.median(high - low) >= _SHARED_RANGE * (high.max() - low.min()))


def _is_smooth(rows: np.ndarray) -> bool:
    sample = rows[:: 1 + len(rows) // _CORRELATED_ROWS].astype(np.float64)
    sample -= sample.mean(0)
    return bool(np.sum(sample[:, 1:] * sample[:, :-1]) > _SMOOTH * np.sum(sample**2))
