import json

import numpy as np
import pandas as pd
import pytest
from intensity.samples import dates, excited
from intensity.test_command import run

import pujax


def test_a_dated_file_gives_causes_a_score_a_forecast_and_a_picture(tmp_path):
    times = np.random.default_rng(0).permutation(excited(2400)) / 24
    table = pd.DataFrame({"when": dates(times).round("ms")})
    table.assign(note="x").to_csv(tmp_path / "in.csv", index=False)
    window, later = "2023-01-05..2023-04-01", "2023-04-01..2023-04-10"
    words = ["hawkes", tmp_path / "in.csv", "--column", "when", "--window", window, "--per", "h"]
    outputs = ["--out", tmp_path / "out.csv", "--save", tmp_path / "fit", "--score", later, "--forecast", later]
    facts = json.loads(run(*words, *outputs, "--json"))
    process, written = pujax.load(tmp_path / "fit"), pd.read_csv(tmp_path / "out.csv", parse_dates=["when"])
    assert [facts[name] for name in ("history", "events", "later")] == np.histogram(times, [0, 3, 89, 100])[0].tolist()
    assert facts["branching"] == process.branching == pytest.approx(0.5, abs=0.07)
    assert facts["score"]["log_likelihood"] == pytest.approx(process.score(table.when, later.split("..")))
    assert facts["forecast"]["low"] < facts["score"]["events"] < facts["forecast"]["high"]
    np.testing.assert_allclose(written.spontaneous, process.spontaneous)
    caused = written.dropna(subset="parent")
    delays = caused.when.to_numpy() - written.when.to_numpy()[caused.parent.astype(int) - 1]
    assert (delays > np.timedelta64(0)).all()
    assert np.median(delays) < np.timedelta64(1, "h")
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")
    assert " minutes (" in run(*words)


def test_types_stay_text_and_blank_cells_are_refused_or_dropped(tmp_path):
    rng = np.random.default_rng(0)
    first = rng.uniform(0, 1000, 300)
    kinds = ["=alarm $1$"] * 300 + ["call"] * 299 + [""]
    table = pd.DataFrame({"t": np.append(first, first + rng.exponential(0.1, 300)), "kind": kinds})
    table.to_csv(tmp_path / "in.csv", index=False)
    words = ["hawkes", tmp_path / "in.csv", "--column", "t", "--window", "0..1001", "--type", "kind"]
    assert "data rows 600" in run(*words, fails=True)
    assert "Kernel    =alarm $1$ → call" in run(*words, "--drop-missing", "--out", tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv")
    assert written.kind[0] == "'=alarm $1$"
    assert np.mean(written.parent[300:] == np.arange(1, 300)) > 0.9
