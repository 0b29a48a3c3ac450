"""Moving maps between grids, periodically in longitude."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from chdask.sphere import grid

_UNOBSERVED = np.array(np.nan, np.float32)


class Geometry(NamedTuple):
    """Ascending cell edges in degrees. Longitudes span one turn and may start anywhere."""

    lat_edges: np.ndarray
    lon_edges: np.ndarray

    @classmethod
    def regular(cls, shape: tuple[int, ...], left: float = 0.0, sine: bool = False) -> "Geometry":
        """Equal steps in longitude from the `left` edge, and in latitude or its `sine`."""
        rows, columns = shape[-2:]
        steps = np.arange(rows + 1) * (2 / rows) - 1
        return cls(
            np.degrees(np.arcsin(steps.clip(-1, 1))) if sine else steps * 90,
            left % 360 + np.arange(columns + 1) * (360 / columns),
        )


@functools.lru_cache(maxsize=2048)
def _overlaps(source: bytes, target: bytes, periodic: bool) -> sparse.csr_array:
    """The share of each target cell's area that each source cell covers, along one axis."""
    old, new = np.frombuffer(source), np.frombuffer(target)
    if periodic:
        cuts = np.union1d((old - new[0]) % 360 + new[0], new)
    else:
        old, new = np.sin(np.radians(old)), np.sin(np.radians(new))
        cuts = np.union1d(old, new)
    middle, width = (cuts[1:] + cuts[:-1]) / 2, np.diff(cuts)
    row = np.searchsorted(new, middle) - 1
    column = np.searchsorted(old, (middle - old[0]) % 360 + old[0] if periodic else middle) - 1
    keep = (width > 1e-10) & (column >= 0) & (column < len(old) - 1)
    keep &= (row >= 0) & (row < len(new) - 1)
    share = (width[keep] / np.diff(new)[row[keep]]).astype(np.float32)
    return sparse.csr_array((share, (row[keep], column[keep])), (len(new) - 1, len(old) - 1))


def conservative(values: np.ndarray, source: Geometry, target: Geometry) -> np.ndarray:
    """Area-weighted means of one map on the `target` cells, as float32.

    The area integral (the flux) is conserved. NaN is unobserved: a target cell is the mean of its
    observed part, or NaN if that is less than half of it.
    """
    by_lat = _overlaps(source.lat_edges.tobytes(), target.lat_edges.tobytes(), False)
    by_lon = _overlaps(source.lon_edges.tobytes(), target.lon_edges.tobytes(), True)

    def average(plane: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray((by_lon @ (by_lat @ plane.astype(np.float32)).T).T)

    seen = np.isfinite(values)
    if seen.all() and source.lat_edges[0] < -89.9999 and source.lat_edges[-1] > 89.9999:
        return average(values)
    cover = average(seen)
    return average(np.where(seen, values, 0)) / np.where(cover > 0.4999, cover, np.nan)


def to_standard(values: np.ndarray, source: Geometry, rows: int) -> np.ndarray:
    """`conservative` onto the standard grid of `rows` rows."""
    return conservative(values, source, Geometry.regular((rows, 2 * rows)))


def classes_to_standard(
    classes: np.ndarray,
    source: Geometry,
    rows: int,
    encode: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> np.ndarray:
    """Regrid a float map of -1, 0, +1 and NaN: the class that covers most of each cell wins.

    A tie goes to the class at the cell's centre, so areas are not biased either way. The result
    goes through `encode`, which must work cell by cell.
    """
    lat = grid.latitudes(rows) + 1e-6
    lon = (grid.longitudes(rows) + 1e-6 - source.lon_edges[0]) % 360 + source.lon_edges[0]
    row = np.searchsorted(source.lat_edges[1:-1], lat)
    column = np.searchsorted(source.lon_edges[1:-1], lon)
    classes = classes.astype(np.float32, copy=False)
    if classes.shape[0] <= rows and classes.shape[1] <= 2 * rows:
        finer = encode(classes).take(column, axis=1).take(row, axis=0)
        finer[(lat < source.lat_edges[0]) | (lat > source.lat_edges[-1])] = encode(_UNOBSERVED)
        return finer
    centre, share = (
        classes.take(column, axis=1).take(row, axis=0),
        to_standard(classes, source, rows),
    )
    tied = (np.abs(np.abs(share) - 0.5) < 0.01) & np.isfinite(centre)
    return encode(np.where(tied, centre, np.rint(share)) + np.float32(0))  # no negative zero


def resize(values: np.ndarray, rows: int) -> np.ndarray:
    """A standard-grid map on another standard grid: bilinear if finer, conservative if coarser."""
    if len(values) == rows:
        return values
    averaged = to_standard(values, Geometry.regular(values.shape), rows)
    if len(values) > rows:
        return averaged
    seen = np.isfinite(values)
    weight = _bilinear(seen.astype(np.float32), rows)
    weight[np.isnan(averaged)] = np.nan
    return _bilinear(np.where(seen, values, 0).astype(np.float32), rows) / weight


def _bilinear(values: np.ndarray, rows: int) -> np.ndarray:
    scale = len(values) / rows
    for axis, mode in enumerate(("clip", "wrap")):
        place = (np.arange(rows * (axis + 1)) + 0.5) * scale - 0.5
        low = np.floor(place).astype(int)
        share = np.expand_dims(place - low, 1 - axis).astype(np.float32)
        first, second = (values.take(at, axis, mode=mode) for at in (low, low + 1))  # type: ignore[call-overload]
        values = first + (second - first) * share
    return values
