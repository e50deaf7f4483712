"""Networks that map a batch of rows to one logit each.

Any linen module of that shape can stand in for them. If its `__call__` has a `train`, `training` or
`deterministic` argument, it is told whether it is training.
"""

from pujax.nets.dense import MLP, WIDE, AutoMLP
from pujax.nets.images import ConvNet, PhotoNet
from pujax.nets.layers import Conv, Dense, Dropout
from pujax.nets.tables import TableNet
from pujax.nets.text import TextCNN

__all__ = ["MLP", "WIDE", "AutoMLP", "Conv", "ConvNet", "Dense", "Dropout", "PhotoNet", "TableNet", "TextCNN"]
