"""The MNIST table of the ten PU methods from one `pujax.compare` call, and the time that PyTorch would take for it.

    python -m benchmarks.classify.comparison --data FOLDER [--parts table torch] [--plot FILE] [--json FILE]

pujax's time is the whole call: compiling, training, and scoring the held-out and test rows after every epoch.
PyTorch's is the table's steps over its measured rate, for training alone, with no dropout and one learning rate.
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

from benchmarks.reporting import in_new_process, machine, publish, shown
from benchmarks.training.throughput import timer

METHODS = ["pan", "agan", "upu", "nnpu", "nnpusb", "genpu", "pmpu", "vpu", "distpu", "lbe"]
BATCH_SIZE, EPOCH_STEPS = 64, 937  # a pass over U
TORCH_FORMS = {
    "one by one": (False, False),
    "compiled": (False, True),
    "vmap": (True, False),
    "vmap, compiled": (True, True),
}


def table(args):
    import pujax

    x, y, x_test, y_test, *_ = pujax.datasets.load("mnist", args.data)
    sample = pujax.datasets.hide_labels(y, 3000, sampling="case-control")
    start = time.perf_counter()
    result = pujax.compare(
        args.methods,
        x[sample.positive],
        x[sample.unlabeled],
        seeds=args.seeds,
        test=(x_test, y_test),
        settings={"learning_rate": args.rates},
        net=pujax.nets.MLP(args.hidden, input_dropout=0.3),
        steps=args.epochs * EPOCH_STEPS,
        prior=y.mean(),  # the paper gives its baselines the true prior
        sampling="case-control",
    )
    return result, time.perf_counter() - start, machine()


def torch_forms(method, runs, args, compiled, turn):
    """Each form's seconds to set up, and its seed-steps a second. Processes set up together, and are timed in turn."""
    import torch

    from benchmarks.training import torch_nets
    from benchmarks.training.torch_training import trainer

    torch.set_flush_denormal(True)
    torch.backends.cuda.matmul.allow_tf32 = True  # as JAX's default is
    device = "cuda" if torch.cuda.is_available() else "cpu"
    rows = [torch.rand(count, 784, device=device) for count in (3000, 60_000)]
    trainers = {}
    try:
        for form in args.forms:
            batched, compiles = TORCH_FORMS[form]
            start, count = time.perf_counter(), runs if batched else 1
            train = trainer(
                method, lambda: torch_nets.mlp(784, args.hidden), *rows, BATCH_SIZE, count, batched, compiles, False
            )
            train(2)
            trainers[form] = train, count, time.perf_counter() - start
    finally:
        compiled.wait()
    with turn:
        return {form: (setup, count * timer(train, 4)()) for form, (train, count, setup) in trainers.items()}


def torch_times(args):
    runs, context = len(args.rates) * args.seeds, multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(args.methods), context) as pool:
        shared = manager.Barrier(len(args.methods)), manager.Lock()
        jobs = {method: pool.submit(torch_forms, method, runs, args, *shared) for method in args.methods}
        for method, job in jobs.items():
            forms = job.result()
            training = {f"{form}, s": runs * args.epochs * EPOCH_STEPS / rate for form, (_, rate) in forms.items()}
            yield shown({"method": method, **training, "longest set-up, s": max(setup for setup, _ in forms.values())})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", help="a folder of local copies; left out, MNIST is downloaded")
    parser.add_argument("--parts", nargs="+", choices=["table", "torch"], default=["table", "torch"])
    parser.add_argument("--methods", nargs="+", default=METHODS)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--rates", nargs="+", type=float, default=[1e-4, 3e-4, 1e-3, 3e-3])
    parser.add_argument("--hidden", nargs="+", type=int, default=[512, 256], help="the widths of the net's layers")
    parser.add_argument("--forms", nargs="+", choices=TORCH_FORMS, default=list(TORCH_FORMS))
    parser.add_argument("--plot", help="draw the curves here")
    parser.add_argument("--json", help="write every setting's row here")
    args = parser.parse_args()
    if "table" in args.parts:
        result, took, where = in_new_process(table, args)
        publish(result.reset_index().to_dict("records"), args.json, seconds=took, machine=where)
        if args.plot:
            plot(result, args.plot)
    if "torch" in args.parts:
        rows = list(torch_times(args))
        publish([*rows, {"method": "all"} | {name: sum(row[name] for row in rows) for name in list(rows[0])[1:]}])


def plot(result, path):
    from pujax import plots

    ax = plots.learning_curves(result)
    ax.set(ylim=(0.7, 1), title="MNIST, even against odd: each method at its chosen learning rate")
    ax.figure.savefig(path, dpi=110)


if __name__ == "__main__":
    main()
