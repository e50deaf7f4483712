"""Layers that use the backend's quick products and random bits."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from pujax.backend import convolution
from pujax.backend.bits import random_words
from pujax.backend.products import product
from pujax.backend.sparse import SparseRows


class Dropout(nn.Module):
    """`nn.Dropout`, with cheaper random bits."""

    rate: float

    @nn.compact
    def __call__(self, x: Array, train: bool) -> Array:
        if not train or self.rate == 0:
            return x
        words = random_words(self.make_rng("dropout"), x.shape)
        return jnp.where(words >= jnp.uint32(self.rate * 2**32), x / (1 - self.rate), 0)


def _kernel(module: nn.Module, inputs: int, outputs: int) -> Array:
    """LeCun's initial variance, drawn uniformly: a truncated normal takes far longer to compile."""
    return module.param("kernel", nn.initializers.lecun_uniform(), (inputs, outputs), jnp.float32)


def _bias(module: nn.Module, outputs: int) -> Array:
    return module.param("bias", nn.initializers.zeros, (outputs,), jnp.float32)


class Dense(nn.Module):
    """`nn.Dense` that also takes sparse rows."""

    features: int
    use_bias: bool = True

    @nn.compact
    def __call__(self, x: Array | SparseRows) -> Array:
        out = product(x, _kernel(self, x.shape[-1], self.features))
        return out + _bias(self, self.features) if self.use_bias else out


class Conv(nn.Module):
    """An unpadded convolution over all axes but the first and last. It is fast inside a loop on any device."""

    features: int
    size: int
    stride: int = 1

    def __call__(self, x: Array) -> Array:
        return self.layer(x.ndim - 2, x.shape[-1])(x)

    @nn.compact
    def layer(self, axes: int, channels: int) -> Callable[[Array], Array]:
        """The convolution as a pure function, which may be called inside JAX's own control flow."""
        kernel, bias = _Weights(name="Dense_0")(self.size**axes * channels, self.features)
        return lambda x: convolution.convolve(x, kernel, self.size, self.stride) + bias


def quick_convolutions() -> AbstractContextManager[None]:
    """Within this, each `nn.Conv` that has no routine of its own uses the backend's."""

    def intercept(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        if isinstance(context.module, nn.Conv) and context.module.conv_general_dilated is None:
            object.__setattr__(context.module, "conv_general_dilated", convolution.general)
        return call(*args, **kwargs)

    return nn.intercept_methods(intercept)


class _Weights(nn.Module):
    """A `Dense` layer's kernel and bias, unapplied."""

    @nn.compact
    def __call__(self, inputs: int, outputs: int) -> tuple[Array, Array]:
        return _kernel(self, inputs, outputs), _bias(self, outputs)
