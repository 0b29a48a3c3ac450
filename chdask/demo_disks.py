"""Synthetic full-disk images of a Carrington map, as AIA would take them."""

from datetime import datetime
from typing import Any

import numpy as np
from scipy import ndimage

from chdask import times
from chdask.imaging.disk import observer_axes
from chdask.imaging.normalise import limb_brightening
from chdask.sphere import grid

_RADIUS = 1e3 * grid.SOLAR_RADIUS_KM
_FIELD_ARCSEC = 2457.6
_QUIET_COUNTS = 150.0
LEVELS_PER_DECADE = 60.0
"""The map's levels for a factor of ten. The demo's holes then have a real hole's contrast."""
_SCALE_HEIGHT = 0.07
"""Of the corona beyond the limb, in radii."""


def disk_image(
    euv_map: np.ndarray,
    time: datetime,
    size: int = 512,
    longitude: float | None = None,
    latitude: float | None = None,
) -> tuple[np.ndarray, dict[str, Any]]:
    """Render a map as an AIA 193 image with limb brightening.

    Parameters
    ----------
    euv_map
        (rows, 2 rows) on the standard grid, in the 8-bit levels of `demo.synthetic_sun`. Gaps,
        where it is 0 or NaN, are bridged in longitude.
    time
        Of the image, in UTC.
    size
        Pixels along each side.
    longitude, latitude
        The observer's Carrington position in degrees; by default the Earth's.

    Returns
    -------
    data : float32, (size, size)
        In counts.
    header : dict
        Its FITS cards.

    Examples
    --------
    >>> data, header = disk_image(np.full((180, 360), 160), datetime(2020, 3, 1), size=64)
    >>> data.shape, round(header["CRLT_OBS"])
    ((64, 64), -7)
    """
    moment = np.array([time], "M8[s]")
    _, earth_latitude, earth_longitude = times.earth_view(moment)
    latitude = float(earth_latitude[0] if latitude is None else latitude)
    longitude = float(earth_longitude[0] if longitude is None else longitude) % 360
    distance = float(times.earth_distance(moment)[0])

    surface, mu, height = _trace(size, distance / _RADIUS)
    lat, lon = grid.position(surface @ observer_axes(latitude, longitude))
    decades = _look_up(euv_map, lat, lon) / LEVELS_PER_DECADE + limb_brightening(mu)
    data = _QUIET_COUNTS * 10**decades * np.exp(-height / _SCALE_HEIGHT)

    header: dict[str, Any] = {
        **{"TELESCOP": "SDO/AIA", "INSTRUME": "AIA_2", "ORIGIN": "synthetic, for the chdask demo"},
        **{"WAVELNTH": 193, "WAVEUNIT": "angstrom", "BUNIT": "DN", "EXPTIME": 2.0, "QUALITY": 0},
        **{"DATE-OBS": time.isoformat(timespec="seconds"), "RSUN_REF": _RADIUS},
        **{"CRLN_OBS": longitude, "CRLT_OBS": latitude, "DSUN_OBS": distance},
    }
    for axis, name in ((1, "HPLN-TAN"), (2, "HPLT-TAN")):
        header |= {f"CTYPE{axis}": name, f"CUNIT{axis}": "arcsec", f"CRVAL{axis}": 0.0}
        header |= {f"CDELT{axis}": _FIELD_ARCSEC / size, f"CRPIX{axis}": (size + 1) / 2}
    return data.astype(np.float32), header


def _trace(size: int, distance: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each pixel's line of sight meets the Sun or passes nearest to it, in solar radii.

    Gives the point as (west, north, outward), shape (size, size, 3), its mu, and its height.
    """
    offsets = np.radians((np.arange(size) - (size - 1) / 2) * _FIELD_ARCSEC / size / 3600)
    sight = np.stack(np.broadcast_arrays(offsets, offsets[:, None], -1.0), axis=-1)
    sight /= np.linalg.norm(sight, axis=-1, keepdims=True)
    nearest = -distance * sight[..., 2]
    miss = np.sqrt((distance**2 - nearest**2).clip(0))
    mu = np.sqrt((1 - miss**2).clip(0))
    return [0, 0, distance] + sight * (nearest - mu)[..., None], mu, (miss - 1).clip(0)


def _look_up(euv_map: np.ndarray, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """The map's levels above its median, interpolated at positions in degrees."""
    observed = euv_map > 0
    columns = np.arange(euv_map.shape[1])
    levels = np.zeros(euv_map.shape)
    for row in np.flatnonzero(observed.any(axis=1)):
        known = observed[row]
        levels[row] = np.interp(columns, columns[known], euv_map[row, known], period=len(columns))
    levels[observed.any(axis=1)] -= np.median(euv_map[observed])
    step = 180 / len(levels)
    rows = ((lat + 90) / step - 0.5).clip(0, len(levels) - 1)
    return ndimage.map_coordinates(levels, [rows, lon / step - 0.5], order=1, mode="grid-wrap")
