"""What `fit_hawkes` learns from events with a known answer."""

import warnings

import numpy as np
import pandas as pd
import pytest
from intensity.samples import DELAYS, cascade, dates, excited, relative_error, thinned
from scipy import stats

from pujax import fit_hawkes
from pujax.intensity.hawkes import fitting

N = 6000
DENSITIES = {"exponential": stats.expon(), "power law": stats.lomax(0.5, scale=0.1), "hump": stats.gamma(6, scale=0.5)}
RATES = {
    "ramp": lambda u: 0.2 + 1.6 * u,
    "wave": lambda u: 1 + 0.8 * np.sin(6 * np.pi * u),
    "step": lambda u: np.where(u < 0.37, 0.4, 1.35),
    "outage": lambda u: 1.05 * ((u < 0.4) | (u > 0.45)),
    "cycle": lambda u: 1 + 0.8 * np.sin(200 * np.pi * u),
}


def holds(process, truth):
    """Within three standard errors or so, for a single draw."""
    low, high = process.branching_interval
    return high - low < 0.25 and low - (high - low) / 4 <= truth <= high + (high - low) / 4


@pytest.mark.parametrize("delay", DELAYS)
def test_the_kernels_shape_is_learned(delay):
    process, lags = fit_hawkes(excited(N, delay=delay), (0, N)), np.linspace(0.05, 6, 100)
    assert holds(process, 0.5)
    assert relative_error(process.kernel(lags), 0.5 * DENSITIES[delay].pdf(lags)) < 0.25
    assert process.delay() == pytest.approx(DENSITIES[delay].median(), rel=0.25)
    assert process.reproduction == pytest.approx(process.branching, abs=0.01)
    assert not process.explosive
    assert not process.notes


@pytest.mark.parametrize("branching", [0, 0.5])
@pytest.mark.parametrize("rate", RATES)
def test_a_changing_rate_and_excitation_are_told_apart(rate, branching):
    process, times = fit_hawkes(excited(N, branching, rate=RATES[rate]), (0, N)), np.linspace(0, N, 999)
    assert holds(process, branching)
    assert process.periods == pytest.approx([60], rel=1e-3) if rate == "cycle" else process.smooth
    assert relative_error(process.background(times), (1 - branching) * RATES[rate](times / N)) < 0.15


def test_slow_excitation_is_no_trend():
    first = thinned(lambda t: np.full_like(t, 0.2), 0.2, (0, N))
    process = fit_hawkes(cascade(first, 0.8, lambda rng, n: rng.exponential(20, n), N), (0, N))
    assert not process.smooth
    assert holds(process, 0.8)


def test_a_daily_cycle_on_dates():
    first = thinned(lambda t: 20 - 18 * np.cos(2 * np.pi * t), 40, (0, 90))
    draws = (dates(cascade(first, 0.4, lambda rng, n: rng.exponential(0.005, n), 90, seed)) for seed in range(3))
    process, *_ = fits = [fit_hawkes(times, ("2023-01-02", "2023-04-02"), time_unit="h") for times in draws]
    assert process.periods == ("D",)
    assert holds(process, 0.4)
    assert np.mean([fit.delay() for fit in fits]) == pytest.approx(0.12 * np.log(2), rel=0.2)
    assert process.background(pd.Timestamp("2023-05-01 12:00")) == pytest.approx(38 / 24, rel=0.15)


