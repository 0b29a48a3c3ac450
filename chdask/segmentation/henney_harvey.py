"""The Henney-Harvey detector: dark regions that are unipolar. It works at 0.5 degree."""

import numpy as np

from chdask.segmentation import inputs, polarity
from chdask.sphere import filters, grid, regions, regrid

ROWS = 360
_MIN_CELLS = 25
_DISK = np.hypot(*np.mgrid[-3:4, -3:4]) <= 3


def henney_harvey(euv: np.ndarray, br: np.ndarray) -> np.ndarray:
    """The hole mask, (360, 720), from standard-grid maps."""
    euv = inputs.standardise_euv(euv)
    # The original upsamples its 8-bit map with the gaps as zeros, and counts what is above zero as
    # observed. The dark rim that this leaves widens the spread, and its threshold expects that.
    image = regrid.resize(inputs.display_euv(euv), ROWS)
    seen = image > 0
    depth = 0.7 + 0.1 * np.cos(np.radians(grid.latitudes(ROWS)))[:, None]
    dark = seen & (image < image[seen].mean() - image[seen].std() * depth)
    candidates = regions.find(filters.opening(filters.closing(dark, _DISK), np.ones((4, 4), bool)))
    share = np.abs(polarity.signed_majority(br))
    share = regrid.resize(np.where(share > polarity.UNIPOLAR_SHARE, share, 0), ROWS)
    labels = candidates.labels().ravel()
    cells = np.bincount(labels, minlength=len(candidates) + 1)[1:]
    total = np.bincount(labels, share.ravel(), len(candidates) + 1)[1:]
    return candidates.paint((cells >= _MIN_CELLS) & (total >= polarity.UNIPOLAR_SHARE * cells))
