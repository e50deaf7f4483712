"""Event intensities with no tuning."""

from pujax.intensity.comparisons import Comparison, Intensities
from pujax.intensity.fitting import fit_intensity
from pujax.intensity.geography import distance_to
from pujax.intensity.hawkes.fitting import fit_hawkes
from pujax.intensity.hawkes.result import Hawkes
from pujax.intensity.rasters import Raster
from pujax.intensity.result import Intensity

__all__ = ["Comparison", "Hawkes", "Intensities", "Intensity", "Raster", "distance_to", "fit_hawkes", "fit_intensity"]
