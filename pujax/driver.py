"""The host loop: many runs an epoch at a time, with stopping and progress between epochs."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from pujax import training
from pujax.checkpoints import Checkpoint
from pujax.data import Data
from pujax.methods.base import Info, Method
from pujax.parallel import Runs, result_bytes
from pujax.training import Monitor, Result, State

Ledger = dict[str, np.ndarray]  # each entry has a value for each seed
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
    checkpoint: str | Path | None = None,
) -> Result:
    """`training.train` for each key, on the host, with the runs along the first axis of every result.

    Run i holds out fold i. `method` may be a `parallel.grid`, which puts its own axis before the seeds'.
    Without `steps`, each run stops by itself, and its history is NaN from then on.
    """
    runs = start_runs(keys, method, data, batch_size)
    epoch_steps = epoch_steps or training.default_epoch_steps(data, batch_size)
    lengths = training.epoch_lengths(steps or MAX_EPOCHS * epoch_steps, epoch_steps)

    def epoch(n: np.int32, ledger: Ledger) -> tuple[Ledger, Ledger]:
        record, finished = runs.advance(_epoch, data, n, steps is None, monitor, active=ledger["active"])
        return record, {"active": ledger["active"] & ~finished}

    saver = Checkpoint(checkpoint, runs, (data, lengths, batch_size, steps is None)) if checkpoint else None
    history, _ = run_epochs(epoch, lengths, {"active": np.ones(runs.count, bool)}, steps is not None, progress, saver)
    result = runs.read(_result).replace(history=history)
    return jax.tree.map(lambda leaf: leaf.reshape(*_runs_shape(keys, method), *leaf.shape[1:]), result)


def run_epochs(
    epoch: Callable[[np.int32, Ledger], tuple[Ledger, Ledger]],
    lengths: np.ndarray,
    ledger: Ledger,
    fixed: bool,
    progress: Callable[[Progress], None] | None,
    saver: Checkpoint | None,
) -> tuple[Ledger, Ledger]:
    """Call `epoch(steps, ledger) -> (record, ledger)` until no seed is "active". Returns the history and the ledger."""
    saved = saver.restore() if saver else {}
    ledger = {name: saved.pop(f"ledger {name}", value) for name, value in ledger.items()}
    history, done = saved, saved["step"].shape[1] if saved else 0
    while done < len(lengths) and (active := ledger["active"]).any():
        record, ledger = epoch(lengths[done], ledger)
        done += 1
        record = {name: np.where(active, value, np.nan) for name, value in record.items()}
        history = {name: np.c_[history.get(name, np.empty((len(active), 0))), record[name]] for name in record}
        if saver:
            saver.save_if_due(history | {f"ledger {name}": value for name, value in ledger.items()})
        if progress:
            progress(Progress(done, len(lengths) if fixed else None, int(ledger["active"].sum()), record))
    if saver:
        saver.remove()
    return history, ledger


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
