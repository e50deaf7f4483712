"""The host loop: many runs an epoch at a time, with stopping and progress between epochs."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from pujax import training
from pujax.data import Data
from pujax.methods.base import Info, Method
from pujax.parallel import Runs, result_bytes
from pujax.training import Monitor, Result, State

MAX_EPOCHS = 200
_PATIENCE = 10


class Progress(NamedTuple):
    """What a progress callback is told after each epoch."""

    epoch: int
    epochs: int | None  # None when training stops by itself
    runs_left: int
    record: dict[str, np.ndarray]  # this epoch's line of the history, for each run


def train_many(
    keys: Array,
    method: Method,
    data: Data,
    *,
    steps: int | None = None,
    batch_size: int = 64,
    epoch_steps: int | None = None,
    monitor: Monitor | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Result:
    """`training.train` for each key, on the host, with the runs along the first axis of every result.

    Run i holds out fold i. `method` may be a `parallel.grid`, which puts its own axis before the seeds'.
    Without `steps`, each run stops by itself, and its history is NaN from then on.
    """
    runs = start_runs(keys, method, data, batch_size)
    epoch_steps = epoch_steps or training.default_epoch_steps(data, batch_size)
    lengths = training.epoch_lengths(steps or MAX_EPOCHS * epoch_steps, epoch_steps)
    active, history = np.ones(runs.count, bool), []
    for epoch, n in enumerate(lengths, 1):
        record, finished = runs.advance(_epoch, data, n, steps is None, monitor, active=active)
        history.append({name: np.where(active, value, np.nan) for name, value in record.items()})
        active &= ~finished
        if progress is not None:
            progress(Progress(epoch, len(lengths) if steps else None, int(active.sum()), history[-1]))
        if not active.any():
            break
    result = runs.read(_result).replace(history=jax.tree.map(lambda *rows: np.stack(rows, 1), *history))
    return jax.tree.map(lambda leaf: leaf.reshape(*_runs_shape(keys, method), *leaf.shape[1:]), result)


def start_runs(keys: Array, method: Method, data: Data, batch_size: int) -> Runs:
    """A run for each key and each method of a grid, before the first step."""
    shape = _runs_shape(keys, method)
    inputs = (
        np.broadcast_to(jax.random.key_data(keys), (*shape, 2)).reshape(-1, 2),
        jax.tree.map(lambda leaf: np.broadcast_to(np.asarray(leaf, np.float32)[..., None], shape).ravel(), method),
        np.broadcast_to(np.arange(len(keys), dtype=np.int32), shape).ravel(),
    )
    first = jax.tree.map(lambda leaf: leaf[0], inputs)
    runs = Runs(inputs, result_bytes(_start, first, data, batch_size=batch_size))
    runs.update(_start, data, batch_size=batch_size)
    return runs


def _runs_shape(keys: Array, method: Method) -> tuple[int, ...]:
    return (*np.broadcast_shapes(*map(np.shape, jax.tree.leaves(method))), len(keys))


def _start(run: tuple[Array, Method, Array], data: Data, batch_size: int) -> State:
    key, method, fold = run
    return training.init(jax.random.wrap_key_data(key), method, data, batch_size, fold)


def _epoch(
    state: State, data: Data, n: Array, stop: Array, monitor: Monitor | None
) -> tuple[State, tuple[Info, Array]]:
    def finished(state: State) -> Array:
        stale = state.last.epoch - state.best_epoch
        return state.diverged | (stop & (stale >= jnp.maximum(_PATIENCE, state.best_epoch // 2)))

    after, record = training.run_epoch(state, data, n, monitor)
    # A finished run stays as it was, so that its result does not depend on the others in its group.
    after = jax.tree.map(lambda old, new: jnp.where(finished(state), old, new), state, after)
    return after, (record, finished(after))


def _result(state: State) -> Result:
    return Result(state.last, state.chosen, state.diverged, {})
