"""SDO/AIA synoptic maps."""

from chdask import times
from chdask.errors import InputError
from chdask.readers import wcs
from chdask.readers.source import Image, Source
from chdask.sphere.regrid import Geometry


def recognises(image: Image) -> bool:
    return image.text("CTYPE1").lower() == "carrington time"


def read(image: Image) -> Source:
    """CDELT is not in degrees: the map is one whole rotation with its left edge at 0."""
    if image.text("WAVELNTH") and not wcs.is_coronal(image):
        raise InputError(
            f"WAVELNTH = {image.text('WAVELNTH')!r} is no coronal EUV channel. Give a 193 or "
            "211 angstrom map."
        )
    time, span = image.time("T_OBS", "T_ROT", "DATE-OBS"), image.span()
    if span is None and "CAR_ROT" in image.header:
        span = times.parse_span(f"CR{int(image.number('CAR_ROT'))}")
    geometry = Geometry.regular(image.shape, sine="sin" in image.text("CTYPE2").lower())
    return Source("aia", "euv", image.load(), geometry, time, span)
