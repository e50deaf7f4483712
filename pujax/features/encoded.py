"""The training rows in one encoding, made once for all the learners that read it."""

from dataclasses import dataclass
from typing import Any

import scipy.sparse

from pujax.data import Scaling, streaming
from pujax.features.base import Encoder, Source
from pujax.features.inputs import take


@dataclass(frozen=True)
class _Encoding:
    """Equal for one class of encoder, so that `Source.once` knows it again."""

    encoder: type[Encoder]

    def __call__(self, source: Source) -> tuple[Any, Any, Scaling | None]:
        fitted = source.once(self.encoder.fit)
        assert fitted is not None
        return fitted.encode_source(source)


def encoded(source: Source, encoder: type[Encoder]) -> tuple[Any, Any, Scaling | None]:
    """P, U and the scaling that is left to do."""
    return source.once(_Encoding(encoder))


def is_streamed(source: Source, encoder: Encoder) -> bool:
    """Whether the rows are to stay on disk, and be encoded a few at a time."""
    first, _ = encoder.encode("positive", take(source.positive, slice(1)))
    return not scipy.sparse.issparse(first) and streaming.is_needed(source.positive, source.unlabeled, first.nbytes)
