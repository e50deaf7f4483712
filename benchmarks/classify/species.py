"""The NCEAS species benchmark (Elith et al. 2020): presence-only records, tested on independent surveys.

    python -m benchmarks.classify.species FOLDER [--regions AWT NZ SWI] [--maxent-every 1] [--ablations net forest]

FOLDER holds the tables of the R package disdat as Parquet files, such as AWTtrain_po.parquet. MaxEnt needs elapid,
and python-glmnet for the solver that elapid recommends.
Each method runs in a new process. Its time is that process's CPU seconds, with imports, compiling and prediction.
"""

import argparse
import contextlib
import time
import warnings
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.reporting import in_new_process, machine, publish, shown

REGIONS = ["AWT", "CAN", "NSW", "NZ", "SA", "SWI"]
CATEGORIES = {"CAN": ["ontveg"], "NSW": ["vegsys"], "NZ": ["age", "toxicats"], "SWI": ["calc"]}
FEWEST_PRESENCES = 5
BACKGROUNDS = ["random sites", "random and recorded sites", "recorded sites"]


class Region(NamedTuple):
    presences: dict  # each species' sites
    random: pd.DataFrame
    surveys: dict  # each species' sites, and whether it was found at each
    categories: list


def read(folder, name):
    records, categories = pd.read_parquet(folder / f"{name}train_po.parquet"), CATEGORIES.get(name, [])

    def sites(table):
        return table[records.columns[6:]].astype(dict.fromkeys(categories, int))

    presences = {species: sites(own) for species, own in records.groupby("spid") if len(own) >= FEWEST_PRESENCES}
    surveys = {}
    for path in sorted(folder.glob(f"{name}test_env*.parquet")):
        x, found = sites(pd.read_parquet(path)), pd.read_parquet(path.with_name(path.name.replace("_env", "_pa")))
        surveys |= {species: (x, found[species].to_numpy() > 0) for species in presences if species in found}
    return Region(presences, sites(pd.read_parquet(folder / f"{name}train_bg.parquet")), surveys, categories)


def auc(found, scores):
    ranks, count = pd.Series(scores).rank().to_numpy(), found.sum()
    return (ranks[found].mean() - (count + 1) / 2) / (len(found) - count)


def by_pujax(region, background, key=0, variant=None):
    import pujax
    from pujax.classify.many import fitting

    def typed(x):
        return x.astype(dict.fromkeys(region.categories, "category"))

    unlabeled = None if background == "recorded sites" else typed(region.random)
    sampling = "case-control" if background == "random sites" else "single"
    sets, kept = {species: typed(x) for species, x in region.presences.items()}, {"net": 0, "forest": 1}.get(variant)
    learners = mock.patch.object(fitting, "DENSE_LEARNERS", fitting.DENSE_LEARNERS[kept:][:1])
    with contextlib.nullcontext() if kept is None else learners:
        models = pujax.fit_many(sets, unlabeled, sampling=sampling, key=key)
    for species, (x, found) in region.surveys.items():
        model = models[species]
        called = {"recall": pujax.predict(model, sets[species]).mean()}
        yield {"species": species, "auc": auc(found, pujax.scores(model, typed(x))[0]), **called}


def by_maxent(region, background, every):
    from elapid import MaxentModel

    others = region.random if background == "random sites" else pd.concat(region.presences.values()).drop_duplicates()
    for species in list(region.presences)[every // 2 :: every]:
        start, own, (x, found) = time.process_time(), region.presences[species], region.surveys[species]
        rows, labels = pd.concat([own, others], ignore_index=True), np.repeat([1, 0], [len(own), len(others)])
        model = MaxentModel(n_cpus=1)
        model.fit(rows.to_numpy(float), labels, categorical=[list(rows).index(c) for c in region.categories] or None)
        scores = model.predict(x.to_numpy(float))
        yield {"species": species, "auc": auc(found, scores), "seconds": time.process_time() - start}


def run(method, folder, names, *options):
    """A row for each species, and the CPU seconds of the whole process."""
    warnings.simplefilter("ignore")
    rows = [{"region": name, **row} for name in names for row in method(read(folder, name), *options)]
    return pd.DataFrame(rows).set_index("species"), time.process_time()


def line(background, method, results, seconds):
    means = results.groupby("region").auc.mean().to_dict() | {"mean": results.auc.mean()}
    figures = {name: f"{mean:.4f}" if name == "mean" else f"{mean:.3f}" for name, mean in means.items()}
    recall = {"presences called": f"{results.recall.mean():.2f}"} if "recall" in results else {}
    return shown({"background": background, "method": method, "species": len(results), **figures, **recall, **seconds})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--regions", nargs="+", default=REGIONS, choices=REGIONS)
    parser.add_argument("--backgrounds", nargs="+", default=BACKGROUNDS, choices=BACKGROUNDS)
    parser.add_argument("--maxent-every", type=int, default=1, help="fit every nth species of a region; 0 for none")
    parser.add_argument("--ablations", nargs="*", default=[], choices=["net", "forest"])
    parser.add_argument("--key", type=int, default=0)
    parser.add_argument("--out", type=Path)
    args, rows = parser.parse_args(), []
    for background in args.backgrounds:
        common = args.folder, args.regions, background
        ours, seconds = in_new_process(run, by_pujax, *common, args.key)
        rows.append(line(background, "pujax", ours, {"CPU s": seconds}))
        for variant in args.ablations:
            results, seconds = in_new_process(run, by_pujax, *common, args.key, variant)
            rows.append(line(background, f"pujax, {variant} alone", results, {"CPU s": seconds}))
        if args.maxent_every and background != "random and recorded sites":
            peer, seconds = in_new_process(run, by_maxent, *common, args.maxent_every)
            for_the_rest = peer.seconds.mean() * (len(ours) - len(peer))
            rows.append(line(background, "MaxEnt", peer, {"CPU s": seconds, "CPU s, scaled": seconds + for_the_rest}))
            if len(peer) < len(ours):
                rows.append(line(background, "pujax, same species", ours.loc[peer.index], {}))
    publish(rows, args.out, machine=machine(*["elapid"][: args.maxent_every]))


if __name__ == "__main__":
    main()
