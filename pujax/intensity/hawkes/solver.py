"""Maximise Σᵢ log(θ·xᵢ) − θ·c over θ ≥ 0: the log-likelihood of a rate that is a positive mixture of known functions.

Mirror descent under entropy, θ ← θ·(Σᵢ xᵢ/λᵢ)/c, keeps θ positive and finds its scale from any start. Newton's steps,
each a non-negative least squares, then finish in a few passes and leave exact zeros (Wang, 2007).
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import scipy.linalg
import scipy.sparse
from scipy.optimize import nnls

_MIRROR_STEPS = 4
_SAMPLE = 2**15  # events: enough to start from, and few enough to stay in cache
SAFE_START = 0.02  # of the mean rate, which a start gives the background so that no event is impossible
_MOST_STEPS, _ROUGH_STEPS, _MOST_HALVINGS = 60, 4, 30
_LAST_STEP = 0.02  # nats; over so short a step the quadratic is exact enough to be taken on trust
_RIDGE = 1e-7  # of the curvature's diagonal; neighbouring atoms are alike to within float32's rounding
_FEW_COLUMNS = 100  # which are solved for all at once
_MOST_PIVOTS = 6
_LEAST_PULL = 1e-3  # standard errors, for a column to enter
_CHUNK_VALUES = 2**18  # of the design at a time, to stay in cache


class Quadratic(NamedTuple):
    """The log-likelihood near a point, as peak − ½‖root·θ − target‖²."""

    root: np.ndarray
    target: np.ndarray
    peak: float

    @classmethod
    def around(cls, weights: np.ndarray, value: float, gradient: np.ndarray, curvature: np.ndarray) -> Self:
        scale, ridge = np.sqrt(np.diag(curvature)), _RIDGE
        scaled = curvature / scale / scale[:, None]
        while (found := scipy.linalg.lapack.dpotrf(scaled + ridge * np.eye(len(scale))))[1]:
            if (ridge := 10 * ridge) > 1:
                raise FloatingPointError("the likelihood's curvature is not finite")
        pull = scipy.linalg.solve_triangular(found[0], gradient / scale, trans="T", check_finite=False)
        root = found[0] * scale
        return cls(root, root @ weights + pull, value + pull @ pull / 2)

    def best(self, columns: np.ndarray, background: int) -> tuple[np.ndarray, float]:
        """The best positive mixture of `columns`, which are `root` times some directions; and its value.

        Args:
            background: how many of the first columns are likely to be used. Few of the others will be.
        """
        norms = np.sqrt(np.einsum("ij,ij->j", columns, columns)) + 1e-300
        columns, free = columns / norms, np.ones(background, bool)
        # A curve's weights are far quicker left free in sign. Any that go negative are held at zero for the next try.
        for _ in range(_MOST_PIVOTS if background > _FEW_COLUMNS / 8 else 0):
            first, both = columns[:, :background][:, free], np.column_stack([columns[:, background:], self.target])
            factor = scipy.linalg.cho_factor(first.T @ first + 1e-12 * np.eye(free.sum()), check_finite=False)
            slopes = scipy.linalg.cho_solve(factor, first.T @ both)
            both -= first @ slopes
            rest, distance = _non_negative(both[:, :-1], both[:, -1], 0)
            weights = np.append(np.zeros(background), rest)
            weights[:background][free] = slopes[:, -1] - slopes[:, :-1] @ rest
            pull = (self.target - columns @ weights) @ columns[:, :background]
            if not (wrong := np.where(free, weights[:background] < 0, pull > _LEAST_PULL)).any():
                return weights / norms, self.peak - distance**2 / 2
            free ^= wrong
        weights, distance = _non_negative(columns, self.target, background)
        return weights / norms, self.peak - distance**2 / 2


def _non_negative(columns: np.ndarray, target: np.ndarray, likely: int) -> tuple[np.ndarray, float]:
    """Least squares, and its distance. If there are many columns past the `likely` ones, a few enter at a time."""
    weights = np.zeros(count := columns.shape[1])
    working = np.arange(count if count < likely + _FEW_COLUMNS else likely)
    for _ in range(_MOST_STEPS):
        if len(working):
            weights[working] = nnls(columns[:, working], target, maxiter=50 * count)[0]
        pull = (residual := target - columns @ weights) @ columns
        pull[working] = 0
        # Neighbouring columns are alike, so only the best of each run of them enters.
        entering = np.flatnonzero((pull > _LEAST_PULL) & (pull >= np.roll(pull, 1)) & (pull >= np.roll(pull, -1)))
        if not len(entering):
            break
        working = np.append(np.flatnonzero(weights), entering)
    return weights, float(np.linalg.norm(residual))


class Fit(NamedTuple):
    weights: np.ndarray
    value: float
    quadratic: Quadratic


@dataclasses.dataclass(frozen=True)
class Problem:
    """The functions at the events are the columns of `sparse`·`basis`, if any, and then the rows of each `dense`."""

    dense: Sequence[np.ndarray]  # float32
    integrals: np.ndarray
    sparse: scipy.sparse.csr_array | None = None
    basis: np.ndarray = dataclasses.field(default_factory=lambda: np.empty((0, 0)))

    @property
    def events(self) -> int:
        return self.dense[0].shape[1] if self.sparse is None else self.sparse.shape[0]

    def rates(self, weights: np.ndarray) -> np.ndarray:
        first, *rest = np.split(
            weights.astype(np.float32), np.cumsum([self.basis.shape[1], *map(len, self.dense)])[:-1]
        )
        rates = (
            np.zeros(self.events, np.float32) if self.sparse is None else self.sparse @ np.float32(self.basis @ first)
        )
        for own, rows in zip(rest, self.dense, strict=True):
            if len(own):
                for events in (slice(start, start + _SAMPLE) for start in range(0, len(rates), _SAMPLE)):
                    rates[events] += own[0] * rows[0, events] if len(own) == 1 else own @ rows[:, events]
        return rates

    def value(self, weights: np.ndarray, rates: np.ndarray) -> float:
        rounded = np.float32(weights)  # as they are in `rates`
        pieces = np.split(rates, range(_SAMPLE, len(rates), _SAMPLE))
        logs = sum(float(np.log(piece).sum(dtype=float)) for piece in pieces) if rates.min() > 0 else -np.inf
        return float(logs - rounded @ self.integrals)

    def mirror_step(self, weights: np.ndarray) -> np.ndarray:
        inverse = 1 / self.rates(weights)
        first = [] if self.sparse is None else [inverse @ self.sparse @ self.basis]
        return weights * np.concatenate([*first, *(rows @ inverse for rows in self.dense)]) / (self.integrals + 1e-300)

    def quadratic(self, weights: np.ndarray) -> Quadratic:
        return self._quadratic(weights, rates := self.rates(weights), self.value(weights, rates))

    def _quadratic(self, weights: np.ndarray, rates: np.ndarray, value: float) -> Quadratic:
        edges, knots = np.cumsum([0, *map(len, self.dense)]), len(self.basis)
        sums, products = np.zeros(knots + edges[-1]), np.zeros((knots + edges[-1],) * 2)
        step = max(_CHUNK_VALUES // max(edges[-1], 8), 2**11)
        for events in (slice(start, start + step) for start in range(0, len(rates), step)):
            inverse = 1 / rates[events]
            scaled = np.empty((edges[-1], len(inverse)), np.float32)
            for rows, first in zip(self.dense, edges, strict=False):
                np.multiply(rows[:, events], inverse, out=scaled[first : first + len(rows)])
            sums[knots:] += scaled.sum(1)
            products[knots:, knots:] += scaled @ scaled.T
            if self.sparse is not None:
                part = self.sparse[events]
                part.data *= np.repeat(inverse, np.diff(part.indptr))
                sums[:knots] += part.sum(0)
                products[:knots, :knots] += (part.T @ part).toarray()
                products[:knots, knots:] += part.T @ scaled.T
        if self.sparse is not None:
            products[knots:, :knots] = products[:knots, knots:].T
            change = scipy.linalg.block_diag(self.basis, np.eye(edges[-1]))
            sums, products = sums @ change, change.T @ products @ change
        # A function that meets no event has no curvature. Give it the least that it could have at a maximum.
        least = np.where(self.integrals > 0, self.integrals**2 / len(rates), 1)
        np.fill_diagonal(products, np.maximum(np.diag(products), least))
        return Quadratic.around(weights, value, sums - self.integrals, products)

    def maximize(self, weights: np.ndarray | None = None, rough: bool = False) -> Fit:
        """From `weights`, which must give every event a positive rate."""
        weights = self._start() if weights is None else weights
        rates = self.rates(weights)
        value = self.value(weights, rates)
        for _ in range(_ROUGH_STEPS if rough else _MOST_STEPS):
            quadratic = self._quadratic(weights, rates, value)
            goal, promised = quadratic.best(quadratic.root, self.basis.shape[1])
            if (gain := promised - value) < _LAST_STEP:
                return Fit(goal, promised, quadratic)
            for size in 0.5 ** np.arange(_MOST_HALVINGS):
                trial = (1 - size) * weights + size * goal
                trial_rates = self.rates(trial)
                if (reached := self.value(trial, trial_rates)) > value + size * gain / 4:
                    weights, rates, value = trial, trial_rates, reached
                    break
            else:
                break
        return Fit(weights, value, quadratic)

    def _start(self) -> np.ndarray:
        """The background has half of the events, and mirror descent goes on from there. It needs only a sample."""
        if self.sparse is None and (stride := self.events // _SAMPLE) > 1:
            sample = Problem([rows[:, ::stride].copy() for rows in self.dense], self.integrals / stride)
            weights = sample.maximize().weights
            weights[0] = max(weights[0], SAFE_START * self.events / self.integrals[0])
            return weights
        first = max(self.basis.shape[1], 1)
        rest, level = len(self.integrals) - first, self.integrals[:first]
        shares = np.append(level / level.sum(), np.full(rest, 1 / max(rest, 1)))
        weights = self.events / 2 * shares / np.where(self.integrals > 0, self.integrals, np.inf)
        for _ in range(_MIRROR_STEPS):
            weights = self.mirror_step(weights)
        return weights
