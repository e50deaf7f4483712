"""For one type of event, choose the background and each source's kernel, by estimated held-out likelihood.

    score = log-likelihood − the costs of the shapes and curves in use

One part is chosen at a time. Every option is tried on a quadratic model of the likelihood, which costs nothing in
events, and with all other weights free. The best are then fitted exactly. A slow kernel and a changing background
explain the same things, so each option for the background is also tried with the slow part of the kernels gone.
"""

import copy
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pujax.intensity.hawkes import shapes
from pujax.intensity.hawkes.background import Curve, Term
from pujax.intensity.hawkes.bank import DECAYS_AN_OCTAVE
from pujax.intensity.hawkes.options import Link, Menu, Option, Z, deviations, gain_alone, reweighted
from pujax.intensity.hawkes.shapes import Shape
from pujax.intensity.hawkes.solver import SAFE_START, Problem

_MOST_SWEEPS, _MOST_MOVES, _MOST_TRIALS = 3, 4, 3
_WORTH_A_MOVE = 0.1  # nats
_SHORT = 1 / 8  # of a curve's knot spacing: kernels faster than this do not compete with it
_PLAIN_TREND = 20.0  # nats: the cost of a jump, or of a dozen spline weights
# Explosive growth is so smooth that a spline beats the true kernel by up to 12 nats. So an explosive kernel that is
# this close behind and quicker than this share of the window cannot be ruled out.
_RUNAWAY_DOUBT, _SOON = 15.0, 0.3


