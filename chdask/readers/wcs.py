"""Any FITS map with a Carrington plate carree (CAR) or equal-area (CEA) WCS."""

import numpy as np

from chdask.errors import InputError
from chdask.readers import units
from chdask.readers.source import Image, Source
from chdask.sphere.regrid import Geometry

_REPROJECT = "Reproject it to a full-Sun CRLN-CAR or CRLN-CEA map."
_REACH = 85.0
"""A full map's rows reach this latitude at least; what lies beyond is unobserved."""
_SAME_DEGREES = 0.1
"""Positions that differ by less than this are the same."""
_LARGEST_BARE_SINE = 1.5


def recognises(image: Image) -> bool:
    return "CTYPE1" in image.header


def is_complete(image: Image) -> bool:
    """Whether both axes have a reference pixel, its value and a step."""
    return all(
        f"CRVAL{n}" in image.header
        and f"CRPIX{n}" in image.header
        and (f"CDELT{n}" in image.header or f"CD{n}_{n}" in image.header)
        for n in (1, 2)
    )


def require_full_turn(degrees: float) -> None:
    """Refuse a map that does not span all longitudes."""
    if abs(degrees - 360) > 0.2:
        raise InputError(
            f"it is a partial map, or overlaps itself: it spans {degrees:.4g} degrees of "
            "longitude, not 360. Put it on a full-Sun grid with NaN where nothing was seen."
        )


def require_full_height(height: float) -> None:
    """Refuse a map whose rows, in units of the way from equator to pole, do not add up to 2."""
    if abs(height - 2) > 0.02:
        raise InputError(
            "it is a partial map: its rows do not run from pole to pole. Put it on a full-Sun "
            "grid with NaN where nothing was seen."
        )


def sine_height(height: float) -> float:
    """A CEA map's height in sine latitude. The standard scales it by 180 / pi; many maps do not."""
    return float(np.radians(height)) if height > 2 * _LARGEST_BARE_SINE else height


def disagreement(first: str, second: str, about: str) -> InputError:
    """The error for two parts of a header that cannot both be right."""
    return InputError(
        f"its header disagrees with itself: {first} and {second} give different {about}. If the "
        "map was edited, correct or delete the one that is stale."
    )


def require_agreement(
    geometry: Geometry, left: float, keyword: str, within: float = _SAME_DEGREES
) -> None:
    """Refuse a map whose WCS puts the left edge elsewhere than its instrument's `keyword` does."""
    placed_at = geometry.lon_edges[0]
    if abs((placed_at - left + 180) % 360 - 180) > within:
        by_wcs = "the WCS (CRVAL1, CRPIX1 and CDELT1)"
        raise disagreement(keyword, by_wcs, f"left edges, {left % 360:g} and {placed_at:g}")


def require_unrotated(image: Image) -> None:
    """Refuse axes that do not run along the rows and columns."""
    skews = [image.number(key, 0) for key in ("PC1_2", "PC2_1", "CD1_2", "CD2_1")]
    is_turned = abs(image.number("CROTA2", 0)) > 1e-4 or image.number("LATPOLE", 90) < 0
    if is_turned or max(map(abs, skews)) > 1e-6:
        raise InputError(f"its WCS is rotated. {_REPROJECT}")


def _edges(image: Image, axis: int) -> np.ndarray:
    """World coordinates of the pixel edges along a FITS axis: degrees, or a bare sine."""
    if f"CD{axis}_{axis}" in image.header:
        step = image.number(f"CD{axis}_{axis}")
    else:
        step = image.number(f"PC{axis}_{axis}", 1) * image.number(f"CDELT{axis}")
    pixels = np.arange(image.shape[-axis] + 1) + 0.5 - image.number(f"CRPIX{axis}")
    edges, unit = image.number(f"CRVAL{axis}") + pixels * step, image.text(f"CUNIT{axis}")
    return edges if "sin" in unit.lower() else edges * units.degrees_per(unit)


