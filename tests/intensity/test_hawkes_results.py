"""What a fitted process says, against double sums over its own kernel and against closed forms."""

import dataclasses
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from intensity.samples import cascade, excited
from scipy import stats

import pujax

END = 900


@pytest.fixture(scope="module")
def table():
    """Shuffled. Strong events of type a set off b after a delay, and a's background rises."""
    rng = np.random.default_rng(0)
    a = cascade(1000 * rng.random(500) ** 0.5, 0.4, lambda rng, n: rng.exponential(0.2, n), 1000)
    marks = rng.exponential(1, len(a))
    b = np.repeat(a, rng.poisson(0.3 * np.exp(0.6 * marks)))
    b = np.append(b + rng.gamma(16, 0.1, len(b)), rng.uniform(0, 1000, 200))
    columns = {"time": np.append(a, b), "mark": np.append(marks, rng.exponential(1, len(b)))}
    return pd.DataFrame(columns | {"type": ["a"] * len(a) + ["b"] * len(b)}).sample(
        frac=1, random_state=0, ignore_index=True
    )


@pytest.fixture(scope="module")
def process(table):
    return pujax.fit_hawkes(table.time, (50, END), marks=table.mark, types=table.type)


@pytest.fixture(scope="module")
def added(table, process):
    """What each event, a column, adds to the rate of each event's type at its time."""
    out = np.zeros((len(table), len(table)))
    times, marks, types = table.time.to_numpy(), table.mark.to_numpy(), table.type.to_numpy(str)
    for source, target in process.links[["source", "target"]].to_numpy():
        for j in np.flatnonzero(types == source):
            rows = (types == target) & (times > times[j])
            out[rows, j] = process.kernel(times[rows] - times[j], source, target, mark=marks[j])
    return out


def backgrounds(table, process):
    return np.where(table.type == "a", process.background(table.time, "a"), process.background(table.time, "b"))


def integral(table, process, start, end):
    just_after = np.add.outer(table.time.to_numpy(), np.append(0, np.geomspace(1e-6, 0.03, 40)))  # the rate is steep
    edges = np.union1d(np.linspace(start, end, 100_001), just_after.clip(start, end))
    return process.rate((edges[1:] + edges[:-1]) / 2) @ np.diff(edges)


def test_the_likelihood_matches_a_double_sum(table, process, added):
    assert process.smooth
    assert "hump" in process.links["shape"].tolist()
    logs, given = np.log(backgrounds(table, process) + added.sum(1)), {"marks": table.mark, "types": table.type}
    truth = logs[table.time.between(50, END)].sum() - integral(table, process, 50, END)
    assert process.log_likelihood == pytest.approx(truth, abs=0.1)  # the quadrature's error
    parts = [process.score(table.time, window, **given) for window in ((50, 400), (400, 410), (410, END))]
    assert sum(parts) == pytest.approx(process.log_likelihood, abs=1e-3)
    assert parts[1] == pytest.approx(
        logs[table.time.between(400, 410)].sum() - integral(table, process, 400, 410), abs=1e-3
    )


def test_each_events_origin(table, process, added):
    inside, rates = table.time.between(50, END).to_numpy(), backgrounds(table, process) + added.sum(1)
    np.testing.assert_allclose(process.spontaneous[inside], (1 - added.sum(1) / rates)[inside], atol=1e-6)
    assert np.nanmean(process.spontaneous) == pytest.approx(1 - process.branching, abs=1e-3)
    np.testing.assert_allclose(process.parent_chances[inside], (added.max(1) / rates)[inside], atol=1e-3)
    plain = inside & (added.max(1) > 1e-6)
    assert np.mean(process.parents[plain] == added.argmax(1)[plain]) > 0.995
    assert (process.parents[~inside] == -1).all()


