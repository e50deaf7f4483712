"""The kernels on offer for one pair of types, and what each must gain, in nats, to be preferred.

Costs follow Akaike: a fitted number flatters the likelihood by about one nat, against that of held-out events.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from pujax.intensity.hawkes.bank import DECAYS_AN_OCTAVE, Bank

# A slow atom is nearly a constant, so chance alone can give it a large weight. This is the price of twice the reach.
_OCTAVE_COST = 0.6
_DECAY_COST = 1.5  # of each exponential, whose decay was chosen as well as its weight
_HUMP_COST, _HUMPS_COST = 1.75, 2.0  # of each hump, which is the best of many; and of having any
_HUMP_WIDTHS = (0.6, 0.3, 0.0)  # standard deviations of the log lag; 0 is a single triangle
_POWERS, _GAMMA_SHAPES = (1.02, 4.0), (1.3, 100.0)
_FIRST_GRID, _ZOOMED_GRID, _ZOOMS = (33, 11), (7, 7), 4
_NEGLIGIBLE = 1e-4  # of a hump's largest triangle; without those below, its support is short


class Shape(NamedTuple):
    """Functions of the mark and the lag, to be mixed with positive weights."""

    name: str
    mixtures: np.ndarray  # shaped (functions, mark exponents × atoms)
    delays: np.ndarray  # each function's time scale
    costs: np.ndarray
    overhead: float  # the cost of using any
    tangents: np.ndarray | None = None  # how the mixtures change with the parameters that shaped them

    def only(self, kept: np.ndarray) -> Self:
        return self._replace(mixtures=self.mixtures[kept], delays=self.delays[kept], costs=self.costs[kept])

    def cost(self, weights: np.ndarray, usual_gap: float) -> float:
        if not (used := weights > 0).any():
            return 0.0
        return self.overhead + self.costs[used].sum() + _OCTAVE_COST * np.log2(1 + self.delays[used].max() / usual_gap)


def exponentials(bank: Bank, exponents: int, scaled: bool = True) -> Shape:
    """Unless it is `scaled`, a shape ignores the marks."""
    count = len(bank.decays)
    return _for_marks(
        "exponentials", np.eye(count, len(bank)), bank.delays[:count], _DECAY_COST, 0.0, exponents, scaled
    )


def free_forms(bank: Bank, exponents: int, scaled: bool) -> Iterator[Shape]:
    """Exponentials alone, and with ever narrower humps."""
    yield (falling := exponentials(bank, exponents, scaled))
    peaks = np.log(bank.knots[1:-1])
    for width in _HUMP_WIDTHS if len(peaks) > 1 else ():
        centres = peaks[:: max(1, int(width / (peaks[1] - peaks[0])))]
        rows = _on_triangles(bank, -(((peaks - centres[:, None]) / (width + 1e-9)) ** 2) / 2)
        humps = _for_marks("humps", rows, np.exp(centres), _HUMP_COST, _HUMPS_COST, exponents, scaled)
        joined = (np.concatenate(pair) for pair in zip(falling[1:4], humps[1:4], strict=True))
        yield Shape._make(("free form", *joined, humps.overhead, None))


def parametric(bank: Bank, gain: Callable[[np.ndarray], np.ndarray], exponents: int, scaled: bool) -> Iterator[Shape]:
    """The power law and the gamma density that have the most `gain`, a function of mixtures of atoms."""
    falling = np.log(bank.delays[: len(bank.decays)])
    families: list[Any] = [("power law", _power_laws, [(falling[0], falling[-2]), np.log(np.subtract(_POWERS, 1))])]
    if len(bank.knots) > 3:
        families.append(("hump", _gammas, [np.log(bank.knots[[1, -2]]), np.log(_GAMMA_SHAPES)]))
    for name, family, limits in families:
        box = bounds = np.array(limits)
        for sizes in (_FIRST_GRID, *[_ZOOMED_GRID] * _ZOOMS):
            axes = [np.linspace(low, high, size) for (low, high), size in zip(box, sizes, strict=True)]
            points = np.array(list(itertools.product(*axes)))
            best = points[gain(family(bank, *np.exp(points.T)[..., None])).argmax()]
            reach = 1.5 * np.array([axis[1] - axis[0] for axis in axes])
            box = np.clip(np.transpose([best - reach, best + reach]), bounds[:, :1], bounds[:, 1:])
        rows = family(bank, *np.exp((best + 0.05 * np.eye(3, 2, -1)).T)[..., None])
        median = bank.delays[np.searchsorted(rows[0].cumsum(), 0.5)]
        shape = _for_marks(name, rows[:1], np.array([median]), 1.0, 2.0, exponents, scaled)
        yield shape._replace(tangents=rows[1:] - rows[0])


def _power_laws(bank: Bank, offset: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """(lag + offset)^−(1 + excess) is a gamma mixture of exponentials. It is cut off at the window's length."""
    scaled = bank.decays * offset
    weights = scaled**excess * np.exp(-scaled)
    weights[:, -1:] /= 1 - 0.5 ** ((1 + excess) / DECAYS_AN_OCTAVE)  # the slowest stands for all that are slower
    return np.pad(weights / weights.sum(1, keepdims=True), ((0, 0), (0, len(bank) - len(bank.decays))))


def _gammas(bank: Bank, mean: np.ndarray, shape: np.ndarray) -> np.ndarray:
    scaled = bank.knots[1:-1] / mean
    return _on_triangles(bank, shape * (np.log(scaled) - scaled))


def _on_triangles(bank: Bank, log_masses: np.ndarray) -> np.ndarray:
    masses = np.exp(log_masses - log_masses.max(1, keepdims=True))
    masses *= masses > _NEGLIGIBLE
    return np.pad(masses / masses.sum(1, keepdims=True), ((0, 0), (len(bank.decays), 0)))


def _for_marks(
    name: str, rows: np.ndarray, delays: np.ndarray, cost: float, overhead: float, exponents: int, scaled: bool
) -> Shape:
    used = np.eye(exponents if scaled else 1, exponents)
    return Shape(name, np.kron(used, rows), np.tile(delays, len(used)), np.full(len(used) * len(rows), cost), overhead)
