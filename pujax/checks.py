"""Checks of users' options, made on the host before anything compiles."""

from numbers import Integral, Real
from typing import Any

import jax
from jax import Array


def count(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}, not {value!r}")
    return int(value)


def share(name: str, value: Any) -> float:
    number = value.item() if getattr(value, "shape", None) == () else value
    if not isinstance(number, Real) or not 0 < float(number) < 1:
        raise ValueError(f"{name} must be a number strictly between 0 and 1, not {value!r}")
    return float(number)


def random_key(key: Any) -> Array:
    """A typed JAX key from an int, a typed key or a raw one."""
    if isinstance(key, Integral) and not isinstance(key, bool):
        return jax.random.key(int(key))
    if isinstance(key, Array) and key.shape == () and jax.dtypes.issubdtype(key.dtype, jax.dtypes.prng_key):
        return key
    if getattr(key, "shape", None) == (2,) and key.dtype == "uint32":
        return jax.random.wrap_key_data(key)
    raise ValueError(f"key must be an int or one JAX key, not {key!r}")
