"""HMI and MDI synoptic charts and daily frames."""

from chdask.errors import InputError
from chdask.readers import wcs
from chdask.readers.source import Image, Source
from chdask.sphere.regrid import Geometry


def recognises(image: Image) -> bool:
    """Their x axis is Carrington time, 360 times the rotation number, and no true longitude."""
    return image.text("CTYPE1").upper() == "CRLN-CEA" and image.number("CRVAL1", 0) > 36_000


def read(image: Image) -> Source:
    """Longitude is minus the x coordinate. CDELT2 is not used: older charts give 0.006944."""
    step = abs(image.number("CDELT1"))
    wcs.require_full_turn(image.shape[-1] * step)
    if abs(image.number("CRPIX2", (image.shape[-2] + 1) / 2) - (image.shape[-2] + 1) / 2) > 0.51:
        raise InputError("it is a partial map: CRPIX2 does not put the equator in the middle.")
    height = image.shape[-2] * abs(image.number("CDELT2", 2 / image.shape[-2]))
    wcs.require_full_height(min(height, 2))
    left = -image.number("CRVAL1") + (0.5 - image.number("CRPIX1")) * step
    product = "mdi" if "MDI" in image.text("INSTRUME").upper() else "hmi"
    geometry = Geometry.regular(image.shape, left, sine=True)
    time = image.time("T_OBS", "T_ROT")
    return Source(product, "magnetogram", image.load(), geometry, time, image.span())
