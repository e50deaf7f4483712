import math
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

import pujax
from pujax.classify.many import fitting
from pujax.classify.many.linear import _RIDGE, _fit_fold
from pujax.classify.many.pool import FOLDS, Pool

NAMES = ["oak", "ash", "elm", "yew"]
CENTRES = 3.5 * np.eye(5)[:, :4]  # the fifth class is nobody's


def classes(n, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(5, size=n)
    return CENTRES[y] + rng.normal(size=(n, 4)), y


def labelled(y, share=0.3):
    return (y < len(NAMES)) & (np.random.default_rng(1).random(len(y)) < share)


def sets_of(x, y, known):
    return {name: x[known & (y == number)] for number, name in enumerate(NAMES)}


@pytest.fixture(scope="module")
def forest():
    x, y = classes(4000)
    known = labelled(y)
    return pujax.fit_many(sets_of(x, y, known), x[~known]), y[~known]


def test_each_model_gives_the_true_chances(forest):
    x, y = classes(3000, seed=2)
    truth = softmax(-((x[:, None] - CENTRES) ** 2).sum(2) / 2, axis=1)
    assert list(forest[0]) == NAMES
    for number, model in enumerate(forest[0].values()):
        assert np.abs(pujax.predict_proba(model, x) - truth[:, number]).mean() < 0.04
        assert np.mean(pujax.predict(model, x) == (y == number)) > 0.96
        assert model.prior == pytest.approx(0.2, abs=0.03)
        assert pujax.evaluate(model).recall == pytest.approx(pujax.predict(model, x[y == number]).mean(), abs=0.07)


def test_the_rows_of_u_are_ranked_and_counted(forest):
    models, y = forest
    for number, model in enumerate(models.values()):
        assert roc_auc_score(y == number, pujax.predict_unlabeled(model)) > 0.98
        assert model.hidden == pytest.approx(np.sum(y == number), rel=0.2)
        assert model.hidden_interval[0] < np.sum(y == number) < model.hidden_interval[1]


def test_a_model_is_saved_and_loaded(forest, tmp_path):
    model, x = forest[0]["ash"], classes(50)[0]
    pujax.save(tmp_path / "ash.pujax", model)
    loaded = pujax.load(tmp_path / "ash.pujax")
    np.testing.assert_array_equal(pujax.scores(loaded, x), pujax.scores(model, x))
    assert loaded.summary == model.summary


def test_all_the_models_are_saved_in_one_file(forest, tmp_path):
    models, x = forest[0], classes(50)[0]
    pujax.save(tmp_path / "all.pujax", models)
    loaded = pujax.load(tmp_path / "all.pujax")
    assert list(loaded) == list(models)
    for name, model in models.items():
        np.testing.assert_array_equal(pujax.scores(loaded[name], x), pujax.scores(model, x))
    with pytest.raises(ValueError, match="names that are text, not 7"):
        pujax.save(tmp_path / "all.pujax", {7: models["ash"]})


def test_the_pool_may_hold_the_sets_and_other_sizes_compile_nothing(forest, compilations):
    x, y = classes(3500, seed=3)
    known = labelled(y)
    model = pujax.fit_many(sets_of(x, y, known), x)["oak"]
    assert not compilations
    assert np.all(pujax.predict_unlabeled(model)[known & (y == 0)] == 1)
    assert model.hidden == pytest.approx(np.sum(y == 0), rel=0.15)


def test_the_other_sets_cancel_a_recording_bias_and_count_nothing():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40_000, 3))
    directions = np.array([[np.cos(angle), np.sin(angle), 0] for angle in np.arange(8) * np.pi / 4])
    rates = np.exp(x @ directions.T + 1.5 * x[:, 2:])  # the third column is only how often a place is visited
    sets = {
        number: x[rng.choice(len(x), 150, p=rate / rate.sum(), replace=False)] for number, rate in enumerate(rates.T)
    }
    biased, cancelled, new = pujax.fit_many(sets, x[:3000], sampling="case-control"), pujax.fit_many(sets), x[-2000:]
    for number, direction in enumerate(directions):
        agreement = [
            np.corrcoef(pujax.scores(one[number], new)[0], new @ direction)[0, 1] for one in (biased, cancelled)
        ]
        assert agreement[0] < 0.7
        assert agreement[1] > 0.85
        model = cancelled[number]
        assert math.isnan(model.hidden)
        assert "nothing can be counted" in model.summary
        assert pujax.predict(model, sets[number]).mean() > 0.5


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*cannot be told")
def test_a_handful_of_rows_borrows_strength():
    rng = np.random.default_rng(0)
    x, new = rng.normal(size=(2, 8000, 24))
    large = {f"{low}": x[(x[:, 0] > low) & (x[:, 0] < low + 1) & (rng.random(len(x)) < 0.15)] for low in (-2, -1, 0, 1)}
    small = dict(enumerate(np.split(x[x[:, 0] > 1][-24:], 4)))
    unlabeled = rng.normal(size=(3000, 24))

    def auc(model):
        return roc_auc_score(new[:, 0] > 1, pujax.scores(model, new)[0])

    together = pujax.fit_many(large | small, unlabeled)
    alone = [auc(pujax.fit_many({0: rows}, unlabeled)[0]) for rows in small.values()]
    assert np.mean([auc(together[number]) for number in small]) > np.mean(alone) + 0.03


