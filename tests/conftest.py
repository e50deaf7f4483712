import os

import jax
import jax.monitoring
import numpy as np
import pytest

import pujax

os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"  # or commands under test would write to the home folder
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")  # most of the suite's time is compiling


def two_blobs(n, prior=0.5, seed=0, width=4, gap=4.0):
    """Unit Gaussians `gap` apart, so the best accuracy at prior ½ is Φ(gap/2): 97.7% by default."""
    rng = np.random.default_rng(seed)
    y = rng.random(n) < prior
    return (rng.normal(size=(n, width)) + gap / np.sqrt(width) * (y[:, None] - 0.5)).astype(np.float32), y


def hide_labels(x, y, share=0.3, seed=0):
    labeled = y & (np.random.default_rng(seed + 1000).random(len(y)) < share)
    return x[labeled], x[~labeled]


@pytest.fixture(scope="session")
def pu():
    return hide_labels(*two_blobs(3000))


@pytest.fixture(scope="session")
def data(pu):
    return pujax.Data.create(*pu)


@pytest.fixture(scope="session")
def test_set():
    return two_blobs(2000, seed=1)


@pytest.fixture
def compilations():
    """A list that gains an entry for each program that XLA compiles."""
    seen = []

    def listen(event, duration, **details):
        if event.endswith("backend_compile_duration"):
            seen.append(details.get("fun_name"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


def assert_trees_close(a, b, **tolerance):
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, **tolerance), a, b)


def reviews(n, seed=0):
    """Texts in which about a third of the words give the class away."""
    rng = np.random.default_rng(seed)
    y = rng.random(n) < 0.5
    plain = ["the", "film", "plot", "was", "and", "actor", "scene", "it", "very", "a"]
    marked = {True: ["good", "great", "fine", "moving", "fun"], False: ["bad", "dull", "poor", "slow", "flat"]}
    return np.array([" ".join(rng.choice(plain + marked[label], rng.integers(8, 25))) for label in y], object), y
