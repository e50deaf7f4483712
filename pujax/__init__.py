"""Learning from data in which only the positives were recorded."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pujax import datasets, methods, metrics, nets, objectives, parallel, plots, pmd, prior, training
    from pujax.classify.comparing import compare
    from pujax.classify.fitting import fit
    from pujax.classify.many import fit_many
    from pujax.classify.model import Model, evaluate, predict, predict_proba, predict_unlabeled, scores
    from pujax.classify.reasons import explain, importance
    from pujax.classify.recipe import Recipe
    from pujax.data import Data
    from pujax.intensity import Hawkes, Intensity, fit_hawkes, fit_intensity
    from pujax.reports import report
    from pujax.storage import load, save

__all__ = [
    "Data",
    "Hawkes",
    "Intensity",
    "Model",
    "Recipe",
    "compare",
    "datasets",
    "evaluate",
    "explain",
    "fit",
    "fit_hawkes",
    "fit_intensity",
    "fit_many",
    "importance",
    "load",
    "methods",
    "metrics",
    "nets",
    "objectives",
    "parallel",
    "plots",
    "pmd",
    "predict",
    "predict_proba",
    "predict_unlabeled",
    "prior",
    "report",
    "save",
    "scores",
    "training",
]

_HOMES = {
    "Data": "data",
    "Recipe": "classify.recipe",
    "compare": "classify.comparing",
    "fit": "classify.fitting",
    "fit_many": "classify.many",
    "report": "reports",
    **dict.fromkeys(("explain", "importance"), "classify.reasons"),
    **dict.fromkeys(("load", "save"), "storage"),
    **dict.fromkeys(("Hawkes", "Intensity", "fit_hawkes", "fit_intensity"), "intensity"),
    **dict.fromkeys(("Model", "evaluate", "predict", "predict_proba", "predict_unlabeled", "scores"), "classify.model"),
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without JAX."""
    if name in _HOMES:
        return getattr(importlib.import_module(f"pujax.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"pujax.{name}")
    raise AttributeError(f"module 'pujax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
