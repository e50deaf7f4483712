from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import pujax
from pujax import objectives, parallel, training
from pujax.backend import bits
from pujax.data import Batches, Rows
from pujax.driver import train_many
from pujax.methods import PAN
from pujax.nets import MLP

from conftest import assert_trees_close

METHOD = PAN(net=MLP((16,), dropout=0.1), learning_rate=3e-3)
KEYS = jax.random.split(jax.random.key(0), 5)
PLAN = {"steps": 50, "epoch_steps": 20, "batch_size": 16}
train = jax.jit(partial(training.train, **PLAN))


def pick(tree, *index):
    return jax.tree.map(lambda leaf: leaf[index], tree)


def test_each_mapped_seed_matches_its_own_run(data):
    many = train_many(KEYS, METHOD, data, **PLAN)
    assert many.history["step"][0].tolist() == [20, 40, 50]
    for i, key in enumerate(KEYS):
        assert_trees_close(pick(many, i), train(key, METHOD, data, fold=i), atol=1e-4)
    assert not np.allclose(*many.history["classifier_loss"][:2])


@pytest.mark.slow
def test_train_works_under_the_users_vmap_and_map_runs(data):
    mapped = jax.jit(jax.vmap(train, (0, None, None)))(KEYS, METHOD, data)
    assert_trees_close(pick(mapped, 3), train(KEYS[3], METHOD, data), atol=1e-4)
    assert_trees_close(parallel.map_runs(training.train, KEYS, METHOD, data, **PLAN), mapped, atol=1e-4)


def test_a_sweep_matches_single_runs_and_divergence_spoils_no_other(data):
    sweep = parallel.grid(METHOD, learning_rate=[1e-3, 1e30], lam=[0.0, 0.5])
    result = train_many(KEYS[:2], sweep, data, **PLAN)
    assert result.diverged.tolist() == [[False] * 2] * 2 + [[True] * 2] * 2
    single = train(KEYS[1], METHOD.replace(learning_rate=1e-3, lam=0.5), data, fold=1)
    assert_trees_close(pick(result, 1, 1), single, atol=1e-4)


def test_static_fields_cannot_be_swept():
    with pytest.raises(ValueError, match="static"):
        parallel.grid(METHOD, term_iii=[True, False])


def test_advance_resumes_exactly(data):
    advance, start = jax.jit(training.advance), training.init(KEYS[0], METHOD, data)
    whole, _ = advance(start, data, 30)
    parts, _ = advance(advance(start, data, 11)[0], data, 19)
    assert_trees_close(whole, parts, rtol=0)


def test_the_monitor_steers_nothing(data, test_set):
    monitor = training.LabeledSet(Rows.create(test_set[0]), test_set[1])
    watched, plain = train(KEYS[0], METHOD, data, monitor=monitor), train(KEYS[0], METHOD, data)
    assert_trees_close(watched.chosen, plain.chosen, atol=1e-6)
    logits = np.asarray(METHOD.score(plain.last.variables, test_set[0]))
    assert watched.history["accuracy"][-1] == pytest.approx(np.mean((logits > 0) == test_set[1]), abs=1e-3)


@pytest.mark.parametrize("fold", [0, 3, 17])
def test_batches_cover_the_training_rows_and_never_the_held_out(fold):
    rows = np.arange(53, dtype=np.uint8)[:, None]
    data = pujax.Data.create(rows, rows)
    assert data.rows.x.dtype == jnp.uint8
    drawn = set(np.rint(255 * Batches(data, fold, 4000).draw(KEYS[0])[:4000]).ravel().tolist())
    assert drawn == set(range(53)) - set(data.positive.held_out(fold).tolist())


@pytest.mark.parametrize("objective", ["released", "printed"])
def test_a_pan_step_ascends_for_d_and_descends_for_c(data, objective):
    net, lam = MLP((8,)), 0.5
    decay = {"weight_decay": 0.0, "discriminator_weight_decay": 0.0}
    method = PAN(net=net, optimizer=optax.sgd, learning_rate=1.0, lam=lam, objective=objective, **decay)
    batches = Batches(data, 0, 32)
    pos, unl = jnp.split(batches.draw(bits.split(KEYS[1], 3)[0]), 2)
    before = method.init(KEYS[0], batches)
    after, _ = method.step(KEYS[1], before, batches)

    value = objectives.released_value if objective == "released" else objectives.pan_value
    d, c = before["discriminator"].variables, before["classifier"].variables
    up, down = jax.grad(lambda d, c: value(net.apply(d, pos), net.apply(d, unl), net.apply(c, unl), lam), (0, 1))(d, c)
    assert_trees_close(after["discriminator"].variables, jax.tree.map(jnp.add, d, up), atol=1e-5)
    assert_trees_close(after["classifier"].variables, jax.tree.map(lambda w, g: w - g / lam, c, down), atol=1e-5)


def test_algorithm_1_takes_k_steps_of_d_for_each_of_c(data):
    method = METHOD.replace(objective="printed", discriminator_steps=3)
    state, _ = training.advance(training.init(KEYS[0], method, data), data, 4)
    counts = {name: optax.tree.get(player.opt_state, "count") for name, player in state.players.items()}
    assert counts == {"discriminator": 12, "classifier": 4}