def test_held_out_rows_are_not_learned_by_heart():
    """The sets are noise, and share most of their rows, so any leak between them would show."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 10))
    with pytest.warns(UserWarning, match="4 of 4 sets cannot be told"):
        models = pujax.fit_many({name: rng.permutation(x[:100])[:80] for name in NAMES}, x[100:])
    for model in models.values():
        assert np.mean(model.held_out.positive[:, None] > model.held_out.unlabeled) < 0.6


def test_a_set_too_small_to_judge_does_not_claim_every_row():
    x, y = classes(1500)
    known = labelled(y)
    sets = sets_of(x, y, known) | {"fir": classes(2, seed=5)[0]}
    with pytest.warns(UserWarning, match="1 of 5 sets cannot be told .* 'fir'"):
        model = pujax.fit_many(sets, x[~known])["fir"]
    assert pujax.predict_proba(model, x).mean() < 0.02
    assert math.isnan(model.hidden)


def test_texts():
    rng = np.random.default_rng(0)
    y, plain = rng.integers(5, size=1500), [f"word{i}" for i in range(30)]
    x = np.array([" ".join(rng.choice(plain + [f"topic{k}x{i}" for i in range(15)], 15)) for k in y], object)
    known = labelled(y)
    models = pujax.fit_many({name: list(rows) for name, rows in sets_of(x, y, known).items()}, list(x[~known]))
    for number, model in enumerate(models.values()):
        assert np.mean(pujax.predict(model, list(x[~known])) == (y[~known] == number)) > 0.97


def test_the_linear_scores_solve_their_equation():
    rng = np.random.default_rng(0)
    x = np.float32(rng.random((200, 6)) * (rng.random((200, 6)) < 0.6))
    pool = Pool.of([x[:20], x[20:50]], x[50:], None, "single", rng)
    background = pool.rows[pool.folds != 0].astype(np.float64)
    covariance = np.cov(background.T, bias=True) + _RIDGE * np.sum(background**2) / len(background) ** 2 * np.eye(6)
    gaps = [pool.rows[rows[pool.folds[rows] != 0]].mean(0) - background.mean(0) for rows in pool.members]
    found = _fit_fold(scipy.sparse.csr_array(pool.rows), pool, 0)
    np.testing.assert_allclose(found, np.linalg.solve(covariance, np.transpose(gaps)), atol=1e-3)


def test_a_row_of_several_sets_stands_once_and_groups_stay_whole():
    table = pd.DataFrame({"a": np.arange(60) / 7, "plot": np.arange(60) // 3})
    pool = Pool.of([table[:20], table[10:30]], table[30:], "plot", "single", np.random.default_rng(0))
    assert list(pool.rows) == ["a"]
    assert len(pool.rows) == 60
    for rows, start in zip(pool.members, (0, 10), strict=True):
        np.testing.assert_array_equal(pool.rows.a.to_numpy()[rows], table.a[start : start + 20])
        assert len(set(pool.folds[rows])) == FOLDS
    assert pd.Series(pool.folds).groupby((pool.rows.a.to_numpy() * 7).round() // 3).nunique().max() == 1


def test_rows_that_are_equal_by_chance_all_count():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"colour": rng.choice(list("abcde"), 5000), "size": rng.choice(list("xyz"), 5000)})
    known = rng.random(len(x)) < 0.3
    with warnings.catch_warnings(action="error"):
        models = pujax.fit_many({name: x[known & (x.colour == name)] for name in "ab"}, x[~known | (x.colour > "b")])
    assert models["a"].hidden == pytest.approx(np.sum(~known & (x.colour == "a")), rel=0.15)


X = classes(40)[0]
TABLE = pd.DataFrame(X, columns=list("abcd"))


@pytest.mark.parametrize(
    ("sets", "unlabeled", "options", "message"),
    [
        ([X], X, {}, "must be a dict"),
        ({}, X, {}, "must be a dict"),
        ({"a": X}, None, {}, "at least two sets"),
        ({"a": X, "b": X[:1]}, None, {}, "the set 'b' needs at least 2 rows"),
        ({"a": X, "b": X}, None, {}, "the set 'a' needs at least 5 rows outside it"),
        ({"a": X}, X[:0], {}, "unlabeled needs at least 5 rows"),
        ({"a": X, "b": X[:, :2]}, None, {}, "the set 'b' has \\(2,\\)"),
        ({"a": X}, TABLE, {}, "must both be tables"),
        ({"a": TABLE}, TABLE[["a", "b", "c"]], {}, "only one has \\['d'\\]"),
        ({"a": X * np.inf}, X, {}, "the set 'a' has infinite values"),
        ({"a": X[:9]}, X[9:], {"groups": "plot"}, "groups must be the name of a column"),
        ({"a": X[:9], "b": X[9:]}, None, {"sampling": "case-control"}, "but there is none"),
        ({"a": TABLE[:9].assign(g=1)}, TABLE[9:].assign(g=2), {"groups": "g"}, "only 2 groups"),
    ],
)
def test_bad_input_is_refused(sets, unlabeled, options, message):
    with pytest.raises(ValueError, match=message):
        pujax.fit_many(sets, unlabeled, **options)


def test_too_many_scores_are_refused(monkeypatch):
    monkeypatch.setattr(fitting, "_MOST_SCORES", 79)
    with pytest.raises(ValueError, match="2 sets × 40 rows is past the limit"):
        pujax.fit_many({"a": X[:9], "b": X[9:]})
