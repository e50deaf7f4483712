import json
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import pujax
from pujax.cli import app
from pujax.cli.reading import packing

from conftest import two_blobs


def run(*words, fails=False):
    result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == fails, result.output
    return result.stderr if fails else result.stdout


@pytest.mark.slow
def test_demo():
    default, pan, naive = map(float, re.findall(r"([\d.]+)% +±", run("demo", "--seeds", 1)))
    assert default > max(90, naive)
    assert pan > 85


def test_the_command_line_starts_without_jax():
    subprocess.run([sys.executable, "-c", "import sys, pujax.cli; assert 'numpy' not in sys.modules"], check=True)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder, (x, y) = tmp_path_factory.mktemp("cli"), two_blobs(900)
    table = pd.DataFrame(x.round(2), columns=list("abcd")).assign(zip="007", note="=1+1", truth=y)
    table["known"] = np.where(y & (np.arange(900) % 3 == 0), "Yes", "")
    table = table.sort_values("known", ignore_index=True)
    table.to_csv(folder / "in.csv", index_label="n")
    options = "--label", "known", "--ignore", "truth", "--json"
    facts = json.loads(run("fit", folder / "in.csv", *options, "--out", folder / "model", "--plot", folder / "fit.png"))
    return folder, table, facts, options


@pytest.mark.slow
def test_a_command_keeps_what_it_compiled_and_survives_a_damaged_cache(fitted, tmp_path):
    env = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    env |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path), "JAX_PLATFORMS": "cpu"}

    def predict():
        words = ["-m", "pujax", "predict", fitted[0] / "model", fitted[0] / "in.csv", "--out", tmp_path / "out.csv"]
        assert subprocess.run([sys.executable, *words], env=env, check=True, capture_output=True).stderr == b""
        return (tmp_path / "out.csv").read_text()

    first = predict()
    assert predict() == first
    entry = next(tmp_path.rglob("jit__mean_logits*-cache"))
    whole = entry.read_bytes()
    entry.write_bytes(whole[:100])  # as a command leaves it that is killed while it writes
    entry.with_name(entry.name.replace("-cache", "-atime")).unlink()
    assert predict() == first
    assert predict() == first
    assert entry.stat().st_size > len(whole) / 2


def test_fit_and_predict(fitted):
    folder, table, facts, _ = fitted
    assert facts["left_out"] == ["n"]
    assert facts["hidden_positives"] == pytest.approx(table.truth.sum() - facts["labeled"], rel=0.15)
    assert (folder / "fit.png").read_bytes().startswith(b"\x89PNG")
    run("predict", folder / "model", folder / "in.csv", "--out", folder / "out.csv")
    out = pd.read_csv(folder / "out.csv", dtype={"zip": str})
    assert list(out) == ["n", *table, "probability", "prediction"]
    assert (set(out.zip), set(out.note)) == ({"007"}, {"'=1+1"})
    np.testing.assert_allclose(out.a, table.a)
    assert np.mean(out.prediction == table.truth) > 0.95
    np.testing.assert_allclose(out.probability, pujax.predict_proba(pujax.load(folder / "model"), table), atol=1e-5)


def test_rank(fitted):
    folder, table, facts, options = fitted
    run("rank", folder / "in.csv", *options, "--out", folder / "ranked.csv")
    ranked = pd.read_csv(folder / "ranked.csv")
    assert len(ranked) == 900 - facts["labeled"]
    assert ranked.probability.is_monotonic_decreasing
    assert table.truth[ranked.row[:200] - 1].mean() > 0.95


def test_failures_are_one_line_and_lose_nothing(fitted, monkeypatch):
    folder, table, *_ = fitted
    monkeypatch.chdir(folder)
    (folder / "link.csv").symlink_to("in.csv")
    (folder / "kept.csv").write_text("old")
    table.assign(a="oops").to_csv("bad.csv")
    for words, message in [
        ("predict model in.csv --out link.csv", "would overwrite an input"),
        ("predict model bad.csv --out kept.csv", "column 'a', data row 1: 'oops' is not a number"),
        ("predict in.csv in.csv --out kept.csv", "damaged"),
        ("fit in.csv --label nope --out kept.csv", "no column named 'nope'"),
        ("fit in.csv --label a --out kept.csv", "--positive"),
        ("fit in.csv --label known --prior 0.01 --out kept.csv", "pass --case-control"),
        ("fit absent.csv --label a --out kept.csv", "no file"),
    ]:
        (line,) = run(*words.split(), fails=True).splitlines()
        assert message in line
    monkeypatch.setattr(packing, "MAX_BYTES", 100)
    assert "the limit is" in run("fit", "in.csv", "--label", "known", "--out", "kept.csv", fails=True)
    assert (folder / "kept.csv").read_text() == "old"
