"""Event intensities with no tuning."""

from pujax.intensity.fitting import fit_intensity
from pujax.intensity.result import Intensity

__all__ = ["Intensity", "fit_intensity"]
