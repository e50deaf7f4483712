"""The fixed shapes that kernels are mixed from, and their sums over earlier events, in time linear in the events.

An atom is a density of the lag. Exponentials mix into any kernel that only falls, power laws too. Triangles make humps.
"""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.linalg import lapack

DECAYS_AN_OCTAVE = 2  # with 1, an exponential between two of them came out 0.005 too strong
_KNOTS_AN_OCTAVE = 3  # so the narrowest hump's standard deviation is a tenth of its delay
_FASTEST_GAPS, _FEWEST_GAPS = 0.002, 3  # the share of gaps, and the number, below the shortest time scale
_FIRST_KNOT = 4  # times the shortest time scale
_LAST_KNOT_GAPS, _LAST_KNOT_SHARE = 1000, 1 / 8  # at most: in mean gaps, and of the window
_MOST_OCTAVES = 40
FORGOTTEN = 40.0  # time scales, after which an exponential is below rounding; further on, denormals would slow products
_CACHED = 2**15  # events at a time, to stay in cache
_CHUNK = 2**13  # queries that share an origin, which keeps the ramps' running sums small enough to subtract


@dataclasses.dataclass(frozen=True, eq=False)
class Bank:
    """The exponentials come first. Triangle k rises from `knots[k]`, peaks at the next, and ends at the third."""

    decays: np.ndarray
    knots: np.ndarray

    @classmethod
    def spanning(cls, times: np.ndarray, span: float, usual_gap: float, step: float) -> Self:
        """Every time scale that the gaps between times, the window's span and the step of rounding leave visible."""
        gaps = np.diff(times)
        gaps = gaps[gaps > 0]
        rank = min(max(int(_FASTEST_GAPS * len(gaps)), _FEWEST_GAPS), len(gaps) - 1)
        fastest = max(np.partition(gaps, rank)[rank] if len(gaps) else span, step / 4)
        octaves = int(np.clip(np.ceil(np.log2(span / fastest)), 3, _MOST_OCTAVES))
        delays = span * 2 ** np.linspace(-octaves, 0, DECAYS_AN_OCTAVE * octaves + 1)
        first, last = _FIRST_KNOT * delays[0], min(_LAST_KNOT_GAPS * usual_gap, _LAST_KNOT_SHARE * span)
        knots = 2 ** np.arange(np.log2(first), np.log2(last), 1 / _KNOTS_AN_OCTAVE)
        return cls(1 / delays, knots if len(knots) > 2 else np.empty(0))

    def rough(self, octaves: int, longest: float = np.inf) -> "Bank":
        """For a first look: just exponentials, so many octaves apart."""
        decays = self.decays[DECAYS_AN_OCTAVE :: DECAYS_AN_OCTAVE * octaves]
        return Bank(decays[: max(1, np.sum(decays * longest > 1))], np.empty(0))

    def __len__(self) -> int:
        return len(self.delays)

    @functools.cached_property
    def delays(self) -> np.ndarray:
        """Each atom's time scale."""
        return np.append(1 / self.decays, self.knots[1:-1])

    @functools.cached_property
    def reaches(self) -> np.ndarray:
        """The lag at which each atom ends."""
        return np.append(FORGOTTEN / self.decays, self.knots[2:])

    def density(self, atom: Any, lags: np.ndarray) -> np.ndarray:
        if atom < len(self.decays):
            return self.decays[atom] * np.exp(-self.decays[atom] * lags)
        corners = self.knots[atom - len(self.decays) :][:3]
        return np.interp(lags, corners, [0, 2 / np.ptp(corners), 0])

    def survival(self, atom: Any, lags: np.ndarray) -> np.ndarray:
        """The atom's mass beyond each lag."""
        if atom < len(self.decays):
            return np.exp(-self.decays[atom] * lags)
        a, b, c = self.knots[atom - len(self.decays) :][:3]
        rising, falling = lags.clip(a, b) - a, c - lags.clip(b, c)
        return ((b - a) - rising**2 / (b - a) + falling**2 / (c - b)) / (c - a)

    def lags_at(self, atoms: np.ndarray, survival: np.ndarray) -> np.ndarray:
        """The inverse of `survival`, for an atom each."""
        lags, humped = -np.log(survival + 1e-300) * self.delays[atoms], atoms >= len(self.decays)
        (a, b, c), left = (self.knots[atoms[humped] - len(self.decays) + i] for i in range(3)), survival[humped]
        late = left < (c - b) / (c - a)
        lags[humped] = np.where(
            late, c - np.sqrt(left * (c - a) * (c - b)), a + np.sqrt((1 - left) * (c - a) * (b - a))
        )
        return lags

    def remaining(self, lags: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Σ size·survival(lag), shaped (rows of `sizes`, atoms)."""
        near = np.flatnonzero(lags < self.reaches.max())
        near = near[np.argsort(-lags[near], kind="stable")[::-1]]  # one sequence's lags fall, which sorts at once
        lags, sizes = lags[near], sizes[:, near]
        ends = np.searchsorted(lags, self.reaches)
        return np.stack([sizes[:, :end] @ self.survival(atom, lags[:end]) for atom, end in enumerate(ends)], 1)

    def sums(
        self, sources: np.ndarray, sizes: np.ndarray, at: np.ndarray, mix: Any = None, dtype: Any = np.float32
    ) -> np.ndarray:
        """Σ size·atom(t − source) over the strictly earlier sources, at each t. Both sets of times are sorted.

        Shaped (rows of `sizes` × atoms, times); or with `mix`, which is shaped (m, rows of `sizes`, atoms), just those
        m mixtures.
        """
        out = np.zeros((len(sizes), len(self), len(at)) if mix is None else (len(mix), len(at)), dtype)
        if len(sources) and len(at):
            used, count = np.ones(len(self), bool) if mix is None else mix.any((0, 1)), len(self.decays)
            atoms = np.flatnonzero(used[:count])
            for atom, values in zip(atoms, _exponentials(self.decays[atoms], sources, sizes, at, dtype), strict=True):
                if mix is None:
                    np.multiply(values, dtype(self.decays[atom]), out=out[:, atom])
                for row in () if mix is None else np.flatnonzero(mix[..., atom].any(1)):
                    out[row] += np.dot(self.decays[atom] * mix[row, :, atom], values)
            if len(humps := np.flatnonzero(used[count:])):
                run = slice(count + humps[0], count + humps[-1] + 1)
                for rows in (slice(start, start + _CHUNK) for start in range(0, len(at), _CHUNK)):
                    values = _triangles(self.knots[humps[0] : humps[-1] + 3], sources, sizes, at[rows])
                    if mix is None:
                        out[:, run, rows] = values
                    else:
                        out[:, rows] += np.tensordot(mix[..., run], values, 2)
        return out.reshape(len(sizes) * len(self) if mix is None else len(mix), len(at))


def latest_before(sources: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The index of the last source that is strictly earlier than each time, or −1; and the time since it."""
    latest = np.searchsorted(sources, at) - 1
    return latest, np.where(latest < 0, np.inf, at - sources[latest]) if len(sources) else at + np.inf


def _exponentials(
    decays: np.ndarray, sources: np.ndarray, sizes: np.ndarray, at: np.ndarray, dtype: Any
) -> Iterator[np.ndarray]:
    """Σ size·exp(−decay·lag) for each decay, from the recurrence xᵢ = exp(−decay·stepᵢ)·xᵢ₋₁ + sizeᵢ.

    That is a bidiagonal system, which LAPACK solves at compiled speed.
    """
    own = np.array_equal(sources[-len(at) :], at) and (sources[1:] > sources[:-1]).all()  # then no search is needed
    latest, since = (at, at) if own else latest_before(sources, at)
    since, states = since if own else since.astype(dtype), np.empty(sizes.shape, dtype)
    band = np.empty((2, _CACHED + 1), order="F")  # the diagonal is 1, and is not read
    for decay in decays:
        last = sizes[:, 0]
        states[:, 0] = 0 if own else last
        for first in range(1, len(sources), _CACHED):
            rows = slice(first, first + _CACHED)
            fading = _fading(np.diff(sources[first - 1 : rows.stop]), decay)
            np.negative(fading, out=band[1, : len(fading)])
            added = np.column_stack([last, sizes[:, rows]]).T
            solved = lapack.dtbtrs(band[:, : len(added)], added, uplo="L", diag="U", overwrite_b=True)[0][1:].T
            states[:, rows], last = solved - sizes[:, rows] if own else solved, solved[:, -1]
        yield states[:, -len(at) :] if own else states.take(latest, 1) * _fading(since, dtype(decay))


def _fading(lags: np.ndarray, decay: Any) -> np.ndarray:
    exponent = lags * -decay
    return np.exp(exponent.clip(-FORGOTTEN, 0, out=exponent), out=exponent)


def _triangles(knots: np.ndarray, sources: np.ndarray, sizes: np.ndarray, at: np.ndarray) -> np.ndarray:
    """A triangle is a second difference of ramps, and the ramps' sum, Σ size·(t − source)₊, is piecewise linear."""
    near = slice(*np.searchsorted(sources, [at[0] - knots[-1], at[-1]]))
    nodes, shifted = np.append(sources[near], at[-1]) - at[0], (at - at[0]) - knots[:, None]
    out = np.empty((len(sizes), len(knots) - 2, len(at)))
    # Where no source is near, all that the differences leave is rounding.
    heights = (latest_before(sources[near], at)[1] < knots[2:, None]) * (2 / (knots[2:] - knots[:-2]))[:, None]
    for row, own in zip(out, sizes[:, near], strict=True):
        ramps = np.interp(shifted, nodes, np.append(0, np.cumsum(own.cumsum() * np.diff(nodes))))
        slopes = np.diff(ramps, axis=0) / np.diff(knots)[:, None]
        np.multiply(np.maximum(np.diff(slopes, axis=0), 0), heights, out=row)
    return out
