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
    """Write a model, a dict of models by name, an intensity or a Hawkes process to one file.

    The file is replaced whole or not at all.
    """
    if isinstance(result, dict) and {codec.tag_of(one) for one in result.values()} == {"classifier"}:
        if odd := [name for name in result if not isinstance(name, str)]:
            raise ValueError(f"models are saved under names that are text, not {odd[0]!r}; convert them with str")
    elif codec.tag_of(result) not in _RESULTS:
        kinds = "a Model, a dict of Models, an Intensity or a Hawkes"
        raise ValueError(f"save takes a path and then {kinds}, not {type(result).__name__}")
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
