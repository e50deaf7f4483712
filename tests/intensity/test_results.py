"""A result under JAX, in files and in pictures."""

import json
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import shapely
from intensity.samples import coverage, dates, families, thinned
from matplotlib.figure import Figure

import pujax
from pujax import fit_intensity, plots

SAVED = Path(__file__).parents[1] / "saved"
RING = shapely.Point(0.5, 0.5).buffer(0.5, 4).difference(shapely.box(0.4, 0.4, 0.6, 0.6))


def east(points):
    return np.sin(9 * points[:, 0])


@pytest.fixture(scope="module")
def on_a_ring():
    events = thinned(lambda p: 900 * np.exp(east(p) + p[:, 1]) * shapely.contains_xy(RING, *p.T), 7000, [(0, 1)] * 2)
    return events, fit_intensity(events, RING, covariates={"east": east})


@pytest.fixture(scope="module")
def over_dates():
    days = thinned(lambda t: 60 + 50 * np.sin(2 * np.pi * t), 110, (60, 120))
    events = dates(days).tz_localize("UTC").tz_convert("Europe/Paris")
    return events, fit_intensity(events, ("2023-03-03", "2023-05-03"))


def test_a_rate_can_be_traced(on_a_ring):
    (_, rate), points = on_a_ring, np.random.default_rng(0).uniform(-0.1, 1.1, (500, 2))
    np.testing.assert_allclose(jax.jit(rate)(points), rate(points), rtol=1e-4)
    with jax.enable_x64():
        slopes = jax.vmap(jax.grad(rate))(jnp.asarray(points))
    differences = np.transpose([(rate(points + step) - rate(points - step)) / 2e-8 for step in 1e-8 * np.eye(2)])
    np.testing.assert_allclose(slopes, differences, rtol=1e-4, atol=1e-2)


def test_a_traced_date_is_a_number_of_days(over_dates):
    (_, rate), days = over_dates, np.linspace(0.1, 60, 77)
    np.testing.assert_allclose(jax.jit(rate)(days), rate(rate.window.dates(0, days)), rtol=1e-3)
    assert jax.grad(rate)(30.3).shape == ()


@pytest.mark.parametrize("method", ["pmd", "rkhs", "link", "neural"])
def test_with_64_bits_and_any_kind_of_key(method):
    events = thinned(lambda t: 4000 * t, 4000, (0, 1))
    with jax.enable_x64():
        for key in jax.random.key(1), jax.random.PRNGKey(1), jax.random.key(1, impl="rbg"):
            rate = fit_intensity(events, (0, 1), method=method, bins=32, key=key)
            assert rate(0.5) == pytest.approx(2000, rel=0.1)
            assert len(rate.simulate(key=key)) == pytest.approx(2000, rel=0.1)


def test_a_fit_and_its_picture_need_no_jax():
    script = "import sys, pujax; pujax.plots.overview(pujax.fit_intensity([1, 2, 4], (0, 5)))"
    script += "; assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_every_part_survives_saving(on_a_ring, over_dates, tmp_path):
    def again(result):
        pujax.save(tmp_path / "rate", result)
        return pujax.load(tmp_path / "rate")

    clustered = families(40, 15, 0.002)[:, 0]
    with pytest.warns(UserWarning, match="clusters"):
        levels = fit_intensity(clustered, (0, 1), by=clustered * 1e6 % 1 < 0.5)
    for events, rate in on_a_ring, over_dates, (clustered, levels[True]):
        loaded = again(rate)
        np.testing.assert_array_equal([loaded(events), *loaded.band(events)], [rate(events), *rate.band(events)])
        assert (loaded.integral(), loaded.notes, loaded.periods) == (rate.integral(), rate.notes, rate.periods)
        pd.testing.assert_frame_equal(loaded.effects, rate.effects)
    week = "2023-05-03", "2023-05-10"
    assert again(over_dates[1]).forecast(week) == over_dates[1].forecast(week)
    np.testing.assert_array_equal(again(levels).share(True).band(clustered), levels.share(True).band(clustered))


@pytest.mark.parametrize("name", json.loads((SAVED / "rates.json").read_text()))
def test_saved_rates_open_for_good(name):
    """Never write these files again. Each case holds what the release that saved it computed."""
    case, result = json.loads((SAVED / "rates.json").read_text())[name], pujax.load(SAVED / f"{name}.pujax")
    rate = result["a"] if isinstance(result, pujax.intensity.Intensities) else result
    np.testing.assert_allclose(rate(case["x"]), case["rate"], rtol=1e-6)
    if name.startswith("v3"):
        np.testing.assert_allclose(rate.band(case["x"]), case["band"], rtol=1e-6)
    else:  # their bands were bootstrapped
        assert coverage(rate, case["x"], np.array(case["rate"])) == 1
        assert 1 / 3 < np.diff(rate.band(case["x"]), axis=0).sum() / np.diff(case["band"], axis=0).sum() < 3
        assert rate.integral() == pytest.approx(case["integral"], rel=0.005)
        assert len(rate.simulate(5)) == pytest.approx(5 * case["integral"], rel=0.3)


def test_pictures_show_the_numbers(on_a_ring, over_dates):
    events, rate = over_dates
    main, cycle = plots.overview(rate, events).axes
    np.testing.assert_allclose(main.lines[0].get_ydata(), rate.values)
    np.testing.assert_allclose(cycle.lines[0].get_ydata(), rate.term("D").factor)
    assert (main.get_ylabel(), cycle.get_xlabel()) == ("events per day", "time of day")
    events, rate = on_a_ring
    assert plots.intensity(rate, events, ax=Figure().subplots()).collections[0].get_array().max() <= rate.values.max()
    np.testing.assert_allclose(
        plots.effect(rate, "east", Figure().subplots()).lines[0].get_ydata(), rate.term("east").factor
    )
