"""The one way in which a magnetogram's unseen poles are filled."""

import numpy as np

from chdask.sphere import grid

RING_DEGREES = 10
LOWEST_RING_DEGREES = 45


def filled(br: np.ndarray) -> np.ndarray:
    """A standard-grid field with its polar gaps filled, as float32. Other gaps stay NaN.

    A gap beyond 60 degrees takes the mean of that hemisphere's highest 10 degrees of fully observed
    rows; failing those, of rows that are at least a quarter observed. Rows below 45 degrees say
    nothing of the pole, and never count.
    """
    field, rows = br.astype(np.float32), len(br)
    if not np.isnan(field).any():
        return field
    lat, areas = grid.latitudes(rows)[rows // 2 :], grid.cell_areas(rows)[rows // 2 :]
    for half in (field[rows // 2 :], field[rows // 2 - 1 :: -1]):  # equator to pole
        gaps = np.isnan(half)
        seen = np.where(lat > LOWEST_RING_DEGREES, 1 - gaps.mean(axis=1), 0)
        ring = np.flatnonzero(seen == 1 if (seen == 1).any() else seen >= 0.25)
        ring = ring[-round(RING_DEGREES * rows / 180) :]
        if ring.size and gaps.any():
            mean = np.average(np.nanmean(half[ring], axis=1), weights=areas[ring])
            half[gaps & (lat[:, None] > grid.BAND_DEGREES)] = mean
    return field


def gap_share(br: np.ndarray) -> float:
    """The share of the Sun's area on which the field is unknown even after `filled`."""
    return float(grid.area(np.isnan(filled(br)))) / (4 * np.pi)
