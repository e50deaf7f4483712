"""Pictures of results. Each function draws on `ax`, or on a new figure, and returns the axes."""

from pujax.plots.cascades import fit_check, kernel, matrix
from pujax.plots.classifiers import score_distributions
from pujax.plots.overviews import overview
from pujax.plots.rates import effect, intensity, uncertainty
from pujax.plots.training import learning_curves

__all__ = [
    "effect",
    "fit_check",
    "intensity",
    "kernel",
    "learning_curves",
    "matrix",
    "overview",
    "score_distributions",
    "uncertainty",
]
