"""One net with an output for each set. Its hidden layers are features that all the sets share.

    loss = Σ_s v_s·[mean over set s of softplus(−f_s) + mean over the background of softplus(f_s)]/2 + decay·|W|²/2

So f_s estimates the log of the ratio of the set's density to the background's. All folds train in one program.
"""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from pujax.backend import bits, hardware, loops
from pujax.backend.adam import adam
from pujax.classify.learners.host import by_blocks
from pujax.classify.many.pool import FOLDS, Pool
from pujax.classify.many.shared import Shared, even_draws, held_out_scores
from pujax.data import Scaling
from pujax.data.rows import capacity_for

_UNITS, _BATCH = 64, 128  # twice the units gained nothing on species
_STEPS, _PASSES = (512, 8192), 4  # a power of 2 within these limits, for about so many passes over the sets
_LEARNING_RATE = 1e-2  # at first; it falls in a straight line to 0
_DECAY, _INPUT_DROPOUT = 1.5e-3, 0.3  # chosen on species, where no dropout costs 0.006 of AUC
_SMALL_SET = 100  # rows. Decay and dropout stand for a prior belief, and fade once a typical set has more.
_SIZE_POWER = 0.25  # v_s ∝ size^this: large sets teach the features more, but do not drown the small
_WIDTH_GRAIN, _SETS_GRAIN = 32, 32  # sizes are rounded up to these, so that like problems share a program


class _Weights(NamedTuple):
    """The output reads the second layer and the columns themselves."""

    first: Any
    first_bias: Any
    second: Any
    second_bias: Any
    output: Any
    output_bias: Any

    def __call__(self, x: Any) -> Any:
        """On NumPy's arrays or JAX's."""
        hidden = _relu(_relu(x @ self.first + self.first_bias) @ self.second + self.second_bias)
        units = len(self.second_bias)
        return hidden @ self.output[:units] + x @ self.output[units:] + self.output_bias


class _Run(NamedTuple):
    """One fold's start and batches."""

    weights: _Weights
    key: Any
    members: Any  # shaped (steps, batch), as the next two are
    sets: Any
    background: Any
    set_weights: Any


def fit_net(rows: np.ndarray, pool: Pool, random: np.random.Generator) -> Shared:
    (count, width), sizes = rows.shape, np.array([len(own) for own in pool.members])
    steps = int(np.clip(2 ** np.round(np.log2(_PASSES * sizes.sum() / _BATCH)), *_STEPS))
    padded_width, outputs = width + -width % _WIDTH_GRAIN, len(sizes) + -len(sizes) % _SETS_GRAIN
    padded = np.pad(rows, ((0, capacity_for(count, padded_width) - count), (0, padded_width - width)))
    gain = float(np.einsum("ij,ij", rows, rows, dtype=np.float64) / count or 1) ** -0.5

    def run(fold: int) -> _Run:
        members = pool.training_members(fold).tocoo()
        own_sizes = np.bincount(members.row, minlength=outputs)
        set_weights = own_sizes**_SIZE_POWER / np.sum(own_sizes**_SIZE_POWER)
        drawn = even_draws(set_weights[members.row] / own_sizes[members.row], steps * _BATCH, random)
        background = pool.training_background(fold)
        background = background[even_draws(np.ones(len(background)), steps * _BATCH, random)]
        batches = (np.int32(each).reshape(steps, -1) for each in (members.col[drawn], members.row[drawn], background))
        key = random.integers(2**32, size=2, dtype=np.uint32)
        return _Run(_initial(padded_width, outputs, gain, random), key, *batches, np.float32(set_weights))  # type: ignore[call-arg]

    fading = min(1.0, _SMALL_SET / np.median(sizes))
    runs = jax.tree.map(lambda *folds: np.stack(folds), *map(run, range(FOLDS)))
    fitted = jax.device_get(
        _trainer()(padded, runs, np.float32(_DECAY * fading), np.float32(_INPUT_DROPOUT * fading**0.5))
    )
    trunk = fitted.first[:, :width], fitted.first_bias, fitted.second, fitted.second_bias
    output, bias = fitted.output[:, : _UNITS + width, : len(sizes)], fitted.output_bias[:, : len(sizes)]
    folds = [_Weights(*own) for own in zip(*trunk, output, bias, strict=True)]
    scorers: Any = [SharedNetScorer(*trunk, output[..., s].copy(), bias[:, s]) for s in range(len(sizes))]
    return Shared("SharedNet", scorers, held_out_scores(lambda fold, x: folds[fold](x), rows, pool))


def _relu(x: Any) -> Any:
    return x * (x > 0)


def _initial(width: int, outputs: int, gain: float, random: np.random.Generator) -> _Weights:
    """`gain` is the inverse of a typical row's length. The biases spread the first layer's kinks off the centre."""
    first = gain * random.normal(size=(width, _UNITS)), 0.3 * random.normal(size=_UNITS)
    second = random.normal(size=(_UNITS, _UNITS)) / _UNITS**0.5, np.zeros(_UNITS)
    return _Weights(*map(np.float32, (*first, *second, np.zeros((_UNITS + width, outputs)), np.zeros(outputs))))


@functools.cache
def _trainer() -> Any:
    """Made on first use, because the options depend on the device."""
    return jax.jit(_train, compiler_options=hardware.compiler_options())


def _train(rows: Array, runs: _Run, decay: Array, dropout: Array) -> _Weights:
    optimizer, steps = adam(1.0), runs.members.shape[1]

    def train(run: _Run) -> Any:
        def loss(weights: _Weights, i: Array) -> Array:
            x = rows[jnp.concatenate([run.members[i], run.background[i]])]
            kept = bits.random_words(jax.random.fold_in(bits.quick(run.key), i), x.shape) >= dropout * 2.0**32
            f = weights(x * kept / (1 - dropout))
            own = jnp.sum(f[:_BATCH] * jax.nn.one_hot(run.sets[i], f.shape[1], dtype=f.dtype), 1)
            squares = sum(jnp.sum(w**2) for w in (weights.first, weights.second, weights.output))
            return (
                jax.nn.softplus(-own).mean() + jax.nn.softplus(f[_BATCH:]).mean(0) @ run.set_weights + decay * squares
            ) / 2

        def step(i: Array, carry: tuple[_Weights, Any]) -> tuple[_Weights, Any]:
            weights, state = carry
            moves, state = optimizer.update(jax.grad(loss)(weights, i), state)
            rate = _LEARNING_RATE * (1 - jnp.float32(i) / steps)
            return jax.tree.map(lambda w, move: w + rate * move, weights, moves), state

        return jax.lax.fori_loop(0, steps, step, (run.weights, optimizer.init(run.weights)))[0]

    return loops.over_runs(train, runs)  # type: ignore[return-value]


@dataclass(frozen=True)
class SharedNetScorer:
    """One set's output. Each array is shaped (folds, ...)."""

    first: np.ndarray
    first_bias: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray
    output: np.ndarray
    output_bias: np.ndarray

    def __call__(self, rows: Any, scaling: Scaling | None) -> np.ndarray:
        folds = [_Weights(*own) for own in zip(*(getattr(self, name) for name in _Weights._fields), strict=True)]
        return by_blocks(lambda block: np.mean([fold(block) for fold in folds], 0), rows)[None]
