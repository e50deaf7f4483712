"""From the seeds' findings to the prior, the count of hidden positives, and what should be said with them."""

import math

import numpy as np
from scipy.special import expit

from pujax.classify.estimates import HeldOut
from pujax.classify.giveaways import giveaway
from pujax.classify.labeling import AtRandom, Observed, Prevalence, Scores
from pujax.classify.labeling.conclusion import Finding, conclude, reweighed
from pujax.classify.problem import Problem
from pujax.prior import bbe

_UNSETTLED = {"inseparable", "collapsed", "overlapping"}


def uncalibrated(labeling: AtRandom, log_odds: np.ndarray, observed: Observed, alpha: float | None) -> Finding:
    """For scores that are kept as they are. The prior is by BBE, as in the literature on such methods."""
    held = ~np.isnan(log_odds)
    z, own = log_odds[held], observed.at(held)
    finding = conclude(labeling, z, own, alpha)
    if alpha is None:
        estimate = float(bbe(*Scores(z[own.labeled], z[own.unlabeled])[:2]))  # type: ignore[arg-type]
        finding.alphas[:] = estimate, min(finding.alphas[1], estimate), max(finding.alphas[2], estimate)
    hidden = np.full(len(log_odds), np.nan)
    hidden[held] = finding.hidden
    return finding._replace(hidden=hidden)


def prevalence_of(findings: list[Finding], held_out: HeldOut, problem: Problem, given: float | None) -> Prevalence:
    """A doubt counts if half of the seeds have it."""
    observed, raised = problem.observed, [doubt for finding in findings for doubt in finding.doubts]
    doubts = tuple(doubt for doubt in dict.fromkeys(raised) if 2 * raised.count(doubt) >= len(findings))
    alphas = np.mean([finding.alphas for finding in findings], 0)
    if {"inseparable", "collapsed"} & set(doubts) and given is None:
        alphas[2] = max(finding.alphas[2] for finding in findings)
    prior, low, high = [given] * 3 if given is not None else observed.prior(alphas).tolist()

    in_u = observed.at(problem.in_unlabeled)
    held = in_u.pooled & ~np.isnan(held_out.hidden)
    by_rows = reweighed(alphas, held_out.hidden[held], in_u.weight[held], np.ones(held.sum()))
    counts = np.sum(~in_u.pooled) + by_rows * in_u.pooled.sum()
    hidden, fewest, most = np.clip(counts, np.sum(in_u.outcome == 1), np.sum(in_u.outcome != 0)).tolist()
    basis, settled = findings[0].basis, given is not None or not _UNSETTLED & set(doubts)
    if_biased = min(_if_biased(hidden, held_out), problem.n_unlabeled) if settled and basis == "random" else math.nan
    notes = [*problem.grouping.notes(), *(giveaway(problem.source) if "collapsed" in doubts else ())]
    return Prevalence(
        prior=prior,
        interval=(low, high),
        separable="inseparable" not in doubts,
        hidden=hidden if settled else math.nan,
        hidden_interval=(fewest, most),
        hidden_if_biased=if_biased,
        basis=basis,
        doubts=doubts,
        notes=tuple(notes),
        identifier=problem.grouping.column,
    )


def _if_biased(hidden: float, held_out: HeldOut) -> float:
    """The count if a positive of probability p was labelled with chance c·(1 + p)/2, and not c."""
    known = len(held_out.positive)
    return float((known + hidden) * np.nanmean(2 / (1 + expit(held_out.positive))) - known)
