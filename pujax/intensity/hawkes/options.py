"""What the search chooses among: kernels with their costs, and each choice as the quadratic model sees it."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from pujax.intensity.hawkes import shapes
from pujax.intensity.hawkes.bank import Bank
from pujax.intensity.hawkes.shapes import Shape
from pujax.intensity.hawkes.solver import Quadratic

Z = 1.96
_CHANCE_GAIN = 0.7  # nats that a hump gains from noise
_OWN_SHAPE_COST = 2.0  # nats, for a pair to leave the shape that the others share
_DOUBT = 1.0  # nats of an option's shortfall that the interval forgives, since costs are only estimates


def deviations(shortfall: float) -> float:
    """How many of its standard errors lie within the 95% interval, for a choice that is so many nats behind."""
    return float(np.sqrt(max(Z**2 - 2 * max(shortfall - _DOUBT, 0), 0)))


class Menu(NamedTuple):
    """What kernels are made of."""

    bank: Bank
    exponents: int  # of the marks
    learned: bool  # or the user gave the decays
    entry_cost: float  # nats that a source must gain to excite at all; 0 keeps it in
    usual_gap: float = 1.0  # between the events that are to be explained
    shared: Shape | None = None

    def cost(self, shape: Shape, weights: np.ndarray) -> float:
        own = _OWN_SHAPE_COST * bool(self.shared and shape.name != self.shared.name)
        return shape.cost(weights, self.usual_gap) + (self.entry_cost + own) * bool(weights.any())

    def options(
        self, option: Callable[..., "Option"], gain: Callable[..., Any], marks: np.ndarray, best: float
    ) -> Iterator["Option"]:
        """Each kernel that might come near the score `best`, as `option` finds it. `marks` weighs their exponents."""
        bank, exponents, learned, entry_cost, _, shared = self
        falling = shapes.exponentials(bank, exponents)
        yield option(falling.only(falling.delays < 0))
        if shared:
            yield option(shared)
        if not learned:
            yield option(falling)
            return
        for scaled in (True, False)[exponents == 1 :]:
            for shape in shapes.parametric(bank, gain(marks if scaled else np.eye(exponents)[0]), exponents, scaled):
                yield (found := option(shape))
                best = max(best, found.score)
            plain = None  # the fit of exponentials alone, which come first
            for shape in shapes.free_forms(bank, exponents, scaled):
                columns = None
                while count := len(shape.costs):  # ever shorter reaches
                    yield (found := option(shape, columns))
                    weights, best = found.weights[-count:], max(best, found.score)
                    unpaid = found.score + self.cost(shape, weights)
                    plain = unpaid if plain is None else plain
                    humps = np.sum(weights[shape.costs > shape.costs.min()] > 0)
                    by_chance = shape.overhead and unpaid - plain < shape.overhead + _CHANCE_GAIN * humps
                    if not weights.any() or by_chance or not deviations(best - unpaid + entry_cost):
                        break
                    kept = shape.delays < 0.99 * shape.delays[weights > 0].max()
                    shape, columns = shape.only(kept), found.columns[:, -count:][:, kept]


class Link(NamedTuple):
    """A source's kernel as it stands."""

    shape: Shape
    weights: np.ndarray
    design: np.ndarray  # its functions at the events
    integrals: np.ndarray

    @property
    def mixture(self) -> np.ndarray:
        return self.weights @ self.shape.mixtures

    def merged(self) -> "Link":
        """With its functions as one, so that only its strength is free."""
        design, integral = np.float32(self.weights) @ self.design, self.weights @ self.integrals
        return Link(self.shape, np.ones(1), design[None], np.array([integral]))

    def only(self, kept: np.ndarray) -> "Link":
        if kept.all():
            return self
        return Link(self.shape.only(kept), self.weights[kept], self.design[kept], self.integrals[kept])


class Option(NamedTuple):
    """One choice, as the quadratic model sees it."""

    score: float
    weights: np.ndarray
    columns: np.ndarray  # of the model's least squares
    offspring: np.ndarray  # the expected count of excited events, for a unit of each weight
    choice: Any
    tangents: tuple[np.ndarray, np.ndarray] | None = None  # more columns, which are free in sign, and their offspring

    def excited(self) -> tuple[float, float]:
        """The expected number of excited events, and its standard error."""
        columns, offspring = self.columns[:, self.weights > 0], self.offspring[self.weights > 0]
        if self.tangents:
            columns, offspring = np.hstack([columns, self.tangents[0]]), np.append(offspring, self.tangents[1])
        norms = np.linalg.norm(columns, axis=0) + 1e-300
        error = np.linalg.norm(np.linalg.lstsq((columns / norms).T, offspring / norms, rcond=1e-6)[0])
        return float(self.weights @ self.offspring), float(error)


def reweighted(links: Mapping[int, Link], weights: np.ndarray) -> dict[int, Link]:
    pieces = np.split(weights, np.cumsum([len(link.weights) for link in links.values()]))
    return {source: link._replace(weights=own) for (source, link), own in zip(links.items(), pieces, strict=False)}


def gain_alone(model: Quadratic, fixed: int, marks: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """What each mixture of atoms would gain alone, scaled by this mixture of the marks' exponents."""
    others = np.linalg.qr(model.root[:, :fixed])[0]
    columns = np.tensordot(model.root[:, fixed:].reshape(len(model.root), len(marks), -1), marks, (1, 0))
    columns -= others @ (others.T @ columns)
    pull, gram = model.target @ columns, columns.T @ columns
    return lambda rows: (rows @ pull).clip(0) ** 2 / (2 * np.sum(rows @ gram * rows, 1) + 1e-300)
