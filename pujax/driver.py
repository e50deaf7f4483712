"""The one host loop: many runs an epoch at a time, with reviews, stopping and progress between epochs."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jax import Array

from pujax import parallel, training
from pujax.checkpoints import Checkpoint, Saved
from pujax.data import Data, Rows, Split
from pujax.data.folds import MOST_REVIEWED
from pujax.methods.base import Info, Method
from pujax.methods.player import Variables
from pujax.stopping import Reason, Stopping, Track
from pujax.training import Monitor, Result, Review, Snapshot, State

Judge = Callable[[Method, np.ndarray, np.ndarray, float], Review]  # as `training.review`
History = dict[str, np.ndarray]  # each entry is shaped (seeds, epochs), and is NaN after a seed stopped


class Progress(NamedTuple):
    """What a progress callback is told after each epoch."""

    epoch: int
    epochs: int | None  # None when training stops by itself
    runs_left: int
    record: dict[str, np.ndarray]  # this epoch's line of the history, for each seed


class Supervision(NamedTuple):
    """What the caller does around a loop. Only the deadline and the rival can change its result."""

    progress: Callable[[Progress], None] | None = None
    checkpoint: Checkpoint | None = None
    deadline: float = math.inf  # on the clock of `time.monotonic`
    monitor: Monitor | None = None
    rival: Callable[[], np.ndarray] | None = None  # gives another learner's best merit, for each seed


class Standing(NamedTuple):
    """What the host knows after an epoch. Arrays have an entry for each seed, and variables one for each fold too."""

    epoch: Any
    step: Any
    track: Track
    methods: Method  # for the next epoch, with any prior that the review gave them
    last: Snapshot
    chosen: Snapshot


class Trainer:
    """Runs that train side by side. A seed is `split.folds` neighbouring runs, which are reviewed and stop together.

    Args:
        keys: raw key data for each run.
        methods: a method whose leaves have an entry for each seed.
        fold_numbers: which rows each run holds out.
    """

    def __init__(
        self,
        keys: np.ndarray,
        methods: Method,
        fold_numbers: np.ndarray,
        data: Data,
        split: Split,
        batch_size: int,
    ) -> None:
        self._methods, self._data, self._split, self._seeds = methods, data, split, len(keys) // split.folds
        self._held = [(split.positive.held_out(fold), split.unlabeled.held_out(fold)) for fold in fold_numbers]
        self._seconds_a_step, self._seconds_to_finish = math.inf, 0.0

        inputs = keys, self._by_run(methods), fold_numbers.astype(np.int32)
        self._identity = inputs, data, batch_size
        state = parallel.result_shapes(_start, _entry(inputs, 0), data, batch_size=batch_size)
        arguments = state, data, np.int32(0), np.False_
        scored, index = (_classifier(state), data.rows), np.zeros(data.rows.chunk, np.int32)
        per_device = min(
            parallel.runs_per_device(_train, *arguments, each=state.method),
            parallel.runs_per_device(_score, *scored, each=index),
        )
        self._runs = parallel.Runs(inputs, per_device)
        # The longest compilation goes first, and the other two overlap it.
        self._runs.prepare(_train, *arguments, each=state.method, advances=True)
        self._runs.prepare(_score, *scored, each=index)
        self._runs.update(_start, data, batch_size=batch_size)

    def run(self, stopping: Stopping, judge: Judge, supervision: Supervision) -> Result:
        """Train until every seed has stopped. The result's variables are shaped (seeds, folds, ...)."""
        lengths, (progress, checkpoint, *_) = stopping.epoch_lengths(), supervision
        blank = Snapshot(self._variables(), np.zeros(self._seeds, np.float32), np.zeros(self._seeds, np.int32))
        track = Track(*(np.full(self._seeds, value) for value in Track()))
        standing, history = Standing(0, 0, track, self._methods, blank, blank), History()
        if checkpoint and (saved := checkpoint.begin((self._identity, stopping))):
            structure = jax.tree.structure((self._runs.states, standing))
            (self._runs.states, standing), history = jax.tree.unflatten(structure, saved.leaves), saved.history

        def so_far() -> Saved:
            return Saved(jax.tree.leaves((self._runs.states, standing)), history)

        while (active := standing.track.reason == Reason.RUNNING).any():
            standing, record = self._epoch(standing, lengths[standing.epoch], stopping, judge, supervision)
            record = {name: np.where(active, values, np.nan) for name, values in record.items()}
            history = {name: np.c_[history.get(name, np.empty((self._seeds, 0))), record[name]] for name in record}
            left = int(np.sum(standing.track.reason == Reason.RUNNING))
            if checkpoint:
                checkpoint.save(so_far, finished=not left)
            if progress:
                progress(Progress(int(standing.epoch), len(lengths) if stopping.steps else None, left, record))
        return Result(standing.last, standing.chosen, standing.track.reason, history)

    def held_out_logits(self, snapshot: Snapshot) -> list[np.ndarray]:
        """For each seed, the logits on the rows of `Split.held_out_by_seed`, less its threshold."""
        runs = self._runs.view(_classifier)
        variables = jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), snapshot.variables)
        runs.states = self._by_run(self._methods), variables
        logits, folds = self._logits(runs, [np.concatenate(held) for held in self._held], None), self._split.folds
        return [np.concatenate(logits[i * folds : (i + 1) * folds]) - snapshot.threshold[i] for i in range(self._seeds)]

    def _epoch(
        self, before: Standing, length: int, stopping: Stopping, judge: Judge, supervision: Supervision
    ) -> tuple[Standing, History]:
        active = before.track.reason == Reason.RUNNING
        taken, losses, finite = self._advance(before, length, active, supervision.deadline)
        epoch, step = before.epoch + 1, before.step + taken
        verdict, finite = self._review(judge, active & finite)
        track, keep = stopping.update(before.track, step, verdict.merit, verdict.noise, finite)
        if supervision.rival:
            track = stopping.beside(supervision.rival, track, step)
        if taken < length or not self._affordable_steps(1, supervision.deadline):
            track = track._replace(reason=np.where(track.reason == Reason.RUNNING, Reason.MAX_SECONDS, track.reason))
        stopped = active & (track.reason != Reason.RUNNING)
        last, chosen = before.last, before.chosen
        if (keep | stopped).any():  # only then do the weights come to the host
            now = Snapshot(self._variables(), np.float32(verdict.threshold), np.full(self._seeds, epoch, np.int32))
            last, chosen = _where(stopped, now, last), _where(keep, now, chosen)
        methods = before.methods
        if verdict.next_prior is not None:
            methods = _where(finite, methods.with_prior(np.float32(verdict.next_prior)), methods)
        record = {"step": np.full(self._seeds, step), **losses, **verdict.record}
        if supervision.monitor is not None:
            each, runs = self._by_run(np.float32(verdict.threshold)), self._runs.view(_classifier)
            record |= self._fold_means(runs.read(_watch, supervision.monitor, each=each, active=self._by_run(active)))
        return Standing(epoch, step, track, methods, last, chosen), record

    def _advance(self, before: Standing, length: int, active: np.ndarray, deadline: float) -> tuple[int, History, Any]:
        """Take an epoch's steps, or as many as the deadline allows: their number, mean losses, and who is finite."""
        counts: list[int] = []
        pieces = []
        each, runs = self._by_run((before.methods, active))
        while count := max(self._affordable_steps(length - sum(counts), deadline), not counts):
            start, follows_epoch = time.monotonic(), np.bool_(before.epoch > 0 and not counts)
            losses, finite = self._runs.advance(
                _train, self._data, np.int32(count), follows_epoch, each=each, active=runs
            )
            self._seconds_a_step = (time.monotonic() - start) / count
            counts.append(count)
            pieces.append(self._fold_means(losses))
        means = jax.tree.map(lambda *values: np.average(values, 0, counts), *pieces)
        return sum(counts), means, self._by_seed(finite).all(1)

    def _affordable_steps(self, wanted: int, deadline: float) -> int:
        """Half of what the time left would hold, so that a step that turns out slower does not overrun it."""
        if deadline == math.inf:
            return wanted
        left = deadline - time.monotonic() - self._seconds_to_finish
        return parallel.agreed(min(wanted, max(1, int(left / self._seconds_a_step / 2))) if left > 0 else 0)

    def _review(self, judge: Judge, usable: np.ndarray) -> tuple[Review, np.ndarray]:
        """Each usable seed's review, stacked, and which seeds have one. The others' entries are NaN."""
        start, folds = time.monotonic(), self._split.folds
        reviewed = [np.concatenate([rows[:MOST_REVIEWED] for rows in held]) for held in self._held]
        logits = self._logits(self._runs.view(_classifier), reviewed, self._by_run(usable) if usable.any() else None)
        # A last review is still to come, and then every held-out row is scored.
        whole = sum(len(rows) for held in self._held for rows in held) / sum(map(len, reviewed))
        self._seconds_to_finish = (1 + whole) * (time.monotonic() - start)
        reviews: dict[int, Review] = {}
        for seed in np.flatnonzero(usable).tolist():
            runs = slice(seed * folds, (seed + 1) * folds)
            scores, labeled = np.concatenate(logits[runs]), self._split.is_labeled(np.concatenate(reviewed[runs]))
            if np.isfinite(scores).all():
                method = _entry(self._methods, seed)
                reviews[seed] = judge(method, scores[labeled], scores[~labeled], self._split.labeled_share)
        # If every seed diverged, made-up scores show what a review holds.
        template = next(iter(reviews.values()), None) or judge(_entry(self._methods, 0), np.ones(1), np.zeros(1), 0.0)
        missing = jax.tree.map(lambda _: np.nan, template)
        stacked = jax.tree.map(lambda *values: np.array(values), *(reviews.get(i, missing) for i in range(self._seeds)))
        return stacked, np.isin(np.arange(self._seeds), list(reviews))

    def _logits(self, runs: parallel.Runs, rows: list[np.ndarray], active: np.ndarray | None) -> list[np.ndarray]:
        """Each run's logits on its own rows, in chunks of one size, which every count of rows shares."""
        chunk = self._data.rows.chunk
        count = -(-max(map(len, rows)) // chunk)
        index = np.stack([np.resize(own, (count, chunk)) for own in rows], 1)
        logits = np.hstack([runs.read(_score, self._data.rows, each=part, active=active) for part in index])
        return [found[: len(own)] for found, own in zip(logits, rows, strict=True)]

    def _variables(self) -> Variables:
        return self._by_seed(self._runs.view(lambda state: state.variables).states)

    def _by_run(self, by_seed: Any) -> Any:
        return jax.tree.map(lambda leaf: np.repeat(leaf, self._split.folds), by_seed)

    def _by_seed(self, by_run: Any) -> Any:
        return jax.tree.map(lambda leaf: leaf.reshape(self._seeds, self._split.folds, *leaf.shape[1:]), by_run)

    def _fold_means(self, by_run: Info) -> History:
        return {name: values.mean(1) for name, values in self._by_seed(by_run).items()}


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
    shape = (*np.broadcast_shapes(*map(np.shape, jax.tree.leaves(method))), len(keys))
    words = np.asarray(jax.random.key_data(keys))
    split = Split(*jax.device_get((data.positive, data.unlabeled)), 1, float(data.labeled_share))  # type: ignore[arg-type, call-arg]
    trainer = Trainer(
        np.broadcast_to(words, (*shape, words.shape[1])).reshape(-1, words.shape[1]),
        jax.tree.map(lambda leaf: np.broadcast_to(np.asarray(leaf, np.float32)[..., None], shape).ravel(), method),
        np.broadcast_to(np.arange(len(keys)), shape).ravel(),
        data,
        split,
        batch_size,
    )
    stopping = Stopping.by_passes(split.unlabeled.count, batch_size, epoch_steps).replace(steps=steps)
    saver = Checkpoint(checkpoint) if checkpoint else None
    result = trainer.run(stopping, training.review, Supervision(progress, saver, monitor=monitor))
    if saver:
        saver.remove()
    last, chosen = (one.replace(variables=_entry(one.variables, np.s_[:, 0])) for one in (result.last, result.chosen))
    return jax.tree.map(lambda leaf: leaf.reshape(*shape, *leaf.shape[1:]), result.replace(last=last, chosen=chosen))


def _entry(tree: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def _where(seeds: np.ndarray, new: Any, old: Any) -> Any:
    return jax.tree.map(lambda a, b: np.where(seeds.reshape(-1, *[1] * (a.ndim - 1)), a, b), new, old)


# The compiled programs, each for one run.


def _start(run: tuple[Array, Method, Array], data: Data, batch_size: int) -> State:
    key, method, fold = run
    return training.init(key, method, data, batch_size, fold)


def _train(
    state: State, method: Method, data: Data, n: Array, follows_epoch: Array
) -> tuple[State, tuple[Info, Array]]:
    """The last epoch is ended here, and not before its review, because a method may then replace its classifier."""
    ended = method.end_epoch(state.players)
    players = optax.tree.where(follows_epoch, ended, state.players)
    state, losses = training.advance(state.replace(method=method, players=players), data, n)
    return state, (losses, training.is_finite(state))


def _classifier(state: State) -> tuple[Method, Variables]:
    return state.method, state.variables


def _score(classifier: tuple[Method, Variables], index: Array, rows: Rows) -> Array:
    method, variables = classifier
    return method.score(variables, rows.take(index))


def _watch(classifier: tuple[Method, Variables], threshold: Array, monitor: Monitor) -> Info:
    return training.monitored(*classifier, threshold, monitor)