@dataclasses.dataclass(eq=False)
class Search:
    menu: Menu
    terms: list[Term]  # the cycles, then the trend
    watched: np.ndarray  # the time in each of the lattice's cells
    atoms: Mapping[int, tuple[np.ndarray, np.ndarray]]  # by source: every atom's sum at the events, and its integral
    dispersion: float  # how many times tied events repeat the evidence
    alone: bool  # is there one sequence, so that a burst could be a cascade?
    links: dict[int, Link] = dataclasses.field(default_factory=dict)
    value: float = -np.inf
    may_explode: bool = False  # the trend was preferred, but could be explosive growth
    margins: dict[Any, np.ndarray] = dataclasses.field(default_factory=dict)  # how far each choice could move the count

    @property
    def events(self) -> int:
        return len(self.terms[-1].places[0])

    @property
    def offspring(self) -> float:
        return sum(float(link.weights @ link.integrals) for link in self.links.values())

    @property
    def score(self) -> float:
        return self.value / self.dispersion - self._cost(self.links) - sum(term.curve.cost for term in self.terms)

    def best(self, smooth: bool) -> "Search":
        """A slow kernel and a trend can each keep the other out, so where a trend is found, the kernel gets a turn."""
        rival = dataclasses.replace(self, terms=[copy.copy(term) for term in self.terms], links={}, margins={})
        trend = self.terms[-1]
        self._run(self.terms if smooth else self.terms[:-1])
        if trend.is_flat or not (trend.optional and self.atoms):
            return self
        rival._run(rival.terms[:-1])
        loser, winner = sorted([rival, self], key=lambda search: search.score)
        # A trend that needs many knots may be only the cascades themselves, so the kernel's reading is forgiven more.
        forgiven = max(trend.curve.cost - _PLAIN_TREND, 0) / 2 * (winner is self)
        curved = len(trend.weights) > 2  # as explosive growth is
        if curved and 0 < self.score - rival.score < _RUNAWAY_DOUBT and rival._runs_away():
            self.may_explode, forgiven = True, np.inf
        reach = loser.margin() / Z * deviations(winner.score - loser.score - forgiven)
        if reach.any():
            winner.margins["rival"] = reach + np.array([-1, 1]) * (loser.offspring - winner.offspring)
        return winner

    def _runs_away(self) -> bool:
        """Would the events that were seen set off more than their own number, and soon?"""
        eventual = delay = 0.0
        for source, link in self.links.items():
            sizes = self.atoms[source][1].reshape(self.menu.exponents, -1).max(1)
            counts = sizes @ link.mixture.reshape(len(sizes), -1)
            eventual, delay = eventual + counts.sum(), delay + counts @ self.menu.bank.delays
        return eventual > self.events and delay / eventual < _SOON * self.terms[-1].length

    def _run(self, varying: list[Term]) -> None:
        for term in varying:  # a kernel that had the first turn would take up every change, and never give it back
            self._start(term, term.finest())
            if term is not varying[-1]:
                self._repeat(functools.partial(self._move_term, term))
        if not varying:
            self._start(self.terms[-1], self.terms[-1].curve)
        settled = False
        for _ in range(_MOST_SWEEPS):
            moved = [self._repeat(functools.partial(self._move_term, term)) for term in reversed(varying)]
            if settled and not any(moved):
                break
            moved = [self._repeat(functools.partial(self._move_link, source)) for source in self._choosable()]
            settled = True
            if not any(moved) and len(varying) < 2:
                break

    def margin(self) -> np.ndarray:
        """How far below and above `offspring` its 95% interval reaches."""
        # With no kernel, what could have gone unseen is taken to be one that lasts a mean gap, whose variance is 2n.
        unseen = np.array([0, Z * np.sqrt(2 * self.events * self.dispersion) * (not self.links)])
        return np.max([unseen, *self.margins.values()], 0)

    def _choosable(self) -> list[int]:
        return list(self.atoms) if self.menu.entry_cost else []

    def _start(self, term: Term, curve: Curve) -> None:
        """Fit one term, with a few exponentials for each source."""
        shape = shapes.exponentials(self.menu.bank, self.menu.exponents)
        if self.menu.learned:
            steps = np.rint(DECAYS_AN_OCTAVE * np.log2(shape.delays / shape.delays.min()))
            shape = shape.only(steps % (DECAYS_AN_OCTAVE * (2 if len(self.atoms) < 3 else 4)) == 0)
        links = {source: self._link(source, shape, np.zeros(len(shape.costs))) for source in self.atoms}
        problem, size = self._problem(term, curve.basis, links), curve.basis.shape[1]
        fit = problem.maximize(rough=size > 1)
        self._adopt(term, curve, links, fit.weights, fit.value)
        if not self.menu.entry_cost and size == 1:  # no later move may come to measure the doubt
            start = Option(self.score, fit.weights, fit.quadratic.root, np.append(0, problem.integrals[1:]), None)
            self.margins["kernel"] = self._margin([start])

    def _repeat(self, move: Callable[[], bool]) -> bool:
        moves = 0
        while moves < _MOST_MOVES and move():
            moves += 1
        return moves > 0

    def _move_term(self, term: Term) -> bool:
        knots = len(term.values)
        problem = self._problem(term, np.eye(knots), self.links)
        model = problem.quadratic(np.concatenate([term.values, *(link.weights for link in self.links.values())]))
        delays = np.concatenate([[], *(link.shape.delays for link in self.links.values())])
        rest = sum(other.curve.cost for other in self.terms if other is not term)

        def option(curve: Curve, kept: np.ndarray) -> Option:
            size = curve.basis.shape[1]
            columns = np.hstack([model.root[:, :knots] @ curve.basis, model.root[:, knots:] * kept])
            weights, value = model.best(columns, size)
            cost = curve.cost + rest + self._cost(reweighted(self.links, weights[size:]))
            offspring = np.append(np.zeros(size), problem.integrals[knots:])
            return Option(value / self.dispersion - cost, weights, columns, offspring, (curve, kept))

        def variants(curve: Curve) -> list[Option]:
            short = delays < _SHORT * term.length / max(curve.basis.shape[1], 16)
            return [option(curve, kept) for kept in (delays >= 0, short)[: 2 - short.all()]]

        options: list[Option] = []
        for curve in term.curves():
            best = max((each.score for each in options), default=-np.inf)
            # Noise alone gains half a nat a knot. What is left of the finest curve's gain bounds any other's.
            noise = (knots - curve.basis.shape[1]) / 2
            if model.peak / self.dispersion - rest - max(noise - 3 * np.sqrt(noise), 0) - curve.cost < best:
                break
            options += variants(curve)
        if not term.is_flat:
            information = model.root[:, :knots].T @ model.root[:, :knots] / self.dispersion
            values: Any = variants(term.finest())[-1].weights[:knots]
            for attempt in range(_MOST_TRIALS):
                line = term.broken_line(values, information, problem.integrals[:knots] / self.dispersion)
                if attempt == 0:
                    options.append(option(line, delays < 0))
                found = variants(line)
                # Real cascades vary in size more than a kernel says, so a free line would claim the largest as its own.
                values = term.levelled(line.basis @ found[-1].weights[: line.basis.shape[1]])
                if values is None or term.period or not self.alone:
                    options += found
                    break
            options.append(option(term.curve, delays >= 0))

        def fitted(chosen: Option) -> bool:
            curve, kept = chosen.choice
            size = curve.basis.shape[1]
            links = reweighted(self.links, np.where(kept, chosen.weights[size:], -1))
            links = {source: link.only(link.weights >= 0) for source, link in links.items()}
            return self._try(term, curve, chosen.weights[:size], links)

        return self._move(term, options, fitted)

    def _move_link(self, source: int) -> bool:
        term, (design, integrals) = max(reversed(self.terms), key=lambda term: len(term.weights)), self.atoms[source]
        others = {other: link.merged() for other, link in self.links.items() if other != source}
        own = self.links[source].mixture if source in self.links else np.zeros(len(integrals))
        everything = Link(shapes.exponentials(self.menu.bank, self.menu.exponents), own, design, integrals)
        problem = self._problem(term, term.curve.basis, others | {source: everything})
        model = problem.quadratic(np.concatenate([term.weights, np.ones(len(others)), own]))
        size, fixed = len(term.weights), len(term.weights) + len(others)
        rest = sum(term.curve.cost for term in self.terms) + self._cost({other: self.links[other] for other in others})
        marks = own.reshape(self.menu.exponents, -1).sum(1) if own.any() else np.eye(self.menu.exponents)[0]

        def option(shape: Shape, own_columns: np.ndarray | None = None) -> Option:
            own_columns = model.root[:, fixed:] @ shape.mixtures.T if own_columns is None else own_columns
            columns = np.hstack([model.root[:, :fixed], own_columns])
            weights, value = model.best(columns, size)
            offspring = np.concatenate([np.zeros(size), problem.integrals[size:fixed], shape.mixtures @ integrals])
            score = value / self.dispersion - rest - self.menu.cost(shape, weights[fixed:])
            if shape.tangents is None:
                return Option(score, weights, columns, offspring, shape)
            turns = np.kron(np.pad(weights[fixed:], (0, self.menu.exponents - len(shape.costs))), shape.tangents)
            tangents = model.root[:, fixed:] @ turns.T, turns @ integrals
            return Option(score, weights, columns, offspring, shape, tangents)

        options = list(self.menu.options(option, functools.partial(gain_alone, model, fixed), marks, self.score))
        if source in self.links:
            options.append(option(self.links[source].shape))

        def fitted(chosen: Option) -> bool:
            scales = dict(zip(others, chosen.weights[size:fixed], strict=True))
            links = {other: link._replace(weights=np.array([scales[other]])) for other, link in others.items()}
            links[source] = self._link(source, chosen.choice, chosen.weights[fixed:])
            return self._try(term, term.curve, chosen.weights[:size], links, merged=set(others))

        return self._move(source, options, fitted)

    def _move(self, part: Any, options: list[Option], fitted: Callable[[Option], bool]) -> bool:
        """Take the first of the best options that an exact fit confirms. The rest say how sure the count is."""
        options = sorted(options, key=lambda option: -option.score)
        better = [option for option in options if option.score > self.score + _WORTH_A_MOVE]
        self.margins[part] = self._margin(options[len(better) :] or options[:1])
        return any(map(fitted, better[:_MOST_TRIALS]))

    def _margin(self, options: list[Option]) -> np.ndarray:
        """The profile likelihood's interval, taken over all the options, about the present count."""
        margin = np.zeros(2)
        for option in options:
            if reach := deviations(self.score - option.score):
                count, error = option.excited()
                shift = np.array([-1, 1]) * (count - self.offspring)
                margin = np.maximum(margin, shift + error * reach * np.sqrt(self.dispersion))
        return margin

    def _try(
        self,
        term: Term,
        curve: Curve,
        weights: np.ndarray,
        links: dict[int, Link],
        merged: set[int] | None = None,
    ) -> bool:
        problem = self._problem(term, curve.basis, links)
        least = SAFE_START * self.events / problem.integrals[: len(weights)].sum()
        fit = problem.maximize(np.concatenate([np.maximum(weights, least), *(x.weights for x in links.values())]))
        links = reweighted(links, fit.weights[len(weights) :])
        for source in merged or ():
            links[source] = self.links[source]._replace(weights=self.links[source].weights * links[source].weights)
        curves = curve.cost + sum(other.curve.cost for other in self.terms if other is not term)
        if fit.value / self.dispersion - self._cost(links) - curves < self.score + _WORTH_A_MOVE / 2:
            return False
        every = np.concatenate([fit.weights[: len(weights)], *(link.weights for link in links.values())])
        self._adopt(term, curve, links, every, fit.value)
        return True

    def _adopt(self, term: Term, curve: Curve, links: dict[int, Link], weights: np.ndarray, value: float) -> None:
        size = curve.basis.shape[1]
        # A background of exactly zero would leave the other terms nothing to be fitted to.
        term.curve, term.weights, self.value = curve, np.maximum(weights[:size], 1e-9 * term.weights.max()), value
        links = reweighted(links, weights[size:])
        self.links = {source: link.only(link.weights > 0) for source, link in links.items() if link.weights.any()}

    def _link(self, source: int, shape: Shape, weights: np.ndarray) -> Link:
        design, integrals = self.atoms[source]
        if not np.array_equal(shape.mixtures, np.eye(len(design))):
            design = np.float32(shape.mixtures) @ design
        return Link(shape, weights, design, shape.mixtures @ integrals)

    def _problem(self, term: Term, basis: np.ndarray, links: Mapping[int, Link]) -> Problem:
        """For one term's weights, given the other terms, and for the links' weights."""
        at_events, cells = np.ones(1), self.watched
        for at, over in (other.factors() for other in self.terms if other is not term):
            at_events, cells = at_events * at, cells * over
        designs, integrals = [link.design for link in links.values()], [link.integrals for link in links.values()]
        if basis.shape[1] == 1:
            level = np.broadcast_to(at_events.astype(np.float32), (1, self.events))
            return Problem([level, *designs], np.concatenate([[cells.sum()], *integrals]))
        sparse = term.interpolation[0].copy()
        sparse.data *= np.repeat(at_events, 2) if len(at_events) > 1 else at_events
        return Problem(designs, np.concatenate([cells @ term.interpolation[1] @ basis, *integrals]), sparse, basis)

    def _cost(self, links: Mapping[int, Link]) -> float:
        return sum(self.menu.cost(link.shape, link.weights) for link in links.values())
