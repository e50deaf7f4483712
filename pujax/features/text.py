"""Texts as token numbers for a convolutional net, or as TF-IDF for everything else."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse

from pujax.features.base import Encoder, Source, thinned
from pujax.features.sparse import moved
from pujax.nets import TextCNN

_TOKEN = r"\w+(?:'\w+)?|[!?]"
_MAX_TERMS = 200_000  # every step updates a weight for each
_PIECE_WEIGHT = 0.6  # a word has several pieces, which at full weight would outvote it
_ONE_WORD = 1.5  # words in the average text, below which words say too little
_RUN_LENGTHS = (2, 5)  # of characters: the shortest and the longest
_COUNTED_CELLS = 2000  # enough to tell words from sentences
_BLOCK = 4096  # texts at a time, because words as Python strings take ten times the memory of their counts


def strings(column: pd.Series) -> list[str]:
    return column.astype("string").fillna("").tolist()


def mean_words(cells: pd.Series) -> float:
    return float(cells.iloc[:: 1 + len(cells) // _COUNTED_CELLS].str.strip().str.count(r"\s+").astype(float).mean() + 1)


@dataclass(frozen=True)
class TokenEncoder(Encoder):
    """Numbers the commonest words from 1, drops the others, and pads each text with 0 to one length."""

    kind = "tokens"
    reads_tables = True
    words: tuple[str, ...]
    length: int

    @classmethod
    def fit(cls, source: Source) -> Self:
        net = source.net if isinstance(source.net, TextCNN) else TextCNN()
        texts = [*_words("positive", source.positive), *_words("unlabeled", source.unlabeled)]
        counts = Counter(word for text in texts for word in set(text))
        ranked = sorted(counts, key=lambda word: (-counts[word], word))[: net.vocabulary - 1]
        return cls(tuple(ranked), int(np.clip(np.quantile([len(text) for text in texts], 0.99), 1, net.max_length)))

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
    return split_words(strings(x.iloc[:, 0]))


def split_words(texts: list[str]) -> list[list[str]]:
    return [re.findall(_TOKEN, text.lower()) for text in texts]


@dataclass(frozen=True)
class Tfidf:
    """Words, word pairs and four-letter pieces of words, as sublinear TF-IDF in rows of norm 1.

    A term must occur in at least two texts. Pieces let a rare word borrow from its relatives. The
    result is that of scikit-learn's `TfidfVectorizer`, sooner, because only distinct terms are ever spelled out.

    Single words, such as SMILES or URLs, are read `by_characters` instead: as runs of them, with case and punctuation.
    """

    idf: np.ndarray
    terms: tuple[str, ...]
    by_characters: bool
    composes: bool  # accents that are stored apart from their letters; saved models of 0.2.0 did not

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        sample = column.iloc[thinned(column)].astype("string").fillna("").str.normalize("NFC")
        texts, by_characters = strings(sample), mean_words(sample[sample != ""]) < _ONE_WORD
        count = _run_counts if by_characters else _term_counts
        parts = (pd.Series(np.bincount(counts.indices), names) for counts, names in count(texts))
        seen = pd.concat(parts).groupby(level=0, sort=False).sum()
        seen = seen[seen > 1].sort_index().sort_values(ascending=False, kind="stable")[:_MAX_TERMS]
        idf = 1 + np.log((1 + len(texts)) / (1 + seen.to_numpy()))
        weight = [_PIECE_WEIGHT if term[0] == "#" and not by_characters else 1 for term in seen.index]
        return cls((idf * weight).astype(np.float32), tuple(seen.index), by_characters, composes=True)

    def __call__(self, column: pd.Series) -> scipy.sparse.csr_array:
        from sklearn.preprocessing import normalize  # slow to import, and only text needs it

        parts = [scipy.sparse.csr_array((0, len(self.terms)), dtype=np.float32)]
        texts = strings(column.astype("string").str.normalize("NFC") if self.composes else column)
        for counts, names in (_run_counts if self.by_characters else _term_counts)(texts):
            part = moved(counts, _index(self.terms).get_indexer(names)[counts.indices], len(self.terms))
            part.data = (1 + np.log(part.data)) * self.idf[part.indices]
            parts.append(normalize(part, copy=False))
        return scipy.sparse.vstack(parts, "csr")


@lru_cache(maxsize=4)
def _index(terms: tuple[str, ...]) -> pd.Index:
    return pd.Index(terms, object)


def _term_counts(texts: list[str]) -> Iterator[tuple[scipy.sparse.csr_array, pd.Index]]:
    """For each block of texts, a matrix of counts and its columns' terms. Only distinct terms are ever spelled out."""
    for start in range(0, len(texts), _BLOCK):
        split = split_words(texts[start : start + _BLOCK])
        codes, words = pd.factorize(np.fromiter(chain.from_iterable(split), object))
        row = np.repeat(np.arange(len(split)), [len(text) for text in split])
        inside = row[1:] == row[:-1]
        pair_codes, pairs = pd.factorize((codes[:-1] * len(words) + codes[1:])[inside])
        cut = [[f"<{word}>"[i : i + 4] for i in range(len(word) - 1)] for word in words]
        piece_codes, pieces = pd.factorize(np.fromiter(chain.from_iterable(cut), object))
        owner = np.repeat(np.arange(len(words)), [len(parts) for parts in cut])
        by_word = _tally(row, codes, len(split), len(words))
        by_pair = _tally(row[1:][inside], pair_codes, len(split), len(pairs))
        by_piece = by_word @ _tally(owner, piece_codes, len(words), len(pieces))
        names = np.concatenate([words, (words + " ")[pairs // len(words)] + words[pairs % len(words)], "#" + pieces])
        yield scipy.sparse.hstack([by_word, by_pair, by_piece], "csr"), pd.Index(names, object)


def _run_counts(texts: list[str]) -> Iterator[tuple[scipy.sparse.csr_array, pd.Index]]:
    """As `_term_counts`, with runs of characters for terms. Angle brackets mark the start and the end of a text."""
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(analyzer="char", ngram_range=_RUN_LENGTHS, lowercase=False, dtype=np.float32)
    for start in range(0, len(texts), _BLOCK):
        counts = counter.fit_transform(f"<{text.strip()}>" for text in texts[start : start + _BLOCK])
        yield scipy.sparse.csr_array(counts), pd.Index(counter.get_feature_names_out(), object)


def _tally(rows: np.ndarray, columns: np.ndarray, *shape: int) -> scipy.sparse.csr_array:
    return scipy.sparse.csr_array((np.ones(len(rows), np.float32), (rows.astype("i4"), columns.astype("i4"))), shape)
