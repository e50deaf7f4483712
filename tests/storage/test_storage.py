import dataclasses
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import shapely

import pujax
from pujax import checkpoints
from pujax.features import ColumnEncoder
from pujax.methods import PAN, Naive
from pujax.nets import MLP
from pujax.storage.archive import VERSION
from pujax.storage.codec import ENTRIES

from conftest import hide_labels, reviews, two_blobs

SAVED = Path(__file__).parents[1] / "saved"


def mixed_table(n=300):
    texts, y = reviews(n)
    size = np.where(np.arange(n) % 7, np.arange(n) % 5 + 3.0 * y, np.nan)
    return pd.DataFrame({"note": texts, "size": size, "kind": np.where(np.arange(n) % 3, "a", "b")}), y


@pytest.fixture(scope="module")
def model(pu):
    return pujax.fit(*pu, method=PAN(net=MLP((8,), batch_norm=True, activation="tanh")), seeds=2, steps=300)


@pytest.mark.slow
def test_identical_predictions_in_a_new_process(model, pu, tmp_path):
    table, y = mixed_table()
    rate = pujax.fit_intensity(pu[0][:, :2], shapely.Point(0, 0).buffer(9), groups=np.arange(len(pu[0])) % 9)
    results = {"array": model, "table": pujax.fit(*hide_labels(table, y)), "rate": rate}
    for name, result in results.items():
        pujax.save(tmp_path / name, result)
    pd.to_pickle((pu[1], table), tmp_path / "rows")
    outputs = (
        "[pujax.scores(load('array'), x), pujax.scores(load('table'), table), pujax.predict_unlabeled(load('table')),"
        " load('rate')(x[:, :2]), *load('rate').band(x[:, :2], resamples=10)]"
    )
    script = "import pandas as pd, pujax; from pujax import load; x, table = pd.read_pickle('rows'); "
    script += f"pd.to_pickle({outputs}, 'out')"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    expected = eval(outputs, {"pujax": pujax, "load": results.get, "x": pu[1], "table": table})
    for ours, theirs in zip(expected, pd.read_pickle(tmp_path / "out"), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    "path",
    sorted({*SAVED.glob("*.pujax")} - {*SAVED.glob("*-rate-*"), *SAVED.glob("*-hawkes-*")}),
    ids=lambda path: path.stem,
)
def test_saved_files_open_for_good(path, monkeypatch):
    """Never write these files again: they stand for what users have saved."""
    version, name = path.stem.split("-")
    if name == "pretrained":
        pytest.importorskip("transformers")
        monkeypatch.chdir(SAVED)  # which holds its encoder, a tiny one of random weights
    cases = {
        name: case for file in SAVED.glob(f"{version}*.json") for name, case in json.loads(file.read_text()).items()
    }
    case, result = cases[name], pujax.load(path, net=OwnNet(), method=OwnMethod())
    x = pd.DataFrame(case["x"]) if isinstance(case["x"][0], dict) else case["x"]
    if "prior" in case:
        assert (result.prior, list(result.prior_interval)) == (case["prior"], case["prior_interval"])
        assert result.epoch.tolist() == case["epoch"]
        assert len(result.diverged) == len(result.stopped)
        assert name == "many" or len(result.history["step"]) == len(result.stopped)  # a shared fit keeps no history
        np.testing.assert_allclose(pujax.evaluate(result), case["estimates"], atol=1e-5)
    if "summary" in case:
        assert result.summary == case["summary"]
    if "hidden" in case:
        np.testing.assert_allclose(pujax.predict_unlabeled(result)[:5], case["hidden"], atol=1e-6)
    np.testing.assert_allclose(
        result(x) if name == "rate" else pujax.predict_proba(result, x), case["out"], rtol=1e-3, atol=1e-5
    )


def test_a_saved_hawkes_process_opens_for_good():
    case, process = json.loads((SAVED / "hawkes.json").read_text()), pujax.load(SAVED / "v4-hawkes-types.pujax")
    np.testing.assert_allclose(process.rate(case["at"]), case["rate"], rtol=1e-6)
    np.testing.assert_allclose([process.branching, *process.branching_interval], case["branching"], rtol=1e-6)
    np.testing.assert_allclose(process.spontaneous[:5], case["spontaneous"], rtol=1e-6)


