"""HMI and MDI synoptic charts and daily frames, whose x axis is Carrington time.

Carrington time is 360 times the rotation number, less the longitude. LON_LAST is that of the first
column.
"""

import math

import numpy as np

from chdask import times
from chdask.errors import InputError
from chdask.readers import wcs
from chdask.readers.source import Image, Source
from chdask.sphere.regrid import Geometry

_LEAST_CARRINGTON_TIME = 36_000
_HALF_A_SMALL_CELL = 0.3
"""Charts 2129 to 2144 have a WCS that is 0.25 degree off, and the right LON_LAST."""
_WRONG_CDELT2 = 0.006944
"""Older small charts give this, for 360 rows of 2 / 360 and columns of 0.5 degree."""


def recognises(image: Image) -> bool:
    axes = image.text("CTYPE1").upper(), image.text("CTYPE2").upper()
    if axes[0] != "CRLN-CEA" and not (axes[0] == "CARRINGTON TIME" and "SIN" in axes[1]):
        return False
    return max(image.number(key, 0) for key in ("CRVAL1", "LON_LAST")) > _LEAST_CARRINGTON_TIME


def _binning(image: Image) -> tuple[float, float]:
    """Old MDI charts were binned in both axes, and kept the full chart's CDELT and CRPIX."""
    rows, columns = image.shape[-2:]
    across = 360 / abs(image.number("CDELT1")) / columns
    up = 2 / abs(image.number("CDELT2", 2 / rows)) / rows
    whole = all(factor > 1.5 and abs(factor - round(factor)) < 1e-3 for factor in (across, up))
    is_old = image.text("CTYPE1").upper() == "CARRINGTON TIME"
    return (round(across), round(up)) if whole and is_old else (1, 1)


def _require_all_latitudes(image: Image, binning: float) -> None:
    rows = image.shape[-2] * binning
    step = abs(image.number("CDELT2", 2 / rows))
    height = wcs.sine_height(rows * step)
    is_wrong_step = math.isclose(height / rows, _WRONG_CDELT2, rel_tol=1e-3) and math.isclose(
        abs(image.number("CDELT1")), 0.5
    )
    if is_wrong_step or math.isclose(height, 360 * _WRONG_CDELT2, rel_tol=1e-3):
        height *= 2 / 360 / _WRONG_CDELT2
    wcs.require_full_height(height)
    centre = (rows + 1) / 2
    if abs(image.number("CRPIX2", centre) - centre) > 0.51 * max(1, rows / 360):
        raise InputError("it is a partial map: CRPIX2 does not put the equator in the middle.")


def _left_edge(image: Image) -> float:
    """CDELT1 counts Carrington time, so longitude grows with column whatever its sign."""
    step, value = abs(image.number("CDELT1")), image.number("CRVAL1")
    is_time = value > _LEAST_CARRINGTON_TIME
    if not is_time and image.number("CDELT1") < 0:
        raise wcs.disagreement("LON_LAST", "CDELT1, which is negative,", "directions")
    left = (-value if is_time else value) + (0.5 - image.number("CRPIX1")) * step
    if image.number("LON_LAST", 0) <= _LEAST_CARRINGTON_TIME:
        return left
    stated = -image.number("LON_LAST") - abs(image.number("LON_STEP", step)) / 2
    geometry = Geometry.regular(image.shape, left)
    wcs.require_agreement(
        geometry, stated, f"LON_LAST = {image.text('LON_LAST')}", _HALF_A_SMALL_CELL
    )
    return round(stated % 360, 4)


def read(image: Image) -> Source:
    """The rows are even in sine latitude. T_OBS is the middle of a chart's rotation."""
    wcs.require_unrotated(image)
    across, up = _binning(image)
    wcs.require_full_turn(image.shape[-1] * across * abs(image.number("CDELT1")))
    _require_all_latitudes(image, up)
    geometry = Geometry.regular(image.shape, _left_edge(image), sine=True)
    data = image.load()
    if image.number("CDELT2", 1) < 0:
        data = np.flip(data, axis=-2)
    span = image.span()
    if span is None and "CAR_ROT" in image.header and "chart" in image.text("CONTENT").lower():
        span = times.parse_span(f"CR{int(image.number('CAR_ROT'))}")
    product = "mdi" if "MDI" in image.text("INSTRUME").upper() else "hmi"
    time = image.time("T_OBS", "T_ROT") or image.observed()
    if "AIA" in image.text("INSTRUME", "TELESCOP").upper():  # JSOC lays these out likewise
        return Source("aia", None, data, geometry, time, span, guess="euv")
    return Source(product, "magnetogram", data, geometry, time, span)
