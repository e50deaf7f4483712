"""Seconds and peak memory of whole fits and predictions, cold and warm, by method, net and size.

    python -m benchmarks.sweep [--parts methods nets growth overhead]

Each row runs in a new process, on synthetic data whose shapes no default was tuned on. Cold is the first call, with
compiling.
"""

import argparse
import warnings
from functools import partial

import numpy as np

from benchmarks.reporting import in_new_process, machine, peak_mb, publish, seconds, shown

PUBLISHED = ["pan", "nnpu", "upu", "nnpusb", "agan", "pmpu", "genpu"]


def table(n, width=30):
    """Rows, and which of them are labelled: a fifth of the 30% that are positive."""
    rng = np.random.default_rng(0)
    y, x = rng.random(n) < 0.3, rng.standard_normal((n, width), np.float32)
    x[:, :5] += 1.2 * y[:, None]
    return x, y & (rng.random(n) < 0.2)


def images(n, side):
    x, known = table(n, 3 * side**2)
    x[:, 5:200] += x[:, :1]
    return np.clip(128 + 40 * x, 0, 255).astype(np.uint8).reshape(n, side, side, 3), known


def sparse(n, width):
    import scipy.sparse

    x, known = table(n, 5)
    rare = np.random.default_rng(1).integers(100, width, (n, 40))
    columns = np.c_[20 * np.arange(5) + np.clip(3 * x + 8, 0, 19).astype(int), rare]
    return scipy.sparse.csr_array((np.ones(columns.size), columns.ravel(), 45 * np.arange(n + 1)), (n, width)), known


def texts(n):
    x, known = sparse(n, 8000)
    return np.array([" ".join(f"w{word}" for word in row) for row in x.indices.reshape(n, -1)], object), known


def cold_and_warm(name, call):
    return {f"{name}, cold s": seconds(call), f"{name}, warm s": seconds(call)}


def functions(make, options):
    import pujax

    warnings.simplefilter("ignore")
    x, known = make()
    positive, unlabeled, models = x[known], x[~known], []
    if "net" in options:
        options["net"] = getattr(pujax.nets, options["net"])()
    fit = cold_and_warm("fit", lambda: models.append(pujax.fit(positive, unlabeled, **options)))
    return fit | cold_and_warm("predict", lambda: pujax.predict(models[0], x)) | {"peak MB": peak_mb()}


def share_of_bare_step(make, method, seeds, steps):
    import pujax
    from pujax import parallel, training
    from pujax.features import Source

    x, known = make()
    source = Source(x[known], x[~known])
    fit = partial(pujax.fit, source.positive, source.unlabeled, method=method, seeds=seeds, batch_size=64)
    model = fit(steps=200)
    positive, unlabeled, scaling = model.members[0].encoder.encode_source(source)
    data, method = pujax.Data.create(positive, unlabeled, scaling=scaling), model.recipe.learners[0].method
    count, method = seeds * model.recipe.folds, method.with_prior(model.prior)
    keys = np.arange(2 * count, dtype=np.uint32).reshape(count, 2)
    state = parallel.result_shapes(training.init, keys[0], method, data)
    runs = parallel.Runs(keys, parallel.runs_per_device(training.advance, state, data, np.int32(0)))
    runs.update(training.init, method, data)

    def bare(n):
        runs.advance(training.advance, data, np.int32(n), active=np.ones(count, bool))

    bare(2)
    before, whole, after = map(seconds, (lambda: bare(steps // 2), lambda: fit(steps=steps), lambda: bare(steps // 2)))
    return {"fit s": whole, "bare steps s": before + after, "share": f"{(before + after) / whole:.0%}"}


def methods():
    for method in PUBLISHED:
        options = {"method": method, "seeds": 2, "steps": 500, "prior": 0.3}
        yield f"{method}, 7,000 × 300, 2 seeds, 500 steps", functions, partial(table, 7000, 300), options


def nets():
    pan = {"method": "pan", "seeds": 2}
    yield "default, 5,000 images of 20 × 20", functions, partial(images, 5000, 20), {}
    yield "default, 1,000 images of 32 × 32, 60 labelled", functions, partial(images, 1000, 32), {}
    yield "default, 20,000 texts", functions, partial(texts, 20_000), {}
    yield "ConvNet, 5,000 images, 50 steps", functions, partial(images, 5000, 20), pan | {"net": "ConvNet", "steps": 50}
    yield "TextCNN, 5,000 texts, 100 steps", functions, partial(texts, 5000), pan | {"net": "TextCNN", "steps": 100}


def growth():
    yield "default, 1,000,000 × 30", functions, partial(table, 1_000_000), {}
    for n, seeds in (200_000, 2), (2_000_000, 2), (2_000_000, 20):
        options = {"method": "pan", "seeds": seeds, "steps": 1000}
        yield f"PAN, {n:,} × 30, {seeds} seeds, 1,000 steps", functions, partial(table, n), options
    for n, width in (20_000, 100_000), (20_000, 1_000_000), (200_000, 100_000):
        yield f"default, sparse {n:,} × {width:,}", functions, partial(sparse, n, width), {}


def overhead():
    yield "PAN, 40,000 × 600, 2 seeds", share_of_bare_step, partial(table, 40_000, 600), "pan", 2, 1500
    yield "PAN, 10,000 × 30, 16 seeds", share_of_bare_step, partial(table, 10_000), "pan", 16, 2000
    yield "default, 10,000 × 30", share_of_bare_step, partial(table, 10_000), None, 1, 8000


def main():
    parts = {part.__name__: part for part in (methods, nets, growth, overhead)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    for part in parser.parse_args().parts:
        rows = [shown({part: name} | in_new_process(*call)) for name, *call in parts[part]()]
        publish(rows, machine=in_new_process(machine))


if __name__ == "__main__":
    main()
