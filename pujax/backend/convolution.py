"""Convolution over all axes but the first and last: the platform's own, or on a CPU patches and a product.

XLA's own convolution is tens of times slower inside a loop on a CPU, and `vmap` turns it into a grouped one.
"""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.ad_checkpoint import checkpoint_name

from pujax.backend.precision import under_policy
from pujax.backend.products import product

_PIXELS_AT_A_TIME = 4096  # on a CPU: the patches of this many stay in a core's cache


def convolve(x: Array, kernel: Array, size: int, stride: int) -> Array:
    """Unpadded. `kernel` has a row for each place in the window and each channel, and a column for each output."""
    if min(x.shape[1:-1]) < size:
        raise ValueError(f"rows of shape {x.shape[1:]} are too small for a convolution of size {size}")
    if size == 1:  # a plain product on any device
        return _by_patches(x, kernel, size, stride)
    forms = (partial(form, size=size, stride=stride) for form in (_by_patches, _native))
    return jax.lax.platform_dependent(x, kernel, cpu=next(forms), default=next(forms))


def general(x: Array, kernel: Array, strides: Sequence[int], padding: Any, **options: Any) -> Array:
    """`lax.conv_general_dilated` as `nn.Conv` calls it: with channels last, and every dilation given."""
    *window, _, outputs = kernel.shape
    groups, dilation = options["feature_group_count"], options["rhs_dilation"]

    def by_patches(x: Array, kernel: Array) -> Array:
        reach = [(size - 1) * gap + 1 for size, gap in zip(window, dilation, strict=True)]
        pads = jax.lax.padtype_to_pads(x.shape[1:-1], reach, strides, padding) if isinstance(padding, str) else padding
        edges = [(low, high, gap - 1) for (low, high), gap in zip(pads, options["lhs_dilation"], strict=True)]
        views = _views(jax.lax.pad(x, x.dtype.type(0), [(0, 0, 0), *edges, (0, 0, 0)]), window, strides, dilation)
        shape = views[0].shape[:-1]
        if groups == 1:
            patches = jnp.concatenate(views, -1)
            return product(patches.reshape(-1, patches.shape[-1]), kernel.reshape(-1, outputs)).reshape(*shape, -1)
        # Each group's product is tiny, so a sum over the window, which fuses into one loop, beats building patches.
        weights = kernel.reshape(len(views), -1, groups, outputs // groups).swapaxes(1, 2)
        terms = (
            (view.reshape(*shape, groups, -1, 1) * part).sum(-2) for view, part in zip(views, weights, strict=True)
        )
        return sum(terms, jnp.zeros((), x.dtype)).reshape(*shape, -1)

    native = partial(jax.lax.conv_general_dilated, window_strides=strides, padding=padding, **options)
    return jax.lax.platform_dependent(x, kernel, cpu=by_patches, default=partial(under_policy, native))


def in_slices(layers: Callable[[Array], Array], images: Array) -> Array:
    """`layers(images)`, for a pure function that treats each image alone.

    A CPU takes a few images at a time, and rebuilds their patches for the gradient, so that they stay in its cache.
    """
    count, size = len(images), max(1, _PIXELS_AT_A_TIME // (images.shape[1] * images.shape[2]))
    if count <= size:
        return layers(images)

    def sliced(images: Array) -> Array:
        policy = jax.checkpoint_policies.save_only_these_names("narrow")
        slices = jnp.resize(images, (-(-count // size), size, *images.shape[1:]))
        out = jax.lax.map(jax.checkpoint(layers, prevent_cse=False, policy=policy), slices)
        return out.reshape(-1, *out.shape[2:])[:count]

    return jax.lax.platform_dependent(images, cpu=sliced, default=layers)


def _native(x: Array, kernel: Array, size: int, stride: int) -> Array:
    axes = "DHW"[5 - x.ndim :]
    routine = partial(
        jax.lax.conv_general_dilated,
        window_strides=[stride] * len(axes),
        padding="VALID",
        dimension_numbers=(f"N{axes}C", f"{axes}IO", f"N{axes}C"),
    )
    return under_policy(routine, x, kernel.reshape(*[size] * len(axes), x.shape[-1], -1))


def _by_patches(x: Array, kernel: Array, size: int, stride: int) -> Array:
    axes = x.ndim - 2
    patches = jnp.concatenate(_views(x, [size] * axes, [stride] * axes, [1] * axes), -1)
    out = product(patches.reshape(-1, patches.shape[-1]), kernel)
    if kernel.shape[1] < kernel.shape[0]:  # then it is cheap to store and dear to compute, so `in_slices` keeps it
        out = checkpoint_name(out, "narrow")
    return out.reshape(*patches.shape[:-1], -1)


def _views(x: Array, window: Sequence[int], strides: Sequence[int], dilation: Sequence[int]) -> list[Array]:
    """For each place in the window, the inputs that it meets."""
    places = [range(0, size * gap, gap) for size, gap in zip(window, dilation, strict=True)]
    spans = [length - along[-1] for length, along in zip(x.shape[1:-1], places, strict=True)]

    def shifted(offsets: tuple[int, ...]) -> Array:
        ends = [offset + span for offset, span in zip(offsets, spans, strict=True)]
        return jax.lax.slice(x, (0, *offsets, 0), (len(x), *ends, x.shape[-1]), (1, *strides, 1))

    return [shifted(offsets) for offsets in itertools.product(*places)]
