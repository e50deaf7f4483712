"""Keeping a fit's progress in a file, so that a fit that was killed goes on to the same result."""

import hashlib
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

from pujax.files import read_archive, write_archive
from pujax.parallel import Runs

INTERVAL = 30.0  # seconds between saves


class Checkpoint:
    """`identity` is whatever, besides the runs' first states, decides the result."""

    def __init__(self, path: str | Path, runs: Runs, identity: Any) -> None:
        digest = hashlib.sha256()
        for leaf in jax.tree.leaves((runs.states, identity)):
            digest.update(np.ascontiguousarray(leaf).data)
        self._path, self._runs, self._fit, self._saved_at = Path(path), runs, digest.hexdigest(), -np.inf

    def restore(self) -> dict[str, np.ndarray]:
        """Put the saved states into the runs, and return the notes saved with them. Without a file there are none."""
        if not self._path.exists():
            return {}
        index, arrays = read_archive(self._path)
        if index.get("checkpoint") != self._fit:
            raise ValueError(
                f"{self._path} is not a checkpoint of a fit with these rows and options; name another file"
            )
        count = len(index["notes"])
        self._runs.states = jax.tree.unflatten(jax.tree.structure(self._runs.states), arrays[count:])
        return dict(zip(index["notes"], arrays, strict=False))

    def save_if_due(self, notes: dict[str, np.ndarray]) -> None:
        if time.monotonic() - self._saved_at >= INTERVAL:
            index = {"checkpoint": self._fit, "notes": list(notes)}
            write_archive(self._path, index, [*notes.values(), *jax.tree.leaves(self._runs.states)])
            self._saved_at = time.monotonic()

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)
