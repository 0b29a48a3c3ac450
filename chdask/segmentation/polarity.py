"""Where the field has one sign, and the neutral lines between such regions."""

import numpy as np

from chdask.sphere import filters, grid, regrid

UNIPOLAR_SHARE = 0.65


def signed_majority(br: np.ndarray) -> np.ndarray:
    """The share of the majority sign in 7 x 7 degrees of the smoothed field, with that sign."""
    br = regrid.resize(br, grid.STANDARD_ROWS)
    sign = np.sign(filters.box(np.where(np.isnan(br), 0, br), 5))
    balance = filters.box(sign, 7)
    return np.sign(balance) * (filters.box(np.abs(sign), 7) + np.abs(balance)) / 2


def neutral_lines(br: np.ndarray, rows: int) -> np.ndarray:
    """p of equation 1 on a grid of `rows` rows: bands 2 degrees wide along the sign changes."""
    majority = regrid.resize(signed_majority(br), rows)
    reach = rows // grid.STANDARD_ROWS
    return filters.spread(majority > 0, reach) & filters.spread(majority < 0, reach)
