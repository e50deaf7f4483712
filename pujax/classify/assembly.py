"""From what each learner learned to a model: the blend, its calibration and the out-of-fold log-odds."""

import numpy as np

from pujax.classify.blending import blend_weights
from pujax.classify.counting import prevalence_of, uncalibrated
from pujax.classify.estimates import HeldOut
from pujax.classify.labeling.conclusion import conclude
from pujax.classify.learners import Learned, Training
from pujax.classify.learners.linear import LinearScorer
from pujax.classify.model import Member, Model
from pujax.classify.problem import Problem
from pujax.classify.recipe import Recipe
from pujax.data import Split
from pujax.features import Encoder
from pujax.prior import unlabeled_share


def assemble(
    recipe: Recipe, parts: list[tuple[Encoder, Learned]], problem: Problem, split: Split, prior: float | None
) -> Model:
    """A learner whose seeds all diverged is left out. A seed that diverged in any other is left out of all."""
    parts = [(encoder, learned) for encoder, learned in parts if not learned.training.diverged.all()]
    diverged = np.any([learned.training.diverged for _, learned in parts], 0)
    if not parts or diverged.all():
        raise FloatingPointError("every seed diverged to NaN or infinity; try a lower learning rate")
    seeds, observed = np.flatnonzero(~diverged), problem.observed
    rows = [split.held_out_by_seed(seed) for seed in seeds.tolist()]
    scores = [np.array([learned.held_out[seed] for _, learned in parts], np.float32) for seed in seeds]
    together = observed.at(np.concatenate(rows))
    blend = blend_weights(np.hstack(scores), together._replace(worth=together.worth / min(len(seeds), split.folds)))

    alpha = None
    if prior is not None:
        pooled = observed.prior(1)  # the share of the population that is not known negatives
        alpha = float(unlabeled_share(prior / pooled, observed.labeled_share / pooled))
    sums = [blend @ own for own in scores]
    if recipe.calibrated:
        findings = [conclude(recipe.labeling, z, observed.at(own), alpha) for z, own in zip(sums, rows, strict=True)]
        coefficients = np.array([finding.coefficients for finding in findings])
        hidden = _by_row([finding.hidden for finding in findings], rows, split)
    else:
        coefficients = np.tile([0.0, 1.0], (len(seeds), 1))
    log_odds = _by_row([b[0] + b[1] * z for b, z in zip(coefficients, sums, strict=True)], rows, split)
    if observed.design is not None:
        log_odds += observed.design @ coefficients[:, 2:].mean(0)
    if not recipe.calibrated:
        findings = [uncalibrated(recipe.labeling, log_odds, observed, alpha)]
        hidden = findings[0].hidden

    members = _members(parts, blend, coefficients[:, 1], seeds, diverged)
    if problem.bias is not None:
        scorer, training = (
            LinearScorer(coefficients[:, 2:].astype(np.float32)),
            Training.in_one_go("Bias", len(diverged)),
        )
        members.append(Member(problem.bias, scorer, np.ones(len(seeds), np.float32), np.arange(len(seeds)), training))
    held_out = HeldOut.of(log_odds, hidden, findings[0].basis != "checked" and problem.bias is None, problem)
    prevalence = prevalence_of(findings, held_out, problem, prior)
    return Model(tuple(members), coefficients[:, 0].astype(np.float32), prevalence, held_out, recipe)


def _members(
    parts: list[tuple[Encoder, Learned]], blend: np.ndarray, slope: np.ndarray, seeds: np.ndarray, diverged: np.ndarray
) -> list[Member]:
    """The weightiest net comes first, and stays even with no weight, because the model's history is its."""
    importance = blend * [np.std(learned.held_out[seeds[0]]) for _, learned in parts]
    order = np.argsort(-importance, kind="stable").tolist()
    first = next((number for number in order if hasattr(parts[number][1].scorer, "variables")), order[0])
    members = []
    for number in (first, *(number for number in order if number != first and blend[number])):
        encoder, (scorer, _, training) = parts[number]
        weight = (slope * blend[number]).astype(np.float32)
        members.append(Member(encoder, scorer, weight, seeds, training.with_diverged(diverged)))
    return members


def _by_row(values: list[np.ndarray], rows: list[np.ndarray], split: Split) -> np.ndarray:
    """Each row's mean over the seeds that held it out, or NaN, in the order in which the rows were given."""
    total, times = (np.bincount(np.concatenate(rows), each, split.n_rows) for each in (np.concatenate(values), None))
    return np.divide(total, times, out=np.full(split.n_rows, np.nan), where=times > 0)
