"""The PU methods, and their names in `pujax.fit`."""

from pujax.methods.base import Method, RiskMethod
from pujax.methods.naive import Naive
from pujax.methods.pan import PAN

BY_NAME: dict[str, type[Method]] = {"pan": PAN, "naive": Naive}

__all__ = ["BY_NAME", "PAN", "Method", "Naive", "RiskMethod"]
