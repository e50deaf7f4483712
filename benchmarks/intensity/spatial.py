"""Covariates beside spatstat and mgcv, and a relative risk. Needs Rscript, with spatstat.model and mgcv.

    python -m benchmarks.intensity.spatial --data FOLDER [--figure FILE]

Held-out likelihood is by spatial blocks, about 32 of them in five folds. Every model is scored on the covariates'
pixels, taken two by two.
"""

import argparse
import hashlib
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

import pujax
from pujax.intensity.rasters import filled

from benchmarks.intensity.mgcv import CACHE
from benchmarks.reporting import publish

SETS = {  # covariates, and blocks along x and y
    "bei": (["elev", "grad"], (8, 4)),
    "gorillas": (["elevation", "waterdist", "slopeangle", "vegetation", "heat"], (7, 6)),
}
INCINERATOR = (354.5, 413.6)


def pattern(folder, name):
    return pd.read_parquet(folder / f"{name}_points.parquet"), shapely.Polygon(
        pd.read_csv(folder / f"{name}_window.csv")[["x", "y"]]
    )


def fold_of(points, window, blocks):
    lo, hi = np.reshape(window.bounds, (2, 2))
    column, row = np.minimum((np.asarray(points) - lo) / (hi - lo) * blocks, np.subtract(blocks, 1)).astype(int).T
    return (column + 2 * row) % 5


def pixel_table(events, window, rasters, blocks):
    """A row for each square of four pixels that reaches into the window. Every model sees the same covariates."""
    x, y = (next(iter(rasters.values()))[axis] for axis in "xy")
    edges = [np.arange(c[0] - (c[1] - c[0]) / 2, c[-1] + 2 * (c[1] - c[0]), 2 * (c[1] - c[0])) for c in (x, y)]
    boxes = shapely.box(edges[0][:-1], edges[1][:-1, None], edges[0][1:], edges[1][1:, None])
    pieces, coarse = shapely.intersection(boxes, window), {}
    centres = [(e[1:] + e[:-1]) / 2 for e in edges]
    for name, raster in rasters.items():
        values = filled(raster["values"])[0]
        values = np.pad(values, (0, 3), "edge")[: 2 * boxes.shape[0], : 2 * boxes.shape[1]]
        squares = values.reshape(boxes.shape[0], 2, -1, 2)
        coarse[name] = raster["levels"][values[::2, ::2].astype(int)] if "levels" in raster else squares.mean((1, 3))
    counts = np.histogram2d(events.y, events.x, edges[::-1])[0]
    inside = shapely.area(pieces) > 0
    table = pd.DataFrame(shapely.get_coordinates(shapely.point_on_surface(pieces[inside])), columns=["x", "y"])
    table = table.assign(area=shapely.area(pieces[inside]), count=counts[inside], fold=fold_of(table, window, blocks))
    folds = np.full(boxes.shape, -1)
    folds[inside] = table.fold

    def fold_at(points):
        column, row = (
            np.searchsorted(e, p).clip(1, len(e) - 1) - 1 for e, p in zip(edges, np.asarray(points).T, strict=True)
        )
        return folds[row, column]

    table = table.assign(**{name: values[inside] for name, values in coarse.items()})
    return table, {name: (*centres, values) for name, values in coarse.items()}, fold_at


def peers(name, table):
    """The folder of R's results, which are worked out once."""
    text, script = table.to_csv(index=False), Path(__file__).with_name("spatstat.R")
    folder = CACHE / hashlib.sha1(text.encode() + script.read_bytes()).hexdigest()
    if not (folder / "scores.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "pixels.csv").write_text(text)
        subprocess.run(["Rscript", script, folder, name], check=True)
    return folder


def compare(folder, name):
    (events, window), (names, blocks) = pattern(folder, name), SETS[name]
    events, rasters = events[["x", "y"]], {one: dict(np.load(folder / f"{name}_{one}.npz")) for one in names}
    table, coarse, fold_at = pixel_table(events, window, rasters, blocks)
    results = peers(name, table)
    if name == "bei":
        theirs = pd.read_csv(results / "effects.csv", index_col=0)
        plain, joint = (
            pujax.fit_intensity(events, window, covariates=rasters, smooth=s).effects for s in (False, True)
        )
        rows = {"smooth=False": plain.estimate, "ppm": theirs.ppm, "se": plain.se, "kppm's se": theirs.kppm_se}
        print(pd.DataFrame(rows | {"with a trend": joint.estimate, "its se": joint.se}).to_string())
    scores = dict(pd.read_csv(results / "scores.csv").sum())
    for label, curved in ("pujax", []), ("pujax, curved", [one for one in names if "levels" not in rasters[one]]):
        scores[label] = 0
        for fold, held in table.groupby("fold"):
            training = events[fold_at(events) != fold]
            rate = pujax.fit_intensity(
                training, window, lambda p, k=fold: fold_at(p) != k, covariates=coarse, curved=curved
            )
            rates = rate(held[["x", "y"]])
            scores[label] += held["count"] @ np.log(rates) - held.area @ rates
    return {"set": name, **{label: f"{score / len(events):.3f}" for label, score in scores.items()}}


def chorley(folder, path):
    table, window = pattern(folder, "chorley")
    rates = pujax.fit_intensity(table[["x", "y"]], window, by=table.iloc[:, 2])
    risk, overall = rates.ratio("larynx", "lung"), rates["larynx"].integral() / rates["lung"].integral()
    print("risk at the incinerator, over the mean:", np.ravel([risk(INCINERATOR), *risk.band(INCINERATOR)]) / overall)
    figure = pujax.plots.overview(rates, table[["x", "y"]].add_suffix(" (km)"), versus="lung")
    figure.axes[-1].plot(*INCINERATOR, "k+", markersize=10)
    figure.savefig(path, dpi=70)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of spatstat's patterns")
    parser.add_argument("--figure", default=Path(__file__).parents[2] / "docs/images/chorley.png")
    args = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    chorley(args.data, args.figure)
    publish([compare(args.data, name) for name in SETS])


if __name__ == "__main__":
    main()
