"""Texts as token numbers for a convolutional net, or as TF-IDF for everything else."""

import re
from collections import Counter
from functools import lru_cache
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
    """Words and word pairs that occur in at least two texts, as sublinear TF-IDF in rows of norm 1."""

    idf: np.ndarray
    terms: tuple[str, ...] = struct.field(pytree_node=False)

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        texts = strings(column.iloc[thinned(column)])
        analyze = _counter(None).build_analyzer()
        counts = Counter(term for text in texts for term in set(analyze(text)))
        terms = sorted((term for term in counts if counts[term] > 1), key=lambda term: (-counts[term], term))
        frequency = np.array([counts[term] for term in terms[:_MAX_TERMS]])
        return cls(1 + np.log((1 + len(texts)) / (1 + frequency), dtype=np.float32), tuple(terms[:_MAX_TERMS]))

    def __call__(self, column: pd.Series) -> scipy.sparse.csr_array:
        counts = scipy.sparse.csr_array(_counter(self.terms).transform(strings(column)))
        counts.data = (1 + np.log(counts.data)) * self.idf[counts.indices]
        return normalize(counts, copy=False)


@lru_cache(maxsize=4)
def _counter(terms: tuple[str, ...] | None) -> CountVectorizer:
    return CountVectorizer(token_pattern=_TOKEN, ngram_range=(1, 2), vocabulary=terms, dtype=np.float32)
