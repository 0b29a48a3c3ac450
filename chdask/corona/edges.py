"""How far inside its open region a footpoint lies."""

import numpy as np

from chdask.jit import kernel


@kernel
def _nearest_outside(opened: np.ndarray, sign: int) -> np.ndarray:
    """For each cell, the nearest column of its row that is not open with `sign`; -1 if none."""
    rows, columns = opened.shape
    nearest = np.full((rows, columns), -1, np.int16)
    for row in range(rows):
        outside = np.flatnonzero(opened[row] != sign)
        for n in range(len(outside)):
            before, after = outside[n - 1], outside[n]
            nearest[row, after] = after
            start = before if n else before - columns  # a negative column wraps
            for column in range(start + 1, after):
                nearest[row, column] = before if column - start < after - column else after
    return nearest


@kernel
def edge_distance(opened: np.ndarray, feet: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Great-circle degrees from footpoints to the edge of the open field of their polarity.

    The edge lies half a cell before the centre of the nearest cell that is closed or opposite.

    Parameters
    ----------
    opened : (rows, 2 rows) int8 array
        +1, -1 or 0 on the standard grid.
    feet : (3, n) array
        Cartesian positions, of any length.
    signs : (n,) int8 array
        Their polarities.

    Returns
    -------
    (n,) float32 array
        0 for a footpoint outside that field.
    """
    rows, columns = opened.shape
    step = np.pi / rows
    lat, lon = (np.arange(rows) + 0.5) * step - np.pi / 2, (np.arange(columns) + 0.5) * step
    sin_lat, cos_lat, sin_lon, cos_lon = np.sin(lat), np.cos(lat), np.sin(lon), np.cos(lon)
    inward, outward = _nearest_outside(opened, -1), _nearest_outside(opened, 1)
    distances = np.zeros(len(signs), np.float32)
    for n in range(len(signs)):
        x, y, z = np.float64(feet[0, n]), np.float64(feet[1, n]), np.float64(feet[2, n])
        axis, radius = np.sqrt(x * x + y * y), np.sqrt(x * x + y * y + z * z)
        own_row = min(int((np.arcsin(z / radius) + np.pi / 2) / step), rows - 1)
        own_column = int(np.floor(np.arctan2(y, x) / step))
        if opened[own_row, own_column] != signs[n]:
            continue
        nearest = outward if signs[n] > 0 else inward
        best = -radius  # the cosine of the distance, times the radius
        for first, stop, way in ((own_row, rows, 1), (own_row - 1, -1, -1)):
            for row in range(first, stop, way):
                if z * sin_lat[row] + axis * cos_lat[row] < best:
                    break  # farther in latitude alone
                column = nearest[row, own_column]
                if column >= 0:
                    across = x * cos_lon[column] + y * sin_lon[column]
                    best = max(best, z * sin_lat[row] + across * cos_lat[row])
        distances[n] = max(np.degrees(np.arccos(min(best / radius, 1.0)) - step / 2), 0.0)
    return distances
