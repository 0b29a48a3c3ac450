"""One full-disk image as a Carrington map of the hemisphere that it shows."""

from typing import NamedTuple

import numpy as np

from chdask.imaging.disk import Disk
from chdask.imaging.normalise import normalise
from chdask.imaging.resample import cell_means


class View(NamedTuple):
    """What one image shows of the standard grid. Both arrays are float32, (rows, 2 rows)."""

    intensity: np.ndarray
    """About log10 of the brightness over the quiet Sun's, limb-corrected; NaN where unseen."""
    mu: np.ndarray
    """The cosine of the angle between the vertical and the line of sight; 0 where unseen."""


def project(disk: Disk, rows: int) -> View:
    """Put an image on the standard grid, on the scale that all views share.

    Parameters
    ----------
    disk
        The image.
    rows
        Rows of the grid: 180 or 360.

    Returns
    -------
    View
        It depends on this image alone.
    """
    means, mu = cell_means(disk, rows)
    return View(normalise(means, mu, disk.stretched), mu)
