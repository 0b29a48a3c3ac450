"""Any FITS map with a Carrington plate carree (CAR) or equal-area (CEA) WCS."""

import re

import numpy as np

from chdask import times
from chdask.errors import InputError
from chdask.readers.source import KINDS, Image, Source
from chdask.sphere.regrid import Geometry

_REPROJECT = "Reproject it to a full-Sun CRLN-CAR or CRLN-CEA map."
_REACH = 85.0
"""A full map's rows reach this latitude at least; what lies beyond is unobserved."""
_GAUSS = {
    "g": 1,
    "gauss": 1,
    "mx/cm2": 1,
    "mxcm-2": 1,
    "t": 1e4,
    "tesla": 1e4,
    "mt": 10,
    "nt": 1e-5,
}
_DEGREES = {"rad": 180 / np.pi, "radian": 180 / np.pi, "arcsec": 1 / 3600, "arcmin": 1 / 60}


def recognises(image: Image) -> bool:
    return "CTYPE1" in image.header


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


def is_coronal(image: Image) -> bool:
    """Whether WAVELNTH names an EUV channel in which holes are dark."""
    found = re.match(r"\d+(\.\d*)?", image.text("WAVELNTH"))
    scale = 10 if image.text("WAVEUNIT").lower() == "nm" else 1
    return found is not None and 90 <= float(found[0]) * scale <= 340


def _edges(image: Image, axis: int) -> np.ndarray:
    """World coordinates of the pixel edges along a FITS axis."""
    matrix = "CD" if f"CD{axis}_{axis}" in image.header else "PC"
    skew = image.number(f"{matrix}{axis}_{3 - axis}", 0)
    if abs(skew) > 1e-6 or abs(image.number("CROTA2", 0)) > 1e-4:
        raise InputError(f"its WCS is rotated. {_REPROJECT}")
    step = image.number(f"{matrix}{axis}_{axis}", 1)
    step *= image.number(f"CDELT{axis}") if matrix == "PC" else 1
    pixels = np.arange(image.shape[-axis] + 1) + 0.5 - image.number(f"CRPIX{axis}")
    edges = image.number(f"CRVAL{axis}") + pixels * step
    return edges * _DEGREES.get(image.text(f"CUNIT{axis}").lower(), 1)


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


def _geometry(image: Image) -> tuple[Geometry, np.ndarray]:
    types = [image.text(f"CTYPE{axis}").upper() for axis in (1, 2)]
    if types[0].startswith(("HPL", "SOLAR", "ARCSEC")):
        raise InputError(f"it is a full-disk image, not a full-Sun map. {_REPROJECT}")
    if sorted(types) not in (["CRLN-CAR", "CRLT-CAR"], ["CRLN-CEA", "CRLT-CEA"]):
        raise InputError(f"its axes {types} are no Carrington CAR or CEA pair. {_REPROJECT}")
    swapped = types[0].startswith("CRLT")
    lon, lat = (_edges(image, axis) for axis in ((2, 1) if swapped else (1, 2)))
    if types[0].endswith("CEA"):
        # The standard scales the sine by 180 / pi / lambda; solar products often give it bare.
        if np.abs(lat).max() > 1.5:
            lat = np.radians(lat) * image.number("PV1_1" if swapped else "PV2_1", 1)
        slack = 1.01 * abs(lat[1] - lat[0]) / 2
        require_full_height(0 if np.abs(lat).max() > 1.001 + slack else 2)
        lat = np.degrees(np.arcsin(lat.clip(-1, 1)))
    return from_edges(lat, lon, image.load().swapaxes(-1, -2) if swapped else image.load())


def read(image: Image) -> Source:
    """The kind comes from CHKIND (as chdask exports it), a magnetic BUNIT or an EUV WAVELNTH."""
    geometry, data = _geometry(image)
    kind = image.text("CHKIND").lower() if image.text("CHKIND").lower() in KINDS else None
    unit = re.sub(r"[\s^*]", "", image.text("BUNIT").lower())
    if kind is None and unit in _GAUSS:
        kind, data = "magnetogram", data * np.float32(_GAUSS[unit])
    time = image.time("DATE-OBS", "DATE_OBS", "T_OBS", "DATE-AVG")
    if len(day := image.text("DATE-OBS")) == 10 and image.text("TIME-OBS"):
        time = times.parse_time(f"{day} {image.text('TIME-OBS')}")
    if time is None and "MJD-OBS" in image.header:
        time = times.from_seconds(round((image.number("MJD-OBS") - 40_587) * 86_400))
    # A mask often keeps the header of the EUV map that it was drawn on.
    if kind is None and is_coronal(image) and len(np.unique(data[..., ::3, ::3])) > 32:
        kind = "euv"
    return Source("wcs", kind, data, geometry, time, image.span())
