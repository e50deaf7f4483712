"""The labelling model in which every positive had the same chance of being labelled."""

from dataclasses import dataclass

from pujax.classify.labeling.likelihood import Scores
from pujax.classify.labeling.summary import Calibration, calibrate
from pujax.prior import population_mean
from pujax.training import Review

_FIRST_ALPHA = 0.1  # of U is taken to be positive until there are scores: too low does less harm than too high


@dataclass(frozen=True)
class AtRandom:
    """P is a random sample of the positives. See `likelihood` for the equation.

    Attributes:
        unmistakable: whether to assume that some positives are beyond doubt. A text or an image shows its class, so
            some are. A row of a table may show only a risk, so there it holds only as far as the scores are strong.
    """

    unmistakable: bool = True

    def first_prior(self, labeled_share: float) -> float:
        return population_mean(1.0, _FIRST_ALPHA, labeled_share)

    def review(self, scores: Scores, labeled_share: float) -> Review:
        """Judge an epoch by its likelihood. The prior is left free: a given one would hide early progress."""
        fit = calibrate(scores)  # as if unmistakable, since early scores are weak whatever the rows
        estimate, cautious = (population_mean(1.0, alpha, labeled_share) for alpha in (fit.alpha, fit.lower_quartile))
        record = {"log_likelihood": fit.log_likelihood, "prior": estimate}
        # A log-likelihood ratio's variance grows in proportion to its mean.
        return Review(fit.log_likelihood, abs(fit.log_likelihood) ** 0.5, 0.0, record, cautious)

    def calibrate(self, scores: Scores, alpha: float | None = None) -> Calibration:
        """The curve, and α, the fraction of U that is positive, unless that is given."""
        return calibrate(scores, alpha, self.unmistakable)
