import jax
import jax.numpy as jnp
import numpy as np
import pytest

from pujax import nets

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
