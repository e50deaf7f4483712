"""What every method takes: an augmentation and a schedule."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import scipy.sparse

import pujax
from pujax import methods, training
from pujax.methods import Naive, mirror_and_shift, vary_photos
from pujax.nets import MLP

from conftest import assert_trees_close

KEY = jax.random.key(0)


def after(steps, method, data):
    return jax.jit(lambda: training.advance(training.init(KEY, method, data, 8), data, steps)[0].variables)()


@pytest.mark.parametrize("name", methods.BY_NAME)
def test_every_method_draws_augmented_batches_and_follows_a_schedule(name, data):
    calls = []
    method = methods.BY_NAME[name](
        net=MLP(()),
        augment=lambda key, x: calls.append(x.shape) or x,
        learning_rate=lambda step: calls.append("rate") or 0.1,
    )
    jax.eval_shape(lambda: training.advance(training.init(KEY, method.with_prior(0.5), data, 8), data, 1))
    assert set(calls) == {(16, 4), "rate"}


def test_training_on_augmented_rows_is_training_on_changed_rows(pu, data):
    method = Naive(net=MLP(()))
    doubled = pujax.Data.create(*(2 * x for x in pu))
    assert_trees_close(
        after(5, method.replace(augment=lambda key, x: 2 * x), data), after(5, method, doubled), atol=1e-6
    )


def test_a_schedule_sets_each_steps_rate(data):
    method = Naive(net=MLP(()), learning_rate=0.01)
    halted = method.replace(learning_rate=optax.piecewise_constant_schedule(0.01, {3: 0.0}))
    assert_trees_close(after(10, halted, data), after(3, method, data), atol=1e-6)


def test_fit_takes_both_and_saves_neither(pu, test_set, tmp_path):
    method, shapes = methods.NNPU(net=MLP(()), prior=0.5, learning_rate=optax.cosine_decay_schedule(0.05, 200)), set()
    model = pujax.fit(*pu, method=method, augment=lambda key, x: shapes.add(x.shape) or x, seeds=1, steps=200)
    pujax.save(tmp_path / "model", model)
    assert shapes == {(128, 4)}
    assert np.mean(pujax.predict(pujax.load(tmp_path / "model"), test_set[0]) == test_set[1]) > 0.9


def test_a_bad_augmentation_is_named(pu, data):
    with pytest.raises(ValueError, match="function of"):
        Naive(augment=True)
    with pytest.raises(ValueError, match=r"shape that it was given, \(16, 4\), not \(16, 2\)"):
        after(1, Naive(augment=lambda key, x: x[:, :2]), data)
    with pytest.raises(ValueError, match="sparse"):
        after(1, Naive(augment=lambda key, x: x), pujax.Data.create(*map(scipy.sparse.csr_array, pu)))


def test_images_are_mirrored_and_shifted_in_every_way_and_no_other():
    image = np.arange(16 * 8, dtype=np.float32).reshape(16, 8)
    padded = np.pad(image, ((2, 2), (1, 1)), "edge")
    expected = {
        side[i : i + 16, j : j + 8].tobytes() for side in (padded, padded[:, ::-1]) for i, j in np.ndindex(5, 3)
    }
    assert {one.tobytes() for one in np.asarray(mirror_and_shift(KEY, jnp.tile(image, (600, 1, 1))))} == expected


def test_photographs_are_relit_within_limits_and_partly_covered():
    varied = np.asarray(jax.jit(vary_photos)(KEY, jnp.ones((500, 40, 40))))
    covered = varied == 0.5
    assert covered.mean() == pytest.approx(0.36**2, abs=0.01)  # 0.4 of a side, less what falls outside
    assert 0.7 <= varied[~covered].min() < 0.8
    assert 1.2 < varied.max() <= 1.3
