"""Pictures of results. Each function draws on `ax`, or on a new figure, and returns the axes."""

from pujax.plots.cascades import fit_check, kernel, matrix
from pujax.plots.classifiers import finds, importances, reasons, score_distributions
from pujax.plots.overviews import overview
from pujax.plots.rates import effect, intensity, uncertainty
from pujax.plots.training import learning_curves

__all__ = [
    "effect",
    "finds",
    "fit_check",
    "importances",
    "intensity",
    "kernel",
    "learning_curves",
    "matrix",
    "overview",
    "reasons",
    "score_distributions",
    "uncertainty",
]
