"""A full-disk image, with the place that it was taken from."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from chdask.sphere import grid


@dataclass(frozen=True, eq=False)
class Disk:
    """One image of the whole disk, whichever instrument took it."""

    data: np.ndarray
    """float32, (rows, columns), in the file's orientation; NaN where pixels are missing."""
    stretched: bool
    """Whether `data` is scaled for display. If not, it is per second and free of bias."""
    time: datetime
    """UTC, to the second."""
    instrument: str
    """Tells observers apart: aia, euvi-a, euvi-b, eit, suvi-g16 and so on."""
    wavelength: float | None
    """In angstrom."""
    latitude: float
    """The observer's Carrington latitude, in degrees."""
    longitude: float
    """The observer's Carrington longitude, in degrees."""
    distance: float
    """From the observer to the centre of the Sun, in metres."""
    radius: float
    """The Sun's radius, in metres."""
    camera: np.ndarray
    """(3, 3): takes a line of sight (west, north, sunward) to a multiple of (column, row, 1).

    This is the pinhole camera that a gnomonic WCS describes, with its scale, roll and pointing.
    """

    def pixels(self, west: np.ndarray, north: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Column and row of places on the sky, given in apparent radii from the disk's centre."""
        sunward = np.sqrt((self.distance / self.radius) ** 2 - 1)
        column, row, scale = (a * west + b * north + c * sunward for a, b, c in self.camera)
        return column / scale, row / scale

    def radius_in_pixels(self) -> float:
        """The disk's radius in the image."""
        column, row = self.pixels(np.array([0.0, 1.0]), np.zeros(2))
        return float(np.hypot(column[1] - column[0], row[1] - row[0]))


def observer_axes(latitude: float, longitude: float) -> np.ndarray:
    """(3, 3): Carrington unit vectors to an observer's west, its north, and the observer itself."""
    return grid.unit_vectors(
        np.array([0, latitude + 90, latitude]), np.array([longitude + 90, longitude, longitude])
    )
