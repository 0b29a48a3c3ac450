"""The wind that one member gives at the Earth."""

import functools
from datetime import datetime

import numpy as np
from scipy import ndimage

from chdask import times, weights
from chdask.variables import LEAD_HOURS
from chdask.wind import coefficients, hux
from chdask.wind.boundary import ROWS, Outer, boundary

LEADS = LEAD_HOURS.astype("m8[h]")
"""The times of a member's wind, from its date: -27 to +7 days in 137 steps of 6 hours."""
_RINGS = slice(ROWS // 2 - 4, ROWS // 2 + 4)
"""The rows that span the Earth's latitudes, which stay within 7.3 degrees of the equator."""


def track(seconds: np.ndarray) -> np.ndarray:
    """The Earth's place at each time, as a fractional ring and column: (2, n)."""
    _, lat, lon = times.earth_view(seconds.astype("M8[s]"))
    step = 180 / ROWS
    return np.stack([(lat + 90) / step - 0.5 - _RINGS.start, lon / step - 0.5])


def lead_times(date: datetime) -> np.ndarray:
    """Seconds since 1970 at each of `LEADS` from `date`."""
    return times.to_seconds(date) + LEADS.astype("m8[s]").astype(np.int64)


@functools.lru_cache(maxsize=16)
def _lead_track(date: datetime) -> np.ndarray:
    return track(lead_times(date))


def along(
    places: np.ndarray, outer: Outer, height: float, terms: coefficients.Coefficients
) -> tuple[np.ndarray, np.ndarray]:
    """Speed in km/s and polarity at 1 au, at `places` from `track`."""
    speed, field = (
        ndimage.map_coordinates(rings, places, order=1, mode="grid-wrap")
        for rings in hux.carry(*boundary(outer, height, terms, _RINGS))
    )
    return speed, np.where(field < 0, -1, 1)


def at_earth(
    outer: Outer, family: str, height: float, date: datetime, part: weights.Part | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """A member's wind at the Earth, at `date` + `LEADS`.

    The corona is taken as steady, so the leads before the date are what this map says of the past
    rotation. The Earth's track is found once for a date and shared by its members.

    Parameters
    ----------
    outer : three (72, 144) arrays
        Br in gauss, expansion factor and edge distance: `Corona.outer`, or from `regrid_outer`.
    family : "pfss" or "wsa"
    height : float
        The source surface's radius in solar radii.
    date : datetime
        UTC.
    part : Part, optional
        The "wind" weights. By default the shipped ones.

    Returns
    -------
    speed : (137,) float32 array
        km/s.
    polarity : (137,) int8 array
        +1 outward and -1 inward.
    """
    terms = coefficients.find(family, height, part)
    speed, polarity = along(_lead_track(date), outer, height, terms)
    return speed.astype(np.float32), polarity.astype(np.int8)
