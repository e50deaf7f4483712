"""Pictures can be read: labels apart, units named, and doubt shown."""

import itertools

import numpy as np
import pytest
from intensity.samples import dates, excited, thinned
from matplotlib.figure import Figure

import pujax
from pujax import plots


def axes():
    return Figure((5, 3), layout="constrained").subplots()


def entries(ax):
    return [text.get_text() for text in ax.get_legend().texts]


@pytest.mark.parametrize("days", [0.3, 9, 100, 4000])
def test_date_labels_do_not_run_together(days):
    rate = pujax.fit_intensity(dates(days * np.random.default_rng(0).random(50)), dates([0, days]), smooth=False)
    ax = plots.intensity(rate, ax=axes())
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert len(boxes) >= 2
    assert all(left.x1 + 3 < right.x0 for left, right in itertools.pairwise(boxes))


def test_curves_take_labels_and_axes_name_their_units():
    events, ax = np.random.default_rng(0).uniform(0, 40, 100), axes()
    for label in "_home", "away $1 or $2":
        plots.intensity(pujax.fit_intensity(events, (0, 40), 5), label=label, names=["distance (feet)"], ax=ax)
    assert entries(ax) == ["_home", "95% band", r"away \$1 or \$2"]
    assert ax.get_xlabel() == "distance (feet)"
    assert ax.get_ylabel().replace("\n", " ") == "events per unit of distance (feet) per realisation"


def test_a_map_is_light_and_shows_where_it_is_unsure():
    events = thinned(lambda p: 5 + 2e4 * np.exp(-np.sum((p - [0.3, 0.6]) ** 2, 1) / 0.005), 20_005, [(0, 1), (0, 1)])
    rate = pujax.fit_intensity(events, [(0, 1), (0, 1)])
    ax = plots.intensity(rate, ax=axes())
    mesh = ax.collections[0]
    assert np.median(mesh.to_rgba(mesh.get_array())[..., :3]) > 0.8
    assert entries(ax) == ["unsure by over ±50%"]
    lower, upper = rate.band(rate.points)
    margins = plots.uncertainty(rate, ax=axes()).collections[0].get_array().T.ravel()
    np.testing.assert_allclose(margins, 50 * (upper - lower) / rate.values.ravel())
    assert rate.peak[1] == pytest.approx((0.3, 0.6), abs=0.03)
    assert rate.peak[0] == rate.values.max() == pytest.approx(rate([rate.peak[1]])[0])


def test_a_processs_pictures_show_its_numbers():
    process = pujax.fit_hawkes(dates(excited(1500) / 24), dates([0, 1500 / 24]), smooth=False)
    rates, kernel, _ = plots.overview(process).axes
    np.testing.assert_allclose(rates.lines[0].get_ydata(), process.background(dates([1.0]))[0])
    hours, added = kernel.lines[0].get_data()
    assert (kernel.get_xlabel(), kernel.get_ylabel()) == ("time since an event (hours)", "events added per day")
    np.testing.assert_allclose(added, process.kernel(hours / 24))
