"""The pure Hawkes likelihood on whatever device JAX has: its time, and its error against float64 on the host.

python -m benchmarks.intensity.hawkes_likelihood [--events 1000000]
"""

import argparse
import functools

import jax
import numpy as np

from pujax.intensity.hawkes.bank import Bank
from pujax.intensity.hawkes.likelihood import Parameters, log_likelihood, prepare

from benchmarks.intensity.cascades import single
from benchmarks.reporting import machine, publish, seconds

DECAYS = 2.0 ** np.arange(7, -9, -1)


def exact(parameters, times, end):
    """The value, and the gradient in the background and the weights."""
    sums = Bank(DECAYS, np.empty(0)).sums(times, np.ones((1, len(times))), times, dtype=np.float64)
    design = np.vstack([np.ones(len(times)), sums])
    integrals = np.append(end, [-np.expm1(-decay * (end - times)).sum() for decay in DECAYS])
    weights = np.append(parameters.background, parameters.weights)
    rates = weights @ design
    return np.log(rates).sum() - weights @ integrals, design @ (1 / rates) - integrals


def run(function, *arguments):
    return jax.block_until_ready(function(*arguments))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10**6)
    end = parser.parse_args().events
    times = single(0, end, 0.5)
    events, parameters = prepare(times, (0, end)), Parameters(0.6, np.full(16, 1 / 32), DECAYS)
    functions = {"value": jax.jit(log_likelihood), "value and gradient": jax.jit(jax.value_and_grad(log_likelihood))}
    rows = []
    for name, function in functions.items():
        call = functools.partial(run, function, jax.device_put(parameters), events)
        rows.append({"function": name, "first call, s": seconds(call), "warm, ms": 1000 * seconds(call, 5)})
    (value, gradient), (true_value, true_gradient) = call(), exact(parameters, times, end)
    errors = {
        "value's relative error": abs(float(value) / true_value - 1),
        "gradient's error, an event": np.abs(np.append(*gradient[:2]) - true_gradient).max() / len(times),
    }
    publish(rows, events=len(times), decays=len(DECAYS), **errors, **machine())
    assert max(errors.values()) < 1e-4, errors
