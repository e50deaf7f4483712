import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score

import pujax
from pujax import parallel, training
from pujax.classify import comparing
from pujax.data import Rows
from pujax.methods import NNPU, Naive
from pujax.nets import MLP

RATES = [1e-6, 1e-2]
OPTIONS = {"seeds": 3, "net": MLP(()), "steps": 300, "prior": 0.5, "scale": False}


@pytest.fixture(scope="module")
def table(pu, test_set):
    return pujax.compare(["nnpu", Naive()], *pu, test=test_set, settings={"learning_rate": RATES}, **OPTIONS)


def test_a_row_summarises_the_runs_that_it_names(table, data, test_set):
    assert table.index.tolist() == [(name, f"learning_rate={rate:g}") for name in ("nnpu", "naive") for rate in RATES]
    method, found = Naive(net=MLP(()), learning_rate=1e-2), []
    train = jax.jit(lambda key, fold: training.train(key, method, data, steps=300, fold=fold).chosen.variables)
    for seed, key in enumerate(np.random.default_rng([0, 0]).integers(2**32, size=(3, 2), dtype=np.uint32)):
        variables = train(key, seed)
        logits = np.asarray(method.score(variables, test_set[0]))
        held = (folds.held_out(seed, folds.n_reviewed) for folds in (data.positive, data.unlabeled))
        proxy = pujax.metrics.proxy_accuracy(
            *(method.score(variables, data.rows.x[i]) for i in held), 0.5, data.labeled_share
        )
        y = test_set[1]
        found.append([accuracy_score(y, logits > 0), f1_score(y, logits > 0), roc_auc_score(y, logits), proxy])
    row, names = table.loc["naive", "learning_rate=0.01"], ["accuracy", "f_score", "auc", "proxy_accuracy"]
    np.testing.assert_allclose(np.float64(row[names]), np.mean(found, 0), atol=1e-4)
    errors = np.float64(row[[f"{name}_se" for name in names]])
    np.testing.assert_allclose(errors, np.std(found, 0, ddof=1) / 3**0.5, atol=1e-4)


def test_test_labels_choose_nothing_and_other_numbers_compile_nothing(table, pu, test_set, compilations):
    assert table["chosen"].tolist() == [False, True] * 2
    wrong, settings = (test_set[0], ~test_set[1]), {"learning_rate": [1e38, RATES[1]]}
    other = pujax.compare({"mine": "nnpu"}, *pu, test=wrong, settings=settings, **OPTIONS)
    assert not compilations
    assert other["chosen"].tolist() == [False, True]
    assert other["diverged"].tolist() == [3, 0]
    assert other["accuracy"].iloc[1] == pytest.approx(1 - table["accuracy"].iloc[1], abs=1e-6)  # float32


def test_the_auc_counts_ties_as_halves():
    logits, labels = np.float32([0, 0, 1, 1, 2, -1]), np.array([1, 0, 0, 1, 1, 0]) == 1
    found = comparing._TestRows(Rows.create(logits), labels)(lambda rows: rows.x)
    assert found["auc"] == pytest.approx(roc_auc_score(labels, logits))


def test_every_method_tries_the_same_rates_unless_it_was_given_its_own():
    default = comparing._sweep("nnpu", NNPU(), None).names
    assert default == comparing._sweep("pan", pujax.methods.PAN(), None).names
    assert len(default) == 4
    assert comparing._sweep("nnpu", NNPU(learning_rate=0.5), None).names == ["as given"]
    assert comparing._sweep("nnpu", parallel.grid(NNPU(), prior=[0.3, 0.4]), None).names == ["prior=0.3", "prior=0.4"]


def test_unequal_budgets_and_bad_input_are_named(pu):
    with pytest.warns(UserWarning, match=r"'naive': 4, 'naive \(2\)': 1"), pytest.raises(ValueError, match="a pair"):
        pujax.compare(["naive", Naive(learning_rate=0.5)], *pu, test=pu[0])
    for methods, options, message in [
        ("pan", {}, "list or a dict"),
        (["nope"], {}, "one of"),
        (["pan", "nnpu"], {"settings": {"lam": [0.1]}}, "nnpu has no field 'lam'"),
        (["pan"], {"settings": {"lam": 0.1}}, "list of numbers"),
        (["pan"], {"test": (pu[0], [1, 0])}, "labels have shape"),
        (["pan"], {"test": (pu[0][:2], [1, 2])}, "test labels"),
    ]:
        with pytest.raises(ValueError, match=message):
            pujax.compare(methods, *pu, **options)


def test_the_curves_are_drawn_with_a_legend(table):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    every, one = figure.subplots(2)
    pujax.plots.learning_curves(table.sort_values("accuracy"), ax=every)
    pujax.plots.learning_curves(table.loc[["naive"]], "auc", one, label="linear")
    assert [text.get_text() for text in every.get_legend().texts] == ["naive", "nnpu"]
    assert one.get_legend().texts[1].get_text() == "linear, naive, learning_rate=0.01"
    assert every.lines[1].get_ydata()[-1] == pytest.approx(table["accuracy"].iloc[1], abs=0.01)
    assert len(pd.concat([table, table])) == 8
