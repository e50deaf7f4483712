"""On any GPU or TPU: check that pujax computes what it should, and then time it beside PyTorch. Downloads nothing.

    pip install ".[cuda,benchmarks]" pytest pytest-xdist
    python benchmarks/accelerator.py [--json FILE]

First come the tests that compare with closed forms and NumPy, in full float32. Then the default is fitted at each
precision, the device's own default included, and must do as well at each. Then both sides race at the same precision.
No race starts that might end past `--minutes`. On a TPU, PyTorch runs on the host's CPU.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))  # so that it also runs as a plain script

from benchmarks import sweep
from benchmarks.reporting import in_new_process, machine, publish, seconds, shown
from benchmarks.training.throughput import Case, race

CHECKS = [
    "tests/backend/test_backend.py",
    *(f"tests/test_{name}.py" for name in ("objectives", "nets", "pmd", "training")),
]
CASES = [
    Case("mnist", 64, 64, precision="default"),
    Case("table", 64, 64, "bounded", "default"),
    Case("cifar", 64, 4, precision="default"),
    Case("mnist", 64, 64, precision="bfloat16"),
    Case("text", 64, 4, precision="default"),
    Case("mnist", 64, 1, precision="default"),
    Case("mnist", 64, 64, precision="float32"),
]
MOST_AUC_LOST = 0.01  # to fewer bits; two keys differ by about a third of this


def default_fits(kind):
    """The whole default on made-up rows. The AUC is of labelled against unlabelled rows, out of fold."""
    from sklearn.metrics import roc_auc_score

    import pujax

    makers = {
        "table": (sweep.table, 20_000),
        "images": (sweep.images, 5000, 20),
        "sparse": (sweep.sparse, 20_000, 10**5),
    }
    x, known = makers[kind][0](*makers[kind][1:])
    rows = []
    for precision in ("float32", "default", "bfloat16"):
        models = []
        cold, warm = (
            seconds(lambda p=precision, m=models: m.append(pujax.fit(x[known], x[~known], precision=p))) for _ in "12"
        )
        pos, unl = models[0].held_out.known
        auc = roc_auc_score(np.repeat([1, 0], [len(pos), len(unl)]), np.r_[pos, unl])
        rows.append({"default on": kind, "precision": precision, "AUC": auc, "cold s": cold, "warm s": warm})
    return [row | {"as good": str(row["AUC"] > rows[0]["AUC"] - MOST_AUC_LOST)} for row in rows]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", help="also write the results here")
    parser.add_argument("--minutes", type=float, default=10)
    args = parser.parse_args()
    deadline = time.monotonic() + 60 * args.minutes
    # The tests' tolerances are float32's, and an accelerator multiplies in fewer bits unless told.
    exact = os.environ | {"JAX_DEFAULT_MATMUL_PRECISION": "highest", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    checks = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-n4", "--dist=load", *CHECKS], cwd=Path(__file__).parents[1], env=exact
    )
    fits = [shown(row) for kind in ("table", "images", "sparse") for row in in_new_process(default_fits, kind)]
    failed = bool(checks.returncode) or any(row["as good"] == "False" for row in fits)
    publish(fits)
    rows, longest = [], 0.0
    for case in CASES:
        if (start := time.monotonic()) + longest < deadline:
            rows.append(shown(race(case, rounds=3, compile_together=True)))
            longest = max(longest, time.monotonic() - start)
    outcome = {"checks": "FAILED" if failed else "passed", "out of time for": CASES[len(rows) :]}
    publish(rows, args.json, **outcome, fits=fits, machine=machine("torch"))
    sys.exit(failed)


if __name__ == "__main__":
    main()
