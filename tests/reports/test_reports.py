import dataclasses
import html.parser
import importlib.util
import json
import re

import matplotlib.figure
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import pujax
from pujax.classify.learners import TreeLearner
from pujax.classify.reasons import top_reasons
from pujax.cli import app
from pujax.features import TableEncoder
from pujax.stopping import Stopping

from conftest import hide_labels

HOSTILE = '<script src="x">$a$&amp;'
TAGS = "html head meta title style body h1 h2 section div p strong small span table thead tbody tr th td"
TAGS += " figure img figcaption footer"
ATTRIBUTES = "lang charset http-equiv content name class style src alt"


class Page(html.parser.HTMLParser):
    """What a browser would make of a report, which must hold nothing that runs or is fetched."""

    def __init__(self, path):
        super().__init__()
        self.pictures, self.cells = 0, []
        self.feed(path.read_text("utf-8"))
        self.text = "|".join(self.cells)

    def handle_starttag(self, tag, attributes):
        assert tag in TAGS.split()
        assert all(name in ATTRIBUTES.split() for name, _ in attributes)
        assert dict(attributes).get("src", "data:image/png").startswith("data:image/png")
        self.pictures += tag == "img"

    def handle_data(self, data):
        self.cells.append(data)


@pytest.fixture
def report(tmp_path):
    def made(*arguments, **options):
        pujax.report(tmp_path / "report.html", *arguments, **options)
        return Page(tmp_path / "report.html")

    return made


@pytest.fixture
def no_pictures(monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *rest: None if name == "matplotlib" else find(name, *rest)
    )


@pytest.fixture(scope="module")
def audit():
    rng = np.random.default_rng(0)
    y = rng.random(900) < 0.3
    kinds = np.where(rng.random(900) < np.where(y, 0.9, 0.05), "</td><i>", "plain")
    x = pd.DataFrame({"case_id": [f"<c{i}>" for i in range(900)], HOSTILE: rng.normal(4 * y), "kind": kinds})
    positive, unlabeled = hide_labels(x, y, 0.5)
    checked = np.where(np.arange(len(unlabeled)) % 10, np.nan, y[unlabeled.index])
    recipe = pujax.Recipe((TreeLearner(TableEncoder),), Stopping())
    return pujax.fit(positive, unlabeled, checked=checked, recipe=recipe), unlabeled, checked


def test_a_classifiers_report_has_its_findings_and_users_text_stays_text(audit, report):
    model, unlabeled, checked = audit
    page = report(model, unlabeled, left_out={"case_id": "<b>an identifier"}, title=HOSTILE, top=5)
    assert page.cells.count(HOSTILE) >= 3  # the title, the heading and the column that matters
    assert {model.prevalence.sentence, "Left out: <b>an identifier", "kind = </td><i> "} <= set(page.cells)
    assert page.pictures == 2
    chances = pd.Series(pujax.predict_unlabeled(model), unlabeled.case_id)[np.isnan(checked)]
    listed = [cell for cell in page.cells if re.fullmatch(r"<c\d+>", cell)]
    np.testing.assert_array_equal(chances[listed], chances.nlargest(5))
    first = top_reasons(model, unlabeled[unlabeled.case_id == listed[0]], count=1, background=unlabeled)[0]
    assert first.replace("(", "|").rstrip(")") in page.text


def test_without_rows_or_matplotlib_it_is_still_a_report(audit, report, no_pictures):
    page = report(audit[0])
    assert not page.pictures
    assert "<c" not in page.text
    assert {"Expect to find", HOSTILE, f"{audit[0].hidden:,.0f}"} <= set(page.cells)
    assert "[plots]" in page.cells[-2]


@pytest.mark.parametrize(("doubt", "count"), [("overlapping", "50 to 300"), ("inseparable", "50 or more")])
def test_a_count_that_is_only_bounded_is_given_as_a_bound(audit, report, doubt, count):
    found = dataclasses.replace(
        audit[0].prevalence, hidden=np.nan, hidden_interval=(50, 300), doubts=(doubt,), separable=doubt != "inseparable"
    )
    page = report(model := dataclasses.replace(audit[0], prevalence=found))
    assert {count, *model.doubts} <= set(page.cells)
    assert not re.search(r"\bnan\b|precision", page.text)
    assert ("The likeliest rows" in page.cells) == model.separable


