"""Write docs/paper-results.md and its learning curves from the cells that benchmarks/classify/paper.py has finished."""

import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.classify.paper import CELLS, DATASETS, METHODS, cells
from benchmarks.reporting import table

DOCS = Path(__file__).parents[2] / "docs"
MARKER = "<!-- The rest is written by benchmarks/classify/paper_report.py. -->"
PUBLISHED = {  # accuracy and F-score, from the paper's Tables 1, 2 and its wrong-prior table
    "yelp": {
        "agan": (83.3, 83.7),
        "upu": (79.3, 79.7),
        "nnpu": (81.1, 80.7),
        "nnpusb": (81.8, 81.9),
        "pan": (83.6, 83.5),
    },
    "rt": {
        "agan": (58.0, 66.1),
        "upu": (56.5, 50.2),
        "nnpu": (58.6, 62.4),
        "nnpusb": (59.6, 66.6),
        "pan": (64.1, 66.6),
    },
    "imdb": {
        "agan": (70.6, 73.0),
        "upu": (69.9, 70.4),
        "nnpu": (74.6, 76.2),
        "nnpusb": (71.9, 74.2),
        "pan": (78.8, 77.1),
    },
    "20news": {
        "agan": (68.7, 63.5),
        "upu": (53.1, 59.1),
        "nnpu": (78.1, 78.5),
        "nnpusb": (75.6, 75.9),
        "pan": (81.0, 81.1),
    },
    "mnist": {
        "agan": (95.0, 94.7),
        "upu": (94.3, 94.2),
        "nnpu": (95.4, 95.4),
        "nnpusb": (95.6, 95.6),
        "pan": (96.4, 96.5),
        "genpu": (70.4,),
        "pmpu": (95.7,),
    },
    "cifar10": {
        "agan": (83.0, 76.6),
        "upu": (89.0, 86.2),
        "nnpu": (88.8, 86.1),
        "nnpusb": (88.6, 86.6),
        "pan": (89.7, 87.2),
        "genpu": (66.3,),
        "pmpu": (81.3,),
    },
    "mnist/0": {"pan": (99.2, 97.9), "nnpu": (99.2, 97.8), "0.3": (96.3, 91.2)},
    "mnist/02": {"pan": (98.4, 95.6), "nnpu": (98.3, 95.6), "0.4": (88.9, 77.5), "0.5": (81.4, 66.9)},
}
SECTIONS = {
    "table": "Tables 1 and 2",
    "prior": "A wrong prior\n\nThe digits that are positive, then the method. A number is nnPU given that prior.",
    "sweep": "Sweeps over λ and over the share of positives labelled",
    "ablation": "Ablations of PAN",
}


def load(name):
    path = CELLS / f"{name.replace('/', '_')}.json"
    return json.loads(path.read_text()) if path.exists() else None


def pair(values):
    return " / ".join(f"{value:.1f}" for value in values)


def published(name):
    section, *where, last = name.split("/")
    return PUBLISHED.get("/".join(where), {}).get(last, ()) if section in ("table", "prior") else ()


def row(name, result):
    label, paper = " ".join(name.split("/")[1:]), pair(published(name))
    if result is None:
        return {"cell": label, "paper (best test epoch)": paper}
    curves = np.array([result["accuracy"], result["f_score"]])[:, ~np.array(result["diverged"])]
    chosen = np.array(result["chosen"])[~np.array(result["diverged"])] - 1
    return {
        "cell": label,
        "**chosen epoch**": f"**{pair(curves[:, np.arange(len(chosen)), chosen].mean(1))}**",
        "last epoch": pair(curves[..., -1].mean(1)),
        "best test epoch": pair(curves.max(2).mean(1)),
        "paper (best test epoch)": paper,
        "seeds × epochs": f"{curves.shape[1]} × {curves.shape[2]}",
        "device": result.get("device", "cpu").replace("cpu", "CPU"),
    }


def plot():
    figure, axes = plt.subplots(2, 3, figsize=(11, 6), layout="constrained")
    for dataset, ax in zip(DATASETS, axes.flat, strict=True):
        for i, method in enumerate(METHODS):
            if result := load(f"table/{dataset}/{method}"):
                curves = np.array(result["accuracy"])
                epochs = 1 + np.arange(curves.shape[1])
                ax.plot(epochs, curves.mean(0), f"C{i}.-", label=method)
                ax.fill_between(epochs, curves.min(0), curves.max(0), color=f"C{i}", alpha=0.2, linewidth=0)
        ax.set(title=dataset, xlabel="epoch", ylabel="test accuracy, %")
        ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(DOCS / "images/learning-curves.png", dpi=85)


def main():
    page = DOCS / "paper-results.md"
    parts = [page.read_text().split(MARKER)[0] + MARKER]
    for section, title in SECTIONS.items():
        results = {cell.name: load(cell.name) for cell in cells() if cell.name.startswith(section)}
        # The paper's own cells are all shown, and are blank if they have no result.
        shown = [row(name, result) for name, result in results.items() if result or published(name)]
        parts += [f"## {title}", table(shown)]
    page.write_text(
        "\n\n".join([*parts, "## Learning curves", "![Test accuracy by epoch](images/learning-curves.png)\n"])
    )
    plot()


if __name__ == "__main__":
    main()
