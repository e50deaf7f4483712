"""What all pictures share."""

from typing import Any

from pujax import checks


def plain(text: Any) -> str:
    """A user's text, which matplotlib must not read as mathematics."""
    return str(text).replace("$", r"\$")


def new_axes(ax: Any) -> Any:
    return ax or checks.extra("matplotlib.pyplot", "plots").subplots(figsize=(7, 4), layout="constrained")[1]
