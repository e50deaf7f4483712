"""The accuracy of `fit_hawkes`, on simulations and on earthquakes.

python -m benchmarks.intensity.hawkes kernels|rates|forecasts [--draws N]
python -m benchmarks.intensity.hawkes quakes --data FOLDER [--develop]
python -m benchmarks.intensity.hawkes ablations [--draws N]
"""

import argparse
import contextlib
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import pujax
from pujax.intensity.hawkes import background, jumps, shapes

from benchmarks.intensity.cascades import DELAYS, RATES, single
from benchmarks.reporting import machine, publish, shown

EVENTS = 20_000
FIRST_SEED = 2000  # the defaults were developed on lower seeds
YEAR_2009, YEAR_2014, YEAR_2016, YEAR_2018 = 366, 2192, 2922, 3653  # in days from the start of 2008


def recovery(branching, delay, rate, draws, first=FIRST_SEED, **options):
    start, seeds = time.perf_counter(), range(first, first + draws)
    fits = [pujax.fit_hawkes(single(seed, EVENTS, branching, delay, rate), (0, EVENTS), **options) for seed in seeds]
    errors = np.array([fit.branching for fit in fits]) - branching
    low, high = np.transpose([fit.branching_interval for fit in fits])
    return {
        "kernel": delay if branching else "none",
        "background": rate,
        "truth": branching,
        "bias": f"{errors.mean():+.3f}",
        "RMS error": f"{np.sqrt(np.mean(errors**2)):.3f}",
        "worst": f"{np.abs(errors).max():.3f}",
        "within 0.03": f"{np.mean(np.abs(errors) < 0.03):.0%}",
        "covered": f"{np.mean((low <= branching) & (branching <= high)):.0%}",
        "width": f"{np.mean(high - low):.3f}",
        "seconds": (time.perf_counter() - start) / draws,
    }


def kernels(options):
    for number, delay in enumerate(DELAYS):
        yield recovery(0.5, delay, "constant", options.draws // (1 if number < 3 else 4), options.first)
    for branching in 0.2, 0.8:
        for delay in list(DELAYS)[:3]:
            yield recovery(branching, delay, "constant", options.draws // 4, options.first)


def rates(options):
    for branching in 0.0, 0.5:
        for rate in list(RATES)[bool(branching) :]:
            yield recovery(branching, "exponential", rate, options.draws // (2 if branching else 1), options.first)


def forecasts(options):
    """Fit 2,000 events, and forecast the next 20 and the next 200 or so."""
    for delay, rate in ("exponential", "constant"), ("power law", "constant"), ("exponential", "ramp"):
        hits = []
        for seed in range(options.first, options.first + options.draws):
            times = single(seed, 2200, 0.6, delay, rate)
            process = pujax.fit_hawkes(times, (0, 2000))
            made = {end: process.forecast((2000, end)) for end in (2020, 2200)}
            hits.append(
                [low <= np.sum((times > 2000) & (times <= end)) <= high for end, (_, low, high) in made.items()]
            )
        near, far = np.mean(hits, 0)
        yield {"kernel": delay, "background": rate, "covered, 20 ahead": f"{near:.0%}", "200 ahead": f"{far:.0%}"}


def quakes(options):
    """With --develop, nothing from 2016 on is read: the fit ends with 2013, and 2014 and 2015 are scored."""
    table = pd.read_parquet(options.data / "quakes/sanjac.parquet")
    split, end = (YEAR_2014, YEAR_2016) if options.develop else (YEAR_2016, YEAR_2018)
    for name, marks in ("San Jacinto", table.magnitude), ("San Jacinto, no magnitudes", None):
        start = time.perf_counter()
        process = pujax.fit_hawkes(table.days, (YEAR_2009, split), marks=marks)
        seconds = time.perf_counter() - start
        score = process.score(table.days, (split, end), marks=marks) / table.days.between(split, end).sum()
        yield {"data": name, "log-likelihood": f"{score:.4f}", "fit": repr(process), "seconds": seconds}
    table = pd.read_parquet(options.data / "quakes/miyagi2003.parquet").query("magnitude >= 2.5")
    start = time.perf_counter()
    process = pujax.fit_hawkes(table.time, (0.01, 18.68), marks=table.magnitude)
    seconds, fit = time.perf_counter() - start, f"{process}, {process.links['shape'][0]}"
    yield {"data": "Miyagi", "log-likelihood": f"{process.log_likelihood:.2f}", "fit": fit, "seconds": seconds}


def ablations(options):
    """Each ingredient is left out on the case that it is there for."""
    cases = {
        "power law and gamma": (mock.patch.object(shapes, "parametric", return_value=()), 0.5, "power law", "constant"),
        "free-form humps": (mock.patch.object(shapes, "_HUMP_WIDTHS", ()), 0.5, "two scales", "constant"),
        "the cost of reach": (mock.patch.object(shapes, "_OCTAVE_COST", 0.0), 0.5, "exponential", "constant"),
        "jumps": (mock.patch.object(jumps, "jumps", return_value=np.empty(0)), 0.0, "exponential", "outage"),
        "chosen knots": (mock.patch.object(background.Term, "broken_line", _flat), 0.0, "exponential", "step"),
    }
    for name, (patch, *case) in cases.items():
        row = {"ingredient": name, "case": ", ".join(map(str, case))}
        for label, context in ("with", contextlib.nullcontext()), ("without", patch):
            with context:
                row[f"RMS error {label}"] = recovery(*case, options.draws, options.first)["RMS error"]
        yield row


def _flat(term, values, *_):
    return background.Curve(np.ones((len(values), 1)), 0.0)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (kernels, rates, forecasts, quakes, ablations)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--first", type=int, default=FIRST_SEED, help="the first seed")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--develop", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    publish([shown(row) for row in studies[arguments.study](arguments)], **machine())
