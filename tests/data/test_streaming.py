import jax
import numpy as np
import pytest

import pujax
from pujax import training
from pujax.data import streaming
from pujax.methods import Naive, Tandem


@pytest.fixture
def mapped(tmp_path, monkeypatch):
    """Saves rows, and maps them on a machine whose devices are too small to hold them."""
    monkeypatch.setattr(streaming.hardware, "device_bytes", lambda: 1000)

    def save(rows):
        np.save(tmp_path / "rows.npy", rows)
        return np.load(tmp_path / "rows.npy", mmap_mode="r")

    return save


@pytest.mark.parametrize("kind", ["columns", "pixels"])
@pytest.mark.slow
def test_streamed_rows_give_the_result_of_loaded_ones(kind, pu, mapped, monkeypatch):
    if kind == "pixels":
        pos, unl = (np.clip(128 + 30 * x, 0, 255).astype(np.uint8).reshape(-1, 2, 2) for x in pu)
        options = {"method": Tandem(net=pujax.nets.MLP((8,)), learning_rate=0.02), "steps": 1000}
    else:
        (pos, unl), options = (1e6 + x.astype(float) for x in pu), {"steps": 400}
    expected = pujax.fit(pos, unl, **options)
    calls, fetch = [], streaming._Source.__call__
    monkeypatch.setattr(streaming._Source, "__call__", lambda *args: calls.append(args[1].size) or fetch(*args))
    model = pujax.fit(pos, mapped(unl), **options)
    # The batches differ, so the two agree as two seeds would. The classes' overlap is 2.3%.
    assert np.mean(pujax.predict(model, unl) != pujax.predict(expected, unl)) < 0.023
    assert np.mean((pujax.predict_unlabeled(model) > 0.5) != (pujax.predict_unlabeled(expected) > 0.5)) < 0.023
    assert 0 < len(calls) < options["steps"]


def test_streamed_rows_are_fetched_once_in_a_hundred_steps_and_never_the_held_out():
    seen = []

    def encode(rows):
        seen.append(rows.ravel())
        return rows

    rows = np.arange(300.0)[:, None]
    data = pujax.Data.create(rows[:100], rows[100:], stream=encode)
    state = jax.jit(training.init)(jax.random.key(0), Naive(net=pujax.nets.MLP(())), data)
    seen.clear()
    jax.block_until_ready(jax.jit(training.advance)(state, data, 250))
    held = {*data.positive.held_out(0).tolist(), *data.unlabeled.held_out(0).tolist()}
    assert len(seen) == 3
    assert set(np.concatenate(seen).tolist()) == set(range(300)) - held


def test_a_checkpoint_knows_its_streamed_rows(pu, mapped, tmp_path):
    def stop(progress):
        raise KeyboardInterrupt

    options = {"net": pujax.nets.MLP(()), "steps": 60, "checkpoint": tmp_path / "progress", "scale": False}
    with pytest.raises(KeyboardInterrupt):
        pujax.fit(pu[0], mapped(pu[1]), progress=stop, **options)
    with pytest.raises(ValueError, match="not a checkpoint of a fit with these rows"):
        pujax.fit(pu[0], mapped(pu[1] + 1), **options)
