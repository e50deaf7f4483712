"""`pretrained=` on the paper's data, and the default for photographs, with no prior given.

    python -m benchmarks.classify.text_and_images --data FOLDER [--parts pretrained scratch ablations] [--sets rt]

With --develop, and always for the ablations, the test rows are left alone: a fifth of the training rows stands in.
"""

import argparse
import time

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import pujax
from pujax import datasets, methods
from pujax.classify.defaults import default_recipe
from pujax.features import Source

from benchmarks.reporting import machine, publish, shown


def alone(learner, **changes):
    return (learner.replace(method=learner.method.replace(**changes)),)


# From the default's learners for photographs: the convolutional net, the patches, and those of any image.
ABLATIONS = {
    "default": lambda learners: learners,
    "neither net nor patches": lambda learners: learners[2:],
    "patches alone": lambda learners: learners[1:2],
    "net alone": lambda learners: learners[:1],
    "net alone, no augmentation": lambda learners: alone(learners[0], augment=None),
    "net alone, only mirrored and shifted": lambda learners: alone(learners[0], augment=methods.mirror_and_shift),
}


def problems(name, args, develop=False):
    """For each draw of P: P, U, the test rows and their labels, and the sampling."""
    (x, y, x_test, y_test, *_), (_, labeled, sampling) = datasets.load(name, args.data), datasets.PAPER[name]
    if develop := develop or args.develop:
        x, x_test, y, y_test = train_test_split(x, y, test_size=0.2, random_state=0)
    if args.subset:
        rng, labeled = np.random.default_rng(0), args.subset[2]
        train, test = rng.permutation(len(x))[: args.subset[0]], rng.permutation(len(x_test))[: args.subset[1]]
        x, y, x_test, y_test = x[train], y[train], x_test[test], y_test[test]
    for draw in args.draws:
        sample = datasets.hide_labels(y, labeled, sampling=sampling, seed=draw + 100 * develop)
        yield x[sample.positive], x[sample.unlabeled], x_test, y_test, sampling


def trial(positive, unlabeled, x_test, y_test, sampling, **options):
    start = time.perf_counter()
    model = pujax.fit(positive, unlabeled, sampling=sampling, **options)
    took, p = time.perf_counter() - start, pujax.predict_proba(model, x_test)
    return {
        "accuracy": round(100 * float(np.mean((p > 0.5) == y_test)), 2),
        "AUC": float(roc_auc_score(y_test, p)),
        "prior": model.prior,
        "blend": " + ".join(member.encoder.kind for member in model.members),
        "steps": " + ".join(
            f"{member.training.history.get('step', np.zeros(1)).max():.0f}" for member in model.members
        ),
        "fit s": took,
    }


def summary(trials, **labels):
    trials = [shown(labels | one) for one in trials]
    accuracies = [one["accuracy"] for one in trials]
    return labels | {
        "accuracy": f"{np.mean(accuracies):.2f}",
        "each draw": ", ".join(map(str, accuracies)),
        **{name: float(np.mean([one[name] for one in trials])) for name in ("AUC", "prior")},
        "first fit s": trials[0]["fit s"],
    }


def pretrained(args):
    for name in args.sets or ("rt", "imdb", "20news", "cifar10"):
        encoder = args.image_encoder if name == "cifar10" else args.text_encoder
        yield summary((trial(*problem, pretrained=encoder) for problem in problems(name, args)), data=name)


def scratch(args):
    for name in args.sets or ("cifar10", "mnist"):
        yield summary((trial(*problem) for problem in problems(name, args)), data=name)


def ablations(args):
    def changed(problem, change):
        recipe = default_recipe(Source(*problem[:2]), None)
        return trial(*problem, recipe=recipe.replace(learners=change(recipe.learners)))

    drawn = list(problems("cifar10", args, develop=True))
    for name in args.sets or ABLATIONS:
        yield summary((changed(problem, ABLATIONS[name]) for problem in drawn), variant=name)


def main():
    parts = {part.__name__: part for part in (pretrained, scratch, ablations)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", help="a folder of local copies; left out, the data sets are downloaded")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--sets", nargs="+", help="only these data sets, or these ablations")
    parser.add_argument("--draws", nargs="+", type=int, default=[0, 1, 2], help="the seeds that draw P")
    parser.add_argument("--subset", nargs=3, type=int, metavar=("TRAIN", "TEST", "LABELLED"), help="counts of rows")
    parser.add_argument("--text-encoder", default="intfloat/e5-small-v2")
    parser.add_argument("--image-encoder", default="facebook/dinov2-small")
    parser.add_argument("--develop", action="store_true")
    args = parser.parse_args()
    for name in args.parts:
        publish(list(parts[name](args)), machine=machine())


if __name__ == "__main__":
    main()
