"""Wang-Sheeley-Arge coronal maps of any grid. COMMENT cards name the planes."""

import re

import numpy as np

from chdask.errors import InputError
from chdask.readers import gaps, wcs
from chdask.readers.source import Image, Source, slug
from chdask.sphere.regrid import Geometry
from chdask.variables import Member
from chdask.wind.boundary import Outer
from chdask.wind.wsa import clean_wsa


def recognises(image: Image) -> bool:
    return "CARRLONG" in image.header or image.text("PROVERS").upper().startswith("WSA")


def _names(image: Image) -> dict[int, str]:
    cards = re.findall(r"array\s*(\d+)\s*[:=-](.*)", "\n".join(image.comments()).lower())
    count = image.shape[0] if len(image.shape) == 3 else 0
    return {int(number) - 1: name for number, name in cards if 0 < int(number) <= count}


def _outer(image: Image, names: dict[int, str], height: float) -> Outer | None:
    """The coronal field, expansion factor and edge distance, if the file has them."""
    patterns = (r"coronal field", r"expansion factor", r"dist.*(bndry|boundary)")
    found = [
        next((n for n, name in names.items() if re.search(each, name)), -1) for each in patterns
    ]
    radius = image.number("RADOUT", 0)
    if -1 in found or height <= 1 or radius <= 1 or not image.load()[found[1]].any():
        return None
    field, expansion, distance = image.load()[found]
    return clean_wsa((field, expansion, distance), radius, height)


def _planes(names: dict[int, str]) -> tuple[int, int]:
    """The indices of the open-field plane and of the photospheric field."""
    opened = [n for n, name in names.items() if "open" in name and "closed" in name]
    fields = [n for n, name in names.items() if re.search(r"photospheric.*field", name)]
    if opened and fields:
        return opened[0], fields[0]
    if any("velocity" in name for name in names.values()):
        raise InputError(
            "it is a WSA velocity file, with no open-field plane. Give WSA's coronal output "
            "(wsa_*.fits) instead."
        )
    raise InputError(
        "its COMMENT cards name no open-field plane and photospheric field. WSA writes them as "
        "'Array 7: Open (1) and closed (0) regions' and 'Array 5: Photospheric Field'."
    )


def read(image: Image) -> Source:
    """CARRLONG is the left edge. Open cells are 1, 2 or 3, by the direction of tracing."""
    names = _names(image)
    opened, field = _planes(names)
    step = image.number("GRID", 360 / image.shape[2])
    if abs(image.shape[2] * step - 360) > 0.1 or abs(image.shape[1] * step - 180) > 0.1:
        raise InputError(f"it is a partial map: {image.shape[1:]} cells of GRID = {step} degrees.")
    realisation, height = int(image.number("REALIZ", 0)), image.number("RADSS", 0)
    if not 0 <= realisation < 10**6:
        raise InputError(f"REALIZ is {realisation}. Number the realisations from 1.")
    version = slug(image.text("PROVERS")).replace("_v", "") or "wsa"
    source = slug(image.text("OBSER")) or "unknown"
    name = f"{version}-{source}-{step:g}deg-ss{height:.2f}-r{realisation:03}"
    left = image.number("CARRLONG")
    if wcs.is_complete(image) and image.text("CTYPE1").upper().startswith("CRLN"):
        wcs.require_agreement(wcs.placed(image, "CAR")[0], left, f"CARRLONG = {left:g}")
    data = image.load()
    return Source(
        "wsa",
        "model",
        np.clip(gaps.marked(data[opened], "model"), 0, 1),
        Geometry.regular(image.shape, left),
        image.time("OBSTIME"),
        member=Member(name, "wsa", realisation, round(height, 2)),
        model_field=data[field],
        outer=_outer(image, names, height),
        unit=image.text(f"UNIT{field + 1}"),
    )
