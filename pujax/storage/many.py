"""The records of the scorers that `fit_many` makes."""

from pujax.storage.schema import entry

ENTRIES = (
    entry("shared-net", "classify.many.net.SharedNetScorer", "first first_bias second second_bias output output_bias"),
    entry("shared-forest", "classify.many.forest.SharedForestScorer", "columns cuts values"),
)
