"""Fig. 11: bring observed and modelled holes to maps of -1, 0 and +1 that can be compared."""

from collections.abc import Iterable

import numpy as np

from chdask.sphere import filters, grid, regions

GAP_DEGREES = 3.0
"""The arm of the cross that closes small gaps."""
MIN_KNOWN_SHARE = 0.25
MAX_AGE_HOURS, MIN_MU = 96.0, 0.3


def signed_holes(masks: Iterable[np.ndarray], br: np.ndarray) -> list[np.ndarray]:
    """Give each hole of each mask the majority sign of the smoothed field, as int8."""
    field = regions.smoothed_field(br)
    found = [regions.find(mask) for mask in masks]
    return [holes.paint(regions.majority_sign(holes, field)) for holes in found]


def signed_model(opened: np.ndarray, br: np.ndarray) -> np.ndarray:
    """A model's open field as -1, 0 and +1. One of 0 and 1 alone takes the signs of `br`."""
    outward, inward = opened == 1, opened == -1
    if inward.any() or not outward.any():
        return outward.view(np.int8) - inward.view(np.int8)
    return signed_holes([outward], br)[0]


def seen_well(observed: np.ndarray, age: np.ndarray | None, mu: np.ndarray | None) -> np.ndarray:
    """The observed cells that a disk image saw lately and not at the limb.

    Holes change within days, and near the limb the corona in front hides them. A model that
    differs from the map there may well be right.
    """
    if age is not None:
        observed = observed & (age <= MAX_AGE_HOURS)
    return observed if mu is None else observed & (mu >= MIN_MU)


def with_polarity(observed: np.ndarray, br: np.ndarray) -> np.ndarray:
    """The observed cells whose field is known; none if they are too few to judge a model by."""
    known = observed & np.isfinite(br)
    return known if grid.area(known) >= MIN_KNOWN_SHARE * grid.area(observed) else known & False


def compared_cells(observed: np.ndarray) -> np.ndarray:
    """The observed cells within 60 degrees of the equator."""
    cells = np.zeros_like(observed)
    cells[grid.band(len(cells))] = observed[grid.band(len(cells))]
    return cells


def close_gaps(signed: np.ndarray) -> np.ndarray:
    """Close small gaps in each polarity of an int8 map."""
    reach = round(GAP_DEGREES * len(signed) / 180)
    positive = filters.close_gaps(signed == 1, reach).view(np.int8)
    negative = filters.close_gaps(signed == -1, reach).view(np.int8)
    # A cell keeps its own sign, and a gap that both polarities would fill stays open.
    return np.sign(2 * signed + positive - negative)
