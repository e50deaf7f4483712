"""`pujax.compare`: methods × settings × seeds on the same rows, with the same budget."""

import itertools
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from pujax import checks, metrics, parallel, training
from pujax.backend import hardware
from pujax.classify.fitting import fit
from pujax.data import Data, Rows, Sampling
from pujax.features import Source, as_rows, check_alike, likeliest_encoder
from pujax.methods import BY_NAME, Method
from pujax.methods.base import Augment, Info
from pujax.stopping import Stopping

LEARNING_RATES = (1e-4, 3e-4, 1e-3, 3e-3)  # they span every built-in method's default
_EPOCHS = 20  # by then the published methods have peaked on the paper's data
_TEST_MEASURES = ("accuracy", "f_score", "auc")

Settings = Mapping[str, Sequence[float]]


class _Sweep(NamedTuple):
    method: Method  # each leaf has an entry for each setting
    names: list[str]  # of the settings


class _TestRows(training.LabeledSet):
    def __call__(self, score: Callable[[Rows], Array]) -> Info:
        logits = score(self.rows)
        # The Mann-Whitney count: negatives below each positive, with ties as halves.
        negatives = jnp.sort(jnp.where(self.labels, jnp.inf, logits))
        below = (jnp.searchsorted(negatives, logits, "left") + jnp.searchsorted(negatives, logits, "right")) / 2
        return {
            "accuracy": metrics.accuracy(logits, self.labels),
            "f_score": metrics.f_score(logits, self.labels),
            "auc": jnp.mean(below, where=self.labels) / jnp.sum(~self.labels),
        }


def compare(
    methods: Sequence[str | Method] | Mapping[str, str | Method],
    positive: Any,
    unlabeled: Any,
    *,
    seeds: int = 8,
    test: tuple[Any, Any] | None = None,
    settings: Settings | None = None,
    net: nn.Module | None = None,
    pretrained: str | Path | None = None,
    augment: Augment | None = None,
    steps: int | None = None,
    batch_size: int = 64,
    prior: float | None = None,
    sampling: Sampling = "single",
    scale: bool = True,
    key: Any = 0,
) -> pd.DataFrame:
    """Train each method at each setting from the same seeds, and return a row for each method and setting.

    A method's settings and seeds are one compiled program. Epochs and settings are chosen on held-out positive and
    unlabelled rows. The other arguments are as in `pujax.fit`.

    Args:
        methods: names or method objects, or a dict of them by label. A `parallel.grid` brings its own settings.
        test: rows and their true labels. They are scored, and choose nothing.
        settings: values of numeric fields, of which every method tries every combination; `{}` tunes nothing. Left
            out, a method tries `LEARNING_RATES`, unless you set its rate.
        net: for each method that has not been given its own.
        steps: of every run. Left out: 20 epochs.
        prior: told to the methods that need one. Left out, `pujax.fit` estimates it.

    Returns:
        A DataFrame indexed by method and setting. `accuracy`, `f_score` and `auc` on `test`, and `proxy_accuracy` on
        the held-out rows, are means over seeds at each seed's chosen epoch; each has its standard error, as in
        `accuracy_se`. `chosen` marks each method's setting of highest `proxy_accuracy`. `diverged` counts the seeds
        that are left out. `plots.learning_curves` draws the table.
    """
    for name, value in ("seeds", seeds), ("batch_size", batch_size), ("steps", 1 if steps is None else steps):
        checks.count(name, value)
    by_label = _labeled(methods, net, augment)
    sweeps = {label: _sweep(label, method, settings) for label, method in by_label.items()}
    if len(set((tried := {label: len(sweep.names) for label, sweep in sweeps.items()}).values())) > 1:
        warnings.warn(f"the methods try unequal numbers of settings, which favours some: {tried}", stacklevel=2)

    positive, unlabeled = as_rows("positive", positive), as_rows("unlabeled", unlabeled)
    check_alike(positive, unlabeled)
    own_net = next((method.net for method in by_label.values() if method.net != Method.net), None)
    source = Source(positive, unlabeled, own_net, scale, None if pretrained is None else str(pretrained), augment)
    if min(positive.shape[0], unlabeled.shape[0]) < 2:
        raise ValueError("positive and unlabeled each need at least 2 rows, because some are held out")
    encoder = likeliest_encoder(source)
    monitor = None if test is None else _test_rows(test, encoder)
    if prior is None:
        prior = fit(positive, unlabeled, net=net, pretrained=pretrained, sampling=sampling, scale=scale, key=key).prior
    prior = checks.share("prior", prior)
    *rows, scaling = encoder.encode_source(source)
    data = Data.create(*rows, sampling=sampling, scaling=scaling)

    epoch_steps = Stopping.by_passes(unlabeled.shape[0], batch_size).epoch_steps or 0
    plan = {"steps": steps or _EPOCHS * epoch_steps, "batch_size": batch_size}
    keys = np.random.default_rng(checks.seed(key)).integers(2**32, size=(seeds, 2), dtype=np.uint32)
    results = _train_all([_runs(sweep, keys, prior) for sweep in sweeps.values()], data, monitor, plan)
    return _table(sweeps, results, prior)


