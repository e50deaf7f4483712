"""What every encoder provides."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self, TypeVar

import flax.linen as nn
import numpy as np

from pujax.data import Scaling

# The kind of rows decides which learner reads them by default.
Kind = Literal[
    "columns",  # dense, each column standardised apart
    "pixels",  # dense, all in one unit
    "photos",  # pixels shaped (height, width, channels), in which an object may be anywhere
    "patches",  # how much of each local pattern a photograph holds
    "embeddings",  # a pretrained network's, standardised
    "components",  # an image's leading principal components
    "sparse",
    "tokens",  # word numbers
]

_SAMPLE_ROWS = 50_000  # enough to place and scale a column
_SAMPLE_VALUES = 2**25


Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Source:
    """What an encoder is fitted to: two results of `as_rows`, and what the user said about reading them."""

    positive: Any
    unlabeled: Any
    net: nn.Module | None = None  # the user's own
    scale: bool = True
    pretrained: str | None = None  # a hub name or a folder
    augment: Callable[[Any, Any], Any] | None = None  # the user's own, which like a net expects one form of the rows
    _done: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def once(self, work: Callable[["Source"], Result]) -> Result:
        """`work(self)`, remembered, because encoders share steps and learners share encoders."""
        if work not in self._done:
            self._done[work] = work(self)
        return self._done[work]


class Encoder:
    """Turns the user's rows into what a learner reads. A subclass is a frozen dataclass of plain data."""

    kind: ClassVar[Kind]
    reads_tables: ClassVar[bool] = False  # DataFrames and texts

    @classmethod
    def fit(cls, source: Source) -> Self | None:
        """None if this encoder has nothing to offer for these rows."""
        raise NotImplementedError

    def encode(self, name: str, x: Any) -> tuple[Any, Scaling | None]:
        """An array or a CSR matrix, and the scaling that is left to do on the device. Errors call `x` by `name`."""
        raise NotImplementedError

    def check(self, name: str, x: Any) -> None:
        """Refuse new rows that are unlike training's as a whole. One part of a sorted table may well be."""

    def encode_source(self, source: Source) -> tuple[Any, Any, Scaling | None]:
        """P, U and the scaling."""
        positive, scaling = self.encode("positive", source.positive)
        return positive, self.encode("unlabeled", source.unlabeled)[0], scaling

    @property
    def n_numbers(self) -> int:
        """For the kind "columns": how many come first that hold numbers, and not indicators."""
        return 0

    @property
    def used(self) -> dict[str, str]:
        """The columns of a table that it reads, each with "number", "date", "category", "text" or "image"."""
        return {}


def thinned(x: Any) -> slice:
    """An even sample of the rows, of bounded size."""
    values = x.size if isinstance(x, np.ndarray) else 0
    return slice(None, None, 1 + max(x.shape[0] // _SAMPLE_ROWS, values // _SAMPLE_VALUES))
