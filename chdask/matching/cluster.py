"""Fig. 3: group the holes of one map into clusters of one polarity."""

from dataclasses import dataclass

import numpy as np

from chdask.jit import kernel
from chdask.sphere import grid, regions
from chdask.sphere.run_kernels import join, number_sets

NEAR_DEGREES = 4.0
"""Any two holes this close are one cluster."""
SMALL_NEAR_DEGREES = 6.0
"""A small hole joins any hole this close."""
SMALL_AREA = 20 * np.radians(1) ** 2
UNMATCHED = -1
Numbers = tuple[np.ndarray, np.ndarray]
"""For each observed and each modelled hole, its pair's number from 1, or `UNMATCHED`."""


@dataclass(frozen=True)
class Clustered:
    """The holes of one prepared map. Every array has one entry, or row, per hole."""

    holes: regions.Regions
    distance: np.ndarray
    """Set distances between the holes in degrees."""
    pole: np.ndarray
    """-1 or +1 for holes that reach 60 degrees south or north, else 0."""
    cluster: np.ndarray
    """Cluster numbers from 0."""


@kernel
def _apply_rules(
    distance: np.ndarray, area: np.ndarray, pole: np.ndarray, near: float, small_near: float
) -> np.ndarray:
    parent = np.arange(len(area))
    for i in range(len(area)):
        for j in range(i):
            limit = small_near if min(area[i], area[j]) <= SMALL_AREA else near
            polar = pole[i] != 0 and pole[i] == pole[j] and distance[i, j] < np.inf
            if polar or distance[i, j] <= limit:
                join(parent, i, j)
    return number_sets(parent)[0]


def cluster(prepared: np.ndarray) -> Clustered:
    """Label a prepared map's holes, and join the polar, the near and the small."""
    holes = regions.find(prepared)
    regions.require_few(holes)
    distance = regions.relate(holes, holes)[0]
    band, (south, north) = grid.band(holes.rows), holes.row_range
    pole = (north >= band.stop - 1).astype(np.int8) - (south <= band.start)
    numbers = _apply_rules(distance, holes.area, pole, NEAR_DEGREES, SMALL_NEAR_DEGREES)
    return Clustered(holes, distance, pole, numbers)


@kernel
def by_group(
    distance: np.ndarray, overlap: np.ndarray, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Distances and overlaps between groups of holes, given each hole's group or -1 for none."""
    rows = columns = 0
    for group in first:
        rows = max(rows, group + 1)
    for group in second:
        columns = max(columns, group + 1)
    nearest, shared = np.full((rows, columns), np.inf), np.zeros((rows, columns))
    for i in range(len(first)):
        for j in range(len(second)):
            if first[i] >= 0 and second[j] >= 0:
                nearest[first[i], second[j]] = min(nearest[first[i], second[j]], distance[i, j])
                shared[first[i], second[j]] += overlap[i, j]
    return nearest, shared


@dataclass(frozen=True)
class Comparison:
    """An observed and a modelled map, with distance and overlap by (observed, model) hole."""

    observed: Clustered
    model: Clustered
    distance: np.ndarray
    overlap: np.ndarray

    @classmethod
    def of(cls, observed: Clustered, model: Clustered) -> "Comparison":
        """Measure every pair of holes."""
        return cls(observed, model, *regions.relate(observed.holes, model.holes))
