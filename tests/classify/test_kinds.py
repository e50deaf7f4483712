"""One awkward trait of the rows must not choose a learner that cannot learn the rest."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import pujax


def accuracy(x, y, known, **options):
    """The first 4,000 rows train, and the others test."""
    train, test = x[:4000], x[4000:]
    model = pujax.fit(train[known[:4000]], train[~known[:4000]], **options)
    return np.mean(pujax.predict(model, test) == y[4000:]), model


@pytest.mark.slow
def test_indicators_and_a_min_max_column_are_not_taken_for_an_image():
    rng = np.random.default_rng(0)
    y = rng.random(14_000) < 0.35
    x = (rng.random((len(y), 60)) < 0.2) * 1.0
    x[:, 0] = np.clip(np.exp(0.6 * rng.normal(size=len(y)) + 1.8 * y) / 300, 0, 1)
    known, other_units = y & (rng.random(len(y)) < 0.3), x * np.arange(1, 61)
    expected, _ = accuracy(other_units, y, known)
    assert expected > 0.85
    assert accuracy(x, y, known)[0] > expected - 0.01


@pytest.fixture(scope="module")
def ring():
    """No straight line parts these classes."""
    rng = np.random.default_rng(0)
    y = rng.random(14_000) < 0.3
    a, b, c = rng.normal(size=(3, len(y)))
    table = pd.DataFrame({"a": a * np.where(y, 0.35, 2), "b": b * np.where(y, 0.35, 2), "c": c + 0.7 * y})
    known = y & (rng.random(len(y)) < 0.4)
    plain, _ = accuracy(table, y, known)
    assert plain > 0.9
    return table, y, known, plain


def codes(levels):
    return [f"Z{code}" for code in np.random.default_rng(1).integers(levels, size=14_000)]


def notes():
    return [" ".join(f"w{word}" for word in row) for row in np.random.default_rng(1).integers(300, size=(14_000, 5))]


@pytest.mark.parametrize("useless", [codes(600), codes(300), notes()], ids=["600 codes", "300 codes", "text"])
@pytest.mark.slow
def test_a_useless_wide_column_costs_under_a_point(ring, useless):
    table, y, known, plain = ring
    found, model = accuracy(table.assign(extra=useless), y, known)
    assert found > plain - 0.01
    assert model.prior_interval[0] < y[:4000].mean() < model.prior_interval[1]


def test_dense_columns_of_a_sparse_matrix_keep_their_net(ring):
    table, y, known, plain = ring
    stacked = scipy.sparse.csr_array(pd.get_dummies(table.assign(extra=codes(600))).to_numpy(np.float32))
    assert accuracy(stacked, y, known)[0] > plain - 0.01


@pytest.mark.slow
def test_a_telling_wide_column_adds_to_the_dense_ones(ring):
    table, y, known, plain = ring
    rng = np.random.default_rng(2)
    words = np.where(
        rng.random((len(y), 5)) < 0.3 * y[:, None],
        rng.integers(20, size=(len(y), 5)),
        rng.integers(300, size=(len(y), 5)),
    )
    found, model = accuracy(table.assign(note=[" ".join(f"w{word}" for word in row) for row in words]), y, known)
    assert {member.encoder.kind for member in model.voting} == {"columns", "sparse"}
    assert found > plain + 0.01


def test_a_published_method_keeps_its_net_beside_a_wide_column(ring):
    table, y, known, _ = ring
    options = {"method": "naive", "seeds": 1, "steps": 500}
    assert (
        accuracy(table.assign(extra=codes(600)), y, known, **options)[0]
        > accuracy(table, y, known, **options)[0] - 0.01
    )


@pytest.mark.slow
def test_a_small_mark_in_a_busy_image_is_found():
    """It has too little variance to be among the leading components."""
    rng = np.random.default_rng(0)
    y = rng.random(6000) < 0.4
    images = rng.integers(256, size=(len(y), 12, 12), dtype=np.uint8)
    images[:, 0, :4] = rng.integers(8, size=(len(y), 4)) + 60 * y[:, None]
    assert accuracy(images, y, y & (rng.random(len(y)) < 0.4))[0] > 0.95
