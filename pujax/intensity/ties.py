"""Telling rounded coordinates from real piles of events. Either would otherwise pass for spikes in the rate.

Points are shaped (d, n), in the unit box.
"""

from typing import NamedTuple, Self

import numpy as np

_RESOLUTION = 1e-9  # points closer than this are the same point


class Lattice(NamedTuple):
    """What each axis was rounded to. A step of zero means that it was not."""

    step: np.ndarray
    floored: np.ndarray  # a value stands for [v, v + step), and not for v ± step/2
    phase: np.ndarray  # where one site lies

    @classmethod
    def detect(cls, points: np.ndarray) -> Self:
        return cls(*map(np.array, zip(*map(_axis_lattice, points), strict=True)))

    def spread(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Put each point, in place, at random in the interval that it stands for."""
        for axis in np.flatnonzero(self.step):
            moved = points[axis] + self.step[axis] * (rng.random(points.shape[1]) - 0.5 * (not self.floored[axis]))
            points[axis] = 1 - np.abs(1 - np.abs(moved))
        return points


class Sites(NamedTuple):
    """The distinct places among some points."""

    of_point: np.ndarray
    size: np.ndarray
    beside: np.ndarray  # the mean count one lattice step away, which is what rounding alone would give

    @classmethod
    def find(cls, points: np.ndarray, lattice: Lattice) -> Self:
        ranks = np.zeros(points.shape[1], np.int64)
        neighbours: list[int] = []
        for values, step, phase in zip(points, lattice.step, lattice.phase, strict=True):
            codes = np.rint((values - phase) / (step or _RESOLUTION)).astype(np.int64)
            # Numbering the distinct codes keeps the joint code within 64 bits, and neighbours one apart.
            distinct, index = np.unique(codes, return_inverse=True)
            position = np.cumsum(np.minimum(np.diff(distinct, prepend=distinct[0]), 2))
            ranks = ranks * (position[-1] + 2) + position[index]
            neighbours = [offset * (position[-1] + 2) for offset in neighbours] + ([-1, 1] if step else [])
        codes, of_point, count = np.unique(ranks, return_inverse=True, return_counts=True)
        beside = np.zeros(len(codes))
        for offset in neighbours:
            found = np.minimum(np.searchsorted(codes, codes + offset), len(codes) - 1)
            beside += count[found] * (codes[found] == codes + offset) / len(neighbours)
        return cls(of_point, count, beside)

    @property
    def piled(self) -> np.ndarray:
        """Which sites hold far more than rounding explains. None do, unless the excess is plain overall."""
        piles = self.size > 1 + 3 * self.beside + 3 * np.sqrt(self.beside)
        tied, by_chance = self.size @ (self.size - 1), self.size @ self.beside
        return piles & (tied - by_chance > 4 * np.sqrt(by_chance) + 0.002 * len(self.of_point))


def _axis_lattice(values: np.ndarray) -> tuple[float, bool, float]:
    ordered = np.sort(values)
    starts = np.flatnonzero(np.diff(ordered, prepend=-1) > _RESOLUTION)
    sites, gaps = ordered[starts], np.diff(ordered[starts])
    if len(gaps) < 2 or len(sites) == len(values):
        return 0.0, False, 0.0
    step = gaps[gaps < 1.5 * gaps.min()].mean()  # the mean, because months differ in length
    near = gaps[gaps < 8.5 * step] / step
    if len(near) < min(len(gaps), 10) / 2 + 0.75 or np.mean(np.abs(near - near.round()) < 0.12) < 0.9:
        return 0.0, False, 0.0
    # Rounding to the nearest gives each end of the window half a site's events. Flooring gives all and none.
    floored = sites[0] < step / 8 and sites[-1] < 1 - step / 8 and starts[1] > 0.75 * (starts[2] - starts[1])
    return step, floored, sites[0]
