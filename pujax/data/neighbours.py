"""Each positive row's nearest unlabelled rows. Most are hidden positives, so they can stand in for it in training."""

import math

import jax
import numpy as np

from pujax.data.batches import Neighbours

_MOST_POSITIVES = 10_000  # past this they are not scarce
_MOST_CANDIDATES = 100_000  # rows of U that are searched, which bounds the time
_MOST_NEIGHBOURS = 64
_SIMILARITIES_AT_A_TIME = 2**22


def nearest_unlabeled(order: np.ndarray, positive: np.ndarray, unlabeled: np.ndarray) -> Neighbours | None:
    """Nearness is the angle between dense rows, so they should be centred. `order` is U's `Folds.order`."""
    n_positive = len(positive)
    if n_positive > _MOST_POSITIVES:
        return None
    stride = math.ceil(len(order) / _MOST_CANDIDATES)
    candidates = _unit_length(unlabeled[order[::stride] - n_positive])
    count = min(_MOST_NEIGHBOURS, math.ceil(len(candidates) / n_positive))
    # Of one shape whatever the data, so that programs are shared.
    places = np.zeros((_MOST_POSITIVES, _MOST_NEIGHBOURS), np.int32)
    block = max(1, _SIMILARITIES_AT_A_TIME // len(candidates))
    for start in range(0, n_positive, block):
        distance = -_unit_length(positive[start : start + block]) @ candidates.T
        nearest = np.argpartition(distance, count - 1)[:, :count]
        in_order = np.argsort(np.take_along_axis(distance, nearest, 1))
        places[start : start + len(nearest), :count] = stride * np.take_along_axis(nearest, in_order, 1)
    return Neighbours(
        jax.device_put(places), np.int32(count), np.float32(len(candidates) / n_positive), np.int32(n_positive)
    )


def _unit_length(rows: np.ndarray) -> np.ndarray:
    flat = np.asarray(rows, np.float32).reshape(len(rows), -1)
    return flat / np.maximum(np.linalg.norm(flat, axis=1, keepdims=True), np.finfo(np.float32).tiny)
