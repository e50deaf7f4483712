"""Gradient-boosted trees, by LightGBM, that tell P from an equally weighted U."""

import functools
import time
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from flax import struct

from pujax.classify.labeling import Scores
from pujax.classify.learners.base import Learned, Task, Training
from pujax.classify.learners.host import HostRows, by_blocks, in_threads
from pujax.data import Scaling
from pujax.data.folds import MOST_REVIEWED
from pujax.features import Encoder
from pujax.stopping import Reason, Stopping, Track

# One thread and a fixed order of sums, so that the result does not depend on the cores.
SETTINGS = {"objective": "binary", "max_bin": 63, "num_threads": 1, "force_col_wise": True, "verbose": -1}
_BAGGED = 0.7  # of P for each tree
_OTHERS_FOR_A_POSITIVE = 2  # in each tree's rows. Fresh ones for each tree act as a forest's resampling does.
_MOST_ROWS = 100_000, 200_000  # of P and of U that are grown on
_MANY_POSITIVES = 5000  # past this, larger trees and longer steps reach the same fit with far fewer trees
_TREES_A_REVIEW = 10
_STOPPING = Stopping(
    max_steps=500, epoch_steps=_TREES_A_REVIEW, patience=30, relative_patience=0.3, min_gain=0.05, tolerance=0.2
)


class TreeLearner(struct.PyTreeNode):
    """A seed's folds grow in step, and stop together by the likelihood of their pooled held-out scores."""

    on_host: ClassVar[bool] = True
    encoder: type[Encoder]
    learning_rate: float = 0.07
    leaves: int = 15

    def fit(self, task: Task) -> Learned:
        import lightgbm

        rows, split = HostRows.of(task), task.split
        numbers = rows.sample(np.zeros(0, int), _MOST_ROWS, task.random)
        targets, weights = rows.targets[numbers], rows.balanced_weights(numbers)
        others = min(_BAGGED, _OTHERS_FOR_A_POSITIVE * targets.sum() / (~targets).sum())
        growth = 2 if targets.sum() > _MANY_POSITIVES else 1
        settings = SETTINGS | {
            "learning_rate": growth * self.learning_rate,
            "num_leaves": growth * self.leaves,
            "min_data_in_leaf": 5,
            "lambda_l2": 5,
            "feature_fraction": 0.6,
            "bagging_freq": 1,
            "pos_bagging_fraction": _BAGGED,
            "neg_bagging_fraction": others,
            "boost_from_average": False,
        }
        weights[~targets] *= _BAGGED / others
        binned = lightgbm.Dataset(rows.at(numbers), targets, weight=weights, params=settings).construct()

        def booster(run: int) -> Any:
            own = binned.subset(np.flatnonzero(~np.isin(numbers, split.held_out(run))).tolist())
            return lightgbm.Booster(settings | {"seed": int(task.random.integers(2**31))}, own)

        runs = np.arange(task.seeds * split.folds).reshape(task.seeds, -1)
        grown = [_grow({run: booster(run) for run in own.tolist()}, rows, task) for own in runs]
        scorer = TreeScorer(tuple(texts for texts, _, _ in grown))
        held_out = [
            np.concatenate(
                [
                    by_blocks(functools.partial(_score, one), rows.at(split.held_out(run)))
                    for run, one in zip(own, folds, strict=True)
                ]
            )
            for own, folds in zip(runs, scorer.boosters, strict=True)
        ]
        return Learned(scorer, held_out, _training([track for _, track, _ in grown], [lines for _, _, lines in grown]))


def _grow(
    boosters: dict[int, Any], rows: HostRows, task: Task
) -> tuple[tuple[str, ...], Track, list[dict[str, float]]]:
    """Each fold's trees as text, why they stopped, and a line of history for each review."""
    split, track, kept = task.split, Track(), 0
    lines: list[dict[str, float]] = []
    reviewed = {run: np.concatenate([side.held_out(run)[:MOST_REVIEWED] for side in split[:2]]) for run in boosters}
    labeled = split.is_labeled(np.concatenate(list(reviewed.values())))
    held = {run: rows.at(numbers) for run, numbers in reviewed.items()}
    scores = np.zeros(len(labeled))

    def advance(run: int) -> np.ndarray:
        booster = boosters[run]
        before = booster.current_iteration()
        for _ in range(_TREES_A_REVIEW):
            booster.update()
        grew = booster.current_iteration() > before  # a tree with no split is not kept
        return _score(booster, held[run], before) if grew else np.zeros(len(held[run]))

    while track.reason == Reason.RUNNING:
        scores += np.concatenate(in_threads(advance, boosters, split.n_rows))
        review = task.labeling.review(Scores(scores[labeled], scores[~labeled]), split.labeled_share)
        lines.append({"step": (step := _TREES_A_REVIEW * (len(lines) + 1)), **review.record})
        track, keep = _STOPPING.update(track, step, review.merit, review.noise, np.True_)
        kept = step if keep else kept
        if track.reason == Reason.RUNNING and (time.monotonic() > task.supervision.deadline or task.abandoned.is_set()):
            track = track._replace(reason=Reason.MAX_SECONDS)
    return tuple(one.model_to_string(kept) for one in boosters.values()), track._replace(best_step=kept), lines


def _training(tracks: list[Track], histories: list[list[dict[str, float]]]) -> Training:
    longest = max(map(len, histories))
    history = {
        name: np.array([[line[name] for line in lines] + [np.nan] * (longest - len(lines)) for lines in histories])
        for name in histories[0][0]
    }
    stopped = tuple(Reason(track.reason).name.lower() for track in tracks)
    return Training("Trees", stopped, np.array([track.best_step // _TREES_A_REVIEW for track in tracks]), history)


def _score(booster: Any, rows: np.ndarray, first_tree: int = 0) -> np.ndarray:
    return booster.predict(rows, start_iteration=first_tree, raw_score=True, num_threads=1)


@dataclass(frozen=True)
class TreeScorer:
    """`trees` holds LightGBM's own text of each fold's model, for each seed."""

    trees: tuple[tuple[str, ...], ...]

    @functools.cached_property
    def boosters(self) -> list[list[Any]]:
        import lightgbm

        return [[lightgbm.Booster(model_str=text) for text in folds] for folds in self.trees]

    def __call__(self, rows: Any, scaling: Scaling | None) -> np.ndarray:
        boosters = self.boosters
        return by_blocks(lambda block: np.mean([[_score(one, block) for one in folds] for folds in boosters], 1), rows)
