"""Members whose parts have a closed form: boosted trees, and a linear score of sparse rows."""

from typing import Any

import jax
import numpy as np
import pandas as pd
import scipy.sparse

from pujax.classify.learners import NetScorer
from pujax.classify.learners.host import flat
from pujax.classify.learners.linear import LinearScorer
from pujax.classify.learners.trees import TreeScorer
from pujax.classify.model import Member
from pujax.classify.reasons.layout import Layout
from pujax.classify.reasons.parts import Parts, summed_by, word_table
from pujax.features import Encoder, SparseTableEncoder, TopicEncoder
from pujax.features.text import Tfidf, split_words
from pujax.methods import Method
from pujax.nets import MLP, AutoMLP


def has_closed_form(layout: Layout, member: Member) -> bool:
    scorer = member.scorer
    if isinstance(scorer, TreeScorer):
        return layout.owners(member.encoder) is not None
    is_linear = isinstance(scorer, LinearScorer)
    if isinstance(scorer, NetScorer) and type(scorer.method) is Method:
        net = scorer.method.net
        is_linear = type(net) is AutoMLP or (type(net) is MLP and not net.hidden)
    return is_linear and member.encoder.kind == "sparse" and layout.owners(_without_topics(member.encoder)) is not None


def closed_form(layout: Layout, member: Member, rows: Any, words: bool) -> Parts:
    encoder = _without_topics(member.encoder)
    encoded, owners = encoder.encode("x", rows)[0], np.asarray(layout.owners(encoder))
    constant, by_feature = (_of_trees if isinstance(member.scorer, TreeScorer) else _of_linear)(member, encoded)
    by_column, by_word = summed_by(owners, by_feature, len(layout.names)), []
    if words and isinstance(encoder, SparseTableEncoder):
        for name, tfidf in encoder.texts.items():
            by_term = by_feature[:, np.flatnonzero(owners == layout.names.get_loc(name))]
            by_word.append(_by_word(by_term, tfidf, rows[name]))
    return Parts(constant, by_column if layout.is_sparse else by_column.toarray(), tuple(by_word))


def _without_topics(encoder: Encoder) -> Encoder:
    return encoder.inner if isinstance(encoder, TopicEncoder) else encoder


def _of_trees(member: Any, encoded: np.ndarray) -> tuple[float, np.ndarray]:
    """LightGBM's own TreeSHAP, whose last column is the constant."""
    by_seed = [
        weight * np.mean([one.predict(flat(encoded), pred_contrib=True, num_threads=1) for one in folds], 0)
        for weight, folds in zip(member.weight, (member.scorer.boosters[seed] for seed in member.seeds), strict=True)
    ]
    parts = np.mean(by_seed, 0)
    return float(parts[0, -1]), parts[:, :-1]


def _of_linear(member: Any, encoded: scipy.sparse.csr_array) -> tuple[float, scipy.sparse.csr_array]:
    """Weight times value. Once a row's length among the topics is known, they too are linear in its entries."""
    constant, weights = (
        member.weight @ each[member.seeds] / len(member.seeds) for each in _coefficients(member.scorer)
    )
    width, encoder = encoded.shape[1], member.encoder
    parts = encoded.multiply(weights[:width])
    if isinstance(encoder, TopicEncoder):
        topics, through_topics = encoder.topics.astype(np.float32), np.zeros(width)
        through_topics[encoder.columns] = topics @ weights[width:].astype(np.float32)
        lengths = np.linalg.norm(encoded[:, encoder.columns] @ topics, axis=1, keepdims=True)
        parts = parts + encoded.multiply(through_topics).multiply(encoder.length / np.maximum(lengths, 1e-30))
    return float(constant), parts.tocsr()


def _coefficients(scorer: LinearScorer | NetScorer) -> tuple[np.ndarray, np.ndarray]:
    """Each seed's intercept and weights."""
    if isinstance(scorer, LinearScorer):
        return np.zeros(len(scorer.coefficients)), scorer.coefficients
    bias, kernel = sorted(map(np.asarray, jax.tree.leaves(scorer.variables)), key=np.ndim)
    return bias.mean(1)[:, 0] - scorer.threshold, kernel.mean(1, np.float64)[..., 0]


def _by_word(by_term: scipy.sparse.csr_array, tfidf: Tfidf, texts: pd.Series) -> pd.DataFrame:
    """The part of a pair of words, or of a piece of one, is shared equally by the text's words that it comes from."""
    used = np.unique(by_term.indices)
    by_term, terms = by_term[:, used], pd.Series([tfidf.terms[number] for number in used], dtype="string")
    if tfidf.by_characters or not len(used):
        found = by_term.tocoo()
        return word_table(found.row, texts.name, terms.str.strip("<>").to_numpy()[found.col], found.data)
    split = pd.Series(split_words(texts.str.normalize("NFC").tolist())).explode().dropna()
    codes, words = pd.factorize(split)
    in_text = _links(split.index, codes, (len(texts), len(words)))
    pairs = terms[terms.str.contains(" ")].str.split(" ").explode()
    in_pair = _links(words.get_indexer(pairs), pairs.index, (len(words), len(terms)))
    sources = (tfidf(pd.Series(words))[:, used] + in_pair).sign()
    shares = by_term.multiply((in_text @ sources).power(-1))
    found = in_text.multiply(shares @ sources.T).tocoo()
    return word_table(found.row, texts.name, words[found.col], found.data)


def _links(rows: Any, columns: Any, shape: tuple[int, int]) -> scipy.sparse.csr_array:
    """1 wherever a pair is named, however often."""
    return scipy.sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape).sign()
