"""Why a row got its score: parts of the log-odds, by the user's own columns and words."""

from pujax.classify.reasons.explainer import Explainer, explain, importance
from pujax.classify.reasons.wording import top_reasons

__all__ = ["Explainer", "explain", "importance", "top_reasons"]
