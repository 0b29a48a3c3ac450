"""GONG synoptic magnetograms."""

from chdask import times
from chdask.readers import wcs
from chdask.readers.source import Image, Source
from chdask.sphere.regrid import Geometry


def recognises(image: Image) -> bool:
    return "LONG0" in image.header and image.text("CTYPE1").upper() == "CRLN-CEA"


def read(image: Image) -> Source:
    """LONG0 is the left edge, and the time is split between two keywords."""
    wcs.require_full_turn(image.shape[-1] * abs(image.number("CDELT1", 1.0)))
    wcs.require_full_height(image.shape[-2] * abs(image.number("CDELT2", 2 / image.shape[-2])))
    day, clock = image.text("DATE-OBS", "MAPDATE"), image.text("TIME-OBS", "MAPTIME")
    time = times.parse_time(day if len(day) > 10 else f"{day} {clock}") if day else None
    geometry = Geometry.regular(image.shape, image.number("LONG0"), sine=True)
    return Source("gong", "magnetogram", image.load(), geometry, time)
