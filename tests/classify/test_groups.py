import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import pujax
from pujax.classify.grouping import by_cells, by_encoding, purity
from pujax.classify.grouping.hashing import equal_rows
from pujax.classify.records import records
from pujax.data import Split
from pujax.features import Source, encoders_for, offered

from conftest import two_blobs


def found(positive, unlabeled):
    """The search alone, which needs no fit."""
    source, grouping = by_cells(Source(positive, unlabeled), records(positive, unlabeled, *[None] * 5), True)
    return grouping if grouping.basis else by_encoding(source, offered(encoders_for(source), source)[0], grouping)


def customers(seed=0, count=900):
    """About three rows each. A customer is known, or not, as a whole."""
    rng, (x, y) = np.random.default_rng(seed + 99), two_blobs(count, 0.3, seed)
    known, who = y & (rng.random(count) < 0.4), np.repeat(np.arange(count), rng.geometric(1 / 3, count))
    return pd.DataFrame(x[who], columns=list("abcd")), who, y[who], known[who]


def test_folds_keep_groups_whole_and_come_out_even():
    groups = pd.factorize(np.random.default_rng(0).integers(400, size=2000))[0]
    split = Split.create(300, 1700, folds=4, groups=groups)
    held = [split.held_out(fold) for fold in range(4)]
    assert sorted(np.concatenate(held)) == list(range(2000))
    assert sum(len(set(groups[rows])) for rows in held) == groups.max() + 1
    assert np.ptp(split.positive.sizes) <= 6


def test_draws_follow_the_weights_and_the_targets():
    weights, targets = np.tile([0, 1, 2, 5], 25), np.arange(100) % 5 == 0
    split = Split.create(20, 80, folds=4, groups=np.arange(100))._replace(targets=targets, weights=weights)
    listed = split.for_training(10_000)
    for folds, side in (listed.positive, targets), (listed.unlabeled, ~targets):
        expected = weights * side / (weights @ side) * folds.count
        np.testing.assert_allclose(np.bincount(folds.order, minlength=100), expected, atol=1)
        assert all(set(folds.held_out(fold)) <= set(split.held_out(fold)) for fold in range(4))


@pytest.mark.parametrize(
    "form", [np.asarray, pd.DataFrame, scipy.sparse.csr_array, lambda x: pd.DataFrame(x).astype(str)]
)
def test_equal_rows_are_numbered_alike(form):
    x = np.random.default_rng(0).integers(3, size=(400, 5)).astype(float)
    truth = pd.factorize(np.unique(x, axis=0, return_inverse=True)[1])[0]
    np.testing.assert_array_equal(equal_rows(form(x[:100]), form(x[100:])), truth)


@pytest.mark.parametrize("kind", ["copies", "one column differs", "jitter", "identifier", "counter"])
def test_unnamed_groups_are_found(kind):
    (table, who, _, known), rng = customers(), np.random.default_rng(1)
    fresh = table + rng.normal(size=table.shape)
    table = {
        "copies": table,
        "one column differs": table.assign(amount=rng.lognormal(size=len(who))),
        "jitter": table + rng.normal(0, 0.002, table.shape),
        "identifier": fresh.assign(code=[f"C{number * 7919 % 10007}" for number in who]),
        "counter": fresh.assign(n=who),
    }[kind]
    grouping, truth = found(table[known], table[~known]), np.r_[who[known], who[~known]]
    assert len(set(zip(grouping.groups, truth, strict=True))) == pytest.approx(900, rel=0.01)  # hardly any is split
    assert grouping.groups.max() + 1 == pytest.approx(900, rel=0.01)  # or merged
    assert grouping.column == {"identifier": "code", "counter": "n"}.get(kind)


@pytest.mark.parametrize("share", [0.1, 0.5])
@pytest.mark.parametrize("kind", ["continuous", "one column", "rounded", "few codes", "natural copies"])
def test_independent_rows_are_left_alone(kind, share):
    fired = 0
    for seed in range(10):
        x, y = two_blobs(2000, 0.3, seed)
        if kind == "natural copies":
            x, y = np.r_[x, x[:500]], np.r_[y, y[:500]]
        x = {"one column": x[:, :1], "rounded": x.round(1), "few codes": x.round()}.get(kind, x)
        known, table = y & (np.random.default_rng(seed + 99).random(len(y)) < share), pd.DataFrame(x)
        fired += bool(found(table[known], table[~known]).notes())
    assert fired <= 1


def test_a_group_is_worth_one_row_if_labelled_as_one_and_all_its_rows_if_not():
    as_one = np.repeat(np.arange(500), 4)
    np.testing.assert_allclose(purity.row_weights(as_one, 400), 0.25)
    assert purity.row_weights(np.random.default_rng(0).permutation(as_one), 400).min() > 0.85


def test_repeated_positives_change_neither_the_count_nor_the_claimed_recall():
    (x, y), (fresh, truth) = two_blobs(3000, 0.3, gap=3.0), two_blobs(4000, 0.3, seed=1, gap=3.0)
    known = y & (np.arange(3000) % 4 == 0)
    once, thrice = (pujax.fit(np.repeat(x[known], times, 0), x[~known]) for times in (1, 3))
    assert thrice.hidden_interval[0] < y[~known].sum() < thrice.hidden_interval[1]
    assert thrice.hidden == pytest.approx(once.hidden, rel=0.1)
    assert np.ptp(thrice.hidden_interval) > 0.75 * np.ptp(once.hidden_interval)
    assert pujax.evaluate(thrice).recall == pytest.approx(pujax.predict(thrice, fresh[truth]).mean(), abs=0.06)
    assert "exact copies" in thrice.summary


def test_named_groups_are_never_a_feature():
    table, who, y, known = customers()
    model = pujax.fit(table.assign(who=who)[known], table.assign(who=who)[~known], groups="who")
    assert list(model.columns) == list("abcd")
    assert model.hidden_interval[0] < y[~known].sum() < model.hidden_interval[1]
    paired = pujax.fit(table[known], table[~known], groups=(who[known], who[~known]))
    np.testing.assert_array_equal(pujax.predict_proba(paired, table), pujax.predict_proba(model, table))


def test_the_count_of_rows_allows_for_positives_having_larger_groups():
    rng, (x, y) = np.random.default_rng(99), two_blobs(4000, 0.2, gap=2.5)
    known, who = y & (rng.random(4000) < 0.5), np.repeat(np.arange(4000), np.where(y, 5, 1))
    model = pujax.fit(x[who][known[who]], x[who][~known[who]])
    assert model.hidden_interval[0] < 5 * np.sum(y & ~known) < model.hidden_interval[1]


@pytest.mark.parametrize("sampling", ["single", "case-control"])
def test_rows_of_p_that_stand_in_u_are_known_positives(sampling):
    x, y = two_blobs(3000, 0.3)
    known = y & (np.arange(3000) % 2 == 0)
    model = pujax.fit(x[known], x, sampling=sampling)
    assert (pujax.predict_unlabeled(model)[known] == 1).all()
    assert model.hidden == pytest.approx(y.sum(), rel=0.1)
    assert model.prior == pytest.approx(model.hidden / 3000)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ("nobody", "which positive lacks"),
        (np.arange(5), "a pair"),
        ((np.arange(3), np.arange(4)), "3 values for positive"),
        ((np.arange(20) % 2, np.arange(80)), "only 2 groups"),
    ],
)
def test_bad_groups_are_refused(groups, message):
    table = pd.DataFrame(two_blobs(100)[0])
    with pytest.raises(ValueError, match=message):
        pujax.fit(table[:20], table[20:], groups=groups)
