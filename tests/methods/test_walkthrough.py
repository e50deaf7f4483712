import re
import runpy
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs/walkthroughs/method.md"


@pytest.mark.slow
def test_the_walkthrough_meets_its_own_assertions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    Path("page.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.S)), "utf-8")
    assert runpy.run_path("page.py")["best"].index.get_level_values("method").tolist() == ["mixup", "nnpu"]
    assert Path("curves.png").exists()
