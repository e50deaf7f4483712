"""Seed-steps per second in pujax and in PyTorch, beside the ceiling that matrix products set.

    python -m benchmarks.training.throughput [--json FILE] [--nets mnist table] [--methods pan nnpu]

Every contender runs the same algorithm at the same precision, in a process of its own so that peak memory is its own.
The processes, and the large product that sets the ceiling, take turns, so that a busy spell falls on all alike.
"""

import argparse
import itertools
import math
import multiprocessing
import os
import time
from typing import NamedTuple

import numpy as np

from benchmarks.reporting import machine, peak_mb, publish, seconds, shown


class Case(NamedTuple):
    net: str
    batch_size: int
    seeds: int
    method: str = "pan"
    precision: str = "float32"


MLPS = {"mnist": (784, 512, 256), "table": (30, 64, 64)}
CASES = [
    Case("mnist", 64, 1),
    Case("mnist", 64, 4),
    Case("mnist", 256, 1),
    Case("table", 64, 16),
    *(Case(net, 64, seeds) for net in ("cifar", "text") for seeds in (1, 4)),
    *(Case("mnist", 64, 1, method) for method in ("nnpu", "upu", "nnpusb", "agan", "pmpu", "genpu", "naive")),
    Case("table", 64, 4, "bounded"),
]
MOST_SEEDS_ONE_BY_ONE = 16
TORCH_FORMS = {
    "eager": (False, False),
    "compiled": (False, True),
    "vmap": (True, False),
    "vmap, compiled": (True, True),
}


def rows(case):
    rng = np.random.default_rng(0)
    if case.net == "text":
        return [rng.integers(1, 10_000, (n, 48), np.int32) for n in (3000, 20_000)]
    shape = (32, 32, 3) if case.net == "cifar" else MLPS[case.net][:1]
    return [rng.random((n, *shape), np.float32) for n in ((500, 3000) if case.net == "cifar" else (3000, 20_000))]


def step_flops(case):
    """PAN's. D sees 2m rows and C sees m. Each layer takes three products, but the first needs no input gradient."""
    if case.net in MLPS:
        layers = [a * b for a, b in itertools.pairwise((*MLPS[case.net], 1))]
    elif case.net == "cifar":
        layers = [900 * 27 * 96, 196 * 864 * 96, 196 * 96 * 192, 196 * 192 * 10, 1960 * 1000, 1000]
    else:
        layers = [0, 48 * 500 * 100, 48 * 300 * 100]  # the embedding is a look-up
    return 3 * case.batch_size * 2 * (3 * sum(layers) - layers[0])


def pujax_trainer(case):
    import jax

    import pujax
    from pujax import parallel, training

    data = pujax.Data.create(*rows(case))
    nets = {"cifar": pujax.nets.ConvNet(), "text": pujax.nets.TextCNN()}
    method = pujax.methods.BY_NAME[case.method](net=nets.get(case.net) or pujax.nets.MLP(MLPS[case.net][1:]))
    method = method.with_prior(0.5).replace(precision=case.precision)
    keys = jax.random.key_data(jax.random.split(jax.random.key(0), case.seeds))
    state = parallel.result_shapes(training.init, keys[0], method, data, batch_size=case.batch_size)
    runs = parallel.Runs(keys, parallel.runs_per_device(training.advance, state, data, np.int32(0)))
    runs.update(training.init, method, data, batch_size=case.batch_size)
    return lambda n: runs.advance(training.advance, data, np.int32(n), active=np.ones(case.seeds, bool))


def torch_trainer(case, form):
    import torch

    from benchmarks.training import torch_nets
    from benchmarks.training.torch_training import trainer

    torch.set_flush_denormal(True)  # as XLA does; decayed weights would otherwise slow PyTorch down
    device = "cuda" if torch.cuda.is_available() else "cpu"
    positive, unlabeled = (torch.from_numpy(x).to(device) for x in rows(case))
    nets = {"cifar": torch_nets.conv_net, "text": torch_nets.TextCNN}
    make = nets.get(case.net) or (lambda: torch_nets.mlp(MLPS[case.net][0], MLPS[case.net][1:]))
    # On a GPU, JAX's default is TF32. PyTorch's is TF32 for convolutions and float32 for products.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = case.precision != "float32"
    halved = case.precision == "bfloat16"
    return trainer(case.method, make, positive, unlabeled, case.batch_size, case.seeds, *TORCH_FORMS[form], halved)


