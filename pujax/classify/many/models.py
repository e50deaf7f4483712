"""From what the shared learners learned to one set's model, calibrated and counted as `fit` would."""

import dataclasses
import math
from typing import Any

import numpy as np

from pujax.classify.assembly import assemble
from pujax.classify.blending import blend_weights
from pujax.classify.grouping import Grouping
from pujax.classify.labeling import Observed
from pujax.classify.learners import Learned, Training
from pujax.classify.many.pool import FOLDS, Pool
from pujax.classify.many.shared import Shared
from pujax.classify.model import Member, Model
from pujax.classify.problem import Problem
from pujax.classify.recipe import Recipe
from pujax.classify.records import records
from pujax.data import Sampling, Split
from pujax.data.folds import Folds
from pujax.features import Encoder, Source, take
from pujax.stopping import Stopping

_NO_POPULATION = (
    "The background is the other sets' rows, which are no sample of a population, so nothing can be counted, "
    "and the probabilities are only a relative score."
)
# Held-out scores underrate the forest, since each comes from only a quarter of its trees. So the weights are judged on
# few rows of all the sets together, and are then taken half-way to evenness, in logs.
_BLENDED_ROWS, _OTHERS_FOR_A_MEMBER, _WEIGHT_POWER = 400, 4, 0.5

Parts = list[tuple[Encoder, Shared]]


def models_of(parts: Parts, pool: Pool, sampling: Sampling, random: np.random.Generator) -> list[Model]:
    """A set that shows no difference from the background says nothing of its prior, which might then come out near 1.

    Its probabilities are set as if its positives were as often known as the other sets' are. Its doubts stay.
    """
    blend, sizes = _common_blend(parts, pool, random), [len(rows) for rows in pool.members]
    models = [_model_of(number, parts, blend, pool, sampling) for number in range(len(sizes))]
    for_a_row = [model.prior / size for model, size in zip(models, sizes, strict=True) if model.separable]
    for number, model in enumerate(models):
        if for_a_row and not model.separable:
            prior = min(float(np.median(for_a_row)) * sizes[number], model.prior)
            low, high = model.prior_interval
            found = dataclasses.replace(model.prevalence, prior=prior, interval=(min(low, prior), high))
            models[number] = dataclasses.replace(
                _model_of(number, parts, blend, pool, sampling, prior), prevalence=found
            )
    return models


