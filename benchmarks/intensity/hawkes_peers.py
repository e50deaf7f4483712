"""`fit_hawkes` beside tick and intensify: time on the same model, and the recovery of a sparse matrix.

    python -m benchmarks.intensity.hawkes_peers speed|large|matrix [--peers PYTHON]

The peers need `pip install tick numpydoc six intensify`. `--peers` is the Python that has them, if it is another. Each
contender runs in a process of its own.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

from benchmarks.intensity.cascades import network, single
from benchmarks.reporting import machine, publish, seconds, shown

BANK = (2.0 ** np.arange(-8, 8)).tolist()
PENALTIES = np.append(np.geomspace(20, 300, 14), [1e3, 1e4])  # tick's C; below 10 its solver fails
HELD_OUT = 0.25  # of the window, on which tick's penalty is chosen


def pujax_fit(times, types, end, decays):
    import pujax

    process = pujax.fit_hawkes(times, (0, end), types=types, **({"decays": decays, "smooth": False} if decays else {}))
    return process.matrix.to_numpy()


def by_type(times, types):
    return [times] if types is None else [times[types == kind] for kind in range(types.max() + 1)]


def tick_likelihood(times, types, end, decays):
    from tick.hawkes import HawkesExpKern

    learner = HawkesExpKern(decays[0], gofit="likelihood", penalty="none", solver="svrg", step=1e-2)
    learner.fit(by_type(times, types), start=0.3)
    return learner.adjacency.T


def tick_likelihood_agd(times, types, end, decays):
    from tick.hawkes import HawkesExpKern

    learner = HawkesExpKern(decays[0], gofit="likelihood", penalty="none", solver="agd", step=0.1)
    learner.fit(by_type(times, types), start=0.3)
    return learner.adjacency.T


def tick_least_squares(times, types, end, decays):
    from tick.hawkes import HawkesExpKern, HawkesSumExpKern

    if len(decays) == 1:
        return HawkesExpKern(decays[0], penalty="none").fit(by_type(times, types)).adjacency.T
    learner = HawkesSumExpKern(np.array(decays), penalty="none", max_iter=10_000, tol=1e-9)
    return learner.fit(by_type(times, types)).adjacency.sum(2).T


def intensify_likelihood(times, types, end, decays):
    import intensify

    if types is not None:
        count = types.max() + 1
        kernels = [[intensify.ExponentialKernel(0.3 / count, decays[0]) for _ in range(count)] for _ in range(count)]
        model = intensify.MultivariateHawkes(n_dims=count, mu=[0.5] * count, kernel=kernels)
        return model.fit(by_type(times, types), T=end, fit_decay=False).connectivity_matrix().T
    if decays and len(decays) > 1:
        kernel = intensify.SumExponentialKernel([0.3 / len(decays)] * len(decays), decays)
    else:
        kernel = intensify.ExponentialKernel(0.3, decays[0] if decays else 0.5)
    return np.array(
        [[intensify.Hawkes(mu=0.7, kernel=kernel).fit(times, T=end, fit_decay=not decays).branching_ratio_]]
    )


def tick_sparse(times, types, end, decays, oracle=None):
    """The lasso, with the true decay. Its penalty is the best on the window's last quarter, or against `oracle`."""
    from tick.hawkes import HawkesExpKern

    def fit(penalty, until):
        learner = HawkesExpKern(decays[0], penalty="l1", C=penalty, max_iter=2000, tol=1e-9)
        return learner.fit(by_type(times[times < until], types[times < until]))

    if oracle is not None:
        return min((fit(c, end).adjacency.T for c in PENALTIES), key=lambda found: np.linalg.norm(found - oracle))
    split = (1 - HELD_OUT) * end
    later = by_type(times[times >= split] - split, types[times >= split])
    scores = [fit(penalty, split).score(later, end - split) for penalty in PENALTIES]
    return fit(PENALTIES[np.nanargmax(scores)], end).adjacency.T


