"""Rows that belong together: copies, near copies, and rows that share an identifier.

If such rows fall on both sides of a fold, a learner is rewarded for remembering them. The labelled rows then look
unlike any others, and nothing seems to be hidden.
"""

from pujax.classify.grouping.finding import Grouping, by_cells, by_encoding

__all__ = ["Grouping", "by_cells", "by_encoding"]
