import re
import subprocess
import sys

from typer.testing import CliRunner

from pujax.cli import app


def test_demo_beats_the_naive_classifier():
    result = CliRunner().invoke(app, ["demo", "--seeds", "2"])
    ours, naive = map(float, re.findall(r"([\d.]+)% +±", result.stdout))
    assert ours > max(85, naive)


def test_the_command_line_starts_without_jax():
    subprocess.run([sys.executable, "-c", "import sys, pujax.cli; assert 'jax' not in sys.modules"], check=True)