def marked(seed, draw, strength, end=3000):
    rng = np.random.default_rng(seed)
    times, rows = rng.uniform(0, end, end // 2), []
    while len(times):
        rows.append((times, marks := draw(rng, len(times))))
        times = np.repeat(times, rng.poisson(strength(marks)))
        times = times + rng.exponential(0.3, len(times))
        times = times[times < end]
    return map(np.concatenate, zip(*rows, strict=True))


@pytest.mark.parametrize(
    ("draw", "strength", "probes"),
    [
        (lambda rng, n: 2 + rng.exponential(0.43, n), lambda m: 0.2 * np.exp(1.5 * (m - 2)), (2.3, 3.5)),
        (lambda rng, n: rng.lognormal(5, 1.5, n), lambda m: 0.03 * np.sqrt(m), (100, 3000)),
        (lambda rng, n: rng.random(n), lambda m: 1.2 * np.exp(-2 * m), (0.1, 0.7)),
        (lambda rng, n: rng.random(n), lambda m: 0.5 + 0 * m, (0.1, 0.9)),
    ],
    ids=["magnitudes", "amounts", "falling", "idle"],
)
def test_marks_scale_the_kernel(draw, strength, probes):
    times, marks = marked(0, draw, strength)
    process = fit_hawkes(times, (0, 3000), marks=marks, smooth=False)
    for mark in probes:
        assert process.offspring(mark=mark) == pytest.approx(strength(mark), rel=0.2)


def test_who_excites_whom():
    rng, end = np.random.default_rng(0), 3000

    def children(parents, share, delay):
        born = np.repeat(parents, rng.poisson(share, len(parents)))
        return born + delay(len(born))

    a = excited(end, 0.4)
    b = np.append(rng.uniform(0, end, 900), children(a, 0.5, lambda n: rng.exponential(1, n)))
    c = np.append(rng.uniform(0, end, 900), children(b, 0.6, lambda n: rng.gamma(20, 0.4, n)))
    each = {"a": a, "b": b, "c": c, "d": rng.uniform(0, end, 2000)}
    types = np.repeat(list(each), [len(times) for times in each.values()])
    process = fit_hawkes(np.concatenate(list(each.values())), (0, end), types=types)
    links = process.links.set_index(["source", "target"])
    assert sorted(links.index) == [("a", "a"), ("a", "b"), ("b", "c")]
    assert process.matrix.loc["a", "b"] == pytest.approx(0.5, abs=0.08)
    assert links.offspring["b", "c"] == pytest.approx(0.6, abs=0.08)
    assert links.delay["b", "c"] == pytest.approx(7.9, rel=0.1)
    assert process.reproduction == pytest.approx(0.4, abs=0.06)


def test_sequences_with_windows_of_their_own_do_not_excite_each_other():
    windows = {f"run {i}": (i % 7, 40 + i % 50) for i in range(120)} | {"empty": (0, 1)}
    runs = {name: lo + excited(hi - lo, seed=i) for i, (name, (lo, hi)) in enumerate(list(windows.items())[:-1])}
    times, groups = np.concatenate(list(runs.values())), np.repeat(list(runs), [len(x) for x in runs.values()])
    process = fit_hawkes(times, windows, groups=groups)
    assert process.reproduction == pytest.approx(0.5, abs=0.05)
    assert process.background(30.0) == pytest.approx(0.5, rel=0.1)
    apart = sum(process.score(runs.get(name, []), window) for name, window in windows.items())
    assert process.log_likelihood == pytest.approx(apart)
    assert (groups[process.parents] == groups)[process.parents >= 0].all()
    assert process.check().gaps_pvalue > 0.01


def test_empty_sequences_lower_the_background():
    rng = np.random.default_rng(0)
    process = fit_hawkes(rng.uniform(0, 10, 400), (0, 10), groups=rng.integers(500, size=400), exposure=500)
    assert process.background(5.0) == pytest.approx(400 / 5000, rel=1e-3)


def test_history_excites_but_is_not_explained():
    rng = np.random.default_rng(0)
    times = np.concatenate([np.zeros(1), rng.exponential(2, 400), rng.uniform(0, 100, 100), [150]])
    marks = np.append(7, rng.exponential(0.4, 501))
    process = fit_hawkes(times, (0, 100), marks=marks, smooth=False)
    assert process.events == 500
    assert np.isnan(process.spontaneous[[0, -1]]).all()
    assert np.mean(process.parents[1:401] == 0) > 0.95
    assert process.branching == pytest.approx(0.8, abs=0.05)


def test_order_origin_and_units_change_nothing():
    times = excited(2000)
    plain, order = fit_hawkes(times, (0, 2000)), np.random.default_rng(0).permutation(len(times))
    unix = fit_hawkes(1.8e9 + 60 * times[order], (1.8e9, 1.8e9 + 120_000))
    assert unix.branching == pytest.approx(plain.branching, abs=1e-3)
    np.testing.assert_allclose(unix.spontaneous, plain.spontaneous[order], atol=0.01)
    assert np.mean(order[unix.parents] == plain.parents[order]) > 0.99


@pytest.mark.parametrize("branching", [0, 0.5])
@pytest.mark.parametrize("spoil", [np.floor, lambda t: np.round(t / 3) * 3, lambda t: np.floor(t * 10) / 10])
def test_rounding_does_not_pose_as_excitation(spoil, branching):
    with warnings.catch_warnings(action="ignore"):
        assert holds(fit_hawkes(1.8e9 + spoil(excited(N, branching)), (1.8e9, 1.8e9 + N)), branching)


def test_whole_days_and_repeated_rows_do_not_either():
    days = dates(np.floor(excited(N, 0) / 20))
    assert fit_hawkes(days, (days.min(), days.max())).events == len(days)
    assert fit_hawkes(days, (days.min(), days.max())).branching < 0.05
    times = excited(3000, 0)
    with pytest.warns(UserWarning, match="share a time"):
        assert fit_hawkes(np.repeat(times, 1 + np.arange(len(times)) % 3), (0, 3000)).branching < 0.05


@pytest.mark.parametrize("dated", [False, True])
def test_nor_do_times_of_which_only_some_were_rounded(dated):
    times = excited(N, 0) / 20
    times = np.where(np.random.default_rng(0).random(len(times)) < 0.75, times, np.floor(times))
    process = fit_hawkes(*((dates(times).floor("min"), dates([0, 300])) if dated else (times, (0, 300))))
    assert process.branching < 0.05


@pytest.mark.filterwarnings("ignore:the events do not settle")
def test_growth_that_may_be_explosive_is_left_in_doubt():
    rng = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="explosive"):
        process = fit_hawkes(cascade(rng.uniform(0, 22, 22), 1.25, DELAYS["exponential"], 22), (0, 22))
    assert process.branching_interval[1] > 0.99
    with warnings.catch_warnings(action="ignore"):
        assert fit_hawkes(rng.random(4000) ** (1 / 3), (0, 1)).branching < 0.05


