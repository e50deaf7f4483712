"""Columns that may tell which rows of a table belong together. They are sought in a sample, and checked on all."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from pujax.classify.grouping import purity
from pujax.features.kinds import IDENTIFIER_NAME, Sample

_PERSON = re.compile(r"(?i)^(account|client|customer|household|member|participant|patient|person|subject|user)$")
_MOST_ROWS_FOR_A_NAME = 10  # on average for each value. With more, `store_id` is a category worth learning from.
_QUERIES, _MOST_COMPARED = (64, 256), 2**18  # rows of P whose likest partner is sought, and pairs in all
_BEST_PAIRS = (1 / 16, 1 / 4, 3 / 4)  # shares of those pairs that may be true ones
_MOST_FITTED = 20  # pairs. Columns that more agree in are no accident.
_STEADY = 0.9  # of the true pairs agree in a column that describes the group and not the row


def identifier(sample: Sample, kinds: dict[str, str]) -> str | None:
    """A column of codes that repeat, and either is named like an identifier or decides who is labelled."""
    found = {}
    for name, kind in kinds.items():
        named_so = bool(IDENTIFIER_NAME.search(name) or _PERSON.search(name))
        cells = sample.table[name]
        if not _holds_codes(cells, kind, named_so):
            continue
        codes = codes_of(cells)
        distinct, sets = codes.max() + 1, np.split(codes, [sample.n_positive])
        if named_so and distinct * _MOST_ROWS_FOR_A_NAME > len(codes):
            is_one = any(np.bincount(own).max() > 1 for own in sets)  # two files may each count from 1
        else:
            is_one = purity.labeled_as_one(codes, sample.n_positive, purity.IDENTIFIER)
        if is_one:
            found[name] = named_so, -distinct
    return max(found, key=found.__getitem__, default=None)


def codes_of(cells: pd.Series) -> np.ndarray:
    """Equal cells get equal numbers from 0, but each blank gets its own."""
    codes, values = pd.factorize(cells.replace("", None))
    return np.where(codes >= 0, codes, len(values) - 1 + np.cumsum(codes < 0))


def steady_columns(positive: pd.DataFrame) -> Iterator[tuple[tuple[str, ...], int]]:
    """Sets of columns in which the most alike pairs of labelled rows agree, though they differ in others.

    Each comes with how many of those pairs it may have been fitted to.

    Agreement in a value of frequency f scores −log f, as in record linkage (Fellegi and Sunter, JASA 1969).
    """
    count = len(positive)
    coded = {name: pd.factorize(cells, use_na_sentinel=False)[0].astype(np.int32) for name, cells in positive.items()}
    coded = {name: codes for name, codes in coded.items() if 0 < codes.max() < count - 1}
    queries = np.unique(np.linspace(0, count - 1, np.clip(_MOST_COMPARED // count, *_QUERIES)).astype(int))
    likeness = np.zeros((len(queries), count), np.float32)
    for codes in coded.values():
        surprise = np.log(count / np.bincount(codes), dtype=np.float32)[codes[queries], None]
        likeness += surprise * (codes[queries, None] == codes)
    likeness[np.arange(len(queries)), queries] = -1
    best_first = np.argsort(-likeness.max(1))
    rows, partners = queries[best_first], likeness.argmax(1)[best_first]
    for share in _BEST_PAIRS:
        best = slice(1 + int(share * len(rows)))
        agreement = {name: np.mean(codes[rows[best]] == codes[partners[best]]) for name, codes in coded.items()}
        yield tuple(name for name in coded if agreement[name] >= _STEADY), min(best.stop, _MOST_FITTED)


def _holds_codes(cells: pd.Series, kind: str, named_so: bool) -> bool:
    """Words, or whole numbers that are named so or that run without wide gaps, as a counter's do."""
    if kind != "number":
        return kind in ("category", "an identifier, by its name", "single words that hardly repeat")
    values = cells.dropna().to_numpy(np.float64)
    return bool((values == values.round()).all() and (named_so or np.ptp(values) < 2 * len(pd.unique(values))))
