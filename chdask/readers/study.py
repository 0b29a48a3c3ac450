"""The paper's EUV, magnetic and consensus maps, which have no WCS."""

from pathlib import Path

import numpy as np

from chdask.errors import InputError, MissingCompanionError
from chdask.readers import container, gaps
from chdask.readers.source import Image, Source, plain_name
from chdask.sphere.regrid import Geometry


def is_daily_map(image: Image) -> bool:
    return "OBSLON" in image.header and "CTYPE1" not in image.header and len(image.shape) == 2


def _geometry(shape: tuple[int, ...], frame: Image) -> Geometry:
    """OBSLON is the longitude at the centre of the map."""
    if shape[-1] != 2 * shape[-2]:
        raise InputError(
            f"its shape {shape} is a partial map: a full Sun has twice as many columns as rows."
        )
    return Geometry.regular(shape, frame.number("OBSLON") - 180)


def _has_both_signs(data: np.ndarray) -> bool:
    values = gaps.marked(data, "magnetogram")
    return bool((values > 0).any() and (values < 0).any())


def read_daily_map(image: Image) -> Source:
    """The two products share a header. EUV is 8-bit, or named so; the field is floating point."""
    data, name = image.load(), plain_name(image.path)
    guess: str | None = "magnetogram"
    if image.number("BITPIX", 0) == 8 or name.startswith("synoptic"):
        guess = "euv"
    elif not name.startswith("photomap") and not _has_both_signs(data):
        guess = None
    geometry = _geometry(image.shape, image)
    return Source("study", None, data, geometry, image.time("OBSTIME"), guess=guess)


def is_consensus(image: Image) -> bool:
    return "EUVI" in image.header and "CTYPE1" not in image.header


def _find_euv(image: Image) -> Path:
    name = plain_name(image.text("EUVI"))
    for other in image.others:
        if name in other.lower() and plain_name(other) == name and Path(other).exists():
            return Path(other)
    for folder in (image.path.parent, image.path.resolve().parent.parent / "synoptic"):
        for path in sorted(folder.glob("*")):
            if plain_name(path) == name:
                return path
    raise MissingCompanionError(
        f"a consensus map takes its time and longitudes from the EUV map {name!r}, which was not "
        "found. Give that map too, or put it beside this file or in ../synoptic."
    )


def read_consensus(image: Image) -> Source:
    """Above 0 is a hole and -20 is unobserved, in the frame of the EUV map that EUVI names."""
    path = _find_euv(image)
    with container.open_image(container.read_bytes(path), path) as euv:
        geometry, time = _geometry(image.shape, euv), euv.time("OBSTIME")
    data = image.load()
    return Source("consensus", "holes", np.where(data < 0, np.nan, data > 0), geometry, time)
