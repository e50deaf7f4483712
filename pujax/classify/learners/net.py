"""A Flax net, trained by a PU method."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import scipy.sparse
from flax import struct
from jax import Array

from pujax import training
from pujax.backend import loops
from pujax.classify.labeling import Scores
from pujax.classify.learners.base import Learned, Task, Training
from pujax.data import Data, Rows, Scaling
from pujax.data.neighbours import nearest_unlabeled
from pujax.driver import Trainer
from pujax.features import Encoder, take
from pujax.features.encoded import encoded, is_streamed
from pujax.methods import Method
from pujax.methods.player import Variables
from pujax.stopping import Reason

# Rows are scored in blocks of one of these sizes, so that any number of them compiles at most two programs.
_SMALL_BLOCK_ROWS, _LARGE_BLOCK_CHUNKS = 64, 8


class NetLearner(struct.PyTreeNode):
    """`batch_size` is m, for m positive and m unlabelled rows a step."""

    method: Method
    encoder: type[Encoder]
    batch_size: int = 64

    def fit(self, task: Task) -> Learned:
        split, runs = task.split, task.seeds * task.split.folds
        follows = self.method.follows_estimate and task.prior is None
        method = self.method.with_prior(task.labeling.first_prior(split.labeled_share) if follows else task.prior)

        def judge(method: Method, pos: np.ndarray, unl: np.ndarray, labeled_share: float) -> training.Review:
            if not (task.calibrated or follows):
                return training.review(method, pos, unl, labeled_share)
            review = task.labeling.review(Scores(pos, unl), labeled_share)
            return review if follows else review._replace(next_prior=None)

        keys = task.random.integers(2**32, size=(runs, 2), dtype=np.uint32)
        methods = jax.tree.map(lambda leaf: np.full(task.seeds, leaf, np.float32), method)
        trainer = Trainer(keys, methods, np.arange(runs), self._data(task), split, self.batch_size)
        result = trainer.run(task.stopping, judge, task.supervision)
        kept = result.chosen if task.stopping.steps is None else result.last
        stopped = tuple(Reason(reason).name.lower() for reason in result.reason)
        # Methods that score alike share their scorer's program, and save nothing but their net.
        scoring = Method(net=method.net) if type(method).score is Method.score else method
        return Learned(
            NetScorer(scoring, kept.variables, kept.threshold),
            trainer.held_out_logits(kept),
            Training(type(method).__name__, stopped, kept.epoch, result.history),
        )

    def _data(self, task: Task) -> Data:
        source = task.source
        if is_streamed(source, task.encoder):
            _, scaling = task.encoder.encode("positive", take(source.positive, slice(1)))

            def encode(rows: np.ndarray) -> np.ndarray:
                return task.encoder.encode("rows", rows)[0]

            return Data.from_split(task.split, source.positive, source.unlabeled, scaling, encode)
        positive, unlabeled, scaling = encoded(source, self.encoder)
        data = Data.from_split(task.split, positive, unlabeled, scaling, padded=True)
        if self.method.uses_neighbours and not scipy.sparse.issparse(positive):
            order = np.asarray(data.unlabeled.order)[: data.unlabeled.count]
            return data.replace(neighbours=nearest_unlabeled(order, positive, unlabeled))
        return data


@dataclass(frozen=True)
class NetScorer:
    """The mean logit of each seed's folds, less its threshold."""

    method: Method
    variables: Variables  # shaped (seeds, folds, ...)
    threshold: np.ndarray

    def __post_init__(self) -> None:
        object.__setattr__(self, "variables", jax.device_put(self.variables))  # once, and not for each block

    def __call__(self, rows: Any, scaling: Scaling | None) -> np.ndarray:
        count, large = rows.shape[0], _LARGE_BLOCK_CHUNKS * Rows.create(rows[:1], scaling).chunk
        size = _SMALL_BLOCK_ROWS if count <= 4 * _SMALL_BLOCK_ROWS else large
        blocks = (rows[np.arange(start, start + size) % count] for start in range(0, count, size))
        # Every block is sent before the first is awaited, so that the device is never idle.
        logits = [_mean_logits(self.method, self.variables, Rows.create(block, scaling)) for block in blocks]
        return np.hstack(logits)[:, :count] - self.threshold[:, None]


@jax.jit
def _mean_logits(method: Method, variables: Variables, rows: Rows) -> Array:
    seeds, folds = jax.tree.leaves(variables)[0].shape[:2]
    runs = jax.tree.map(lambda leaf: leaf.reshape(seeds * folds, *leaf.shape[2:]), variables)
    return loops.over_runs(lambda run: training.score_rows(method, run, rows), runs).reshape(seeds, folds, -1).mean(1)
