"""The one rule by which a run keeps an epoch and stops. It works on the host and under `jit`."""

import enum
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from flax import struct

from pujax import checks
from pujax.backend.namespace import namespace

# A growing epoch adds a fifth to the steps so far, so that the best one is found as finely at any scale.
_FIRST_EPOCH_STEPS, _EPOCH_GROWTH = 30, 5
# A pass over U counts as an epoch, within limits that keep reviews cheap on small data and frequent on large.
_PASS_STEPS = (100, 2000)
_PATIENCE_PASSES, _MOST_PASSES = 10, 200


class Reason(enum.IntEnum):
    """Why a seed stopped. `Model.stopped` gives these names in lower case."""

    RUNNING = 0
    CONVERGED = 1  # more steps gained little
    STEPS = 2  # it took the number that was asked for
    MAX_STEPS = 3  # it was still improving
    MAX_SECONDS = 4
    DIVERGED = 5


class Track(NamedTuple):
    """What the rule remembers of a seed."""

    best_merit: Any = np.float32(-np.inf)
    best_step: Any = np.int32(0)
    reason: Any = np.int32(Reason.RUNNING)


class Stopping(struct.PyTreeNode):
    """Stop when step − best step ≥ max(patience, relative_patience · best step).

    After each epoch the held-out rows give a merit and its noise. An epoch is the new best if its merit passes the
    best by `min_gain` times the noise. The epoch that is kept is the latest within `tolerance` times the noise of the
    best: the plain maximum would pick an early one whenever the few held-out positives happened to favour it.

    Attributes:
        steps: take exactly this many, whatever the merit.
        epoch_steps: the steps between reviews. Left out, each epoch adds a fifth to the steps so far.
        trial_steps: a run that is still behind a rival after this many stops. In a blend, the rival is the trees.
    """

    steps: int | None = None
    max_steps: int = 25_000
    epoch_steps: int | None = None
    patience: int = 300
    relative_patience: float = 0.5
    min_gain: float = 0.0
    tolerance: float = 1.0
    trial_steps: int = 1500

    @classmethod
    def by_passes(cls, n_unlabeled: int, batch_size: int, epoch_steps: int | None = None) -> Self:
        """The rule in the units of the papers, whose epoch is a pass over U."""
        epoch_steps = epoch_steps or int(np.clip(n_unlabeled // batch_size, *_PASS_STEPS))
        return cls(None, _MOST_PASSES * epoch_steps, epoch_steps, _PATIENCE_PASSES * epoch_steps)

    def epoch_lengths(self) -> np.ndarray:
        """The steps in each epoch. The last takes what is left."""
        total = checks.count("steps", self.max_steps if self.steps is None else self.steps)
        fixed = self.epoch_steps is not None and checks.count("epoch_steps", self.epoch_steps)

        def lengths(done: int = 0) -> Iterator[int]:
            while done < total:
                yield (length := min(fixed or max(_FIRST_EPOCH_STEPS, done // _EPOCH_GROWTH), total - done))
                done += length

        return np.fromiter(lengths(), np.int32)

    def update(self, track: Track, step: Any, merit: Any, noise: Any, finite: Any) -> tuple[Track, Any]:
        """The track after an epoch that ended at `step`, and whether to keep that epoch."""
        xp = namespace(*track, step, merit)
        running = track.reason == Reason.RUNNING
        improved = running & finite & (merit > track.best_merit + self.min_gain * noise)
        keep = running & finite & (merit >= track.best_merit - self.tolerance * noise)
        best_step = xp.where(improved, step, track.best_step)
        if self.steps is None:
            stale = step - best_step >= xp.maximum(self.patience, self.relative_patience * best_step)
            reason = xp.where(
                stale, Reason.CONVERGED, xp.where(step >= self.max_steps, Reason.MAX_STEPS, Reason.RUNNING)
            )
        else:
            reason = xp.where(step >= self.steps, Reason.STEPS, Reason.RUNNING)
        reason = xp.where(running, xp.where(finite, reason, Reason.DIVERGED), track.reason)
        best_merit = xp.where(improved, merit, track.best_merit)
        return Track(best_merit.astype(np.float32), best_step.astype(np.int32), reason.astype(np.int32)), keep

    def beside(self, rival: Callable[[], Any], track: Track, step: int) -> Track:
        """The track, on the host, with runs stopped that trail the rival's merit. Asking for that may mean waiting."""
        running = track.reason == Reason.RUNNING
        if self.steps is not None or step < self.trial_steps or not running.any():
            return track
        return track._replace(reason=np.where(running & (track.best_merit < rival()), Reason.CONVERGED, track.reason))