def test_an_explosive_fit_says_so_and_its_draws_are_bounded():
    times = cascade(np.random.default_rng(0).uniform(0, 20, 20), 1.3, lambda rng, n: rng.gamma(30, 1 / 30, n), 20)
    with pytest.warns(UserWarning, match="explosive"):
        process = fit_hawkes(times, (0, 20), smooth=False)
    assert process.explosive
    assert process.reproduction == pytest.approx(1.3, abs=0.1)
    with pytest.warns(UserWarning, match="stopped at max_events"):
        assert len(process.simulate((0, 1000), max_events=5000)) == 5000


def test_too_many_events_for_one_design_are_sampled_and_then_all_used(monkeypatch):
    times = excited(20_000)
    whole = fit_hawkes(times, (0, 20_000), decays=[0.5, 2.0], smooth=False)
    monkeypatch.setattr(fitting, "_MOST_VALUES", 10_000)
    sampled = fit_hawkes(times, (0, 20_000), decays=[0.5, 2.0], smooth=False)
    assert sampled.log_likelihood == pytest.approx(whole.log_likelihood, abs=0.01)
    assert np.ptp(sampled.branching_interval) > 1.5 * np.ptp(whole.branching_interval)


@pytest.mark.parametrize("times", [[3.0], [1.0, 4.5], [2.0] * 5, [0.3, 1.1, 1.2, 7.9, 9.4]])
def test_a_handful_of_events_settle_nothing(times):
    with pytest.warns(UserWarning, match="do not settle|share a time"):
        process = fit_hawkes(times, (0, 10))
    assert process.branching == 0
    assert process.branching_interval[1] > 0.5
    assert process.background(5.0) == pytest.approx(len(times) / 10, rel=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"times": [1, np.nan]}, "NaN"),
        ({"times": [[1, 2], [3, 4]]}, "in time only"),
        ({"times": [-1, 99]}, "none of the 2 events"),
        ({"times": []}, "none of the 0 events"),
        ({"window": (5, 0)}, "reversed"),
        ({"marks": [1]}, "one entry for each"),
        ({"marks": [1, "big"]}, "finite numbers"),
        ({"types": ["a", None]}, "missing"),
        ({"times": np.linspace(1, 9, 101), "types": np.arange(101)}, "at most 100"),
        ({"decays": [1, -1]}, "positive"),
        ({"exposure": 3}, "needs groups"),
        ({"groups": [1, 2], "window": {1: (0, 10)}}, "no entry"),
        ({"smooth": "yes"}, "smooth"),
        ({"period": 50}, "longer than the window"),
    ],
)
def test_bad_input_is_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        fit_hawkes(**{"times": [1.0, 2.5], "window": (0, 10)} | options)


@pytest.mark.slow
def test_the_branching_ratio_is_close_and_its_interval_covers():
    fits = [
        fit_hawkes(excited(20_000, delay=d, seed=s + 100 * i), (0, 20_000))
        for i, d in enumerate(DELAYS)
        for s in range(15)
    ]
    errors = np.reshape([fit.branching - 0.5 for fit in fits], (3, -1))
    assert np.sqrt(np.mean(errors**2, 1)).max() < 0.03
    covered = sum(fit.branching_interval[0] <= 0.5 <= fit.branching_interval[1] for fit in fits)
    assert covered >= stats.binom.ppf(0.01, len(fits), 0.95)


@pytest.mark.slow
def test_a_changing_rate_is_not_read_as_excitation():
    draws = (excited(N, 0, rate=rate, seed=seed) for rate in RATES.values() for seed in range(8))
    assert np.mean([fit_hawkes(times, (0, N)).branching < 0.05 for times in draws]) >= 0.9
