"""From a model's outer maps to the wind at 21.5 solar radii."""

import functools

import numpy as np

from chdask.sphere import grid
from chdask.wind import hux
from chdask.wind.coefficients import Coefficients

Outer = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Br on the source surface in gauss, the expansion factor, and the edge distance in degrees."""
ROWS = grid.MODEL_FIELD_ROWS
NANOTESLA_PER_GAUSS = 1e5
FASTEST = 700.0
"""km/s, or 825 at 1 au. A fit in the ecliptic says little of the poles, so they need a cap."""


@functools.lru_cache(maxsize=64)
def _blurs(lat_blur: float, lon_blur: float) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian means as matrices: from the left in latitude, and from the right in longitude."""
    lat, lon = grid.latitudes(ROWS), grid.longitudes(ROWS)
    by_lat = np.exp(-0.5 * ((lat[:, None] - lat) / lat_blur) ** 2)
    by_lon = np.exp(-0.5 * (((lon[:, None] - lon + 180) % 360 - 180) / lon_blur) ** 2)
    by_lat[by_lat < 1e-12] = by_lon[by_lon < 1e-12] = 0  # arithmetic near underflow is slow
    return by_lat / by_lat.sum(axis=1, keepdims=True), by_lon / by_lon.sum(axis=0)


def boundary(
    outer: Outer, height: float, terms: Coefficients, rows: slice = slice(None)
) -> tuple[np.ndarray, np.ndarray]:
    """The speed and the radial field at 21.5 solar radii.

    With f the expansion factor and d the edge distance::

        speed = slow + boost (1 + f)**-exponent (1 - exp(-d / edge_width))

    kept between 200 and 700 km/s. The field's strength does not enter, so neither does the
    magnetogram's calibration. Speed and field are then averaged with Gaussian weights, as a model
    places a stream only roughly.

    Parameters
    ----------
    outer : three (72, 144) arrays
        See `Outer`.
    height : float
        The source surface's radius in solar radii.
    terms : Coefficients
    rows : slice
        The rows that are wanted.

    Returns
    -------
    speed : (rows, 144) array
        km/s.
    field : (rows, 144) array
        Br in nT, falling as 1 / r**2 from the source surface.
    """
    field, expansion, distance = outer
    inside = 1 - np.exp(-distance / terms.edge_width)
    speed = terms.slow + terms.boost * inside * np.exp(-terms.exponent * np.log(1 + expansion))
    speed = speed.clip(hux.SLOWEST, FASTEST)
    by_lat, by_lon = _blurs(terms.lat_blur, terms.lon_blur)
    scale = NANOTESLA_PER_GAUSS * (height / hux.INNER_RADIUS) ** 2
    return by_lat[rows] @ speed @ by_lon, scale * (by_lat[rows] @ field @ by_lon)
