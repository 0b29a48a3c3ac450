"""ADAPT ensembles of magnetograms."""

import numpy as np

from chdask.errors import InputError
from chdask.readers import wcs
from chdask.readers.source import Image, Source, slug
from chdask.sphere.regrid import Geometry


def recognises(image: Image) -> bool:
    return "CRLNGEDG" in image.header or image.text("MODEL").upper() == "ADAPT"


def read(image: Image) -> Source:
    """CRLNGEDG is the left edge in every frame; MAPLON is only the central meridian."""
    wcs.require_full_turn(image.shape[-1] * image.number("GRID", 360 / image.shape[-1]))
    spacing = image.number("LATTYPE")
    if spacing not in (0, 1):
        raise InputError(f"LATTYPE is {spacing:g}; ADAPT defines 0 (latitude) and 1 (its sine).")
    if spacing == 0:
        wcs.require_full_height(image.shape[-2] * image.number("GRID", 180 / image.shape[-2]) / 90)
    data = image.load()
    return Source(
        slug(f"adapt {image.text('MAPDATA')}"),
        "magnetogram",
        np.where(data == image.number("MISSING", -9999), np.nan, data),
        Geometry.regular(image.shape, image.number("CRLNGEDG"), sine=spacing == 1),
        image.time("MAPTIME"),
    )
