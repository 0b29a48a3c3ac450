"""When, from where and with what a full-disk image was taken, as sunpy reads its header."""

import math
import numbers
import re
import threading
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np

from chdask import times
from chdask.errors import InputError
from chdask.imaging.disk import Disk
from chdask.imaging.screening import MIN_RADIUS_PIXELS
from chdask.sphere import grid

_RADIUS = 1e3 * grid.SOLAR_RADIUS_KM
_SOHO_RADIUS = 696e6
_OLD_AXES = {"SOLARX": "HPLN-TAN", "SOLARY": "HPLT-TAN"}
# The longitude of each GOES station, its satellites, and the day on which the second took over.
_GOES = ((-75, "g16", "g19", datetime(2025, 4, 7)), (-137, "g17", "g18", datetime(2023, 1, 4)))
_SUNPY = threading.Lock()
"""Warning filters and astropy's settings belong to the whole process."""


def axis_type(header: Mapping[str, Any], axis: int) -> str:
    """CTYPE of an axis, with Solar-X and Solar-Y under their standard names."""
    name = str(header.get(f"CTYPE{axis}", "")).strip().upper()
    return _OLD_AXES.get(re.sub("[-_ ]", "", name), name)


def interpret(header: Mapping[str, Any], data: np.ndarray) -> tuple[Disk, float]:
    """The pixels as they are, placed by their header, and the exposure in seconds or 1."""
    import sunpy.map

    cards = _repaired(header, data.shape)
    try:
        with _SUNPY, times.offline():
            solar_map = sunpy.map.Map(data, cards)
            time = solar_map.date.utc.strftime("%Y-%m-%dT%H:%M:%S")[:19]
            taken = times.parse_time(time.replace(":60", ":59"))  # a leap second
            latitude, longitude, distance = _observer(solar_map)
            disk = Disk(
                data=data,
                stretched=False,
                time=taken,
                instrument=_instrument(solar_map, header, taken),
                wavelength=round(float(solar_map.wavelength.to_value("angstrom")), 3) or None,
                latitude=latitude,
                longitude=longitude % 360,
                distance=distance,
                radius=float(solar_map.rsun_meters.to_value("m")),
                camera=_camera(solar_map),
            )
            exposure = solar_map.exposure_time
            seconds = 1.0 if exposure is None else float(exposure.to_value("s"))
    except InputError:
        raise
    except Exception as error:  # sunpy and astropy raise many kinds for a faulty card
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"sunpy cannot read its header ({cause}). Correct that card.") from error
    _require_plausible(disk)
    return disk, seconds if 1e-6 < seconds < 1e6 else 1.0


def _repaired(header: Mapping[str, Any], shape: tuple[int, ...]) -> dict[str, Any]:
    """The cards in a form that sunpy reads rightly. Where it would guess, this refuses."""
    # JSOC and Helioviewer write 'nan' for what they do not know, and sunpy takes it for a value.
    cards = {
        key: value
        for key, value in header.items()
        if str(value).strip().lower() not in ("", "nan", "-nan", "none")
    }
    cards["NAXIS2"], cards["NAXIS1"] = shape
    for axis in (1, 2):
        # Headers from before the solar WCS standard say Solar-X, and leave arcseconds unsaid.
        cards[f"CTYPE{axis}"] = axis_type(header, axis)
        cards.setdefault(f"CUNIT{axis}", "arcsec")
        if not cards.keys() & {f"CDELT{axis}", f"CD{axis}_1", f"CD{axis}_2"}:
            raise InputError(f"its header has no CDELT{axis}. Set it to the size of a pixel.")
    # In SOHO's time DATE-OBS could be the day alone. sunpy would place the observer at midnight.
    if ":" not in str(cards.get("DATE-OBS", ":")):
        if ":" in str(cards.get("DATE_OBS")):
            cards["DATE-OBS"] = cards["DATE_OBS"]
        elif "TIME-OBS" in cards:
            cards["DATE-OBS"] = f"{str(cards['DATE-OBS']).replace('/', '-')}T{cards['TIME-OBS']}"
    # Without a time that it can read, sunpy would take the present.
    if not any(
        _is_time(cards.get(key)) for key in ("DATE-OBS", "DATE_OBS", "DATE-BEG", "DATE-AVG")
    ):
        raise InputError("its header has no time of observation. Set DATE-OBS, in UTC.")
    # SUVI's Earth-fixed position needs tables of the Earth's rotation, which would have to be
    # downloaded. Its heliographic position is the Earth's centre, within 0.02 degree.
    if cards.keys() >= {"HGLN_OBS", "HGLT_OBS", "DSUN_OBS"}:
        cards.pop("OBSGEO-X", None)
    # sunpy would take the radius from EIT's SOLAR_R, which is in pixels and so wrong after binning.
    if "SOLAR_R" in cards and "RSUN_OBS" not in cards:
        cards.setdefault("RSUN_REF", _SOHO_RADIUS)
    # With no radius sunpy assumes this one too, but says so on standard output.
    if "RSUN_OBS" not in cards:
        cards.setdefault("RSUN_REF", _RADIUS)
    # sunpy picks a colour map by the wavelength, and fails without one or without its unit.
    if not isinstance(cards.get("WAVELNTH"), numbers.Real):
        cards["WAVELNTH"] = 0
    cards.setdefault("WAVEUNIT", "angstrom")
    return cards


