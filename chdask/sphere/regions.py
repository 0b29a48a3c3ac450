"""Connected regions on the sphere: labelling, areas, overlaps and great-circle set distances.

A map is held as its runs, the unbroken stretches of one sign along a row. A map of holes has a few
hundred, so work on runs is about a hundred times cheaper than work on cells, and it is exact.
"""

import functools
from dataclasses import dataclass

import numpy as np

from chdask.errors import InputError
from chdask.sphere import filters, grid, run_kernels

MAX_REGIONS = 3000
"""Matching needs every distance between holes, so its cost grows with the square of this."""


@dataclass(frozen=True)
class Regions:
    """The regions of one map, numbered from 0."""

    rows: int
    columns: int
    runs: np.ndarray
    """Row, first column, last column + 1 and region of each run, sorted by row; int32 (n, 4)."""
    sign: np.ndarray
    """The map's value in each region."""

    def __len__(self) -> int:
        return len(self.sign)

    @functools.cached_property
    def _moments(self) -> np.ndarray:
        return run_kernels.moments(self.runs, len(self), grid.cell_areas(self.rows))

    @property
    def area(self) -> np.ndarray:
        """Steradians per region."""
        return self._moments[0]

    @property
    def row_range(self) -> np.ndarray:
        """The southernmost and northernmost row of each region, shape (2, n)."""
        return self._moments[1:3]

    @property
    def direction(self) -> np.ndarray:
        """The area integral of the unit vector, shape (n, 3); it points to the centroid."""
        return self._moments[3:].T

    @functools.cached_property
    def order(self) -> np.ndarray:
        """The regions from the largest down, then from the south: the same at any longitude."""
        return np.lexsort((self._moments[2], self._moments[1], -self.area))

    def total(self, values: np.ndarray) -> np.ndarray:
        """The area integral of a map over each region; NaN counts as 0."""
        values = np.ascontiguousarray(values, np.float32)
        return run_kernels.totals(self.runs, len(self), values, grid.cell_areas(self.rows))

    def paint(self, values: np.ndarray) -> np.ndarray:
        """A map with each region's value and 0 elsewhere, of the type of `values`."""
        runs = self.runs
        flat = np.zeros(2 * len(runs) + 1, values.dtype)
        flat[1::2] = values[runs[:, 3]]
        return flat.repeat(self._stretches).reshape(self.rows, self.columns)

    @functools.cached_property
    def _stretches(self) -> np.ndarray:
        """The lengths of the gaps and the runs, in turn, along the flattened map."""
        ends = (self.runs[:, :1] * self.columns + self.runs[:, 1:3]).ravel()
        return np.diff(np.concatenate([[0], ends, [self.rows * self.columns]]))

    def labels(self) -> np.ndarray:
        """A map of region numbers from 1, and 0 elsewhere."""
        return self.paint(np.arange(1, len(self) + 1))


def find(classes: np.ndarray) -> Regions:
    """The 8-connected regions of equal non-zero value in a boolean or int8 map.

    Regions continue across longitude 0, and cells that meet at a pole are neighbours.
    """
    runs, sign = run_kernels.label(np.ascontiguousarray(classes, np.int8))
    return Regions(len(classes), classes.shape[1], runs, sign)


def require_few(regions: Regions) -> None:
    """Refuse a map that is too speckled to match."""
    if len(regions) > MAX_REGIONS:
        raise InputError(
            f"the map has {len(regions):,} separate holes, past the limit of {MAX_REGIONS:,}. "
            "Remove the speckle from it."
        )


@functools.cache
def _trigonometry(rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    lat = np.radians(grid.latitudes(rows))
    return np.sin(lat), np.cos(lat), np.cos(np.arange(2 * rows + 1) * np.pi / rows)


def relate(first: Regions, second: Regions) -> tuple[np.ndarray, np.ndarray]:
    """Set distance in degrees and overlap in steradians of each pair, shape (first, second).

    The distance is the shortest great circle between cell centres. Regions of opposite sign are
    infinitely far apart and do not overlap.
    """
    return run_kernels.relate(
        *(first.runs, first.sign, second.runs, second.sign),
        *_trigonometry(first.rows),
        grid.cell_areas(first.rows),
    )


def majority_sign(regions: Regions, field: np.ndarray) -> np.ndarray:
    """+1 or -1 per region: the sign that `field` has over most of its area, or 0 with no field."""
    votes = regions.total(np.sign(field))
    if not votes.all():
        votes = np.where(votes == 0, regions.total(field), votes)
    return np.sign(votes).astype(np.int8)


def smoothed_field(br: np.ndarray) -> np.ndarray:
    """The magnetogram as it decides a hole's polarity: over 5 degrees, with NaN as no field."""
    return filters.box(np.where(np.isnan(br), 0, br), 2 * round(len(br) / 90) + 1)
