"""Why a date's answer may not be trusted: a poor best member, and flags with their values."""

from collections.abc import Sequence

import numpy as np

from chdask.flag_limits import CONTRAST, HOLE_SHARE, MAX_SHIFT_DEGREES, MIN_COVERAGE
from chdask.report import words
from chdask.report.day import Values
from chdask.sphere import grid
from chdask.variables import FLAGS, HOLE_CHANNELS, flag_names

POOR_HOLES = 1 / 4
"""Below this, a member disagrees with the holes three times as much as it agrees."""
POOR_WIND = 0.5
"""What a forecast that knows nothing earns."""
POOR_RULE = (
    f"The best member is poor if its hole score is below {POOR_HOLES:.2f}, where disagreement "
    f"outweighs agreement three to one, or its wind score is below {POOR_WIND:.2f}, which knowing "
    "nothing earns."
)
_SUN_KM2 = 4 * np.pi * grid.SOLAR_RADIUS_KM**2


def poor(date: Values) -> str:
    """What is poor about the first member of a date; empty if nothing is."""
    if not (date["rank"] == 1).any():
        return ""
    best, faults = np.nanargmin(date["rank"]), []
    holes, term = date["hole_score"][best], "hole score"
    if np.isnan(holes):  # a store of format 1
        holes, term = date["jaccard"][best], "overlap"
    if holes < POOR_HOLES:
        faults.append(f"its {term} is {holes:.3f}, below {POOR_HOLES:.3f}")
    if (wind := date["wind_score"][best]) < POOR_WIND:
        faults.append(f"its wind score is {wind:.3f}, below {POOR_WIND:.3f}")
    return ", and ".join(faults)


def _shifts(shifts: np.ndarray, names: Sequence[str]) -> str:
    turned = [n for n in np.argsort(-np.abs(shifts)) if abs(shifts[n]) > MAX_SHIFT_DEGREES]
    each = words.listed([f"{names[n]} by {shifts[n]:+.0f} degrees" for n in turned], most=4)
    return f"{each}, where {MAX_SHIFT_DEGREES:g} are allowed"


def _amount(flag: str, date: Values, names: Sequence[str]) -> str:
    match flag:
        case "low_coverage":
            return f"{date['coverage']:.0%} of it, against at least {MIN_COVERAGE:.0%}"
        case "odd_contrast":
            return f"{date['contrast']:.1f}, against {CONTRAST[0]:.1f} to {CONTRAST[1]:.1f}"
        case "odd_hole_area":
            share = date["hole_area"] / (date["coverage"] * _SUN_KM2)
            usual = f"{HOLE_SHARE[0]:.0%} to {HOLE_SHARE[1]:.0%}"
            return f"{share:.1%} of the observed Sun, against {usual}"
        case "longitude_shift":
            return _shifts(date["model_shift"], names)
        case "maps_disagree":
            return f"their correlation is {date['alignment']:.2f}"
        case "odd_channel":
            low, high = HOLE_CHANNELS
            return f"{date['euv_wavelength']:.0f} angstrom, against {low} to {high}"
        case "field_gaps":
            return f"it was measured on {date['flux_coverage']:.0%} of the hole area"
    return ""


def flags(date: Values, names: Sequence[str]) -> dict[str, str]:
    """Each flag of a date: what is wrong, by how much, and with which of the members `names`."""
    return {
        flag: ": ".join(filter(None, [FLAGS[flag], _amount(flag, date, names)]))
        for flag in flag_names(date["flags"])
    }
