import re
import runpy
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from pujax.cli import app

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("name", ["poisson_stream", "density", "ensemble_weights"])
def test_example_meets_its_own_assertions(name, capsys):
    runpy.run_path(f"{ROOT}/examples/{name}.py")
    assert capsys.readouterr().out


RELEASED = pytest.param("tests/saved/docs-0.2.0.md", marks=pytest.mark.slow)
LONG = [
    pytest.param(f"docs/{name}.md", marks=pytest.mark.slow)
    for name in ("pu", "functional", "counting", "many", "reasons")
]


@pytest.mark.parametrize(
    "page",
    [RELEASED, *LONG, "README.md", "CONTRIBUTING.md", "docs/intensity.md"],
)
def test_the_docs_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    (tmp_path / "page.py").write_text("\n".join(blocks), "utf-8")
    runpy.run_path("page.py")


@pytest.mark.slow
def test_the_audit_walk_through(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, printed = {}, ""
    for language, code in re.findall(
        r"```(\w+)\n(.*?)```", (ROOT / "docs/walkthroughs/audit.md").read_text("utf-8"), re.DOTALL
    ):
        if language == "python":
            exec(code, names)
        else:
            result = CliRunner().invoke(app, shlex.split(code)[1:])
            assert result.exit_code == 0, result.output
            printed = " ".join(result.output.split())
    assert "by the rows that were checked" in printed
    assert "hidden positives" in (tmp_path / "audit.html").read_text("utf-8")
