"""What a learner is given, and what it gives back."""

import threading
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from pujax.classify.labeling import AtRandom
from pujax.data import Scaling, Split
from pujax.driver import History, Supervision
from pujax.features import Encoder, Source
from pujax.stopping import Reason, Stopping


class Task(NamedTuple):
    source: Source  # the user's rows, not yet encoded
    encoder: Encoder  # fitted
    split: Split
    seeds: int
    random: np.random.Generator
    prior: float | None
    calibrated: bool  # whether the scores will be, so that only their order and spacing matter
    labeling: AtRandom
    stopping: Stopping
    supervision: Supervision
    abandoned: threading.Event  # set if the fit has failed or was interrupted, so that a thread may stop early


class Scorer(Protocol):
    def __call__(self, rows: Any, scaling: Scaling | None) -> np.ndarray:
        """Each seed's scores on encoded rows, shaped (seeds, n): the mean over its folds."""


@dataclass(frozen=True)
class Training:
    """How a learner's seeds trained. See `Model` for each field."""

    name: str
    stopped: tuple[str, ...]
    epoch: np.ndarray
    history: History

    @classmethod
    def in_one_go(cls, name: str, seeds: int) -> Self:
        """For a learner that has no epochs."""
        return cls(name, (Reason.CONVERGED.name.lower(),) * seeds, np.ones(seeds, int), {})

    @property
    def diverged(self) -> np.ndarray:
        return np.array(self.stopped) == Reason.DIVERGED.name.lower()

    def with_diverged(self, diverged: np.ndarray) -> Self:
        return replace(self, stopped=tuple(np.where(diverged, Reason.DIVERGED.name.lower(), self.stopped).tolist()))


class Learned(NamedTuple):
    scorer: Scorer
    held_out: list[np.ndarray]  # for each seed, the scores on the rows of `Split.held_out_by_seed`
    training: Training


class Learner(Protocol):
    """One that has a true `on_host` runs in a thread, beside the nets."""

    @property
    def encoder(self) -> type[Encoder]:
        """The rows that it reads."""

    def fit(self, task: Task) -> Learned: ...
