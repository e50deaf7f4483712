"""Newton's method for the small regressions on held-out scores. Importing SciPy's optimisers takes longer."""

from collections.abc import Callable

import numpy as np

_MOST_STEPS = 60
_ENOUGH = 0.01  # nats that a step gains

Objective = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]


def maximise(objective: Objective, start: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
    """The best parameters, the value and the information there. `objective` gives the value, gradient and information.

    Steps are damped as Levenberg and Marquardt did: more after each that fails, and less after each that gains.
    """
    best, (value, gradient, information), damping = start, objective(start), 1.0
    for _ in range(_MOST_STEPS):
        step = np.linalg.solve(information + damping * np.eye(len(best)), gradient)
        if step @ gradient < _ENOUGH:
            break
        if (trial := objective(best + step))[0] > value:
            best, (value, gradient, information), damping = best + step, trial, max(damping / 4, 0.01)
        else:
            damping *= 8
    return best, value, information
