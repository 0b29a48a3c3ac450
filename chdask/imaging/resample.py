"""The mean of an image's pixels in each cell of the standard grid."""

import functools

import numpy as np

from chdask.imaging.disk import Disk
from chdask.jit import kernel
from chdask.sphere import grid

MIN_MU = 0.1
"""Nearer to the limb, a line of sight says little about the surface that it meets."""


def cell_means(disk: Disk, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Average an image over the cells of the standard grid.

    Parameters
    ----------
    disk
        The image.
    rows
        Rows of the grid.

    Returns
    -------
    means : float32, (rows, 2 rows)
        In the unit of the image. NaN where mu is below `MIN_MU` or most pixels are missing.
    mu : float32, (rows, 2 rows)
        The cosine of the angle between the vertical and the line of sight; 0 where `means` is NaN.
    """
    centres, corners = _unit_vectors(rows)
    west, north, outward = disk.axes()
    distance = disk.distance / disk.radius

    height = (outward @ centres).reshape(rows, 2 * rows).astype(np.float32)
    mu = (distance * height - 1) / np.sqrt(distance**2 - 2 * distance * height + 1)

    # The line of sight to a point p on the Sun is (p . west, p . north, distance - p . outward).
    to_pixels = disk.camera @ np.array([west, north, -outward])
    column, row, scale = to_pixels @ corners + distance * disk.camera[:, 2:]
    shape = (rows + 1, 2 * rows + 1)
    means = _average(
        disk.data, (column / scale).reshape(shape), (row / scale).reshape(shape), mu >= MIN_MU
    )
    return means, np.where(np.isnan(means), 0, mu.clip(max=1)).astype(np.float32)


@functools.cache
def _unit_vectors(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The cells' centres and their corners, each (3, number of points)."""
    centres = grid.unit_vectors(grid.latitudes(rows)[:, None], grid.longitudes(rows))
    corners = grid.unit_vectors(
        np.linspace(-90, 90, rows + 1)[:, None], np.linspace(0, 360, 2 * rows + 1)
    )
    return centres.reshape(-1, 3).T.copy(), corners.reshape(-1, 3).T.copy()


@kernel
def _average(image: np.ndarray, x: np.ndarray, y: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Means over the quadrilaterals with corners `x`, `y`, from samples at most a pixel apart."""
    height, width = image.shape
    means = np.full(wanted.shape, np.nan, np.float32)
    for i in range(wanted.shape[0]):
        for j in range(wanted.shape[1]):
            if not wanted[i, j]:
                continue
            # The cell's sides, as the parallelogram that fits it best.
            side_x = (x[i, j + 1] - x[i, j] + x[i + 1, j + 1] - x[i + 1, j]) / 2
            side_y = (y[i, j + 1] - y[i, j] + y[i + 1, j + 1] - y[i + 1, j]) / 2
            up_x = (x[i + 1, j] - x[i, j] + x[i + 1, j + 1] - x[i, j + 1]) / 2
            up_y = (y[i + 1, j] - y[i, j] + y[i + 1, j + 1] - y[i, j + 1]) / 2
            middle_x = (x[i, j] + x[i, j + 1] + x[i + 1, j] + x[i + 1, j + 1]) / 4
            middle_y = (y[i, j] + y[i, j + 1] + y[i + 1, j] + y[i + 1, j + 1]) / 4
            across = int(np.sqrt(side_x**2 + side_y**2)) + 1
            along = int(np.sqrt(up_x**2 + up_y**2)) + 1
            total, count = 0.0, 0
            for a in range(along):
                v = (a + 0.5) / along - 0.5
                for b in range(across):
                    u = (b + 0.5) / across - 0.5
                    at_x = middle_x + u * side_x + v * up_x
                    at_y = middle_y + u * side_y + v * up_y
                    if not (0 <= at_x < width - 1 and 0 <= at_y < height - 1):
                        continue
                    column, row = int(at_x), int(at_y)
                    right, above = at_x - column, at_y - row
                    low = image[row, column] * (1 - right) + image[row, column + 1] * right
                    high = image[row + 1, column] * (1 - right) + image[row + 1, column + 1] * right
                    value = low + (high - low) * above
                    if value == value:
                        total += value
                        count += 1
            if 2 * count >= across * along:
                means[i, j] = total / count
    return means
