"""Where a map shows the Sun poorly, so that a change in a hole there may not be the Sun's."""

import numpy as np

from chdask.segmentation import inputs
from chdask.sphere import filters, grid

LIMB_MU = 0.4
OLD_HOURS = 36.0
SMEARED = 0.6
"""Detail along the parallels over detail across them. It is near 1 where the view is from above."""
_DETAIL_DEGREES, _SEAM_DEGREES = 5.0, 4


def _smeared(euv: np.ndarray) -> np.ndarray:
    """Where a map that does not say how it was seen has been drawn out of an image's limb."""
    image, rows = np.nan_to_num(inputs.standardise_euv(euv)), len(euv)
    cosine = np.cos(np.radians(grid.latitudes(rows))).astype(np.float32)[:, None]
    along = np.abs(np.roll(image, 1, axis=1) - image) / cosine
    across = np.abs(np.diff(image, axis=0, prepend=image[:1]))
    # Square roots, so that the step at the seam itself does not pass for detail.
    sigma = _DETAIL_DEGREES * rows / 180
    along, across = (filters.gaussian(np.sqrt(each), sigma) ** 2 for each in (along, across))
    return along < SMEARED * across


def poorly_seen(
    observed: np.ndarray, euv: np.ndarray | None, age: np.ndarray | None, mu: np.ndarray | None
) -> dict[str, np.ndarray]:
    """Boolean maps of the cells at a `limb`, at a `seam`, and with `old` data.

    A seam is the edge of what was observed. In a map from disk images it is also where fresh data
    meets old, and in any other map where two images' limbs meet.
    """
    reach, nowhere = round(_SEAM_DEGREES * len(observed) / 180), np.zeros_like(observed)
    seam = filters.spread(~observed, reach)
    if age is None or mu is None:
        return {
            "limb": nowhere,
            "seam": seam if euv is None else seam | _smeared(euv),
            "old": nowhere,
        }
    joined = filters.spread(age > 7 * 24, reach) & filters.spread(age < OLD_HOURS, reach)
    return {"limb": mu < LIMB_MU, "seam": seam | joined, "old": age > OLD_HOURS}