def _labeled(methods: Any, net: nn.Module | None, augment: Augment | None) -> dict[str, Method]:
    if isinstance(methods, str | Method) or not methods:
        raise ValueError(f"methods must be a list or a dict of methods or their names, not {methods!r}")
    found: dict[str, Method] = {}
    for label, given in methods.items() if isinstance(methods, Mapping) else zip(itertools.repeat(None), methods):
        method = BY_NAME[given]() if isinstance(given, str) and given in BY_NAME else given
        if not isinstance(method, Method):
            raise ValueError(f"each method must be a Method object or one of {list(BY_NAME)}, not {given!r}")
        stem = type(method).__name__.lower() if label is None else str(label)
        labels = itertools.chain([stem], (f"{stem} ({number})" for number in itertools.count(2)))
        found[next(one for one in labels if one not in found)] = method.replace(
            net=net if net is not None and method.net == Method.net else method.net, augment=method.augment or augment
        )
    return found


def _sweep(label: str, method: Method, settings: Settings | None) -> _Sweep:
    if not any(np.ndim(leaf) for leaf in jax.tree.leaves(method)):
        if settings is None:
            settings = {"learning_rate": LEARNING_RATES} if method.learning_rate == type(method).learning_rate else {}
        for field, values in settings.items():
            if field not in vars(method):
                raise ValueError(f"{label} has no field {field!r}; give each method its own parallel.grid instead")
            if np.ndim(values) != 1 or not len(values):
                raise ValueError(f"settings[{field!r}] must be a list of numbers, not {values!r}")
        method = parallel.grid(method, **settings)
    fields = {name: value for name, value in vars(method).items() if isinstance(value, np.ndarray | Array)}
    shown = {name: values for name, values in fields.items() if np.ptp(values) or name in (settings or {})}
    count = len(jax.tree.leaves(method)[0])
    names = [", ".join(f"{name}={values[i]:g}" for name, values in shown.items()) or "as given" for i in range(count)]
    return _Sweep(method, names)


def _test_rows(test: Any, encoder: Any) -> _TestRows:
    if not isinstance(test, tuple | list) or len(test) != 2:
        raise ValueError("test must be a pair: rows, and their true labels")
    rows, labels = as_rows("test rows", test[0]), np.asarray(test[1])
    if labels.shape != rows.shape[:1]:
        raise ValueError(f"test has {rows.shape[0]} rows, but its labels have shape {labels.shape}")
    if not np.isin(labels, (1, 0, -1)).all():
        raise ValueError("test labels must be 1 or True for positives, and 0, -1 or False for negatives")
    return _TestRows(Rows.create(*encoder.encode("test rows", rows)), labels == 1)


def _runs(sweep: _Sweep, keys: np.ndarray, prior: float) -> tuple[np.ndarray, Method, np.ndarray]:
    """Each run's key, method and fold, with seeds varying fastest. Seed i holds out the same rows for every method."""
    method, count = sweep.method, len(sweep.names)
    if method.own_prior is None:
        method = method.with_prior(np.full(count, prior))
    by_run = jax.tree.map(lambda leaf: np.repeat(np.float32(leaf), len(keys)), method)
    return np.tile(keys, (count, 1)), by_run, np.tile(np.arange(len(keys), dtype=np.int32), count)


def _train(run: Any, data: Data, monitor: _TestRows | None, steps: int, batch_size: int) -> tuple[training.Result, Any]:
    key, method, fold = run
    result = training.train(key, method, data, steps=steps, batch_size=batch_size, fold=fold, monitor=monitor)
    return result, jnp.float32(method.selection_prior)


def _train_all(inputs: list[Any], data: Data, monitor: _TestRows | None, plan: dict[str, int]) -> list[Any]:
    def train(runs: Any) -> Any:
        result, selection_prior = parallel.map_runs(_train, runs, data, monitor, **plan)
        return result.history, result.chosen.epoch, result.diverged, selection_prior

    # Threads let one method compile while another trains. Several processes must all keep to one order.
    with ThreadPoolExecutor(hardware.cores() if jax.process_count() == 1 else 1) as pool:
        return list(pool.map(train, inputs))


def _table(sweeps: dict[str, _Sweep], results: list[Any], prior: float) -> pd.DataFrame:
    rows, curves = [], []
    for (label, sweep), (history, epoch, diverged, selection_prior) in zip(sweeps.items(), results, strict=True):
        # Proxy accuracy is linear in the prior, and is comparable only at one.
        moved = history["proxy_accuracy"] + (prior - selection_prior[:, None]) * (2 * history["recall"] - 1)
        measures = {name: history[name] for name in _TEST_MEASURES if name in history} | {"proxy_accuracy": moved}
        for setting, runs in zip(sweep.names, np.split(np.arange(len(epoch)), len(sweep.names)), strict=True):
            kept, row = runs[~diverged[runs]], {"method": label, "setting": setting}
            curve = row | {"step": history["step"][0].tolist()}
            for name, values in measures.items():
                chosen, by_epoch = pd.Series(values[kept, epoch[kept] - 1], dtype=float), pd.DataFrame(values[kept])
                row |= {name: chosen.mean(), f"{name}_se": chosen.sem()}
                curve |= {name: by_epoch.mean().tolist(), f"{name}_se": by_epoch.sem().tolist()}
            rows.append(row | {"epoch": pd.Series(epoch[kept]).mean(), "diverged": len(runs) - len(kept)})
            curves.append(curve)
    table = pd.DataFrame(rows).set_index(["method", "setting"])
    table["chosen"] = table["proxy_accuracy"].groupby("method").rank("first", ascending=False) == 1
    table.attrs = {"prior": prior, "curves": curves}  # plain lists, which pandas can copy, compare and save
    return table
