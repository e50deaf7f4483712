import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import pujax
from pujax.cli import app
from pujax.cli.classify_commands import Question
from pujax.cli.options import Source
from pujax.cli.sets import set_names

NAMES = np.array(["../oak", "=ash", "elm; yew"])


def run(*words, fails=False):
    result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == fails, result.output
    return result.stderr if fails else result.stdout


@pytest.fixture
def trees(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=900)
    table = pd.DataFrame(rng.normal(size=(900, 3)) + 4 * np.eye(3)[y], columns=list("abc")).round(3)
    table = table.assign(plot=np.arange(900) // 2, kind=np.where(rng.random(900) < 0.3, NAMES[y], ""))
    table.loc[0, "kind"] = "fir"
    table.to_csv("trees.csv", index=False)
    return table, y


def test_fit_and_predict(trees, tmp_path):
    table, y = trees
    facts = json.loads(run("fit", "trees.csv", "--label", "kind", "--groups", "plot", "--out", "m.pujax", "--json"))
    assert (facts["too_small"], facts["columns"]) == (["fir"], ["a", "b", "c"])
    for number, found in enumerate(facts["sets"]):
        assert found["hidden_positives"] == pytest.approx(np.sum((y == number) & (table.kind == "")), rel=0.25)
    run("predict", "m.pujax", "trees.csv", "--out", "out.csv")
    out, models = pd.read_csv("out.csv"), pujax.load("m.pujax")
    assert np.mean(out.likeliest == np.array(["../oak", "'=ash", "elm; yew"])[y]) > 0.97
    assert np.mean(out.prediction == out.likeliest) > 0.9
    np.testing.assert_allclose(out["probability_=ash"], pujax.predict_proba(models["=ash"], table), atol=1e-5)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.pujax", "out.csv", "trees.csv"]


def test_rank(trees):
    table, y = trees
    assert "3 sets" in run("rank", "trees.csv", "--label", "kind", "--out", "out.csv")
    out = pd.read_csv("out.csv")
    assert sorted(out.row - 1) == np.flatnonzero(table.kind == "").tolist()
    assert out.probability.is_monotonic_decreasing
    assert np.mean(out.likeliest.str.lstrip("'") == NAMES[y[out.row - 1]]) > 0.97
    assert "--prior cannot be used" in run("rank", "trees.csv", "--label", "kind", "--prior", 0.3, fails=True)


def test_with_no_blank_labels_nothing_is_counted_or_ranked(trees):
    trees[0].assign(kind=NAMES[trees[1]]).to_csv("trees.csv", index=False)
    assert "nothing is counted" in run("fit", "trees.csv", "--label", "kind", "--out", "m.pujax")
    assert "none to rank" in run("rank", "trees.csv", "--label", "kind", fails=True)


@pytest.mark.parametrize(
    ("cells", "positive", "is_many"),
    [
        (["oak", "ash", "elm", ""] * 2, None, True),
        (["0", "1", "2", "3"] * 2, None, True),
        (["oak", "ash", "elm"] * 2, "oak", False),
        (["fraud", "ok", "", "n/a"] * 2, None, False),
        (["yes", "No", "maybe", "Y"] * 2, None, False),
        ([*"aabbcc", *"defghij"], None, False),
    ],
)
def test_which_labels_name_many_sets(cells, positive, is_many):
    names = set_names(pd.Series(cells), Source("any.csv"), Question("kind", positive))
    assert (names is not None) == is_many