def from_edges(lat: np.ndarray, lon: np.ndarray, data: np.ndarray) -> tuple[Geometry, np.ndarray]:
    """Put cell edges in degrees in ascending order, and cut what lies past a pole or a turn."""
    if lat[0] > lat[-1]:
        lat, data = lat[::-1], data[..., ::-1, :]
    if lon[0] > lon[-1]:
        lon, data = lon[::-1], data[..., ::-1]
    if not ((np.diff(lat) > 0).all() and (np.diff(lon) > 0).all()):
        raise InputError(f"its coordinates do not advance steadily. {_REPROJECT}")
    if lon[-1] - lon[0] > 360 and lon[max(len(lon) - 3, 0)] - lon[0] < 360.01:
        columns = np.abs(lon - lon[0] - 360).argmin()  # a doubled seam or ghost cells
        lon, data = lon[: columns + 1], data[..., :columns]
    require_full_turn(lon[-1] - lon[0])
    lon = lon[0] % 360 + (lon - lon[0]) * (360 / (lon[-1] - lon[0]))
    beyond = len(lat) < 3 or lat[1] < -90.01 or lat[-2] > 90.01
    require_full_height(0 if beyond or lat[0] > -_REACH or lat[-1] < _REACH else 2)
    return Geometry(lat.clip(-90, 90), lon), data


def from_centres(lat: np.ndarray, lon: np.ndarray, data: np.ndarray) -> tuple[Geometry, np.ndarray]:
    """`from_edges` for coordinates given at the cells' centres."""

    def edges(centres: np.ndarray) -> np.ndarray:
        padded = np.pad(centres.astype(float), 1, mode="reflect", reflect_type="odd")
        return (padded[1:] + padded[:-1]) / 2

    sine = np.sin(np.radians(lat.astype(float)))
    if len(lat) > 3 and np.allclose(np.diff(sine), sine[1] - sine[0], rtol=1e-3, atol=0):
        lat_edges = np.degrees(np.arcsin(edges(sine).clip(-1, 1)))
    else:
        lat_edges = edges(lat)
    return from_edges(lat_edges, edges(np.unwrap(lon.astype(float), period=360)), data)


def _from_sine(edges: np.ndarray, aspect: float) -> np.ndarray:
    """Latitudes of a CEA axis. Headers round the step, so a map nearly to the poles is to them."""
    if np.abs(edges).max() > _LARGEST_BARE_SINE:
        edges = np.radians(edges) * aspect
    slack = 1.01 * abs(edges[1] - edges[0]) / 2
    require_full_height(0 if np.abs(edges).max() > 1.001 + slack else 2)
    if np.allclose(np.abs(edges[[0, -1]]), 1, atol=1e-3):
        edges = np.linspace(-1, 1, len(edges)) * np.sign(edges[-1])
    return np.degrees(np.arcsin(edges.clip(-1, 1)))


def placed(image: Image, projection: str) -> tuple[Geometry, np.ndarray]:
    """The cells' edges by the WCS, read as "CAR" or "CEA", and the pixels in ascending order."""
    require_unrotated(image)
    swapped = image.text("CTYPE1").upper().startswith("CRLT")
    along, up = (2, 1) if swapped else (1, 2)
    lon, lat = _edges(image, along), _edges(image, up)
    if projection == "CEA":
        lat = _from_sine(lat, image.number(f"PV{up}_1", 1))
    found = from_edges(lat, lon, image.load().swapaxes(-1, -2) if swapped else image.load())
    # The standard turns the sphere to put the reference point on the projection's equator.
    if 2 * abs(image.number(f"CRVAL{up}")) > _SAME_DEGREES:
        raise InputError(
            f"CRVAL{up} is {image.text(f'CRVAL{up}')}, which by the FITS standard makes the map "
            f"oblique. If its rows are parallels, set CRVAL{up} = 0 and CRPIX{up} to the "
            f"equator's pixel. If not: {_REPROJECT}"
        )
    return found


def read_geometry(image: Image) -> tuple[Geometry, np.ndarray]:
    """`placed`, in the projection that CTYPE names."""
    types = [image.text(f"CTYPE{axis}").upper() for axis in (1, 2)]
    if types[0].startswith(("HPL", "SOLAR", "ARCSEC")):
        raise InputError(
            f"it seems to be an image of the disk, but its axes {types} are no helioprojective "
            "pair. Set CTYPE1 = 'HPLN-TAN' and CTYPE2 = 'HPLT-TAN'."
        )
    if sorted(types) not in (["CRLN-CAR", "CRLT-CAR"], ["CRLN-CEA", "CRLT-CEA"]):
        raise InputError(f"its axes {types} are no Carrington CAR or CEA pair. {_REPROJECT}")
    return placed(image, types[0][-3:])


def read(image: Image) -> Source:
    """The WCS says nothing of the map's kind."""
    geometry, data = read_geometry(image)
    return Source("wcs", None, data, geometry, image.observed(), image.span())
