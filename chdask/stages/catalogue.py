"""The holes as physical objects, and the observed and modelled totals."""

import numpy as np

from chdask.engine.stage import Given, Results, Scope, Stage
from chdask.variables import ABSENT, CATALOGUE_ROWS, HOLE_PROPERTIES, VARIABLES, named


def holes(given: Given) -> Results:
    from chdask.catalogue import properties
    from chdask.segmentation.refine import outlines
    from chdask.sphere import grid, poles

    probability, mask, euv = given["hole_probability"], given["hole_mask"], given.get("euv")
    if euv is None:
        euv = np.full(mask.shape, np.nan, np.float32)
    inside, br = mask == 1, poles.filled(given["br"])
    labels, columns = properties.describe_holes(inside, probability, outlines(probability), euv, br)
    rows = np.stack([columns[name] for name in HOLE_PROPERTIES], axis=1)
    table = VARIABLES["hole_table"].blank((CATALOGUE_ROWS, len(HOLE_PROPERTIES)))
    table[: len(rows)] = rows[:CATALOGUE_ROWS]
    listed = labels * (labels <= CATALOGUE_ROWS)
    return {
        "hole_label": np.where(mask == ABSENT, VARIABLES["hole_label"].fill, listed).astype(
            np.int16
        ),
        "hole_table": table,
        "hole_count": len(rows),
        "hole_area": grid.area(np.nan_to_num(probability)) * properties.KM2_PER_STERADIAN,
        "open_flux": np.nansum(np.abs(columns["signed_flux"])),
        "flux_coverage": 1 - grid.area(inside & np.isnan(given["br"])) / (grid.area(inside) or 1),
    }


def members(given: Given) -> Results:
    from chdask.catalogue import properties
    from chdask.sphere import poles

    br, fields, seen = (
        poles.filled(given["br"]),
        given.get("model_br"),
        given["hole_mask"] != ABSENT,
    )
    totals = []
    for number, opened in enumerate(given["model_open"]):
        field = br
        if fields is not None and not VARIABLES["model_br"].is_blank(fields[number]):
            field = poles.filled(VARIABLES["model_br"].decode(fields[number]))
        totals.append(properties.open_field(opened * (seen & (opened != ABSENT)), field))
    areas, fluxes = zip(*totals, strict=True)
    return {"model_area": areas, "model_open_flux": fluxes}


HOLES = Stage(
    "catalogue.holes",
    1,
    Scope.DATE,
    holes,
    needs=("hole_mask", "hole_probability", "br"),
    may_use=("euv",),
    makes=named(
        "hole_label", "hole_table", "hole_count", "hole_area", "open_flux", "flux_coverage"
    ),
    milliseconds=3,
)
MEMBERS = Stage(
    "catalogue.members",
    1,
    Scope.MEMBER,
    members,
    needs=("hole_mask", "br", "model_open"),
    may_use=("model_br",),
    makes=named("model_area", "model_open_flux"),
    milliseconds=0.3,
)
