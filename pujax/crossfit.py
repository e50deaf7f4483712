"""The default's host loop. Each seed trains one run for each fold, and their held-out scores are pooled between epochs
to estimate the prior, choose the epoch and stop."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from pujax import training
from pujax.calibration import calibrate
from pujax.data import Data
from pujax.driver import Progress, start_runs
from pujax.methods import Method, Tandem
from pujax.methods.base import Info
from pujax.prior import population_mean, unlabeled_share
from pujax.training import Snapshot, State

FOLDS = 4
_FIRST_SHARE = 0.1  # of positives in U, until the first estimate: too low does less harm than too high
_MAX_STEPS = 40_000


class CrossFit(NamedTuple):
    chosen: Snapshot  # leaves are shaped (seeds, folds, ...), with logits for every held-out row
    diverged: np.ndarray
    history: dict[str, np.ndarray]  # (seeds, epochs)


def cross_fit(
    key: Array,
    method: Method,
    data: Data,
    *,
    seeds: int,
    folds: int,
    prior: float | None,
    steps: int | None,
    batch_size: int,
    progress: Callable[[Progress], None] | None,
) -> CrossFit:
    given = None if prior is None else unlabeled_share(prior, data.labeled_share)
    shares = np.full(seeds, _FIRST_SHARE if given is None else given, np.float32)
    runs = start_runs(jax.random.split(key, seeds * folds), method.replace(prior=0.5), data, batch_size)
    # C trails D, so two players get longer to show what they can do.
    patience = 2000 if isinstance(method, Tandem) else 300
    best, best_step, diverged = np.full(seeds, -np.inf), np.zeros(seeds), np.zeros(seeds, bool)
    active, keep, history = ~diverged, diverged.copy(), []
    lengths = list(_growing_epochs(steps or _MAX_STEPS))
    for epoch, (n, step) in enumerate(zip(lengths, np.cumsum(lengths), strict=True), 1):
        verdict = np.repeat(shares, folds), np.repeat(keep, folds)
        outputs = runs.advance(_epoch, data, np.int32(n), *verdict, active=np.repeat(active, folds))
        info, pos, unl, broken = jax.tree.map(lambda leaf: leaf.reshape(seeds, -1), outputs)
        diverged |= active & broken.any(1)
        active &= ~diverged
        fits = [calibrate(p, u, given) for p, u in zip(pos, unl, strict=True)]
        fit = jax.tree.map(lambda *values: np.array(values), *fits)

        # As in `training.choose`: the latest epoch that is not clearly worse than the best.
        keep = active & ((fit.evidence >= best - 0.3 * np.sqrt(np.abs(fit.evidence))) | (steps is not None))
        improved = active & (fit.evidence > best + 0.1 * np.sqrt(np.abs(fit.evidence)))
        best, best_step = np.where(improved, fit.evidence, best), np.where(improved, step, best_step)
        shares = np.where(active, fit.cautious, shares).astype(np.float32)
        record = {name: value.mean(1) for name, value in info.items()}
        record |= {"step": step, "evidence": fit.evidence, "prior": data.labeled_share * (1 - fit.share) + fit.share}
        history.append({name: np.where(active, value, np.nan) for name, value in record.items()})
        active &= (steps is not None) | (step < 2 * best_step + patience)
        if progress is not None:
            progress(Progress(epoch, len(lengths) if steps else None, int(active.sum()), history[-1]))
        if not active.any():
            break
    chosen = runs.read(_result, data, np.repeat(keep, folds))
    chosen = jax.tree.map(lambda leaf: leaf.reshape(seeds, folds, *leaf.shape[1:]), chosen)
    return CrossFit(chosen, diverged, jax.tree.map(lambda *rows: np.stack(rows, 1), *history))


def _growing_epochs(steps: int) -> Iterator[int]:
    """Each epoch adds a fifth to the steps so far, so that a best epoch is found as finely at any scale."""
    done = 0
    while done < steps:
        yield (n := min(max(30, done // 5), steps - done))
        done += n


def _kept(state: State, keep: Array) -> Snapshot:
    return jax.tree.map(lambda new, old: jnp.where(keep[state.fold], new, old), state.last, state.chosen)


def _epoch(state: State, data: Data, n: Array, shares: Array, keep: Array) -> tuple[State, tuple[Info, Any, Any, Any]]:
    """Act on the verdict about the last epoch, and run the next."""
    method = state.method.replace(prior=population_mean(1.0, shares[state.fold], data.labeled_share))
    state, info = training.advance(state.replace(method=method, chosen=_kept(state, keep)), data, n)
    state = training.review(state, data)
    return state, (info, state.last.held_pos, state.last.held_unl, state.diverged)


def _result(state: State, data: Data, keep: Array) -> Snapshot:
    chosen = _kept(state, keep)
    if all(folds.n_held == folds.n_reviewed for folds in (data.positive, data.unlabeled)):
        return chosen
    held = (folds.held_out(state.fold) for folds in (data.positive, data.unlabeled))
    pos, unl = (training.score_rows(state.method, chosen.variables, data.rows, index) for index in held)
    return chosen.replace(held_pos=pos, held_unl=unl)
