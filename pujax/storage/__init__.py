"""Saving and loading results."""

from pathlib import Path
from typing import Any

import flax.linen as nn
import numpy as np

from pujax.methods import Method
from pujax.storage import codec
from pujax.storage.archive import damage_reported, read_archive, write_archive
from pujax.storage.migrations import migrated

_RESULTS = ("classifier", "intensity", "intensities", "hawkes")  # the tags that a file may start with


def save(path: str | Path, result: Any) -> None:
    """Write a model, an intensity or a Hawkes process to one file, which is replaced whole or not at all."""
    if codec.tag_of(result) not in _RESULTS:
        raise ValueError(f"save takes a path and then a Model, an Intensity or a Hawkes, not {type(result).__name__}")
    arrays: list[np.ndarray] = []
    write_archive(path, codec.encode(result, arrays), arrays)


def load(path: str | Path, *, net: nn.Module | None = None, method: Method | None = None) -> Any:
    """Read what `save` wrote. A net of your own must be given again, and so must a method with its own `score`."""
    archive = read_archive(path)
    try:
        with damage_reported(path):
            return codec.decode(migrated(archive), {"net": net, "method": method})
    except codec.OwnPartNeeded as needed:
        raise ValueError(f"{path} {needed}") from None
