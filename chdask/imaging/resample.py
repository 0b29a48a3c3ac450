"""The mean of an image's pixels in each cell of the standard grid."""

import functools

import numpy as np

from chdask.imaging.disk import Disk, observer_axes
from chdask.jit import kernel
from chdask.sphere import grid

MIN_MU = 0.1
"""Nearer to the limb, a line of sight says little about the surface that it meets."""
_PIXELS_ACROSS_CELL = 6
"""Binning leaves at least so many at the centre of the disk."""
_SPACING = 1.5
"""The most pixels between samples in a cell. Each sample takes in two pixels along each axis."""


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
    west, north, outward = observer_axes(disk.latitude, disk.longitude)
    distance = disk.distance / disk.radius

    height = (outward @ centres).reshape(rows, 2 * rows).astype(np.float32)
    mu = (distance * height - 1) / np.sqrt(distance**2 - 2 * distance * height + 1)

    # The line of sight to a point p on the Sun is (p . west, p . north, distance - p . outward).
    to_pixels = disk.camera @ np.array([west, north, -outward])
    column, row, scale = to_pixels @ corners + distance * disk.camera[:, 2:]
    # A large image is binned first, which is quicker than sampling all of its pixels.
    factor = max(int(disk.radius_in_pixels() * np.pi / rows / _PIXELS_ACROSS_CELL), 1)
    image = _bin(disk.data, factor) if factor > 1 else disk.data
    x, y = (((at / scale + 0.5) / factor - 0.5).reshape(rows + 1, -1) for at in (column, row))
    means = _average(image, x, y, mu >= MIN_MU)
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
def _bin(image: np.ndarray, factor: int) -> np.ndarray:
    """Means over squares of `factor` pixels; NaN where most of them are missing."""
    binned = np.full((image.shape[0] // factor, image.shape[1] // factor), np.nan, np.float32)
    for i in range(binned.shape[0]):
        total, count = np.zeros(image.shape[1], np.float32), np.zeros(image.shape[1], np.int32)
        for row in range(i * factor, (i + 1) * factor):
            line = image[row]
            for column in range(len(line)):
                known = line[column] == line[column]
                total[column] += line[column] if known else np.float32(0)
                count[column] += known
        for j in range(binned.shape[1]):
            square_total, square_count = 0.0, 0
            for column in range(j * factor, (j + 1) * factor):
                square_total += total[column]
                square_count += count[column]
            if 2 * square_count >= factor**2:
                binned[i, j] = square_total / square_count
    return binned


@kernel
def _average(image: np.ndarray, x: np.ndarray, y: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Means over the quadrilaterals with corners `x`, `y`; NaN where most samples are missing."""
    means = np.full(wanted.shape, np.nan, np.float32)
    for i in range(wanted.shape[0]):
        for j in range(wanted.shape[1]):
            if not wanted[i, j]:
                continue
            middle_x, wide_x, high_x = _parallelogram(x, i, j)
            middle_y, wide_y, high_y = _parallelogram(y, i, j)
            across = int(np.sqrt(wide_x**2 + wide_y**2) / _SPACING) + 1
            along = int(np.sqrt(high_x**2 + high_y**2) / _SPACING) + 1
            step_x, step_y = wide_x / across, wide_y / across
            total, count = 0.0, 0
            for line in range(along):
                up = (line + 0.5) / along - 0.5
                at_x = middle_x + up * high_x + (step_x - wide_x) / 2
                at_y = middle_y + up * high_y + (step_y - wide_y) / 2
                for sample in range(across):
                    value = _bilinear(image, at_x + sample * step_x, at_y + sample * step_y)
                    if value == value:
                        total += value
                        count += 1
            if 2 * count >= across * along:
                means[i, j] = total / count
    return means


@functools.partial(kernel, inline="always")
def _parallelogram(corners: np.ndarray, i: int, j: int) -> tuple[float, float, float]:
    """One coordinate of a cell's middle, and of its sides along longitude and latitude."""
    a, b, c, d = corners[i, j], corners[i, j + 1], corners[i + 1, j], corners[i + 1, j + 1]
    return (a + b + c + d) / 4, (b - a + d - c) / 2, (c - a + d - b) / 2


@functools.partial(kernel, inline="always")
def _bilinear(image: np.ndarray, x: float, y: float) -> float:
    if not (0 <= x < image.shape[1] - 1 and 0 <= y < image.shape[0] - 1):
        return np.nan
    # Unsigned indices spare numba a test for negative ones.
    left, low = np.uint32(int(x)), np.uint32(int(y))
    right, high = np.uint32(left + 1), np.uint32(low + 1)
    below = image[low, left] + (image[low, right] - image[low, left]) * (x - left)
    above = image[high, left] + (image[high, right] - image[high, left]) * (x - left)
    return below + (above - below) * (y - low)
