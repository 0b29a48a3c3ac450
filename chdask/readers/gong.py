"""GONG synoptic magnetograms, hourly and by rotation."""

from datetime import datetime, timedelta

from chdask import times
from chdask.readers import wcs
from chdask.readers.source import Image, Source
from chdask.sphere.regrid import Geometry

_MADE_WITHIN = timedelta(days=30)


def recognises(image: Image) -> bool:
    return "LONG0" in image.header and image.text("CTYPE1").upper() == "CRLN-CEA"


def _whole_rotation(image: Image, made: datetime | None) -> times.Span | None:
    """An integral map's DATE-OBS is when it was made, days after its rotation. It lacks CRNOW."""
    if "CRNOW" in image.header or "CAR_ROT" not in image.header:
        return None
    span = times.parse_span(f"CR{int(image.number('CAR_ROT'))}")
    says_so = "integral" in " ".join([image.text("FITSWASH"), *image.comments()])
    is_later = made is not None and span[1] < made < span[1] + _MADE_WITHIN
    return span if says_so or is_later else None


def read(image: Image) -> Source:
    """LONG0 is the left edge. CDELT2 is a step in sine latitude, unless it has been repaired."""
    left = image.number("LONG0")
    if wcs.is_complete(image):
        geometry, data = wcs.placed(image, "CEA")
        wcs.require_agreement(geometry, left, f"LONG0 = {left:g}")
    else:
        rows, columns = image.shape[-2:]
        wcs.require_full_turn(columns * image.number("CDELT1", 1.0))
        wcs.require_full_height(wcs.sine_height(rows * image.number("CDELT2", 2 / rows)))
        geometry, data = Geometry.regular(image.shape, left, sine=True), image.load()
    time = image.observed()
    if time is None and (day := image.text("MAPDATE")):
        time = times.parse_time(f"{day} {image.text('MAPTIME')}")
    span = _whole_rotation(image, time)
    return Source("gong", "magnetogram", data, geometry, None if span else time, span)
