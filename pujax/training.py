"""One run of one method: pure, resumable, and fit for the caller's own `jit` and `vmap`."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from pujax import metrics
from pujax.backend import bits, loops, precision
from pujax.data import Batches, Data, Rows
from pujax.methods.augmentation import augmented
from pujax.methods.averaging import running_average
from pujax.methods.base import Info, Method, Players
from pujax.methods.player import Variables
from pujax.prior import bbe, population_mean
from pujax.stopping import Reason, Stopping, Track

BLOCK_STEPS = 100  # an accelerator waits for its host once in this many, and streamed rows are fetched as often


class Monitor(Protocol):
    """A pytree that measures the classifier after each epoch, for the history. It steers nothing."""

    def __call__(self, score: Callable[[Rows], Array]) -> Info: ...


class LabeledSet(struct.PyTreeNode):
    """The usual monitor: accuracy and F-score on rows whose true labels are known."""

    rows: Rows
    labels: Array

    def __call__(self, score: Callable[[Rows], Array]) -> Info:
        logits = score(self.rows)
        return {"accuracy": metrics.accuracy(logits, self.labels), "f_score": metrics.f_score(logits, self.labels)}


class State(struct.PyTreeNode):
    """Everything that a run needs to go on."""

    method: Method
    players: Players
    average: Variables | None  # of the classifier's variables, if the method has a `horizon`
    key: Array  # raw key data; step i folds in i, so the cut into chunks changes nothing
    fold: Array
    step: Array
    batch_size: int = struct.field(pytree_node=False)

    @property
    def variables(self) -> Variables:
        """The classifier that the run has so far."""
        return self.players["classifier"].variables if self.average is None else self.average


class Snapshot(struct.PyTreeNode):
    """The classifier after an epoch."""

    variables: Variables
    threshold: Any  # to take off the net's logits
    epoch: Any  # counted from 1


class Result(struct.PyTreeNode):
    """A finished run. Each entry of `history` has one value for each epoch."""

    last: Snapshot
    chosen: Snapshot  # by `Stopping`, without negatives
    reason: Any  # a `Reason`
    history: dict[str, Any]

    @property
    def diverged(self) -> Any:
        return self.reason == Reason.DIVERGED


class Review(NamedTuple):
    """What held-out positive and unlabelled rows say about an epoch."""

    merit: Any  # higher is better
    noise: Any  # the size of a difference in merit that chance could give
    threshold: Any
    record: dict[str, Any]  # for the history
    next_prior: Any = None  # to train on with, if the method follows the estimate


def init(key: Array, method: Method, data: Data, batch_size: int = 64, fold: ArrayLike = 0) -> State:
    """The state before the first step. `fold` says which rows the run holds out."""
    init_key, step_key = bits.split(key)
    method = jax.tree.map(jnp.float32, method)
    players = method.init(bits.standard(init_key), Batches(data, fold, batch_size))
    average = None if method.horizon is None else players["classifier"].variables
    return State(method, players, average, jax.random.key_data(step_key), jnp.int32(fold), jnp.int32(0), batch_size)


def advance(state: State, data: Data, n: int | Array) -> tuple[State, Info]:
    """Take n steps, and return the mean of what they report.

    For a Python int n this is a `lax.scan`. A traced n lets one compiled program serve every length.
    """
    batches = Batches(data, state.fold, state.batch_size)

    def fetched(state: State) -> Batches:
        return batches.fetched(jax.random.fold_in(bits.quick(state.key), ~state.step), BLOCK_STEPS)

    def step(batches: Batches, carry: tuple[State, Info]) -> tuple[State, Info]:
        players, average, info = _step(carry[0], batches)
        moved = state.replace(players=players, average=average, step=carry[0].step + 1)
        return moved, jax.tree.map(jnp.add, carry[1], info)

    def block(number: Array, carry: tuple[State, Info]) -> tuple[State, Info]:
        at_hand, count = fetched(carry[0]), jnp.minimum(BLOCK_STEPS, n - number * BLOCK_STEPS)
        return loops.at_most(BLOCK_STEPS, count, lambda _, carry: step(at_hand, carry), carry)

    start = state, jax.tree.map(jnp.zeros_like, jax.eval_shape(lambda: _step(state, fetched(state))[2]))
    if isinstance(n, int) and not data.is_streamed:
        end, totals = jax.lax.fori_loop(0, n, lambda _, carry: step(batches, carry), start)
    else:
        end, totals = jax.lax.fori_loop(0, (n + BLOCK_STEPS - 1) // BLOCK_STEPS, block, start)
    return end, jax.tree.map(lambda total: total / jnp.float32(n), totals)


@jax.jit  # so that it is traced once, however many loops and platforms it is put in
def _step(state: State, batches: Batches) -> tuple[Players, Variables | None, Info]:
    method, key = state.method, jax.random.fold_in(bits.quick(state.key), state.step)
    with precision.policy(method.precision):
        players, info = method.step(bits.standard(key), state.players, augmented(batches, method.augment))
    if state.average is None:
        return players, None, info
    return players, running_average(state.average, players["classifier"].variables, state.step, method.horizon), info


def is_finite(state: State) -> Array:
    """A NaN or infinity anywhere in a leaf reaches its sum."""
    return jnp.isfinite(sum(jnp.sum(leaf, dtype=jnp.float32) for leaf in jax.tree.leaves(state.variables)))


def review(method: Method, pos: Any, unl: Any, labeled_share: Any) -> Review:
    """Judge held-out logits as they stand, by proxy accuracy and its standard error."""
    threshold, prior = method.threshold(pos, unl, labeled_share), method.selection_prior
    pos, unl = pos - threshold, unl - threshold
    merit, recall = metrics.proxy_accuracy(pos, unl, prior, labeled_share), (pos > 0).mean()
    noise = 2 * prior * ((recall * (1 - recall) + 1 / pos.size) / pos.size) ** 0.5
    estimate = population_mean(1.0, bbe(pos, unl), labeled_share)
    return Review(merit, noise, threshold, {"proxy_accuracy": merit, "recall": recall, "prior": estimate})


def monitored(method: Method, variables: Variables, threshold: ArrayLike, monitor: Monitor) -> Info:
    return monitor(lambda rows: score_rows(method, variables, rows) - threshold)


def train(
    key: Array,
    method: Method,
    data: Data,
    *,
    steps: int,
    batch_size: int = 64,
    epoch_steps: int | None = None,
    fold: ArrayLike = 0,
    monitor: Monitor | None = None,
) -> Result:
    """A whole run of one seed. `steps`, `batch_size` and `epoch_steps` are static."""
    stopping = Stopping.by_passes(len(data.unlabeled.order), batch_size, epoch_steps).replace(steps=steps)
    held_pos, held_unl = (folds.held_out(fold, folds.n_reviewed) for folds in (data.positive, data.unlabeled))

    def epoch(carry: tuple[State, Track, Snapshot, Snapshot], n: Any) -> tuple[Any, Info]:
        state, track, last, chosen = carry
        state, losses = advance(state, data, n)
        logits = score_rows(state.method, state.variables, data.rows, jnp.concatenate([held_pos, held_unl]))
        verdict = review(state.method, logits[: len(held_pos)], logits[len(held_pos) :], data.labeled_share)
        finite = is_finite(state) & jnp.isfinite(logits).all()
        track, keep = stopping.update(track, state.step, verdict.merit, verdict.noise, finite)
        last = Snapshot(state.variables, jnp.float32(verdict.threshold), last.epoch + 1)
        chosen = jax.tree.map(lambda new, old: jnp.where(keep, new, old), last, chosen)
        watched = {} if monitor is None else monitored(state.method, last.variables, last.threshold, monitor)
        state = state.replace(players=state.method.end_epoch(state.players))
        return (state, track, last, chosen), {"step": state.step, **losses, **verdict.record, **watched}

    state = init(key, method, data, batch_size, fold)
    blank = Snapshot(state.variables, jnp.float32(0), jnp.int32(0))
    (_, track, last, chosen), history = jax.lax.scan(epoch, (state, Track(), blank, blank), stopping.epoch_lengths())
    return Result(last, chosen, track.reason, history)


def score_rows(method: Method, variables: Variables, rows: Rows, index: Array | None = None) -> Array:
    """The classifier's logits on all rows or on those at `index`, a chunk at a time."""
    index = jnp.arange(len(rows)) if index is None else index
    count = -(-len(index) // rows.chunk)
    chunks = jnp.resize(index, (count, -(-len(index) // count)))
    return jax.lax.map(lambda part: method.score(variables, rows.take(part)), chunks).ravel()[: len(index)]
