"""The pure likelihood, and the fit's sums, against double sums in float64."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import minimize

from pujax.backend import recurrence
from pujax.intensity.hawkes.bank import Bank
from pujax.intensity.hawkes.likelihood import Parameters, log_likelihood, prepare
from pujax.intensity.hawkes.solver import Problem

START = 1.8e9
WINDOW = (START + 20, START + 100)


def catalog(seed, n=300):
    """Unsorted Unix times with ties, history and later events."""
    rng = np.random.default_rng(seed)
    parameters = Parameters(rng.uniform(0.2, 1, 3), rng.uniform(0, 0.1, (3, 3, 2)), np.array([8.0, 0.05]))
    return parameters, START + rng.uniform(0, 110, n).round(1), rng.integers(3, size=n), rng.lognormal(size=n)


def double_sum(parameters, times, types, sizes):
    (background, weights, decays), (lo, hi) = parameters, WINDOW
    total = -background.sum() * (hi - lo)
    for time, kind, size in zip(times, types, sizes, strict=True):
        if lo < time <= hi:
            earlier = times < time
            kernels = weights[kind, types[earlier]] * decays * np.exp(-np.outer(time - times[earlier], decays))
            total += np.log(background[kind] + sizes[earlier] @ kernels.sum(1))
        if time <= hi:
            total -= (
                size * weights[:, kind].sum(0) @ (np.exp(-decays * max(lo - time, 0)) - np.exp(-decays * (hi - time)))
            )
    return total


def test_the_likelihood_and_its_gradient_match_a_double_sum():
    parameters, times, types, sizes = catalog(0)
    value, slopes = jax.jit(jax.value_and_grad(log_likelihood, (0, 2)))(
        parameters, prepare(times, WINDOW, types), sizes
    )
    assert value == pytest.approx(double_sum(parameters, times, types, sizes), rel=2e-6)
    point, rng = [*parameters, sizes], np.random.default_rng(1)
    for number, slope in enumerate([*slopes[0], slopes[1]]):
        step = 1e-6 * point[number] * rng.random(slope.shape)
        ends = [[x + sign * step if i == number else x for i, x in enumerate(point)] for sign in (1, -1)]
        high, low = (double_sum(end[:3], times, types, end[3]) for end in ends)
        assert np.vdot(slope, step) == pytest.approx((high - low) / 2, rel=1e-3)


def test_padded_sequences_map_and_float64_is_exact():
    drawn = [catalog(seed, n) for seed, n in enumerate((40, 200, 0))]
    parameters = drawn[0][0]
    with jax.enable_x64():
        events = [prepare(times, WINDOW, types, length=200) for _, times, types, _ in drawn]
        stacked = jax.tree.map(lambda *fields: jnp.stack(fields), *events)
        values = jax.jit(jax.vmap(log_likelihood, (None, 0)))(parameters, stacked)
    truths = [double_sum(parameters, times, types, np.ones(len(times))) for _, times, types, _ in drawn]
    np.testing.assert_allclose(values, truths, rtol=1e-12)


def test_both_scans_solve_the_recurrence():
    a, b = np.random.default_rng(0).random((2, 37, 2), np.float32)
    truth = [sum(b[j] * a[j + 1 : i + 1].prod(0) for j in range(i + 1)) for i in range(37)]
    for scan in recurrence.sequential, recurrence.parallel:
        np.testing.assert_allclose(jax.jit(scan)(a, b), truth, rtol=1e-5)


@pytest.mark.parametrize(("platform", "loops"), [("cpu", True), ("cuda", False)])
def test_only_a_cpu_loops_over_the_events(platform, loops):
    parameters, times, types, _ = catalog(0, 20)
    traced = jax.jit(log_likelihood).trace(parameters, prepare(times, WINDOW, types))
    assert ("stablehlo.while" in traced.lower(lowering_platforms=(platform,)).as_text()) == loops


@pytest.mark.parametrize("own", [True, False])
def test_the_banks_sums_match_double_sums(own, monkeypatch):
    for chunk in "_CACHED", "_CHUNK":
        monkeypatch.setattr(f"pujax.intensity.hawkes.bank.{chunk}", 64)
    rng, bank = np.random.default_rng(0), Bank(np.array([30.0, 1, 0.001]), np.geomspace(0.01, 20, 7))
    sources = np.sort(rng.uniform(0, 100, 400).round(12 if own else 1))
    at, sizes = sources[50:] if own else np.sort(rng.uniform(-5, 110, 300).round(1)), rng.lognormal(size=(2, 400))
    lags = at[:, None] - sources
    truth = np.stack([sizes @ (bank.density(k, lags.clip(0)) * (lags > 0)).T for k in range(len(bank))], 1)
    np.testing.assert_allclose(bank.sums(sources, sizes, at).reshape(truth.shape), truth, rtol=1e-6, atol=1e-6)
    mix = rng.random((3, 2, len(bank)))
    np.testing.assert_allclose(bank.sums(sources, sizes, at, mix, float), np.tensordot(mix, truth), atol=1e-6)


def test_each_atom_is_a_density_with_the_right_tail_and_quantiles():
    bank, lags = Bank(np.array([2.0]), np.array([0.5, 1, 3, 4])), np.linspace(0, 12, 24001)
    for atom in range(len(bank)):
        beyond = [np.trapezoid(bank.density(atom, lags[i:]), lags[i:]) for i in range(0, 9000, 600)]
        np.testing.assert_allclose(bank.survival(atom, lags[:9000:600]), beyond, atol=1e-6)
        shares = np.linspace(0.01, 0.99, 20)
        np.testing.assert_allclose(bank.survival(atom, bank.lags_at(np.full(20, atom), shares)), shares)


@pytest.mark.parametrize("events", [300, 70_000])
def test_the_solver_reaches_a_general_optimisers_maximum(events):
    rng = np.random.default_rng(0)
    design = np.float32(np.vstack([np.ones(events), rng.lognormal(0, 1, (4, events))]))
    integrals = (design / (np.array([1, 0.5, 0, 2, 0]) @ design)).sum(1) * [1, 1, 1.2, 1, 1.2]

    def loss(w):
        return w @ integrals - np.log(w @ design).sum(), integrals - design @ (1 / (w @ design))

    best = minimize(loss, np.ones(5), jac=True, bounds=[(1e-9, None)] * 5, options={"ftol": 1e-14})
    fit = Problem([design], integrals).maximize()
    assert loss(fit.weights)[0] < best.fun + 0.01
    assert (fit.weights == 0).tolist() == [False, False, True, False, True]