class OwnNet(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(1)(x)


class OwnMethod(Naive):
    pass


class Flipped(Naive):
    def score(self, variables, x):
        return -super().score(variables, x)


def test_own_net_and_method_load_when_given(pu, tmp_path):
    model = pujax.fit(*pu, method=Flipped(learning_rate=0.1), net=OwnNet(), seeds=1, steps=50)
    pujax.save(tmp_path / "m", model)
    with pytest.raises(ValueError, match=r"net=OwnNet\("):
        pujax.load(tmp_path / "m", method=Flipped())
    with pytest.raises(ValueError, match=r"method=Flipped\("):
        pujax.load(tmp_path / "m", net=OwnNet())
    loaded = pujax.load(tmp_path / "m", method=Flipped(), net=OwnNet())
    np.testing.assert_array_equal(pujax.scores(loaded, pu[0]), pujax.scores(model, pu[0]))


def test_what_could_not_be_loaded_is_refused_at_saving(model, tmp_path):
    class OwnEncoder(ColumnEncoder):
        pass

    (path := tmp_path / "m").write_text("before")
    member = model.members[0]
    halved = dataclasses.replace(member.scorer, variables=jax.tree.map(jnp.bfloat16, member.scorer.variables))
    for change, message in (
        ({"encoder": OwnEncoder(**vars(member.encoder))}, r"members\.encoder: it is a OwnEncoder"),
        ({"scorer": lambda rows, scaling: rows}, r"members\.scorer: it is a function"),
        ({"scorer": halved}, "bfloat16"),
    ):
        with pytest.raises(ValueError, match=message):
            pujax.save(path, dataclasses.replace(model, members=(dataclasses.replace(member, **change),)))
    assert path.read_text() == "before"


def test_the_schema_covers_every_field_of_its_types():
    """A field that a class gains must be saved, or named here as one that a loaded result does without."""
    unsaved = {
        "classifier": {"recipe"},
        "covariate": {"function"},
        "logits": {"optimizer", "learning_rate", "weight_decay", "horizon", "precision", "augment"},
    }
    assert len({entry.tag for entry in ENTRIES}) == len(ENTRIES)
    for entry in ENTRIES:
        names = getattr(entry.type, "_fields", None) or [field.name for field in dataclasses.fields(entry.type)]
        flax = {"parent", "name"} if issubclass(entry.type, nn.Module) else set()
        assert set(names) - flax - unsaved.get(entry.tag, set()) == set(entry.fields.values()), entry.tag


def test_an_array_that_claims_to_be_huge_is_refused_unread(model, tmp_path):
    pujax.save(tmp_path / "m", model)
    with zipfile.ZipFile(tmp_path / "m") as sound, zipfile.ZipFile(tmp_path / "huge", "w") as huge:
        for name in sound.namelist():
            with huge.open(name, "w") as entry:
                if name == "0.npy":
                    np.lib.format.write_array_header_1_0(
                        entry, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
                    )
                else:
                    entry.write(sound.read(name))
    with pytest.raises(ValueError, match=r"damaged.*claims the shape"):
        pujax.load(tmp_path / "huge")


def test_damaged_and_newer_files_are_refused(model, tmp_path):
    pujax.save(path := tmp_path / "m", model)
    whole = path.read_bytes()
    flipped = bytearray(whole)
    flipped[whole.index(b"NUMPY") + 125] ^= 1
    for damaged in (b"", b"hello", whole[: len(whole) // 2], flipped):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            pujax.load(path)
    for index, message in (
        ({"version": VERSION + 1, "result": None}, "newer"),
        ({"version": 1, "result": {"type": "Popen", "fields": {}}}, "damaged"),
    ):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("pujax.json", json.dumps(index))
        with pytest.raises(ValueError, match=message):
            pujax.load(path)


def test_a_kill_during_a_save_leaves_the_old_file_whole(model, tmp_path):
    pujax.save(tmp_path / "m", model)
    before = (tmp_path / "m").read_bytes()
    script = (
        "import numpy, os, pujax; m = pujax.load('m'); numpy.save = lambda *a, **k: os._exit(9); pujax.save('m', m)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 9
    assert (tmp_path / "m").read_bytes() == before


@pytest.mark.parametrize(
    "options", [{}, {"method": "pan", "net": MLP((8,)), "seeds": 3}, {"method": "nnpu", "net": MLP((8,)), "steps": 500}]
)
def test_an_interrupted_fit_resumes_to_the_same_result(options, pu, tmp_path, monkeypatch):
    def interrupt(now):
        if now.epoch == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    path, epochs = tmp_path / "progress", []
    with pytest.raises(KeyboardInterrupt):
        pujax.fit(*pu, **options, checkpoint=path, progress=interrupt)
    with pytest.raises(ValueError, match="not a checkpoint of a fit with these rows"):
        pujax.fit(*hide_labels(*two_blobs(3000, gap=3.0)), **options, checkpoint=path)
    resumed = pujax.fit(*pu, **options, checkpoint=path, progress=lambda now: epochs.append(now.epoch))
    whole = pujax.fit(*pu, **options)
    assert epochs[0] == 4
    assert not path.exists()
    np.testing.assert_array_equal(pujax.scores(resumed, pu[1]), pujax.scores(whole, pu[1]))
    np.testing.assert_array_equal(resumed.history["prior"], whole.history["prior"])
