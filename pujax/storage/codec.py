"""Between results and trees of plain data.

In a tree, a list is a tuple, and an object is one of: {"array": number}, {"dict": items}, {"tag", "fields"} for a
record of the schema, or {"own": role, "name"} for a net or a method whose code is the user's. Loading builds only the
schema's types, so it runs no code from the file.
"""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from pujax.methods import Method
from pujax.storage import features, hawkes, many, models, rates

ENTRIES = (*models.ENTRIES, *features.ENTRIES, *rates.ENTRIES, *hawkes.ENTRIES, *many.ENTRIES)
_BY_TAG = {entry.tag: entry for entry in ENTRIES}
_TAGS = {f"pujax.{entry.home}": entry.tag for entry in ENTRIES}


class OwnPartNeeded(Exception):
    """The file is sound, but refers to code that it does not hold."""


def tag_of(value: Any) -> str | None:
    """A subclass has none, because it may compute something else."""
    return _TAGS.get(f"{type(value).__module__}.{type(value).__qualname__}")


def encode(value: Any, arrays: list[np.ndarray], place: str = "result") -> Any:
    """The tree of `value`, whose arrays are added to `arrays`. What could not be loaded is refused, by its `place`."""
    kind = type(value)
    if tag := tag_of(value):
        names = _BY_TAG[tag].fields
        return {
            "tag": tag,
            "fields": {name: encode(getattr(value, names[name]), arrays, f"{place}.{name}") for name in names},
        }
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray | jax.Array) and getattr(value.dtype, "kind", "") in ("b", "i", "u", "f"):
        arrays.append(np.asarray(value))
        return {"array": len(arrays) - 1}
    if kind in (tuple, list):
        return [encode(item, arrays, place) for item in value]
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {"dict": {key: encode(item, arrays, f"{place}[{key!r}]") for key, item in value.items()}}
    if isinstance(value, nn.Module):
        return {"own": "net", "name": kind.__name__}
    if isinstance(value, Method):
        return {"own": "method", "name": kind.__name__, "net": encode(value.net, arrays, f"{place}.net")}
    held = f"an array of {value.dtype}" if hasattr(value, "dtype") else f"a {kind.__name__}"
    raise ValueError(f"cannot save {place}: it is {held}, which pujax's file format does not hold")


def decode(node: Any, own: dict[str, Any]) -> Any:
    """From a tree with arrays in place. `own` holds the user's "net" and "method", if given."""
    match node:
        case {"dict": items}:
            return {key: decode(item, own) for key, item in items.items()}
        case {"tag": tag, "fields": fields}:
            entry = _BY_TAG[tag]
            return entry.type(**{attribute: decode(fields[name], own) for name, attribute in entry.fields.items()})
        case {"own": role, "name": name}:
            if type(own.get(role)).__name__ != name:
                raise OwnPartNeeded(f"was fitted with your own {role}; load it with {role}={name}(...)")
            return own[role] if role == "net" else own[role].replace(net=decode(node["net"], own))
        case dict():
            raise ValueError(f"it holds an object with the keys {list(node)}")
        case list():
            return tuple(decode(item, own) for item in node)
    return node
