"""`pujax.fit`: check the input once, choose defaults, train, and keep what prediction needs."""

import warnings
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from pujax import checks, methods
from pujax.data import Batches, Data, Sampling
from pujax.driver import Progress, train_many
from pujax.features import as_rows, fit_encoder
from pujax.methods import Method, PriorMethod
from pujax.model import Model
from pujax.prior import bbe, population_mean

MIN_ROWS = 5


def fit(
    positive: Any,
    unlabeled: Any,
    *,
    method: str | Method | None = None,
    net: nn.Module | None = None,
    seeds: int = 4,
    key: Any = 0,
    steps: int | None = None,
    batch_size: int = 64,
    prior: float | None = None,
    sampling: Sampling = "single",
    scale: bool = True,
    progress: Callable[[Progress], None] | None = None,
) -> Model:
    """Learn a classifier from positive and unlabelled rows.

    Args:
        positive, unlabeled: arrays shaped (n, ...).
        method: a name in `pujax.methods.BY_NAME`, or a method object.
        net: a linen module that returns one logit a row, in place of the method's own.
        seeds: how many independent runs to train and combine.
        key: an int or a JAX key.
        steps: run exactly this many and keep the last weights. Left out, each seed stops by itself and keeps
            the epoch that did best on held-out positive and unlabelled rows.
        batch_size: m, for m positive and m unlabelled rows a step.
        prior: the share of positives in the population. Left out, it is estimated.
        sampling: "single" if the positives were taken out of one pool and `unlabeled` is the rest, or
            "case-control" if `unlabeled` is itself a sample of the whole population.
        scale: False hands rows to the net as they are, as token numbers must be.
        progress: called after each epoch.
    """
    method = _method(method, net)
    seeds, batch_size = checks.count("seeds", seeds), checks.count("batch_size", batch_size)
    steps = None if steps is None else checks.count("steps", steps)
    prior = None if prior is None else checks.share("prior", prior)
    pos, unl = _training_rows("positive", positive), _training_rows("unlabeled", unlabeled)
    encoder = fit_encoder(pos, unl, method.net, scale)
    (pos, scaling), (unl, _) = encoder.encode("positive", pos), encoder.encode("unlabeled", unl)
    data = Data.create(pos, unl, sampling=sampling, scaling=scaling)
    batches = Batches(data, 0, batch_size)
    # Tracing alone finds a net that does not fit the rows.
    jax.eval_shape(
        lambda: method.score(method.init(jax.random.key(0), batches)["classifier"].variables, batches.example)
    )

    keys = jax.random.split(checks.random_key(key), seeds)
    if isinstance(method, PriorMethod):
        if prior is None and method.prior is None:
            pilot = train_many(keys, methods.PAN(net=method.net), data, batch_size=batch_size, progress=progress)
            prior = float(_pooled_prior(pilot.chosen.held_pos, pilot.chosen.held_unl, data.labeled_share))
        prior = checks.share("prior", method.prior) if prior is None else prior
        method = method.replace(prior=prior)
    result = train_many(keys, method, data, steps=steps, batch_size=batch_size, progress=progress)
    _report_divergence(result.diverged)
    kept = jax.tree.map(lambda leaf: leaf[~result.diverged], result.last if steps else result.chosen)
    if prior is None:
        prior = float(_pooled_prior(kept.held_pos, kept.held_unl, data.labeled_share))
    variables = jax.device_put(kept.variables)
    return Model(method, encoder, variables, kept.threshold, prior, result.history, result.diverged, kept.epoch)


def _method(method: str | Method | None, net: nn.Module | None) -> Method:
    if method is None:
        method = "pan"
    if isinstance(method, str) and method in methods.BY_NAME:
        method = methods.BY_NAME[method]()
    if not isinstance(method, Method):
        raise ValueError(f"method must be a Method object or one of {list(methods.BY_NAME)}, not {method!r}")
    if net is not None and not isinstance(net, nn.Module):
        raise ValueError(f"net must be an instance of a flax.linen module, not {net!r}")
    for path, value in jax.tree.leaves_with_path(method):
        if np.ndim(value) or np.asarray(value).dtype.kind not in "iuf" or not 0 <= value < np.inf:
            raise ValueError(f"method{jax.tree_util.keystr(path)} must be one number, 0 or more, not {value!r}")
    return method if net is None else method.replace(net=net)


def _training_rows(name: str, x: Any) -> Any:
    rows = as_rows(name, x)
    if rows.shape[0] < MIN_ROWS:
        found = f"has only {rows.shape[0]} rows" if rows.shape[0] else "is empty"
        raise ValueError(f"{name} {found}; at least {MIN_ROWS} rows are needed, because some are held out")
    return rows


def _report_divergence(diverged: Any) -> None:
    if diverged.all():
        raise FloatingPointError("every seed diverged to NaN or infinity; try a lower learning rate")
    if diverged.any():
        message = f"seeds {np.flatnonzero(diverged).tolist()} diverged and are left out of the model"
        warnings.warn(message, RuntimeWarning, stacklevel=3)


@jax.jit
def _pooled_prior(pos: jax.Array, unl: jax.Array, labeled_share: float) -> jax.Array:
    """Each seed held out other rows, so pooling their logits gives BBE a larger sample."""
    return population_mean(1.0, bbe(pos.ravel(), unl.ravel()), labeled_share)
