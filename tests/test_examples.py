import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("name", ["poisson_stream", "density", "ensemble_weights"])
def test_example_meets_its_own_assertions(name, capsys):
    runpy.run_path(ROOT / "examples" / f"{name}.py")
    assert capsys.readouterr().out
