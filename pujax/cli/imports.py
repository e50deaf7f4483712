"""Imports that a command can make more cheaply than a library may."""

import importlib
import sys


def lightgbm_alone() -> None:
    """LightGBM imports scikit-learn if it can, for wrappers that no command uses. That takes a second."""
    if "sklearn" in sys.modules:
        return
    sys.modules["sklearn"] = None  # type: ignore[assignment]  # Python's way to mark a module as absent
    try:
        importlib.import_module("lightgbm")
    finally:
        del sys.modules["sklearn"]