def matrix_product(precision):
    """A function that takes n large products, and the operations in one."""
    import jax

    a = jax.random.normal(jax.random.key(0), (3072, 3072) if jax.default_backend() == "cpu" else (8192, 8192))
    a = a.astype("bfloat16" if precision == "bfloat16" else "float32")
    product = jax.jit(lambda a: jax.numpy.dot(a, a, precision="highest" if precision == "float32" else None))
    return lambda n: jax.block_until_ready([product(a) for _ in range(n)]), 2 * len(a) ** 3


def timer(work, least):
    """A function that times about 0.6 s of `work(n)`, and returns n a second."""
    n = 1
    while (took := seconds(lambda n=n: work(n))) < 0.15:
        n *= 3
    n = max(math.ceil(n * 0.6 / took), least)
    return lambda: n / seconds(lambda: work(n))


def contend(case, name, pipe):
    """Send the compile time and peak memory, and then rates whenever asked."""
    __import__("pujax.training" if name == "pujax" else "benchmarks.training.torch_training")
    start = time.perf_counter()
    train = pujax_trainer(case) if name == "pujax" else torch_trainer(case, name)
    train(2)
    compile_s = time.perf_counter() - start
    steps = timer(train, 4)  # several steps a call, as in a fit, so that allocation does not count
    first = {"compile_s": compile_s, "peak_mb": peak_mb()}
    if name == "pujax":
        multiply, flops = matrix_product(case.precision)
        multiply(1)
        products = timer(multiply, 1)
    pipe.send(first)
    while pipe.recv():
        pipe.send({"rate": case.seeds * steps()} | ({"flops": flops * products()} if name == "pujax" else {}))


def contenders(case):
    """Seeds go under vmap if there are several, and one by one unless that would be hopeless."""
    suits = {True: case.seeds > 1, False: case.seeds <= MOST_SEEDS_ONE_BY_ONE}
    return ["pujax", *(name for name, (batched, _) in TORCH_FORMS.items() if suits[batched])]


def race(case, rounds, compile_together=False):
    """`compile_together` suits a host with cores to spare."""
    names = contenders(case)
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the contenders share the GPU
    context = multiprocessing.get_context("spawn")
    pipes, processes = {}, []
    for name in names:
        pipes[name], theirs = context.Pipe()
        processes.append(context.Process(target=contend, args=(case, name, theirs), daemon=True))
        processes[-1].start()
        theirs.close()
        if not compile_together:
            pipes[name].poll(None)
    results = {name: pipes[name].recv() for name in names}
    timings = {name: [] for name in names}
    for _, name in itertools.product(range(rounds), names):
        pipes[name].send(True)
        timings[name].append(pipes[name].recv())
    for name, process in zip(names, processes, strict=True):
        pipes[name].send(False)
        process.join()
        results[name] |= {key: float(np.median([one[key] for one in timings[name]])) for key in timings[name][0]}
    return summary(case, results)


def summary(case, results):
    ours = results["pujax"]
    best = max((name for name in results if name != "pujax"), key=lambda name: results[name]["rate"])
    return {
        "method": case.method,
        "net": case.net,
        "m": case.batch_size,
        "seeds": case.seeds,
        "precision": case.precision,
        **{name: results[name]["rate"] if name in results else "" for name in ("pujax", *TORCH_FORMS)},
        "× best PyTorch": ours["rate"] / results[best]["rate"],
        "ceiling, GFLOP/s": ours["flops"] / 1e9,
        "of ceiling": f"{ours['rate'] * step_flops(case) / ours['flops']:.0%}" if case.method == "pan" else "",
        "compile s": f"{ours['compile_s']:.1f} / {results[best]['compile_s']:.1f}",
        "peak MB": f"{ours['peak_mb']:.0f} / {results[best]['peak_mb']:.0f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", help="also write the results here")
    parser.add_argument("--plot", help="and a picture of them here")
    parser.add_argument("--nets", nargs="+", default=[case.net for case in CASES])
    parser.add_argument("--methods", nargs="+", default=[case.method for case in CASES])
    parser.add_argument("--rounds", type=int, default=5, help="timings of each contender; the median counts")
    args = parser.parse_args()
    table = [shown(race(case, args.rounds)) for case in CASES if case.net in args.nets and case.method in args.methods]
    publish(table, args.json, machine=machine("torch"))
    if args.plot:
        plot(table, args.plot)


def plot(table, path):
    from matplotlib.figure import Figure

    figure = Figure((7, 0.8 + 0.27 * len(table)), layout="constrained")
    axes = figure.subplots()
    names = ["{method}, {net}, m = {m}, seeds = {seeds}".format(**row) for row in table]
    axes.bar_label(axes.barh(names, [row["× best PyTorch"] for row in table]), fmt="%.1f", padding=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xlabel="pujax's speed over the best PyTorch's", ylim=(len(table) - 0.4, -0.6))
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    main()