def test_a_failed_report_leaves_the_old_file(audit, tmp_path):
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(ValueError, match="unlabelled rows of the fit, but it has 3"):
        pujax.report(path, audit[0], audit[1][:3])
    with pytest.raises(TypeError, match="but it is a list"):
        pujax.report(path, [])
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_classifiers_pictures_draw_what_they_are_given(audit):
    model, unlabeled, _ = audit
    figure = matplotlib.figure.Figure()
    axes, parts, sizes = figure.subplots(3), pujax.explain(model, unlabeled[:1]).iloc[0], pujax.importance(model)
    assert [bar.get_width() for bar in pujax.plots.importances(sizes, axes[0]).patches] == sizes.tolist()
    bars = pujax.plots.reasons(parts, unlabeled.iloc[0], axes[1], top=1).patches
    assert len(bars) == 2
    assert sum(bar.get_width() for bar in bars) == pytest.approx(parts.sum())
    likeliest, at_random = (line.get_ydata() for line in pujax.plots.finds(model, axes[2]).lines)
    assert np.all(likeliest > at_random)
    figure.draw_without_rendering()


def test_a_rate_has_its_cycle_effect_forecast_and_check(report):
    rng, start = np.random.default_rng(0), pd.Timestamp("2024-01-01")
    days = rng.uniform(0, 100, 4000)
    days = days[rng.random(4000) < (1 + 0.8 * np.sin(2 * np.pi * days)) / 2]  # 20 a day
    events = pd.DataFrame({HOSTILE: start + pd.to_timedelta(days, "D")})
    covariates = {"<wind>": lambda dates: np.sin(np.asarray((pd.DatetimeIndex(dates) - start).days))}
    rate = pujax.fit_intensity(events, ("2024-01-01", "2024-04-10 00:00"), period="D", covariates=covariates)
    page = report(rate, events)
    assert page.pictures == 4
    assert {"Daily", "<wind>", HOSTILE, f"{rate.effects.estimate.iloc[0]:.3g}"} <= set(page.cells)
    assert int(re.search(r"From 2024-04-10 up to 2024-04-20: \|(\d+) events", page.text)[1]) == pytest.approx(200, 0.15)
    assert page.cells.count("No sign against") == 2
    with pytest.raises(ValueError, match="must end beyond the window"):
        report(rate, forecast=("2024-01-02", "2024-01-03"))


def test_maps_levels_and_cascades(report):
    rng = np.random.default_rng(0)
    assert report(pujax.fit_intensity(rng.random((200, 2)), [(0, 1), (0, 1)])).pictures == 2
    levels = report(pujax.fit_intensity(rng.random(300), (0, 1), by=["<a>"] * 100 + ["b"] * 200), forecast=(1, 2))
    assert "<a>|100|" in levels.text
    assert "95% prediction interval" in levels.cells
    parents = rng.uniform(0, 1000, 300)
    process = pujax.fit_hawkes(np.r_[parents, parents[:150] + rng.exponential(0.05, 150)].clip(max=999.9), (0, 1000))
    page = report(process)
    assert {f"{process.branching:.1%}", "Any event", "Does it fit?"} <= set(page.cells)
    assert "From 1000 up to 1100" in page.text
    assert page.pictures == 3


@pytest.mark.parametrize("words", ["intensity --group day", "intensity --weight size", "hawkes --mark size"])
def test_the_commands_for_events_write_the_forecast_that_they_print(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"hour": rng.uniform(0, 10, 400), "day": rng.integers(2, size=400), "size": 1 + rng.random(400)}
    )
    table.to_csv("events.csv", index=False)
    words += (
        " events.csv --column hour --window 0..10 --out out.csv --report page.html --forecast 10..11 --key 3 --json"
    )
    result = CliRunner().invoke(app, words.split())
    assert result.exit_code == 0, result.output
    page, forecast = Page(tmp_path / "page.html"), json.loads(result.stdout)["forecast"]
    assert f"{forecast['mean']:.3g} events" in page.cells
    assert "The window: hour from 0 to 10." in page.cells
    assert ("Does it fit?" in page.cells) == ("--weight" not in words)