def test_rescaled_times_are_the_rates_integral(table, process):
    b = np.sort(table.time[(table.type == "b") & table.time.between(50, END)])
    edges = np.linspace(50, END, 400_001)
    so_far = np.append(0, process.rate((edges[1:] + edges[:-1]) / 2, "b").cumsum()) * (edges[1] - edges[0])
    np.testing.assert_allclose(
        np.diff(process.check().rescaled[-len(b) :]) * process.events, np.diff(np.interp(b, edges, so_far)), atol=0.02
    )


def test_its_own_draws_pass_the_check_and_a_wrong_kernel_fails(process):
    draws = [process.simulate((0, END), key=key) for key in range(20)]
    checks = [process.check(d.time, (0, END), marks=d.mark, types=d.type) for d in draws]
    assert stats.kstest([check.gaps_pvalue for check in checks], "uniform").pvalue > 0.01
    assert np.mean([len(d) for d in draws]) == pytest.approx(process.events, rel=0.1)
    assert pujax.fit_hawkes(excited(3000, 0.7), (0, 3000), decays=100.0, smooth=False).check().gaps_pvalue < 1e-4


def test_a_forecast_matches_the_closed_form_after_a_burst():
    times = np.append(excited(4000), np.linspace(3999.5, 4000, 40))
    process = pujax.fit_hawkes(times, (0, 4000), decays=1.0, smooth=False)
    n, steady = process.reproduction, process.background(0.0) / (1 - process.reproduction)
    excess = (process.rate(4000 + 1e-9) - steady) / (1 - n)
    for start, end in (0, 2), (3, 30):
        mean, low, high = process.forecast((4000 + start, 4000 + end))
        assert mean == pytest.approx(
            steady * (end - start) + excess * np.ptp(np.exp((n - 1) * np.array([start, end]))), rel=0.02
        )
        assert high - low > 4.5 * np.sqrt(mean)  # Poisson's would be 3.9
    with pytest.raises(ValueError, match="before the window ends"):
        process.forecast((3000, 5000))


def test_a_forecast_by_type_and_one_that_runs_away(table, process):
    for kind in "ab":
        mean, low, high = process.forecast((END, 1000), kind)
        assert low <= (count := np.sum(table.time.between(END, 1000) & (table.type == kind))) <= high
        assert mean == pytest.approx(count, rel=0.3)
    plain = pujax.fit_hawkes(excited(500), (0, 500), decays=1.0, smooth=False)
    wild = dataclasses.replace(plain, excitation=plain.excitation._replace(weights=plain.excitation.weights * 6))
    with pytest.warns(UserWarning, match="ran away"):
        assert wild.forecast((500, 2000)).high == np.inf


def test_it_saves(table, process, tmp_path):
    pujax.save(tmp_path / "fit.pujax", process)
    loaded = pujax.load(tmp_path / "fit.pujax")
    assert (repr(loaded), loaded.log_likelihood) == (repr(process), process.log_likelihood)
    pd.testing.assert_frame_equal(loaded.simulate(key=3), process.simulate(key=3))
    np.testing.assert_array_equal(loaded.parents, process.parents)


def test_other_events_must_be_described_as_the_fits_were(table, process):
    with pytest.raises(ValueError, match="fitted with marks"):
        process.score(table.time, (0, 10), types=table.type)
    with pytest.raises(ValueError, match="no type 'c'"):
        process.score([1.0], (0, 10), marks=[1], types=["c"])


def test_a_fit_does_not_wait_for_jax():
    script = "import sys, pujax; pujax.fit_hawkes([1, 2.1, 4.7], (0, 5)); assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], check=True)


@pytest.mark.slow
def test_forecast_intervals_cover():
    hits = 0
    for seed in range(40):
        times = excited(1100, 0.6, seed=seed)
        _, low, high = pujax.fit_hawkes(times, (0, 1000)).forecast((1000, 1030))
        hits += low <= np.sum((times > 1000) & (times <= 1030)) <= high
    assert hits >= stats.binom.ppf(0.01, 40, 0.95)
