import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import pujax
from pujax import nets
from pujax.methods import Player, player

from conftest import assert_trees_close, hide_labels, reviews

KEY = jax.random.key(0)


def test_mlp_matches_numpy():
    x = np.random.default_rng(0).normal(size=(5, 2, 3))
    net = nets.MLP([4])
    variables = net.init(KEY, x)
    first, last = (jax.tree.map(np.float64, variables["params"][f"Dense_{i}"]) for i in range(2))
    expected = np.maximum(x.reshape(5, 6) @ first["kernel"] + first["bias"], 0) @ last["kernel"] + last["bias"]
    np.testing.assert_allclose(net.apply(variables, x), expected[:, 0], atol=1e-5)


def test_dropout_masks_are_fair_and_independent():
    def mask(key):
        return nets.Dropout(0.3).apply({}, jnp.ones((200, 500)), True, rngs={"dropout": key})

    a, b = (np.asarray(mask(key)) for key in jax.random.split(KEY))
    assert (a == 0).mean() == pytest.approx(0.3, abs=0.005)
    assert a.mean() == pytest.approx(1, abs=0.01)
    for u, v in [(a, b), (a[1:], a[:-1]), (a[:, 1:], a[:, :-1])]:
        assert abs(np.corrcoef(u.ravel(), v.ravel())[0, 1]) < 0.015


@pytest.mark.parametrize("options", [{"dropout": 1.0}, {"input_dropout": -0.1}, {"hidden": (0,)}])
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        nets.MLP(**options)


def test_the_cifar_net_has_the_released_head():
    shapes = jax.eval_shape(nets.ConvNet().init, KEY, jnp.zeros((1, 32, 32, 3)))
    assert shapes["params"]["MLP_0"]["Dense_0"]["kernel"].shape == (1960, 1000)


def test_padding_does_not_change_a_texts_score():
    net, text = nets.TextCNN(vocabulary=20, features=8), jnp.array([[3, 7, 1, 9]])
    variables = jax.tree.map(lambda leaf: leaf + 0.1, net.init(KEY, text))  # biases would leak through padding
    scores = [net.apply(variables, jnp.pad(text, ((0, 0), (0, extra)))) for extra in (0, 1, 60)]
    np.testing.assert_allclose(scores, [scores[0]] * 3, rtol=1e-5)


@pytest.mark.slow
def test_the_text_net_learns_from_strings():
    texts, y = reviews(1500)
    model = pujax.fit(
        *hide_labels(texts, y), method="pan", net=nets.TextCNN(100, features=16, crop=10), seeds=1, steps=600
    )
    assert np.mean(pujax.predict(model, [*texts, ""])[:-1] == y) > 0.85


@pytest.mark.slow
def test_the_image_net_learns_where_position_is_no_clue():
    rng = np.random.default_rng(0)
    images, y = rng.integers(0, 60, (600, 7, 7), np.uint8), rng.random(600) < 0.5
    images[np.arange(600), rng.integers(1, 6, 600)] = 250
    images[y] = images[y].transpose(0, 2, 1)
    model = pujax.fit(*hide_labels(images, y), method="pan", net=nets.ConvNet((16,)), seeds=1, steps=400, batch_size=32)
    assert np.mean(pujax.predict(model, images) == y) > 0.9


class OneConvolution(nn.Module):
    options: tuple

    @nn.compact
    def __call__(self, x):
        return jnp.sin(nn.Conv(4, **dict(self.options))(x)).reshape(len(x), -1).cumsum(1).mean(1)


@pytest.mark.parametrize(
    "options",
    [
        {"kernel_size": (3, 2), "strides": (2, 1)},
        {"kernel_size": (2, 2), "padding": ((1, 0), (2, 1)), "input_dilation": 2, "kernel_dilation": (1, 2)},
        {"kernel_size": (3,), "padding": "CIRCULAR", "feature_group_count": 2},
    ],
)
def test_flaxs_convolution_gives_its_own_values_and_gradients_without_xlas_slow_routine(options):
    net, x = OneConvolution(tuple(options.items())), np.random.default_rng(0).normal(size=(3, 6, 5, 4)).astype("f")
    variables = net.init(KEY, x)
    ours = jax.jit(jax.value_and_grad(lambda *args: player.logits(net, *args).sum(), (0, 1)))
    theirs = jax.jit(jax.value_and_grad(lambda *args: net.apply(*args).sum(), (0, 1)))
    assert_trees_close(ours(variables, x), theirs(variables, x), atol=2e-3)
    traced = ours.trace(variables, x)
    assert "stablehlo.convolution" not in traced.lower(lowering_platforms=("cpu",)).as_text()
    assert "stablehlo.convolution" in traced.lower(lowering_platforms=("cuda",)).as_text()


def test_a_net_may_ask_for_random_streams_of_any_name():
    class Noisy(nn.Module):
        @nn.compact
        def __call__(self, x, train):
            first, second = (jax.random.normal(self.make_rng(name), (len(x),)) for name in ("noise", "latent"))
            return nn.Dense(1)(x)[:, 0] + train * (first - second)

    net, x = Noisy(), jnp.zeros((4000, 1))
    one = Player.create(KEY, net, x, optax.sgd(1.0))
    a, b = (one.forward(net, one.params, x, key)[0] for key in jax.random.split(KEY))
    assert a.var() == pytest.approx(2, abs=0.15)  # so the two streams are independent
    assert abs(np.corrcoef(a, b)[0, 1]) < 0.05
    assert not player.logits(net, one.variables, x).any()
