"""ADAPT ensembles of magnetograms."""

from chdask.errors import InputError
from chdask.readers import wcs
from chdask.readers.source import Image, Source, slug
from chdask.sphere.regrid import Geometry

_MISSING = -9999


def recognises(image: Image) -> bool:
    return "CRLNGEDG" in image.header or image.text("MODEL").upper() == "ADAPT"


def read(image: Image) -> Source:
    """CRLNGEDG is the left edge in every frame; MAPLON is only the central meridian.

    The axes are called 'Long' and 'Lat', which no projection is, so LATTYPE says how the rows are
    spaced. Resampling changes CDELT and leaves GRID stale, so GRID counts only without a WCS.
    """
    spacing = image.number("LATTYPE")
    if spacing not in (0, 1):
        raise InputError(f"LATTYPE is {spacing:g}; ADAPT defines 0 (latitude) and 1 (its sine).")
    projection, named = "CEA" if spacing else "CAR", image.text("CTYPE2").upper()
    if named.startswith("CRLT-") and not named.endswith(projection):
        raise wcs.disagreement(f"LATTYPE = {spacing:g}", f"CTYPE2 = {named!r}", "latitudes")
    left = image.number("CRLNGEDG")
    if wcs.is_complete(image):
        geometry, data = wcs.placed(image, projection)
        wcs.require_agreement(geometry, left, f"CRLNGEDG = {left:g}")
    else:
        rows, columns = image.shape[-2:]
        wcs.require_full_turn(columns * image.number("GRID", 360 / columns))
        wcs.require_full_height(2 if spacing else rows * image.number("GRID", 180 / rows) / 90)
        geometry, data = Geometry.regular(image.shape, left, sine=spacing == 1), image.load()
    product = slug(f"adapt {image.text('MAPDATA')}")
    return Source(product, "magnetogram", data, geometry, image.time("MAPTIME"), fills=(_MISSING,))
