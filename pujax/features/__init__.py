"""From the user's rows to what a network reads. Each encoder's fitted state is plain data."""

from typing import Any

import flax.linen as nn
import numpy as np
import pandas as pd
import scipy.sparse

from pujax.features.arrays import ArrayEncoder, SparseEncoder, as_array, as_sparse
from pujax.features.tables import TableEncoder
from pujax.features.text import TokenEncoder
from pujax.features.topics import TopicEncoder
from pujax.nets import MLP, AutoMLP, TextCNN

Encoder = ArrayEncoder | SparseEncoder | TableEncoder | TokenEncoder | TopicEncoder


def as_rows(name: str, x: Any) -> Any:
    """`x` as a checked array, a CSR matrix or a DataFrame. A sequence of strings is a DataFrame of one column."""
    if isinstance(x, pd.DataFrame):
        return x
    if scipy.sparse.issparse(x):
        return as_sparse(name, x)
    if is_texts(x):
        return pd.DataFrame({"text": np.asarray(x, object)})
    return as_array(name, x)


def is_texts(x: Any) -> bool:
    flat = isinstance(x, list | tuple) or (getattr(x, "ndim", None) == 1 and x.dtype.kind in "OUT")
    return flat and any(isinstance(value, str) for value in x)


def take(rows: Any, index: slice | np.ndarray) -> Any:
    return rows.iloc[index] if isinstance(rows, pd.DataFrame) else rows[index]


def fit_encoder(positive: Any, unlabeled: Any, net: nn.Module | None, scale: bool = True) -> Encoder:
    """The encoder that suits two results of `as_rows` and the net that will read them."""
    tables = [isinstance(x, pd.DataFrame) for x in (positive, unlabeled)]
    if any(tables) and not all(tables):
        raise ValueError("positive and unlabeled must both be tables or texts, or both be arrays")
    if not any(tables) and positive.shape[1:] != unlabeled.shape[1:]:
        raise ValueError(f"positive has rows of shape {positive.shape[1:]}, but unlabeled has {unlabeled.shape[1:]}")
    if all(tables):
        if isinstance(net, TextCNN):
            return TokenEncoder.fit(positive, unlabeled, net.vocabulary, net.max_length)
        return TableEncoder.fit(positive, unlabeled)
    if scipy.sparse.issparse(positive) or scipy.sparse.issparse(unlabeled):
        return SparseEncoder.fit(positive, unlabeled, scale, narrow=net is None or type(net) in (AutoMLP, MLP))
    return ArrayEncoder.fit(positive, unlabeled, scale and not isinstance(net, TextCNN))