def work(name, path, decays, repeats, oracle):
    """In the contender's process. The first call pays for imports."""
    data, found = np.load(path), []
    arguments = data["times"], data.get("types"), float(data["end"]), decays, *([data["truth"]] if oracle else [])
    times = [seconds(lambda: found.append(globals()[name](*arguments))) for _ in range(1 + repeats)]
    return {"cold": times[0], "warm": min(times[1:], default=None), "matrix": found[-1].tolist()}


def contest(name, python, path, decays, repeats=0, oracle=False):
    python = sys.executable if name == "pujax_fit" else python
    command = [python, "-m", __spec__.name, "work", "--job", json.dumps([name, str(path), decays, repeats, oracle])]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        print(name, "failed:", done.stderr.strip().splitlines()[-1], file=sys.stderr)
        return None
    return json.loads(done.stdout.splitlines()[-1])


def timed(case, names, python, path, decays, truth, repeats):
    for name in names:
        if result := contest(name, python, path, decays, repeats):
            row = {"case": case, "fit": name, "first call, s": result["cold"], "warm, s": result["warm"] or ""}
            yield row | {"error": np.linalg.norm(np.subtract(result["matrix"], truth))}


def speed(python, path, draws):
    np.savez(path, times=single(0, 10**6, 0.5), end=10**6)
    every = ["pujax_fit", "tick_least_squares", "intensify_likelihood", "tick_likelihood", "tick_likelihood_agd"]
    yield from timed("1e6, one decay", every, python, path, [1.0], 0.5, 3)
    yield from timed("1e6, 16 decays", every[:2], python, path, BANK, 0.5, 1)
    yield from timed("1e6, 16 decays", every[2:3], python, path, BANK, 0.5, 0)
    yield from timed("1e6, nothing given", every[:3:2], python, path, None, 0.5, 1)


def large(python, path, draws):
    every = ["pujax_fit", "tick_least_squares", "intensify_likelihood"]
    np.savez(path, times=single(0, 10**7, 0.5), end=10**7)
    yield from timed("1e7, one decay", every, python, path, [1.0], 0.5, 0)
    yield from timed("1e7, nothing given", every[:1], python, path, None, 0.5, 0)
    times, types, truth, end = network(0, 10**6, 50)
    np.savez(path, times=times, types=types, end=end)
    yield from timed("1e6, 50 types, one decay", every[:2], python, path, [1.0], truth, 0)
    yield from timed("1e6, 50 types, nothing given", every[:1], python, path, None, truth, 0)


def matrix(python, path, draws):
    contenders = {
        "pujax, nothing given": ("pujax_fit", None, False),
        "tick, true decay, held-out penalty": ("tick_sparse", [1.0], False),
        "tick, true decay, penalty chosen on the truth": ("tick_sparse", [1.0], True),
    }
    for events in 5000, 20_000:
        scores = {label: [] for label in contenders}
        for seed in range(2000, 2000 + draws):
            times, types, truth, end = network(seed, events, 10)
            np.savez(path, times=times, types=types, end=end, truth=truth)
            for label, (name, decays, oracle) in contenders.items():
                found = np.array(contest(name, python, path, decays, oracle=oracle)["matrix"])
                error = np.linalg.norm(found - truth) / np.linalg.norm(truth)
                scores[label].append([error, np.sum((found > 0) & (truth == 0)), np.sum((found == 0) & (truth > 0))])
        for label, own in scores.items():
            means = dict(zip(["relative error", "false links of 80", "missed of 20"], np.mean(own, 0), strict=True))
            yield {"events": events, "fit": label, **means}


if __name__ == "__main__":
    studies = {study.__name__: study for study in (speed, large, matrix)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=[*studies, "work"])
    parser.add_argument("--peers", default=sys.executable)
    parser.add_argument("--draws", type=int, default=8)
    parser.add_argument("--job", help=argparse.SUPPRESS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.study == "work":
        print(json.dumps(work(*json.loads(options.job))))
    else:
        with tempfile.TemporaryDirectory() as folder:
            rows = studies[options.study](options.peers, Path(folder) / "events.npz", options.draws)
            publish([shown(row) for row in rows], **machine())
