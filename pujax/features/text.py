"""Texts as token numbers for a convolutional net, or as TF-IDF for everything else."""

import re
from collections import Counter
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse
from flax import struct
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from pujax.features.arrays import thinned

_TOKEN = r"\w+(?:'\w+)?|[!?]"
_MAX_TERMS = 200_000
_PIECE_WEIGHT = 0.6


def strings(column: pd.Series) -> list[str]:
    return column.astype("string").fillna("").tolist()


class TokenEncoder(struct.PyTreeNode):
    """Numbers the commonest words from 1, drops the others, and pads each text with 0 to one length."""

    words: tuple[str, ...] = struct.field(pytree_node=False)
    length: int = struct.field(pytree_node=False)

    @classmethod
    def fit(cls, positive: pd.DataFrame, unlabeled: pd.DataFrame, vocabulary: int, max_length: int) -> Self:
        texts = [*_words("positive", positive), *_words("unlabeled", unlabeled)]
        counts = Counter(word for text in texts for word in set(text))
        ranked = sorted(counts, key=lambda word: (-counts[word], word))[: vocabulary - 1]
        return cls(tuple(ranked), int(np.clip(np.quantile([len(text) for text in texts], 0.99), 1, max_length)))

    def encode(self, name: str, x: Any) -> tuple[np.ndarray, None]:
        numbers = {word: i for i, word in enumerate(self.words, 1)}
        tokens = np.zeros((x.shape[0], self.length), np.int32)
        for row, text in zip(tokens, _words(name, x), strict=True):
            known = [numbers[word] for word in text if word in numbers][: self.length]
            row[: len(known)] = known
        return tokens, None


def _words(name: str, x: Any) -> list[list[str]]:
    if not isinstance(x, pd.DataFrame) or x.shape[1] != 1:
        raise ValueError(f"{name} must be a sequence of texts for TextCNN, not rows of shape {x.shape[1:]}")
    return [re.findall(_TOKEN, text.lower()) for text in strings(x.iloc[:, 0])]


class Tfidf(struct.PyTreeNode):
    """Words, word pairs and four-letter pieces of words, as sublinear TF-IDF in rows of norm 1.

    A term must occur in at least two texts. Pieces let a rare word borrow from its relatives.
    """

    idf: np.ndarray
    terms: tuple[str, ...] = struct.field(pytree_node=False)

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        texts = strings(column.iloc[thinned(column)])
        counts = Counter(chain.from_iterable(set(_terms(text)) for text in texts))
        ranked = sorted((term for term in counts if counts[term] > 1), key=lambda term: (-counts[term], term))
        terms = tuple(ranked[:_MAX_TERMS])
        idf = 1 + np.log((1 + len(texts)) / (1 + np.array([counts[term] for term in terms])))
        return cls(np.multiply(idf, [_PIECE_WEIGHT if term[0] == "#" else 1 for term in terms], dtype="f4"), terms)

    def __call__(self, column: pd.Series) -> scipy.sparse.csr_array:
        counts = scipy.sparse.csr_array(_counter(self.terms).transform(strings(column)))
        counts.data = (1 + np.log(counts.data)) * self.idf[counts.indices]
        return normalize(counts, copy=False)


@lru_cache(maxsize=4)
def _counter(terms: tuple[str, ...]) -> CountVectorizer:
    return CountVectorizer(analyzer=_terms, vocabulary=terms, dtype=np.float32)


def _terms(text: str) -> list[str]:
    words = re.findall(_TOKEN, text.lower())
    return [*words, *map(" ".join, pairwise(words)), *chain.from_iterable(map(_pieces, words))]


@lru_cache(maxsize=2**16)
def _pieces(word: str) -> list[str]:
    return ["#" + f"<{word}>"[start : start + 4] for start in range(len(word) - 1)]
