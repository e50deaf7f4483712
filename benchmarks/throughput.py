"""PAN's seed-steps per second in pujax and in PyTorch, beside the ceiling that matrix products set.

    python benchmarks/throughput.py [--json FILE] [--nets mnist table]

Every contender runs the same algorithm in float32, in a process of its own so that peak memory is its own.
The processes take turns at being timed, so that a busy spell on the machine falls on all alike.
"""

import argparse
import itertools
import math
import multiprocessing
import resource
import sys
from typing import NamedTuple

import numpy as np

from report import machine, publish, seconds


class Case(NamedTuple):
    net: str
    batch_size: int
    seeds: int


MLPS = {"mnist": (784, 512, 256), "table": (30, 64, 64)}
CASES = [
    Case("mnist", 64, 1),
    Case("mnist", 64, 4),
    Case("mnist", 256, 1),
    Case("table", 64, 16),
    *(Case(net, 64, seeds) for net in ("cifar", "text") for seeds in (1, 4)),
]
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
    """D sees 2m rows and C sees m. Each layer takes three products, but the first needs no input gradient."""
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

    jax.config.update("jax_default_matmul_precision", "highest")  # PyTorch's default; JAX's on a GPU is TF32
    data = pujax.Data.create(*rows(case))
    nets = {"cifar": pujax.nets.ConvNet(), "text": pujax.nets.TextCNN()}
    method = pujax.methods.PAN(net=nets.get(case.net) or pujax.nets.MLP(MLPS[case.net][1:]))
    keys = jax.random.split(jax.random.key(0), case.seeds)
    start = {"batch_size": case.batch_size}
    runs = parallel.Runs(keys, parallel.result_bytes(training.init, keys[0], method, data, **start))
    runs.update(training.init, method, data, **start)
    return lambda n: runs.advance(training.advance, data, n, active=np.ones(case.seeds, bool))


def torch_trainer(case, form):
    import torch

    import torch_pan

    torch.set_flush_denormal(True)  # as XLA does; decayed weights would otherwise slow PyTorch down
    device = "cuda" if torch.cuda.is_available() else "cpu"
    positive, unlabeled = (torch.from_numpy(x).to(device) for x in rows(case))
    nets = {"cifar": torch_pan.conv_net, "text": torch_pan.TextCNN}
    make = nets.get(case.net) or (lambda: torch_pan.mlp(MLPS[case.net][0], MLPS[case.net][1:]))
    return torch_pan.trainer(make, positive, unlabeled, case.batch_size, case.seeds, *TORCH_FORMS[form])


def contend(case, name, pipe):
    """Send the compile time, then a rate whenever asked, then the peak memory."""
    __import__("pujax.training" if name == "pujax" else "torch_pan")
    made = []
    first = seconds(lambda: made.append(pujax_trainer(case) if name == "pujax" else torch_trainer(case, name)))
    (train,) = made
    first += seconds(lambda: train(2))
    n = 1
    while (took := seconds(lambda n=n: train(n))) < 0.15:
        n *= 3
    n = max(math.ceil(n * 0.6 / took), 6)  # several steps a call, as in a fit, so that allocation does not count
    pipe.send(first)
    while pipe.recv():
        pipe.send(case.seeds * n / seconds(lambda: train(n)))
    pipe.send(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def race(case, rounds):
    names = ["pujax", *(name for name, (batched, _) in TORCH_FORMS.items() if case.seeds > 1 or not batched)]
    context = multiprocessing.get_context("spawn")
    pipes, results = {}, {}
    for name in names:
        pipes[name], theirs = context.Pipe()
        context.Process(target=contend, args=(case, name, theirs)).start()
        theirs.close()
        results[name] = {"compile_s": pipes[name].recv(), "rates": []}
    for more in [True] * rounds + [False]:
        for name, pipe in pipes.items():
            pipe.send(more)
            if more:
                results[name]["rates"].append(pipe.recv())
            else:
                results[name] |= {"rate": float(np.median(results[name]["rates"])), "peak_mb": pipe.recv()}
    return results


def peak_flops():
    import jax

    a = jax.random.normal(jax.random.key(0), (3072, 3072))
    product = jax.jit(lambda a: jax.numpy.dot(a, a, precision="highest"))
    return 2 * len(a) ** 3 / seconds(lambda: product(a).block_until_ready(), 25)


def summary(case, results, flops):
    ours = results["pujax"]
    best = max((name for name in results if name != "pujax"), key=lambda name: results[name]["rate"])
    return {
        "net": case.net,
        "m": case.batch_size,
        "seeds": case.seeds,
        **{name: results[name]["rate"] if name in results else "" for name in ("pujax", *TORCH_FORMS)},
        "× best PyTorch": ours["rate"] / results[best]["rate"],
        "of ceiling": f"{ours['rate'] * step_flops(case) / flops:.0%}",
        "compile s": f"{ours['compile_s']:.1f} / {results[best]['compile_s']:.1f}",
        "peak MB": f"{ours['peak_mb']:.0f} / {results[best]['peak_mb']:.0f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", help="also write the results here")
    parser.add_argument("--nets", nargs="+", choices=sorted({case.net for case in CASES}))
    parser.add_argument("--rounds", type=int, default=5, help="timings of each contender; the median counts")
    args = parser.parse_args()
    races = {case: race(case, args.rounds) for case in CASES if not args.nets or case.net in args.nets}
    flops = peak_flops()
    table = [summary(case, results, flops) for case, results in races.items()]
    publish(table, args.json, ceiling=f"{flops / 1e9:.0f} GFLOP/s", machine=machine("torch"))


if __name__ == "__main__":
    main()
