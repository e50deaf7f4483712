"""`pujax.fit`: check the input once, pick a recipe and run it."""

import dataclasses
import math
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from pujax import checks, methods
from pujax.backend.precision import JAX_SETTINGS, Precision
from pujax.checkpoints import Checkpoint
from pujax.classify import defaults, tabular
from pujax.classify.grouping import by_cells, by_encoding
from pujax.classify.model import Model
from pujax.classify.problem import Problem
from pujax.classify.reasons.typical import column_quantiles
from pujax.classify.recipe import Recipe
from pujax.classify.records import records
from pujax.classify.running import fitted_encoder, run_recipe
from pujax.data import Sampling
from pujax.driver import Progress, Supervision
from pujax.features import Source, as_rows, check_alike
from pujax.methods import Method

MIN_ROWS = 5


def fit(
    positive: Any,
    unlabeled: Any,
    *,
    groups: Any = None,
    checked: Any = None,
    negative: Any = None,
    bias: Any = None,
    weights: Any = None,
    method: str | Method | None = None,
    net: nn.Module | None = None,
    pretrained: str | Path | None = None,
    augment: Callable[[jax.Array, jax.Array], jax.Array] | None = None,
    recipe: Recipe | None = None,
    folds: int | None = None,
    seeds: int | None = None,
    key: Any = 0,
    steps: int | None = None,
    max_seconds: float | None = None,
    precision: Precision | None = None,
    batch_size: int | None = None,
    prior: float | None = None,
    sampling: Sampling = "single",
    scale: bool = True,
    progress: Callable[[Progress], None] | None = None,
    checkpoint: str | Path | None = None,
) -> Model:
    """Learn a classifier from positive and unlabelled rows.

    Args:
        positive, unlabeled: arrays shaped (n, ...), sparse matrices, DataFrames or sequences of texts.
            Memory-mapped arrays that would fill over a quarter of the device are read as they are needed.
        groups: a column's name, or a pair of labels for P and for U: rows that belong together. Left out, copies
            and a repeating identifier are found.
        checked: for each row of U, 1 or 0 if its truth was looked up, and NaN if not; or the name of such a column.
            Who was looked up may depend on the rows or on earlier scores, but not on the outcome.
        negative: known negatives, however they were found.
        bias: the columns on which a positive's chance of being labelled depended.
        weights: a column's name, or a pair for P and for U: how much of the population each row stands for.
        method: a name in `pujax.methods.BY_NAME`, or a method object. Left out, one is chosen to suit the rows.
        net: a linen module that returns one logit a row, in place of the method's own.
        pretrained: a hub name or a folder: a frozen encoder for the texts or images.
        augment: `augment(key, batch)` returns a batch of training rows, changed at random.
        recipe: in place of `method` and `net`, a `model.recipe`, changed or not.
        folds: two or more cross-fit and calibrate any method. Left out: 4 for the default, or else 1.
        seeds: how many independent runs to combine. Left out: 1 if cross-fitted, or else 4.
        key: an int or a JAX key.
        steps: run exactly this many and keep the last weights. Left out, each seed stops by itself and keeps
            the epoch that did best on held-out positive and unlabelled rows.
        max_seconds: stop training in time to return a whole model within this. Encoding, compiling and one step
            of each learner are never cut short.
        precision: of the products in training: "float32", "bfloat16" or "default", which is JAX's for the device.
        batch_size: m, for m positive and m unlabelled rows a step. Left out: 64, or 256 for over 10,000 positives.
        prior: the share of positives in the population. Left out, it is estimated.
        sampling: "single" if the positives were taken out of one pool and `unlabeled` is the rest, or
            "case-control" if `unlabeled` is itself a sample of the whole population.
        scale: False hands arrays to the net as they are, as token numbers must be.
        progress: called after each epoch.
        checkpoint: a file that keeps the progress until the fit ends. The same call, made again, goes on from it.
    """
    deadline = time.monotonic() + (math.inf if max_seconds is None else checks.seconds("max_seconds", max_seconds))
    method, random = _method(method, net), np.random.default_rng(checks.seed(key))
    for name, value in ("folds", folds), ("seeds", seeds), ("steps", steps), ("batch_size", batch_size):
        checks.count(name, 1 if value is None else value)
    checks.choice("sampling", sampling, ("single", "case-control"))
    checks.choice("precision", "default" if precision is None else precision, JAX_SETTINGS)
    if recipe is not None and not (isinstance(recipe, Recipe) and method is net is batch_size is None):
        raise ValueError("recipe must be a pujax.Recipe, which already holds the method, the net and the batch size")
    positive, unlabeled = _training_rows("positive", positive), _training_rows("unlabeled", unlabeled)
    check_alike(positive, unlabeled)
    known = records(positive, unlabeled, groups, checked, negative, bias, weights)
    if prior is None:
        prior = recipe.prior if recipe else method.own_prior if method else None
    prior = None if prior is None else checks.share("prior", prior)
    if known.needs_folds and (folds == 1 or (recipe and not recipe.calibrated)):
        raise ValueError("checked, negative and bias need every row to be held out once: fit with folds=4")
    if known.needs_folds and recipe is None:
        folds = folds or defaults.FOLDS

    own_net = recipe.net if recipe else method.net if method and method.net != Method.net else net
    source = Source(
        known.positive, known.others, own_net, scale, None if pretrained is None else str(pretrained), augment
    )
    # A published method that is not cross-fitted takes its rows as they are given.
    seeks_groups = recipe.calibrated if recipe else method is None or method.follows_estimate or (folds or 1) > 1
    source, grouping = by_cells(source, known, seeks_groups)
    is_own_recipe = recipe is not None
    if method is not None:
        recipe = defaults.method_recipe(method, source, batch_size, folds, steps)
        if method.needs_prior and not method.follows_estimate and prior is None:
            pilot_source = source if own_net is net else dataclasses.replace(source, net=net)
            recipe = recipe.replace(pilot=defaults.default_recipe(pilot_source, None))
    recipe = recipe or tabular.with_table_learners(defaults.default_recipe(source, batch_size), source)
    if not is_own_recipe:
        recipe = tabular.with_labeling(recipe)
    recipe = recipe.replace(folds=folds or recipe.folds, seeds=seeds or recipe.seeds, prior=prior, net=own_net)
    if steps:
        recipe = recipe.replace(stopping=recipe.stopping.replace(steps=steps))
    if precision:
        recipe = recipe.with_method(precision=precision)
    if augment is not None:
        recipe = recipe.with_method(augment=augment)

    saver = Checkpoint(checkpoint) if checkpoint else None
    if seeks_groups and not grouping.basis:
        grouping = by_encoding(source, fitted_encoder(recipe.learners[0], source), grouping)
    problem = Problem.of(source, known, grouping, sampling)
    _check_prior(prior, problem.observed.labeled_share)
    model = run_recipe(recipe, problem, random, Supervision(progress, saver, deadline))
    if saver:
        saver.remove()
    if model.diverged.any():
        warnings.warn(f"seeds {np.flatnonzero(model.diverged).tolist()} diverged and are left out", RuntimeWarning, 2)
    if not model.separable:
        warnings.warn("the positive and unlabelled rows cannot be told apart, so the model is of no use", stacklevel=2)
    return dataclasses.replace(model, quantiles=column_quantiles(model, problem.source.unlabeled))


