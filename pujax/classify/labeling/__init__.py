"""How positives came to be known. The labelling model owns the likelihood, the prior and the hidden chances."""

from pujax.classify.labeling.at_random import AtRandom
from pujax.classify.labeling.likelihood import Scores
from pujax.classify.labeling.observed import Observed
from pujax.classify.labeling.prevalence import Prevalence

__all__ = ["AtRandom", "Observed", "Prevalence", "Scores"]
