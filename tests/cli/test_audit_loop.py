import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from pujax.cli import app
from pujax.cli.classify_commands import Question
from pujax.cli.options import Source
from pujax.cli.training_table import training_table

from conftest import two_blobs

X, Y = two_blobs(2000, 0.3, gap=3.0)
TABLE = pd.DataFrame(X.astype(float).round(3), columns=list("abcd")).assign(known=(Y & (np.arange(2000) % 3 == 0)) * 1)


def run(*words):
    return CliRunner().invoke(app, [str(word) for word in words])


def facts(*words):
    result = run(*words, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    """A folder with the table and its filled sheet, and the facts from before the audit."""
    folder = tmp_path_factory.mktemp("audit")
    TABLE.to_csv(folder / "table.csv", index=False)
    options = "--to-check", folder / "sheet.csv", "--check-top", 50, "--check-random", 150
    before = facts("rank", folder / "table.csv", "--label", "known", *options)
    sheet = pd.read_csv(folder / "sheet.csv")
    assert sheet.checked.isna().all()
    assert sheet.chosen.value_counts().to_dict() == {"top": 50, "random": 150}
    sheet.assign(checked=np.where(Y[sheet.row - 1], "Yes", "no")).to_excel(folder / "filled.xlsx", index=False)
    return folder, sheet.row.to_numpy() - 1, before


def test_a_filled_sheet_is_read_back(audit):
    folder, rows, before = audit
    options = "--checked", folder / "filled.xlsx", "--out", folder / "ranked.csv"
    after = facts("rank", folder / "table.csv", "--label", "known", *options)
    assert (before["basis"], after["basis"], after["checked"]) == ("random", "checked", 200)
    assert after["hidden_interval"][0] <= np.sum(Y & (TABLE.known == 0)) <= after["hidden_interval"][1]
    last = pd.read_csv(folder / "ranked.csv")[-200:]
    assert set(last.row - 1) == set(rows)
    np.testing.assert_array_equal(last.probability, Y[last.row - 1])


def test_a_sheet_still_fits_a_table_that_was_sorted_and_marked(audit, tmp_path):
    folder, rows, _ = audit
    marked = TABLE.assign(known=np.where(TABLE.index.isin(rows), Y, TABLE.known)).sort_values("a")
    marked.to_csv(tmp_path / "t.csv", index=False)
    question = Question("known", checked=[str(folder / "filled.xlsx")])
    read = training_table(Source(tmp_path / "t.csv"), question)
    np.testing.assert_array_equal(read.checked, np.where(marked.index.isin(rows), Y[marked.index], np.nan))
    np.testing.assert_array_equal(read.labeled, TABLE.known[marked.index] == 1)
    marked.assign(a=marked.a + 1).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(ValueError, match="not in the table as they were"):
        training_table(Source(tmp_path / "t.csv"), question)


def test_a_sheet_is_never_overwritten(audit):
    result = run("rank", audit[0] / "table.csv", "--label", "known", "--to-check", audit[0] / "sheet.csv")
    assert result.exit_code == 1
    assert "may hold answers" in result.output


def test_three_label_values_need_the_negatives_named(tmp_path):
    cleared = ~Y & (np.arange(2000) % 5 == 0)
    TABLE.assign(known=np.where(cleared, -1, TABLE.known)).to_csv(tmp_path / "t.csv", index=False)
    assert "--negative -1" in run("rank", tmp_path / "t.csv", "--label", "known").output
    assert facts("rank", tmp_path / "t.csv", "--label", "known", "--negative", "-1")["negative"] == cleared.sum()


def test_one_line_for_each_group(tmp_path):
    visits = TABLE.assign(who=[f"p{number}" for number in range(2000)]).loc[np.repeat(np.arange(1000), 2)]
    visits.to_csv(tmp_path / "t.csv", index=False)
    found = facts("rank", tmp_path / "t.csv", "--label", "known", "--per-group", "--out", tmp_path / "o.csv")
    assert found["reasons"] == {"who": "it names the groups"}
    listed = pd.read_csv(tmp_path / "o.csv")
    assert sorted(listed.who) == sorted(set(visits.who[visits.known == 0]))
    assert (listed.rows_in_group == 2).all()
