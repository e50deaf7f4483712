"""Pictures of results. Each function draws on `ax`, or on a new figure, and returns the axes."""

from pujax.plots.classifiers import score_distributions
from pujax.plots.rates import effect, intensity, overview
from pujax.plots.training import learning_curves

__all__ = ["effect", "intensity", "learning_curves", "overview", "score_distributions"]
