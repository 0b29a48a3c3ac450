"""The holes as physical objects, and the observed and modelled totals."""

from collections.abc import Iterable

import numpy as np

from chdask.engine.stage import Given, Results, Scope, Stage
from chdask.variables import (
    ABSENT,
    CATALOGUE_ROWS,
    HOLE_PROPERTIES,
    HOLE_QUALITIES,
    VARIABLES,
    named,
)


def _table(columns: dict[str, np.ndarray], names: Iterable[str]) -> np.ndarray:
    rows = np.stack([columns[name] for name in names], axis=1)[:CATALOGUE_ROWS]
    return np.pad(
        rows.astype(np.float32), ((0, CATALOGUE_ROWS - len(rows)), (0, 0)), constant_values=np.nan
    )


def holes(given: Given) -> Results:
    from chdask.catalogue import properties, viewing
    from chdask.segmentation.refine import outlines
    from chdask.sphere import grid, poles

    mask, euv, age = given["hole_mask"], given.get("euv"), given.get("euv_age")
    inside, observed, probability = mask == 1, mask != ABSENT, given.get("hole_probability")
    labels, columns = properties.describe_holes(
        inside,
        outlines(VARIABLES["hole_mask"].decode(mask) if probability is None else probability),
        np.full(mask.shape, np.nan, np.float32) if euv is None else euv,
        poles.filled(given["br"]),
        age,
        viewing.poorly_seen(observed, euv, age, given.get("euv_mu")),
        ~observed,
    )
    listed = labels * (labels <= CATALOGUE_ROWS)
    return {
        "hole_label": np.where(observed, listed, VARIABLES["hole_label"].fill).astype(np.int16),
        "hole_table": _table(columns, HOLE_PROPERTIES),
        "hole_quality": _table(columns, HOLE_QUALITIES),
        "hole_count": len(columns["area"]),
        "hole_area": columns["area"].sum(),
        "hole_area_uncertainty": properties.total_uncertainty(columns["area_uncertainty"]),
        "open_flux": np.nansum(np.abs(columns["signed_flux"])),
        "open_flux_uncertainty": properties.total_uncertainty(columns["flux_uncertainty"]),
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
    needs=("hole_mask", "br"),
    may_use=("hole_probability", "euv", "euv_age", "euv_mu"),
    makes=named(
        *("hole_label", "hole_table", "hole_quality", "hole_count", "flux_coverage"),
        *("hole_area", "hole_area_uncertainty", "open_flux", "open_flux_uncertainty"),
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
