"""The default with one ingredient taken away, on the same draws as the default itself.

    python -m benchmarks.classify.ablations --data FOLDER [--parts blend tables images texts labeling]

It decides what the default holds, so it uses the training rows alone, with a fifth standing in for the test rows.
Each figure is the mean change from the default, ± its standard error over the paired draws.
"""

import argparse
import contextlib
import dataclasses
import itertools
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from jax.nn import softplus
from sklearn.metrics import log_loss, roc_auc_score

import pujax
from pujax.classify import defaults, tabular
from pujax.classify.labeling import Scores, belief, summary
from pujax.classify.learners import KernelLearner, NetLearner, TreeLearner
from pujax.features import Source, SparseTableEncoder, as_rows, text
from pujax.methods import Bounded, Tandem
from pujax.nets import MLP
from pujax.prior import population_mean

from benchmarks.classify.default import pu_sets, split
from benchmarks.reporting import machine, publish, shown


class Untrimmed(Tandem):
    def discriminator_loss(self, pos, unl, alpha):
        return softplus(-pos).mean() + softplus(unl).mean()


class Unbounded(Bounded):
    def loss(self, pos, unl, labeled_share):
        return softplus(-pos).mean() + softplus(unl).mean()


def learner(recipe, **changes):
    return recipe.replace(learners=(recipe.learners[0].replace(**changes),))


def recast(recipe, kind):
    method = recipe.learners[0].method
    shared = vars(method).keys() & {field.name for field in dataclasses.fields(kind)}
    return learner(recipe, method=kind(**{name: getattr(method, name) for name in shared}))


def net(recipe, **changes):
    return recipe.with_method(net=recipe.learners[0].method.net.clone(**changes))


# A variant is a function of the default recipe, or a patch of a constant.
TABLES = {
    "no ramps": lambda recipe: net(recipe, numbers=0),
    "no bound": lambda recipe: recast(recipe, Unbounded),
    "no averaging": lambda recipe: recipe.with_method(horizon=0.0),
    "no decay": lambda recipe: recipe.with_method(weight_decay=0.0, crowded_decay=0.0),
    "no crowded decay": lambda recipe: recipe.with_method(crowded_decay=0.0),
}
IMAGES = {
    "no borrowing": lambda recipe: recipe.with_method(borrowing=0.0),
    "no trimming of U": lambda recipe: recast(recipe, Untrimmed),
    "no mixing": lambda recipe: recipe.with_method(mixing=0.0),
    "no averaging": lambda recipe: recipe.with_method(horizon=0.0),
    "no noise": lambda recipe: net(recipe, input_noise=0.0),
}
TEXTS = {
    "no pieces of words": mock.patch.object(text, "_PIECE_WEIGHT", 0.0),
    "no topics": lambda recipe: learner(recipe, encoder=SparseTableEncoder),
    "no bound": lambda recipe: recast(recipe, Unbounded),
    "no averaging": lambda recipe: recipe.with_method(horizon=0.0),
    "Adam": lambda recipe: learner(recipe, method=Bounded(net=MLP(()), learning_rate=1e-2)),
}
LABELING = {
    "as for texts": contextlib.nullcontext(),
    "no sharp curve": mock.patch.object(belief, "_SHARPEST", 1.0),
    "no anchors": mock.patch.object(belief, "anchor_penalty", return_value=0.0),
    "no belief about the slope": mock.patch.object(belief, "LOG_SLOPE_SPREAD", 1e9),
    "full trust": mock.patch.object(summary, "_TRUST", 1.0),
    "no margin": mock.patch.object(summary, "_MISFIT_MARGIN", 0.0),
}


def prior_error(estimate, truth):
    """In log-odds, so that rare and common positives count alike."""
    return abs(np.log(estimate / (1 - estimate) * (1 - truth) / truth))


def outcome(problem, change, whole=False):
    positive, unlabeled, x_test, y_test, prior = problem
    is_patch = hasattr(change, "__enter__")
    with change if is_patch else contextlib.nullcontext():
        source = Source(as_rows("P", positive), as_rows("U", unlabeled))
        recipe = tabular.with_labeling(defaults.default_recipe(source, None))
        recipe = tabular.with_table_learners(recipe, source) if whole else learner(recipe)  # or its first learner alone
        model = pujax.fit(positive, unlabeled, recipe=recipe if is_patch else change(recipe))
        p = pujax.predict_proba(model, x_test)
    return model, {
        "accuracy": 100 * np.mean((p > 0.5) == y_test),
        "AUC, %": 100 * roc_auc_score(y_test, p),
        "log loss, %": 100 * log_loss(y_test, p.clip(1e-4, 1 - 1e-4)),
        "prior error": prior_error(model.prior, prior),
    }


def compared(title, outcomes):
    """Rows of a table, from each variant's list of outcomes. The default comes first."""
    default = pd.DataFrame(outcomes.pop("default"))
    yield {
        "data": f"{title}, {len(default)} draws",
        "variant": "default",
        **{n: f"{v:.2f}" for n, v in default.mean().items()},
    }
    for name, found in outcomes.items():
        change = pd.DataFrame(found) - default
        yield {"variant": name, **{n: f"{change[n].mean():+.2f} ± {change[n].sem():.2f}" for n in change}}


