"""The flags of a date, and the measurements behind them."""

import numpy as np

from chdask import flag_limits, variables
from chdask.engine.stage import Given, Results, Scope, Stage
from chdask.variables import ABSENT, VARIABLES, is_hole_channel, named


def shifts(given: Given) -> Results:
    from chdask import quality

    fields = given.get("model_br")
    if fields is None:
        return {"model_shift": None}
    return {
        "model_shift": quality.longitude_shifts(given["br"], VARIABLES["model_br"].decode(fields))
    }


def flags(given: Given) -> Results:
    from chdask import quality
    from chdask.sphere import grid

    euv, br, seen = given.get("euv"), given["br"], given["hole_mask"] != ABSENT
    coverage = grid.area(seen) / (4 * np.pi)
    contrast = np.nan if euv is None else quality.contrast(euv)
    alignment = (np.nan, np.nan) if euv is None else quality.alignment(euv, br)
    hole_share = grid.area(given["hole_mask"] == 1) / grid.area(seen)
    field_coverage = grid.area(seen & np.isfinite(br)) / grid.area(seen)
    shift, wavelength = given.get("model_shift"), given.get("euv_wavelength")
    (least, most), most_shift = flag_limits.HOLE_SHARE, flag_limits.MAX_SHIFT_DEGREES
    raised = {
        "low_coverage": coverage < flag_limits.MIN_COVERAGE,
        "odd_contrast": quality.odd_contrast(contrast),
        "odd_hole_area": not least <= hole_share <= most,
        "longitude_shift": shift is not None and (np.abs(shift) > most_shift).any(),
        "maps_disagree": quality.maps_disagree(*alignment),
        "odd_channel": wavelength is not None and not is_hole_channel(float(wavelength)),
        "field_gaps": field_coverage < flag_limits.MIN_FIELD_COVERAGE,
    }
    return {
        "flags": sum(1 << bit for bit, name in enumerate(variables.FLAGS) if raised[name]),
        "coverage": coverage,
        "contrast": contrast,
        "alignment": alignment[0],
    }


MEMBERS = Stage(
    "check.members",
    1,
    Scope.MEMBER,
    shifts,
    needs=("br", "model_open"),
    may_use=("model_br",),
    makes=named("model_shift"),
    milliseconds=0.2,
)
FLAGS = Stage(
    "check.flags",
    1,
    Scope.DATE,
    flags,
    needs=("hole_mask", "br"),
    may_use=("euv", "euv_wavelength", "model_shift"),
    makes=named("flags", "coverage", "contrast", "alignment"),
    milliseconds=2,
)
