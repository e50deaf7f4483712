"""Pseudo mirror descent (Yang, Wang, Kiyavash and He, NeurIPS 2019): learning functions that must stay positive.

A function is an array of its values at quadrature points, shaped (n, d), whose `weights` turn sums into integrals.
Everything here is pure, and works under `jit`, `scan` and `vmap`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import xlogy
from jax.typing import ArrayLike

Kernel = Callable[[Array, Array], Array]  # of two points, each shaped (d,)


class Mirror(NamedTuple):
    """A potential Φ, taken pointwise, with the map ∇Φ to the dual space, in which steps are taken, and back."""

    potential: Callable[[Array], Array]
    to_dual: Callable[[Array], Array]
    from_dual: Callable[[Array], Array]


EUCLIDEAN = Mirror(lambda x: x**2 / 2, lambda x: x, lambda w: w)
ENTROPY = Mirror(lambda x: xlogy(x, x) - x, jnp.log, jnp.exp)


def simplex(weights: ArrayLike = 1.0) -> Mirror:
    """Entropy, for functions whose integral along the last axis is 1: densities, and ensemble weights."""
    return ENTROPY._replace(from_dual=lambda w: jax.nn.softmax(w + jnp.log(weights)) / weights)


def bregman(x: Array, y: Array, mirror: Mirror = ENTROPY, weights: ArrayLike = 1.0) -> Array:
    """Φ(x) − Φ(y) − ⟨∇Φ(y), x − y⟩. For entropy that is ⟨x, log x − log y⟩ − ∫x + ∫y."""
    tangent = jnp.where(x == y, 0, mirror.to_dual(y) * (x - y))
    return jnp.sum(weights * (mirror.potential(x) - mirror.potential(y) - tangent))


def mirror_step(x: Array, gradient: Array, step_size: ArrayLike, mirror: Mirror = ENTROPY) -> Array:
    """The z that minimises step_size·⟨gradient, z⟩ + bregman(z, x)."""
    return mirror.from_dual(mirror.to_dual(x) - step_size * gradient)


def exponentiated_step(x: Array, gradient: Array, step_size: ArrayLike) -> Array:
    """x·exp(−step_size·gradient): the mirror step under entropy, which keeps x positive."""
    return x * jnp.exp(-gradient * step_size)


def descend(
    x: Array,
    pseudo_gradient: Callable[[Array, Any], Array],
    step_size: ArrayLike | Callable[[Array], ArrayLike],
    inputs: Any,
    *,
    mirror: Mirror = ENTROPY,
    momentum: ArrayLike = 0.0,
    record: Callable[[Array], Any] = lambda x: None,
) -> tuple[Array, Any]:
    """Mirror descent from `x`. Returns the last iterate, and `record` of every iterate, stacked.

    Args:
        pseudo_gradient: from the iterate and one entry of `inputs`, a direction that on average makes an acute
            angle with the gradient.
        step_size: a number, or a schedule of the step's number from 0, such as optax's.
        inputs: a number of steps, or a pytree to scan, such as keys or a stream of realisations.
        momentum: Nesterov's, in the dual space.

    >>> target = jnp.array([1.0, 4.0])
    >>> x, _ = descend(jnp.ones(2), lambda x, _: x - target, 0.2, 100)
    >>> x.round(3).tolist()
    [1.0, 4.0]
    """

    def step(carry: tuple[Array, Array, Array], item: Any) -> tuple[tuple[Array, Array, Array], Any]:
        dual, velocity, k = carry
        gradient = pseudo_gradient(mirror.from_dual(dual + momentum * velocity), item)
        velocity = momentum * velocity - (step_size(k) if callable(step_size) else step_size) * gradient
        return (dual + velocity, velocity, k + 1), record(mirror.from_dual(dual + velocity))

    dual = mirror.to_dual(x)
    items = jnp.arange(inputs) if isinstance(inputs, int) else inputs
    (dual, _, _), records = jax.lax.scan(step, (dual, jnp.zeros_like(dual), jnp.int32(0)), items)
    return mirror.from_dual(dual), records


def gaussian(width: ArrayLike) -> Kernel:
    """exp(−r²/2), r being the distance in widths. `width` may differ by axis."""
    return lambda s, t: jnp.exp(-jnp.sum(((s - t) / width) ** 2) / 2)


def matern(width: ArrayLike, nu: float = 1.5) -> Kernel:
    """The Matérn kernel of smoothness ½, 1½ or 2½."""
    if nu not in (0.5, 1.5, 2.5):
        raise ValueError(f"nu must be 0.5, 1.5 or 2.5, not {nu!r}")

    def kernel(s: Array, t: Array) -> Array:
        r = jnp.sqrt(2 * nu) * jnp.linalg.norm((s - t) / width)
        return (1 + (nu > 1) * r + (nu > 2) * r**2 / 3) * jnp.exp(-r)

    return kernel


def sobolev(origin: ArrayLike = 0.0) -> Kernel:
    """1 + min(s, t), from `origin` and multiplied over the axes. In one dimension its norm is f(0)² + ∫f′²."""
    return lambda s, t: jnp.prod(1 + jnp.minimum(s, t) - origin)


def gram(kernel: Kernel, a: Array, b: Array) -> Array:
    """K(aᵢ, bⱼ), for points shaped (n,) or (n, d)."""
    return jax.vmap(jax.vmap(kernel, (None, 0)), (0, None))(*(jnp.reshape(p, (len(p), -1)) for p in (a, b)))


def embed(kernel: Kernel, points: Array, gradient: Array, weights: ArrayLike, at: Array | None = None) -> Array:
    """∫K(s, ·)·gradient(s) ds, at `points` or `at`. With a positive definite K it is a pseudo-gradient."""
    return jnp.matmul(gram(kernel, points if at is None else at, points), (gradient.T * weights).T, precision="highest")


def thin(key: Array, x: Array, weights: ArrayLike, capacity: int) -> tuple[Array, Array]:
    """A Poisson process of intensity x on the quadrature points, by thinning one of constant rate.

    Returns `capacity` indices of points and how much each counts: 1 if kept and 0 if not. Should more be proposed
    than there is room for, the kept ones count for more, so that sums stay unbiased.
    """
    count_key, place_key, keep_key = jax.random.split(key, 3)
    mass = x * weights
    proposed = jax.random.poisson(count_key, mass.max() * mass.size)
    index = jax.random.randint(place_key, (capacity,), 0, mass.size)
    kept = (jnp.arange(capacity) < proposed) & (jax.random.uniform(keep_key, (capacity,)) * mass.max() < mass[index])
    return index, kept * jnp.maximum(proposed / capacity, 1)


def poisson_gradient(
    key: Array,
    x: Array,
    events: Array,
    *,
    kernel: Kernel,
    points: Array,
    weights: ArrayLike,
    mask: ArrayLike = 1.0,
    capacity: int = 256,
) -> Array:
    """Σⱼ K(τⱼ, ·) − Σᵢ K(τᵢ, ·), for τⱼ drawn from x and one observed realisation τᵢ.

    Pad realisations to one length, with `mask` 0 at the padding, to scan over a stream of them.
    """
    index, kept = thin(key, x, weights, capacity)
    drawn = embed(kernel, jnp.asarray(points)[index], kept, 1.0, at=points)
    return drawn - embed(kernel, events, jnp.ones(len(events)), mask, at=points)


def expected_poisson_gradient(x: Array, truth: Array, *, kernel: Kernel, points: Array, weights: ArrayLike) -> Array:
    """K(x − x*): the mean of `poisson_gradient` when the events have intensity `truth`."""
    return embed(kernel, points, x - truth, weights)


def poisson_loss(x: Array, truth: Array, weights: ArrayLike) -> Array:
    """∫x − x* log x, which is least at x = x*."""
    return jnp.sum(weights * (x - xlogy(truth, x)))