def ablated(title, problems, variants, whole=False):
    outcomes = {name: [] for name in ("default", *variants)}
    for problem in problems:
        for name, change in ({"default": lambda recipe: recipe} | variants).items():
            outcomes[name].append(shown({"variant": name} | outcome(problem, change, whole)[1]))
            del outcomes[name][-1]["variant"]
    return compared(title, outcomes)


def draws_of(name, labeled, draws, args, most_rows=None):
    x, y, *test = split(name, args)
    x, y = x[:most_rows], y[:most_rows]
    for draw in range(draws):
        yield *pu_sets(x, y, labeled, draw, args), *test, y.mean()


def table_problems(args, draws, most_rows, labeled=0.2):
    names = sorted(path.stem for path in (args.data / "tables").glob("*.parquet"))
    return itertools.chain(*(draws_of(name, labeled, draws, args, most_rows) for name in names))


def gaussian_problems(priors, draws):
    for prior, draw in itertools.product(priors, range(draws)):
        rng = np.random.default_rng(draw)
        y = rng.random(12_000) < prior
        x, known = rng.normal(size=(len(y), 4)) + 1.75 * y[:, None], (y & (rng.random(len(y)) < 0.3))[:6000]
        yield x[:6000][known], x[:6000][~known], x[6000:], y[6000:], y[:6000].mean()


def blend(args):
    def without(*kinds):
        return lambda recipe: recipe.replace(
            learners=tuple(one for one in recipe.learners if not isinstance(one, kinds))
        )

    variants = {"no net": without(NetLearner), "no trees": without(TreeLearner), "no kernel": without(KernelLearner)}
    yield from ablated("15 tables, 30 labelled", table_problems(args, 1, 6000, 30), variants, whole=True)
    yield from ablated("15 tables", table_problems(args, 1, 6000), variants, whole=True)
    # Only on large tables does a net train for long enough to be stopped for trailing the trees.
    large = (draws_of(name, 0.5, 1, args) for name in ("houses", "magic", "adult", "bank_campaign"))
    untried = {
        "no trial for the net": lambda recipe: recipe.replace(stopping=recipe.stopping.replace(trial_steps=10**9))
    }
    yield from ablated("4 whole tables, half labelled", itertools.chain(*large), untried, whole=True)


def tables(args):
    yield from ablated("15 tables", table_problems(args, 3, 6000), TABLES)
    crowded = {name: TABLES[name] for name in ("no bound", "no crowded decay")}
    yield from ablated("Gaussians, prior 0.9", gaussian_problems([0.9], 12), crowded)


def images(args):
    return ablated("mnist, 300 labelled", draws_of("mnist", 300, 5, args), IMAGES)


def texts(args):
    problems = itertools.chain(draws_of("rt", 426, 5, args), draws_of("20news", 400, 3, args, 4000))
    return ablated("rt and 20news", problems, TEXTS)


def with_wrong_labels(problems, fraction):
    """Some of P is replaced by rows of U, most of which are negative."""
    for positive, unlabeled, *rest in problems:
        count = round(fraction * len(positive))
        yield np.r_[positive[count:], unlabeled[:count]], unlabeled[count:], *rest


def mostly_positive_images(args, draws):
    x, y, *test = split("mnist", args)
    kept = y | (np.arange(len(y)) % 9 == 0)
    for draw in range(draws):
        yield *pu_sets(x[kept], y[kept], 300, draw, args), *test, y[kept].mean()


def labeling(args):
    """Each variant recalibrates the default's own held-out scores."""
    groups = {
        "15 tables, to 15,000 rows": table_problems(args, 3, 15_000),
        "Gaussians, priors 0.02 to 0.9": gaussian_problems([0.02, 0.3, 0.9], 10),
        "Gaussians, 2% of P wrong": with_wrong_labels(gaussian_problems([0.1, 0.3], 10), 0.02),
        "mnist, prior 0.9": mostly_positive_images(args, 5),
    }
    for title, problems in groups.items():
        outcomes = {name: [] for name in ("default", *LABELING)}
        for problem in problems:
            held, truth = outcome(problem, lambda recipe: recipe, whole=True)[0].held_out, problem[-1]
            for name, patch in ({"default": contextlib.nullcontext()} | LABELING).items():
                with patch:
                    fit = summary.calibrate(
                        Scores(*held.known), unmistakable=name == "as for texts" or "mnist" in title
                    )
                estimate, low, high = population_mean(1.0, np.array([fit.alpha, fit.low, fit.high]), held.labeled_share)
                found = {"covered, %": 100 * (low <= truth <= high), "interval's width": prior_error(high, low)}
                outcomes[name].append({"prior error": prior_error(estimate, truth), **found})
        yield from map(shown, compared(title, outcomes))


def main():
    parts = {part.__name__: part for part in (blend, tables, images, texts, labeling)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.set_defaults(develop=True, first_draw=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in args.parts:
        publish(list(parts[name](args)), machine=machine())


if __name__ == "__main__":
    main()
