"""Nets for images."""

import flax.linen as nn
from jax import Array

from pujax.backend import convolution
from pujax.nets.dense import MLP
from pujax.nets.layers import Conv, Dense


class PhotoNet(nn.Module):
    """The default net for photographs, which is small enough for a CPU: convolutions, then the mean over the image.

    Each convolution halves the image's sides, so three need at least 16 pixels.
    """

    channels: tuple[int, ...] = (24, 48, 64)

    @nn.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        x = _centred(self, x)
        for depth, features in enumerate(self.channels):
            x = Conv(features, size=3 if depth else 4, stride=2)(x)
            x = nn.relu(nn.BatchNorm(use_running_average=not train, momentum=0.9)(x))
        return Dense(1)(x.mean((1, 2)))[:, 0]


class ConvNet(nn.Module):
    """The paper's all-convolutional CIFAR net, for images shaped (height, width) or (height, width, channels).

    The default head is that of the authors' code. The paper's text has `head=(1000, 1000)`.
    """

    head: tuple[int, ...] = (1000,)
    dropout: float = 0.0

    @nn.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        x = _centred(self, x)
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


def _centred(net: nn.Module, x: Array) -> Array:
    """Pixels that come in [0, 1], with an axis of channels."""
    if len(x.shape) not in (3, 4):
        raise ValueError(f"{type(net).__name__} needs images shaped (n, height, width[, channels]), not {x.shape}")
    return x.reshape(*x.shape[:3], -1) * 4 - 2