def _is_time(value: Any) -> bool:
    from sunpy.time import is_time

    return isinstance(value, str) and is_time(value)


def _observer(solar_map: Any) -> tuple[float, float, float]:
    """Carrington latitude and longitude in degrees, and the distance in metres."""
    # This is sunpy's list, for each instrument, of the cards to use in order of preference.
    for keys, position in solar_map._supported_observer_coordinates:
        if not all(key in solar_map.meta for key in keys):
            continue
        if position["frame"] == "heliographic_carrington":
            # sunpy would take 13 ms to transform these to another frame and back.
            return float(position["lat"]), float(position["lon"]), float(position["radius"])
        observer = solar_map.observer_coordinate
        longitude = solar_map.carrington_longitude
        return float(observer.lat.deg), float(longitude.deg), float(observer.radius.to_value("m"))
    raise InputError(
        "its header does not say where the observer was. Set DSUN_OBS, with HGLN_OBS and HGLT_OBS "
        "or with CRLN_OBS and CRLT_OBS."
    )


def _camera(solar_map: Any) -> np.ndarray:
    """`Disk.camera`, from where the WCS puts three directions around the Sun's centre.

    `solar_map.wcs` is the same WCS, but takes longer to build than the image takes to project.
    """
    from astropy.wcs import WCS

    degrees = [unit.to("deg") for unit in solar_map.spatial_units]
    wcs = WCS(naxis=2)
    wcs.wcs.ctype = list(solar_map.coordinate_system)
    wcs.wcs.crpix = [pixel.value + 1 for pixel in solar_map.reference_pixel]
    wcs.wcs.cdelt = [scale.to_value("deg / pix") for scale in solar_map.scale]
    wcs.wcs.crval = [solar_map.meta.get(f"crval{i + 1}", 0) * degrees[i] for i in range(2)]
    wcs.wcs.pc = solar_map.rotation_matrix
    # Over the few degrees that the Sun spans, this is exact to a thousandth of a radius for any
    # projection and pointing.
    sights = np.array([[-0.004, 0.004, 0], [-0.002, -0.002, 0.004], [1, 1, 1]])
    west, north, sunward = sights
    longitude, latitude = np.arctan2(west, sunward), np.arctan2(north, np.hypot(west, sunward))
    column, row = wcs.wcs_world2pix(np.degrees(longitude), np.degrees(latitude), 0)
    return np.array([column, row, np.ones(3)]) @ np.linalg.inv(sights)


def _instrument(solar_map: Any, header: Mapping[str, Any], time: datetime) -> str:
    """A name that is the same for all images of one instrument on one spacecraft."""
    detector = str(solar_map.detector).lower()
    if str(solar_map.instrument).startswith("AIA"):
        return "aia"
    if detector == "eit":
        return "eit"
    if detector == "euvi":
        return f"euvi-{solar_map.observatory[-1].lower()}"
    if detector == "suvi":
        return "suvi" + _goes_suffix(header, time)
    name = header.get("INSTRUME") or header.get("DETECTOR") or header.get("TELESCOP") or ""
    words = re.findall("[a-z0-9]+", f"{name} {header.get('OBSRVTRY') or ''}".lower())
    return "-".join(words) or "unknown"


def _goes_suffix(header: Mapping[str, Any], time: datetime) -> str:
    """Such as '-g16'. SUVI's composites may not name their satellite, but give its station."""
    names = " ".join(str(header.get(key)) for key in ("TELESCOP", "OBSRVTRY", "FILENAME"))
    if named := re.search(r"(?<![a-z])g(?:oes)?[-_ ]?(\d\d)(?!\d)", names.lower()):
        return f"-g{named[1]}"
    x, y = header.get("OBSGEO-X"), header.get("OBSGEO-Y")
    if isinstance(x, numbers.Real) and isinstance(y, numbers.Real):
        for station, first, second, change in _GOES:
            if abs(math.degrees(math.atan2(y, x)) - station) < 5:
                return f"-{first if time < change else second}"
    return ""


def _require_plausible(disk: Disk) -> None:
    if not (
        abs(disk.latitude) <= 90
        and math.isfinite(disk.longitude)
        and 5 * _RADIUS < disk.distance < 1e13
        and 0.9 < disk.radius / _RADIUS < 1.2
    ):
        raise InputError(
            f"its header puts the observer at latitude {disk.latitude:.4g}, {disk.distance:.4g} m "
            f"from a Sun of radius {disk.radius:.4g} m. Give DSUN_OBS and RSUN_REF in metres, and "
            "the observer's position in degrees."
        )
    if not MIN_RADIUS_PIXELS <= (pixels := disk.radius_in_pixels()) < 1e6:
        raise InputError(
            f"by its header the disk's radius is {pixels:.3g} pixels, and a map needs at least "
            f"{MIN_RADIUS_PIXELS}. Check CDELT and CUNIT, or use a larger image."
        )
