"""The docs of events run as written, and say what happens."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from intensity.test_command import run

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")

    def ran(name):
        text = (DOCS / name).read_text("utf-8")
        Path("page.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), "utf-8")
        return text, runpy.run_path("page.py")

    return ran


def test_the_manual_of_hawkes_processes(page):
    _, names = page("hawkes.md")
    assert names["process"].branching == pytest.approx(0.5, abs=0.05)
    assert names["value"] == pytest.approx(names["process"].log_likelihood, abs=10)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the counts vary")
def test_the_event_study(page):
    text, names = page("walkthroughs/events.md")
    rate, process, week, table = (names[name] for name in ("rate", "process", "week", "table"))
    assert rate.periods == process.periods == ("D",)
    assert 24 * rate.term("D").factor.idxmax() == pytest.approx(12.3, abs=1.5)
    assert rate.check(names["seen"].time).gaps_pvalue < 1e-6 < 0.01 < names["check"].gaps_pvalue
    assert process.branching == pytest.approx(0.4, abs=0.05)
    assert process.offspring(mark=3) > 2 * process.offspring(mark=0)
    assert week.low <= table.time.between("2024-06-01", "2024-06-08").sum() <= week.high
    command = re.findall(r"```sh\npujax (.*?)```", text, re.DOTALL)[0].replace("\\\n", "")
    assert f"{process.branching:.1%} of them" in run(*shlex.split(command))
    assert Path("causes.png").exists()
