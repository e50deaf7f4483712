"""Bringing the tree of an older file up to the present format. Migrations work on plain data, and build no classes."""

from collections.abc import Callable
from typing import Any

from pujax.storage import models, rates
from pujax.storage.archive import VERSION, Archive


def migrated(archive: Archive) -> Any:
    """The tree in the present format, with arrays in place of their numbers."""
    tree = _rewritten(archive.result, lambda node: archive.arrays[node["array"]] if "array" in node else node)
    for version in range(archive.version, VERSION):
        tree = _FROM_VERSION[version](tree)
    return tree


def _rewritten(node: Any, rewrite: Callable[[dict[str, Any]], Any]) -> Any:
    """Apply `rewrite` to each object of the tree, innermost first. A user's names are never taken for its keys."""
    if isinstance(node, list):
        return [_rewritten(item, rewrite) for item in node]
    if not isinstance(node, dict):
        return node

    def inside(key: str, value: Any) -> Any:
        if key in ("dict", "fields"):
            return {name: _rewritten(item, rewrite) for name, item in value.items()}
        return _rewritten(value, rewrite)

    return rewrite({key: inside(key, value) for key, value in node.items()})


def _from_class_fields(node: dict[str, Any]) -> Any:
    """Formats 1 and 2 held each object as its class's name and fields."""
    if "type" not in node:
        return node
    name, fields = node["type"], node["fields"]
    if (record := models.from_class_fields(name, fields) or rates.from_class_fields(name, fields)) is None:
        raise ValueError(f"it holds an unknown {name}")
    return record


# Format 2 only added fields, and the step to format 3 fills in any that are missing.
_FROM_VERSION: dict[int, Callable[[Any], Any]] = {
    1: lambda tree: tree,
    2: lambda tree: _rewritten(tree, _from_class_fields),
    3: lambda tree: _rewritten(tree, models.with_count),
}
