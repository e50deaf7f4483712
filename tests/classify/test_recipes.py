import time

import jax
import numpy as np
import pytest
from scipy.special import expit

import pujax
from pujax import methods
from pujax.driver import train_many
from pujax.nets import MLP
from pujax.parallel import Runs

from conftest import hide_labels, reviews, two_blobs


@pytest.fixture(scope="module")
def model(pu):
    return pujax.fit(*pu)


def test_a_default_can_be_read_changed_and_passed_back(model, pu):
    np.testing.assert_array_equal(pujax.scores(pujax.fit(*pu, recipe=model.recipe), pu[0]), pujax.scores(model, pu[0]))
    frozen = pujax.fit(*pu, recipe=model.recipe.with_method(learning_rate=0.0).replace(seeds=2))
    assert np.ptp(frozen.history["log_likelihood"], axis=1).tolist() == [0, 0]
    with pytest.raises(ValueError, match="recipe must be"):
        pujax.fit(*pu, recipe=model.recipe, method="pan")


def test_a_recipe_for_other_rows_is_refused(model):
    with pytest.raises(ValueError, match="ColumnEncoder does not suit these rows"):
        pujax.fit(*hide_labels(*reviews(100)), recipe=model.recipe)


def test_a_model_says_why_it_stopped(model, pu):
    assert model.stopped == ("converged",)
    capped = model.recipe.replace(stopping=model.recipe.stopping.replace(max_steps=60))
    assert "stopped=max_steps" in repr(pujax.fit(*pu, recipe=capped))


@pytest.mark.parametrize(("method", "steps"), [("pan", None), ("naive", 300), (methods.NNPU(learning_rate=3e-3), 500)])
def test_any_method_can_be_cross_fitted_and_calibrated(method, steps):
    x, y = two_blobs(6000, 0.15)
    known = y & (np.arange(len(y)) % 2 == 0)
    model = pujax.fit(x[known], x[~known], method=method, net=MLP((16,)), folds=3, steps=steps)
    assert model.prior_interval[0] < y.mean() < model.prior_interval[1]
    assert np.mean((pujax.predict_unlabeled(model) > 0.5) == y[~known]) > 0.97
    assert np.abs(pujax.predict_proba(model, x) - expit(2 * x.sum(1) + np.log(0.15 / 0.85))).mean() < 0.03


def test_without_folds_hidden_chances_are_refused(pu):
    with pytest.raises(ValueError, match="folds=4"):
        pujax.predict_unlabeled(pujax.fit(*pu, folds=1, steps=30))


@pytest.mark.filterwarnings("ignore:.*cannot be told apart")
@pytest.mark.parametrize(("limit", "least", "most"), [(1e-9, 1, 1), (500, 499, 500)])
def test_max_seconds_gives_a_whole_model(limit, least, most, pu, monkeypatch, tmp_path):
    """On a stand-in clock, which moves a second for each step."""
    now, advance = [0.0], Runs.advance

    def slowly(runs, function, data, n, *others, **options):
        now[0] += int(n)
        return advance(runs, function, data, n, *others, **options)

    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: now[0])
        patch.setattr(Runs, "advance", slowly)
        model = pujax.fit(*pu, steps=10**6, max_seconds=limit)
    assert model.stopped == ("max_seconds",)
    assert least <= model.history["step"][0, -1] <= most
    pujax.save(tmp_path / "m", model)
    assert np.isfinite(pujax.predict_unlabeled(pujax.load(tmp_path / "m"))).all()


def test_a_limit_that_is_not_reached_changes_nothing(model, pu):
    np.testing.assert_allclose(
        pujax.scores(pujax.fit(*pu, max_seconds=1e6), pu[0]), pujax.scores(model, pu[0]), atol=1e-4
    )


@pytest.mark.slow
def test_twenty_tables_of_like_size_compile_three_programs(compilations):
    x, y = two_blobs(8000, width=7)
    for n in np.linspace(4000, 8000, 20, dtype=int):
        pujax.fit(*hide_labels(x[:n], y[:n]), steps=30)
    assert len(compilations) == 3


@pytest.mark.parametrize("kind", ["threefry2x32", "rbg", "unsafe_rbg"])
def test_any_kind_of_key(kind, pu, data, test_set):
    key = jax.random.key(3, impl=kind)
    typed, raw = (pujax.scores(pujax.fit(*pu, key=k, steps=60), test_set[0]) for k in (key, jax.random.key_data(key)))
    np.testing.assert_array_equal(typed, raw)
    assert np.mean((typed > 0) == test_set[1]) > 0.9
    result = train_many(jax.random.split(key), methods.Naive(net=MLP(())), data, steps=10)
    assert np.ptp(result.history["classifier_loss"]) > 0


def test_sixty_four_bits_change_nothing(model, pu):
    with jax.enable_x64(True):
        found = pujax.scores(pujax.fit(*pu), pu[0].astype(np.float64))
    np.testing.assert_allclose(expit(found), pujax.predict_proba(model, pu[0])[None], atol=0.02)


def test_every_method_and_net_keeps_float32_with_sixty_four_bits_on():
    texts = np.ones((20, 60), np.int64)
    nets = {
        pujax.nets.ConvNet((8,)): np.ones((20, 9, 9)),
        pujax.nets.TextCNN(): texts,
        pujax.nets.TableNet(2): np.ones((20, 3)),
    }
    cases = [(kind(net=MLP((4,), True, 0.1, input_noise=0.1)), np.ones((20, 3))) for kind in methods.BY_NAME.values()]
    cases += [(methods.PAN(net=net), rows) for net, rows in nets.items()]
    with jax.enable_x64(True):
        for method, rows in cases:
            data, method = pujax.Data.create(rows, rows), method.with_prior(0.5)
            result = jax.eval_shape(lambda m, d: pujax.training.train(jax.random.key(0), m, d, steps=3), method, data)
            assert {leaf.dtype.name for leaf in jax.tree.leaves(result.last.variables)} == {"float32"}


def test_bfloat16_learns_as_well(model, pu, test_set):
    halved = pujax.fit(*pu, precision="bfloat16")
    assert not np.array_equal(pujax.scores(halved, pu[0]), pujax.scores(model, pu[0]))
    assert np.mean(pujax.predict(halved, test_set[0]) == pujax.predict(model, test_set[0])) > 0.99


def test_a_fit_changes_none_of_jaxs_settings(pu):
    before = dict(jax.config.values)
    pujax.fit(*pu, steps=30, precision="float32")
    assert jax.config.values == before