def _method(method: str | Method | None, net: nn.Module | None) -> Method | None:
    if net is not None and not isinstance(net, nn.Module):
        raise ValueError(f"net must be an instance of a flax.linen module, not {net!r}")
    if method is None:
        return None
    if isinstance(method, str) and method in methods.BY_NAME:
        method = methods.BY_NAME[method]()
    if not isinstance(method, Method):
        raise ValueError(f"method must be a Method object or one of {list(methods.BY_NAME)}, not {method!r}")
    checks.choice("precision", method.precision, JAX_SETTINGS)
    for path, value in jax.tree.leaves_with_path(method):
        if np.ndim(value) or np.asarray(value).dtype.kind not in "iuf" or not 0 <= value < np.inf:
            raise ValueError(f"method{jax.tree_util.keystr(path)} must be one number, 0 or more, not {value!r}")
    return method if net is None else method.replace(net=net)


def _training_rows(name: str, x: Any) -> Any:
    rows = as_rows(name, x)
    if (n := rows.shape[0]) < MIN_ROWS:
        found = f"has only {n} rows" if n else "is empty"
        raise ValueError(f"{name} {found}; at least {MIN_ROWS} rows are needed, because some are held out")
    return x if isinstance(x, np.memmap) else rows  # its type says that it may be left on disk


def _check_prior(prior: float | None, labeled_share: float) -> None:
    if prior is not None and prior < labeled_share:
        raise ValueError(
            f"prior is {prior}, but {labeled_share:.3g} of the rows are labelled positive already; "
            "if unlabeled is itself a sample of the population, pass sampling='case-control'"
        )
