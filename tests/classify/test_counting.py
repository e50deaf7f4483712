"""The count when more is known than P and U, and when the labels are not random."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import pujax

from conftest import two_blobs

X, Y = two_blobs(6000, 0.25, gap=3.0)
KNOWN = Y & (np.arange(6000) % 4 == 0)


def holds(model, known):
    return model.hidden_interval[0] <= Y[~known].sum() <= model.hidden_interval[1]


def looked_up(rows, known):
    return np.where(np.isin(np.arange(np.sum(~known)), rows), Y[~known], np.nan)


@pytest.fixture(scope="module")
def before():
    return pujax.fit(X[KNOWN], X[~KNOWN])


def test_the_count_is_what_the_chances_add_up_to_and_states_its_assumption(before):
    assert holds(before, KNOWN)
    assert before.hidden == pytest.approx(pujax.predict_unlabeled(before).sum(), rel=0.01)
    assert before.prior == pytest.approx((KNOWN.sum() + before.hidden) / 6000)
    assert before.doubts == before.prevalence.notes == ()
    assert all(words in before.summary for words in ("hidden positives", "95%", "same chance", "twice as likely"))
    assert before.prevalence.hidden_if_biased > before.hidden


def test_checking_the_top_narrows_the_interval(before):
    top = np.argsort(-pujax.predict_unlabeled(before))[:200]
    after = pujax.fit(X[KNOWN], X[~KNOWN], checked=looked_up(top, KNOWN))
    assert holds(after, KNOWN)
    assert np.ptp(after.hidden_interval) < np.ptp(before.hidden_interval)
    np.testing.assert_array_equal(pujax.predict_unlabeled(after)[top], Y[~KNOWN][top])


def test_finds_that_are_marked_as_known_leave_the_count_open_above(before):
    top, known = np.flatnonzero(~KNOWN)[np.argsort(-pujax.predict_unlabeled(before))[:400]], KNOWN.copy()
    known[top] = Y[top]
    model = pujax.fit(X[known], X[~known])
    assert np.isnan(model.hidden)
    assert model.hidden_interval[1] == np.sum(~known)
    assert model.summary.startswith("At least")


def fit_with_recent_cases_unknown(seed):
    rng = np.random.default_rng(seed)
    days = rng.integers(1000, size=6000)
    table = pd.DataFrame(X).assign(opened=pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"))
    known = Y & (rng.random(6000) < 0.6 * expit((600 - days) / 60) + 0.03)
    return pujax.fit(table[known], table[~known], bias=["opened"]), table, days, known


@pytest.mark.slow
def test_bias_columns_at_least_halve_the_counts_error():
    errors = []
    for model, table, _, known in map(fit_with_recent_cases_unknown, range(99, 103)):
        counts = [pujax.predict_unlabeled(one).sum() for one in (model, pujax.fit(table[known], table[~known]))]
        errors.append(np.abs(np.array(counts) - Y[~known].sum()))
    named, unnamed = np.mean(errors, 0)
    assert named < unnamed / 2


def test_bias_columns_mend_the_interval_the_ranking_and_the_estimates(tmp_path):
    model, table, days, known = fit_with_recent_cases_unknown(99)
    assert holds(model, known)
    pujax.save(tmp_path / "m", model)
    p = pujax.predict_proba(pujax.load(tmp_path / "m"), table)
    assert roc_auc_score(Y, p) > 0.97  # the best is 0.983
    assert np.mean(p[Y & (days > 800)] > 0.5) > 0.7
    assert pujax.evaluate(model).recall == pytest.approx(np.mean(p[Y] > 0.5), abs=0.07)


def test_a_random_audit_overrules_biased_labels():
    rng = np.random.default_rng(99)
    known = Y & (rng.random(6000) < 0.8 * expit(3 * (X.sum(1) / 2 - 2.3)))  # the plainest are known
    sample = rng.permutation(np.sum(~known))[:300]
    model = pujax.fit(X[known], X[~known], checked=looked_up(sample, known))
    assert model.prevalence.basis == "checked"
    assert holds(model, known)
    assert expit(np.concatenate(model.held_out.known)).mean() == pytest.approx(model.prior, abs=0.003)
    assert pujax.evaluate(model).recall == pytest.approx(pujax.predict(model, X[Y]).mean(), abs=0.1)
    # Told the true prior and nothing else, it cannot say how good it is.
    told = pujax.fit(X[known], X[~known], method="nnpusb", prior=Y.mean(), seeds=1, steps=300)
    assert np.isnan(pujax.evaluate(told).auc)
    assert "do not look like a random sample" in told.summary


def test_known_negatives_are_part_of_the_pool_but_not_of_the_count():
    cleared = ~Y & (np.arange(6000) % 3 == 0)
    model = pujax.fit(X[KNOWN], X[~KNOWN & ~cleared], negative=X[cleared])
    assert holds(model, KNOWN)
    assert len(pujax.predict_unlabeled(model)) == np.sum(~KNOWN & ~cleared)
    assert model.prior == pytest.approx((KNOWN.sum() + model.hidden) / 6000)
    assert pujax.predict_proba(model, X).mean() == pytest.approx(model.prior, abs=0.01)


def test_weights_restore_a_population_whose_rows_were_thinned():
    kept = (X[:, 0] > 0) | (np.arange(6000) % 3 == 0)
    weight, sets = np.where(X[:, 0] > 0, 1.0, 3.0), (kept & KNOWN, kept & ~KNOWN)
    model = pujax.fit(*(X[rows] for rows in sets), weights=[weight[rows] for rows in sets])
    assert model.prior_interval[0] < Y.mean() < model.prior_interval[1] < Y[kept].mean()
    assert model.hidden_interval[0] < Y[sets[1]].sum() < model.hidden_interval[1]


def test_a_column_that_gives_the_label_away_is_named():
    table = pd.DataFrame(X[:, :2]).assign(refund=np.where(KNOWN, 5 + X[:, 2] ** 2, np.nan))
    model = pujax.fit(table[KNOWN], table[~KNOWN])
    assert model.prevalence.notes[0].startswith("The column 'refund' gives the label away")
    assert holds(model, KNOWN)


def test_overlapping_classes_get_a_range_and_a_threshold_that_finds_something():
    x, y = two_blobs(8000, 0.05, gap=1.0)
    known = y & (np.arange(8000) % 3 == 0)
    model = pujax.fit(x[known], x[~known])
    assert np.isnan(model.hidden)
    assert model.hidden_interval[0] < y[~known].sum() < model.hidden_interval[1]
    called = pujax.predict(model, x)
    assert called[y].mean() - called[~y].mean() > 0.3  # the best is 0.38


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"checked": [1, 0]}, "each of the 80 unlabelled rows"),
        ({"checked": np.full(80, -1)}, "1, 0 or NaN"),
        ({"checked": ["maybe"] * 80}, "maybe"),
        ({"checked": np.ones(80), "folds": 1}, "folds=4"),
        ({"negative": X[:9, :2]}, "rows like those of positive"),
        ({"bias": ["age"]}, "'age', which positive lacks"),
        ({"bias": [0, 1, 2, 3]}, "leave out at least one"),
        ({"weights": (np.ones(20), -np.ones(80))}, "0 or more"),
        ({"weights": (np.zeros(20), np.ones(80))}, "all zero"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        pujax.fit(X[:20], X[20:100], **options)
