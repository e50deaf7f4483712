"""Many positive sets over one pool. Each learner fits all the sets at once, and each set gets a model of its own."""

from pujax.classify.many.fitting import FEWEST_ROWS, fit_many

__all__ = ["FEWEST_ROWS", "fit_many"]