def _common_blend(parts: Parts, pool: Pool, random: np.random.Generator) -> np.ndarray:
    """The learners' weights, which are the same for every set: most sets are too small to choose their own."""
    most = max(_BLENDED_ROWS // len(pool.members), 1)
    members = [random.permutation(rows)[:most] for rows in pool.members]
    sets = np.repeat(np.arange(len(members)), [len(rows) for rows in members])
    others = random.integers(pool.n_background, size=_OTHERS_FOR_A_MEMBER * len(sets))
    pairs = np.tile(sets, 1 + _OTHERS_FOR_A_MEMBER), np.concatenate([*members, others])
    scores = np.array([shared.held_out[pairs] for _, shared in parts])
    weights = blend_weights(scores, Observed.plain(len(sets), len(others))) ** _WEIGHT_POWER
    return weights / weights.sum()


def _model_of(
    number: int, parts: Parts, blend: np.ndarray, pool: Pool, sampling: Sampling, prior: float | None = None
) -> Model:
    """The set's unlabelled rows are those of U, and then the rest of the background that it does not list."""
    members = pool.members[number]
    others = np.r_[: pool.n_unlabeled, np.setdiff1d(np.arange(pool.n_unlabeled, pool.n_background), members, True)]
    rows, first = np.r_[members, others], len(members)
    source = Source(take(pool.rows, members), take(pool.rows, others))
    known = records(source.positive, source.unlabeled, None, None, None, None, None)
    problem = Problem.of(source, known, _grouping(pool, members, others), sampling)
    sides = (Folds.of_parts(side, pool.folds[rows[side]], FOLDS) for side in np.split(np.arange(len(rows)), [first]))
    split = Split(*sides, FOLDS, problem.observed.labeled_share)  # type: ignore[call-arg,arg-type]
    order = rows[split.held_out_by_seed(0)]
    scores = blend @ np.array([shared.held_out[number, order] for _, shared in parts])
    model = _calibrated(number, parts, blend, scores, problem, split, prior)
    if not pool.n_unlabeled:
        return _uncounted(model)
    return model if len(others) == pool.n_unlabeled else _narrowed(model, problem, pool.n_unlabeled)


def _calibrated(
    number: int,
    parts: Parts,
    blend: np.ndarray,
    scores: np.ndarray,
    problem: Problem,
    split: Split,
    prior: float | None,
) -> Model:
    """The blend is assembled as one learner, and then written out as its members."""
    encoder, first = parts[0]
    learned = Learned(first.scorers[number], [scores], Training.in_one_go(first.name, 1))
    learners: Any = tuple(parts)  # `assemble` reads only the recipe's calibration, and `fit` could not run these
    model = assemble(Recipe(learners, Stopping()), [(encoder, learned)], problem, split, prior)
    slope, seeds = model.members[0].weight, model.members[0].seeds
    members = tuple(
        Member(encoder, shared.scorers[number], slope * weight, seeds, Training.in_one_go(shared.name, 1))
        for (encoder, shared), weight in zip(parts, blend.tolist(), strict=True)
        if weight
    )
    return dataclasses.replace(model, members=members, recipe=None)


def _grouping(pool: Pool, members: np.ndarray, others: np.ndarray) -> Grouping:
    twins, in_u = np.full(len(others), -1), members < pool.n_unlabeled
    twins[members[in_u]] = np.flatnonzero(in_u)
    if not in_u.any() and len(np.unique(pool.groups[members])) == len(members):
        return Grouping()
    groups = np.unique(pool.groups[np.r_[members, others]], return_inverse=True)[1]
    return Grouping(groups, twins=twins if in_u.any() else None)


def _narrowed(model: Model, problem: Problem, count: int) -> Model:
    """The other sets' rows stay in the population, but only the first `count`, those of U, are ranked and counted."""
    held, found = model.held_out, model.prevalence
    twins = ~problem.observed.pooled[problem.in_unlabeled]
    chances = np.where(twins, 0, np.float64(held.hidden))
    part, sure = chances[:count].sum() / (chances.sum() or 1), twins.sum()
    counts = np.array([found.hidden, found.hidden_if_biased, *found.hidden_interval])
    hidden, if_biased, low, high = np.minimum(sure + part * (counts - sure), count).tolist()
    high = count if found.hidden_interval[1] >= len(chances) else high
    held = dataclasses.replace(
        held,
        unlabeled=held.unlabeled[:count],
        hidden=held.hidden[:count],
        negative=held.unlabeled[count:],
        population=problem.observed.population.astype(np.float32),
        groups=None if held.groups is None else held.groups[:count],
    )
    found = dataclasses.replace(found, hidden=hidden, hidden_if_biased=if_biased, hidden_interval=(low, high))
    return dataclasses.replace(model, held_out=held, prevalence=found)


def _uncounted(model: Model) -> Model:
    """The level of the probabilities is unknown. If ½ would miss most of the set, the doubt moves `predict`'s cut."""
    holds = {"inseparable": not model.separable, "overlapping": np.median(model.held_out.positive) < 0}
    found = dataclasses.replace(
        model.prevalence,
        doubts=tuple(doubt for doubt in holds if holds[doubt]),  # the others are about the count
        hidden=math.nan,
        hidden_if_biased=math.nan,
        hidden_interval=(0.0, float(len(model.held_out.unlabeled))),
        notes=(_NO_POPULATION, *model.prevalence.notes),
    )
    return dataclasses.replace(model, prevalence=found)
