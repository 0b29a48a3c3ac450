"""NSO's synoptic maps of several planes, which IMTYPE1, IMTYPE2 ... name."""

import re

from chdask.errors import InputError
from chdask.readers import wcs
from chdask.readers.source import Image, Source

_NO_FIELD = re.compile(r"rms|error|varian|deviation|weight|count|unsigned", re.IGNORECASE)


def recognises(image: Image) -> bool:
    return "IMTYPE1" in image.header and wcs.recognises(image)


def read(image: Image) -> Source:
    """Only the radial plane is read. MAPTIME is a bare number, so the time is T_OBS."""
    geometry, data = wcs.read_geometry(image)
    if "LONG0" in image.header:
        wcs.require_agreement(geometry, image.number("LONG0"), f"LONG0 = {image.text('LONG0')}")
    planes = data.reshape(-1, *data.shape[-2:])
    names = [image.text(f"IMTYPE{number}") for number in range(1, len(planes) + 1)]
    for plane, name in zip(planes, names, strict=True):
        if "radial" in name.lower() and not _NO_FIELD.search(name):
            unit = "".join(re.findall(r"\[(.*)\]", name))
            time = image.time("T_OBS") or image.observed()
            return Source("nso", "magnetogram", plane, geometry, time, image.span(), unit=unit)
    raise InputError(f"none of its planes is the radial field: {names}. Give a map that has one.")
