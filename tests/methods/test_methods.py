"""The contract that every method keeps, and then what sets each apart."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit

import pujax
from pujax import datasets, methods, parallel, training
from pujax.data import Batches
from pujax.driver import train_many
from pujax.methods import AGAN, NNPU, NNPUSB, PMPU, UPU, GenPU
from pujax.methods.genpu import Generators
from pujax.nets import MLP

from conftest import assert_trees_close, hide_labels, two_blobs

NET = MLP((16,))
KEYS = jax.random.split(jax.random.key(0), 2)
PU_NAMES = [name for name in methods.BY_NAME if name != "supervised"]


def build(name):
    method = methods.BY_NAME[name](net=NET, learning_rate=2e-3)
    return method.replace(prior=0.5) if isinstance(method, methods.PriorMethod) else method


def accuracy(model, x, y):
    return np.mean(pujax.predict(model, x) == y)


@pytest.mark.parametrize("name", PU_NAMES)
def test_learns_by_name_without_a_prior(name, pu, test_set):
    model = pujax.fit(*pu, method=name, net=NET, seeds=2, steps=2500)
    assert accuracy(model, *test_set) > 0.9
    assert model.prior == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("name", methods.BY_NAME)
@pytest.mark.slow
def test_seeds_and_learning_rates_map_as_single_runs_do(name, data):
    plan = {"steps": 10, "epoch_steps": 2, "batch_size": 8}
    many = train_many(KEYS, parallel.grid(build(name), learning_rate=[1e-4, 1e-3]), data, **plan)
    one = jax.jit(lambda method: training.train(KEYS[1], method, data, fold=1, **plan))(
        build(name).replace(learning_rate=1e-3)
    )
    slower, same = (jax.tree.map(lambda leaf, i=i: leaf[i, 1], many.last.variables) for i in range(2))
    slower, same, alone = (
        build(name).score(variables, data.rows.x) for variables in (slower, same, one.last.variables)
    )
    np.testing.assert_allclose(same, alone, atol=2e-3)
    assert not np.allclose(slower, alone, atol=1e-3)
    assert all(np.isfinite(values).all() for values in many.history.values())


def test_a_missing_prior_is_named(data):
    with pytest.raises(ValueError, match="NNPU needs a prior"):
        training.train(KEYS[0], NNPU(), data, steps=1)


@pytest.mark.parametrize(
    ("surrogate", "loss"),
    [
        ("sigmoid", lambda z: expit(-z)),
        ("logistic", lambda z: np.logaddexp(0, -z)),
        ("double_hinge", lambda z: np.maximum(-z, np.maximum(0, (1 - z) / 2))),
    ],
)
def test_upu_equals_the_supervised_risk(surrogate, loss):
    pos, neg = np.random.default_rng(0).normal([[1], [-1]], 2, (2, 50))
    supervised = (loss(pos).sum() + loss(-neg).sum()) / 100
    method = UPU(prior=0.5, surrogate=surrogate)
    assert method.loss(pos, np.r_[pos, neg], 0.0) == pytest.approx(supervised, rel=1e-4)
    assert method.loss(pos, np.r_[pos, neg, neg], 0.25) == pytest.approx(supervised, rel=1e-4)


def test_nnpu_climbs_the_negative_risk_alone_when_it_is_below_zero():
    method, pos, unl = NNPU(prior=0.5, gamma=0.5), jnp.full(4, 3.0), jnp.full(4, -3.0)
    by_pos, by_unl = jax.grad(method.loss, (0, 1))(pos, unl, 0.0)
    slope = expit(3) * expit(-3) / 4
    np.testing.assert_allclose([by_pos[0], by_unl[0]], [0.5 * 0.5 * slope, -0.5 * slope], rtol=1e-4)
    assert method.loss(pos, -unl, 0.0) == UPU(prior=0.5).loss(pos, -unl, 0.0)


def test_nnpusb_withstands_biased_labelling():
    (x, y), test = two_blobs(8000, gap=2.5), two_blobs(4000, gap=2.5, seed=1)
    sample = datasets.hide_labels(y, 500, sampling="case-control", propensity=expit(1.25 * x.sum(1)) ** 100)
    options = {"net": MLP(()), "prior": 0.5, "sampling": "case-control", "seeds": 2, "steps": 3000}
    plain, corrected = (
        pujax.fit(x[sample.positive], x[sample.unlabeled], method=method, **options)
        for method in (NNPU(surrogate="logistic", learning_rate=1e-2), NNPUSB(learning_rate=1e-2))
    )
    assert pujax.predict(corrected, test[0]).mean() == pytest.approx(0.5, abs=0.04)
    assert accuracy(corrected, *test) > max(0.87, accuracy(plain, *test) + 0.02)


@pytest.mark.slow
def test_genpu_puts_a_generator_on_each_cluster():
    data, method = pujax.Data.create(*hide_labels(*two_blobs(2000, gap=10.0))), GenPU(net=NET, prior=0.5)
    state, _ = jax.jit(training.advance)(training.init(KEYS[0], method, data), data, 1000)
    pos, neg = Generators(4).apply(state.players["generators"].variables, jax.random.normal(KEYS[1], (2, 200, 64)))
    assert np.mean(pos.sum(1) > 0) > 0.9
    assert np.mean(neg.sum(1) < 0) > 0.9


def test_agan_holds_c_still_while_d_pretrains(data):
    method = AGAN(net=NET, pretrain_epochs=2)
    history = training.train(KEYS[0], method, data, steps=200, epoch_steps=50).history
    assert history["classifier_loss"][:2].tolist() == [0, 0]
    assert (history["classifier_loss"][2:] != 0).all()


def test_pmpu_leaves_out_rows_inside_the_margin_and_renews_its_teacher(data):
    method = PMPU(net=NET, margin_quantile=0.5)
    positive, negative = method.labels(jnp.array([1.0, 2, 3]), jnp.array([-1.0, 1, 2.5]))
    assert (positive.tolist(), negative.tolist()) == ([False, False, True], [True, False, False])
    players = method.init(KEYS[0], batches := Batches(data, 0, 8))
    stepped, _ = method.step(KEYS[1], players, batches)
    assert_trees_close(stepped["teacher"], players["teacher"])
    assert_trees_close(method.end_epoch(stepped)["teacher"], stepped["classifier"].variables)
