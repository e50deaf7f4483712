"""Checks of users' options, made on the host before anything compiles."""

import importlib
from collections.abc import Collection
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


def seed(key: Any) -> list[int]:
    """A seed for NumPy from an int or a JAX key."""
    if isinstance(key, Integral) and not isinstance(key, bool):
        return [0, int(key) % 2**32]
    return jax.random.key_data(random_key(key)).tolist()


def choice(name: str, value: Any, options: Collection[str]) -> None:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {list(options)}, not {value!r}")


def extra(module: str, name: str) -> Any:
    """Import a module that one of pujax's extras provides."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        advice = f'in a clone of pujax, run: pip install ".[{name}]"'
        raise ModuleNotFoundError(f"this needs {error.name}, from the {name} extra; {advice}") from error
