"""Nets for images."""

import flax.linen as nn
from jax import Array

from pujax.backend import convolution
from pujax.nets.dense import MLP
from pujax.nets.layers import Conv


class ConvNet(nn.Module):
    """The paper's all-convolutional CIFAR net, for images shaped (height, width) or (height, width, channels).

    The default head is that of the authors' code. The paper's text has `head=(1000, 1000)`.
    """

    head: tuple[int, ...] = (1000,)
    dropout: float = 0.0

    @nn.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        if len(x.shape) not in (3, 4):
            raise ValueError(f"ConvNet needs images shaped (n, height, width[, channels]), not {x.shape}")
        x = x.reshape(*x.shape[:3], -1) * 4 - 2  # centres pixels that come in [0, 1]

        layers, channels = [], x.shape[-1]
        for features, size, stride in ((96, 3, 1), (96, 3, 2), (192, 1, 1), (10, 1, 1)):
            layers.append(Conv(features, size, stride).layer(2, channels))
            channels = features

        def convolve(x: Array) -> Array:
            for layer in layers:
                x = nn.relu(layer(x))
            return x

        x = convolution.in_slices(convolve, x)
        return MLP(self.head, batch_norm=True, dropout=self.dropout, input_dropout=self.dropout)(x, train)
