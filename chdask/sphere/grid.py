"""The standard grid: `rows` x `2 * rows` equal-angle cells that cover the Sun."""

import functools

import numpy as np

STANDARD_ROWS = 180
MODEL_FIELD_ROWS = 72
"""Models' own fields are kept at WSA's 2.5 degrees."""
SOLAR_RADIUS_KM = 695_700.0
BAND_DEGREES = 60.0
"""The paper compares maps within this distance of the equator."""


def latitudes(rows: int) -> np.ndarray:
    """Cell-centre latitudes in degrees, ascending."""
    return (np.arange(rows) + 0.5) * (180 / rows) - 90


def longitudes(rows: int) -> np.ndarray:
    """Cell-centre Carrington longitudes in degrees, ascending."""
    return (np.arange(2 * rows) + 0.5) * (180 / rows)


@functools.cache
def cell_areas(rows: int) -> np.ndarray:
    """The area of one cell of each row in steradians, shape (rows,).

    Areas are multiples of 2**-44, so their sums are exact and do not depend on the order of the
    terms: a map rolled in longitude gives the very same figures.
    """
    areas = np.diff(np.sin(np.linspace(-np.pi / 2, np.pi / 2, rows + 1))) * np.pi / rows
    areas = np.round(areas * 2.0**44) / 2.0**44
    areas.flags.writeable = False
    return areas


def area(weights: np.ndarray) -> np.ndarray:
    """Area in steradians of masks, or the area integral of maps, over the last two axes."""
    return weights.sum(axis=-1) @ cell_areas(weights.shape[-2])


def band(rows: int) -> slice:
    """The rows within `BAND_DEGREES` of the equator."""
    polar = round(rows * (90 - BAND_DEGREES) / 180)
    return slice(polar, rows - polar)


def unit_vectors(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Cartesian unit vectors, shape (..., 3), of positions in degrees."""
    lat, lon = np.broadcast_arrays(np.radians(lat), np.radians(lon))
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def position(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Latitude and longitude in degrees of Cartesian vectors, shape (..., 3), of any length."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x)) % 360


def hemisphere(rows: int, lat: float | np.ndarray, lon: float | np.ndarray) -> np.ndarray:
    """The cells that can be seen from far above a position in degrees; none if it is NaN."""
    cell_lat, lat = np.radians(latitudes(rows))[:, None], np.radians(lat)
    return np.cos(np.radians(longitudes(rows) - lon)) > -np.tan(cell_lat) * np.tan(lat)


def carrington_header(rows: int) -> dict[str, str | float]:
    """The FITS WCS keywords of the standard grid."""
    step = 180 / rows
    return {
        **{"CTYPE1": "CRLN-CAR", "CUNIT1": "deg", "CDELT1": step, "CRPIX1": rows + 0.5},
        **{"CTYPE2": "CRLT-CAR", "CUNIT2": "deg", "CDELT2": step, "CRPIX2": rows / 2 + 0.5},
        **{"CRVAL1": 180.0, "CRVAL2": 0.0},
    }
