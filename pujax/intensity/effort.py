"""How much was watched, and what each event counts for."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pujax.intensity.windows import Window, cell_centres

Exposure = float | Callable[[Any], Any]


def checked_weights(weights: Any, n: int) -> np.ndarray | None:
    if weights is None:
        return None
    if np.shape(weights) != (n,):
        raise ValueError(f"weights must have one entry for each of the {n} events, not shape {np.shape(weights)}")
    return _non_negative("weights", np.asarray(weights, float))


def exposure_at(window: Window, exposure: Exposure, unit: np.ndarray) -> np.ndarray:
    """The exposure at points in the unit box."""
    if not callable(exposure):
        if np.ndim(exposure) or np.asarray(exposure).dtype.kind not in "iuf" or not 0 < exposure < np.inf:
            raise ValueError(f"exposure must be a positive number or a function of position, not {exposure!r}")
        return np.full(unit.shape[1], float(exposure))
    values = np.asarray(exposure(window.from_unit(unit)), float)
    if values.shape not in ((), unit.shape[1:]):
        raise ValueError(f"exposure must return one value for each of {unit.shape[1]} points, not shape {values.shape}")
    return _non_negative("exposure", np.broadcast_to(values, unit.shape[1:]))


def effort_on_grid(window: Window, exposure: Exposure, bins: int, events: list[np.ndarray]) -> np.ndarray:
    """Each cell's exposure times its size within the window: the count that a rate of 1 would put there."""
    effort = window.coverage(bins) * window.span.prod() / bins**window.d
    inside = effort > 0
    effort[inside] *= exposure_at(window, exposure, cell_centres(bins, window.d)[:, inside.ravel()])
    if not effort.any():
        raise ValueError("exposure is zero over the whole window")
    if callable(exposure) and len(events[0]):
        unseen = np.flatnonzero(exposure_at(window, exposure, window.to_unit(events)) == 0)
        if len(unseen):
            raise ValueError(f"{len(unseen)} events lie where exposure is zero: rows {unseen[:5].tolist()}")
    return effort


def _non_negative(name: str, values: np.ndarray) -> np.ndarray:
    if bad := np.sum(~(np.isfinite(values) & (values >= 0))):
        raise ValueError(f"{name} must be finite and not negative, but {bad} of {values.size} values are not")
    return values
