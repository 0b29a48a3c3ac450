"""The potential-field source-surface model: open regions, and the maps that set the wind."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from chdask.corona import edges, lines, potential
from chdask.errors import UsageError
from chdask.sphere import filters, grid

SEED_RADIUS = 1.015
"""Lines start and end at the base of the corona, about where EUV maps show holes."""
MAX_EXPANSION = 1e4
"""The expansion factor grows without bound at the current sheet, and is cut here."""
_COARSE_DEGREES = 2


class Corona(NamedTuple):
    """One solution. The float32 outer maps lie on the source surface, on the (72, 144) grid."""

    open: np.ndarray
    """+1 where the field is open outwards, -1 inwards and 0 where closed; int8 (rows, 2 rows)."""
    outer_field: np.ndarray
    """Br in gauss."""
    expansion_factor: np.ndarray
    """f = (R0 / Rss)**2 |Br(R0)| / |Br(Rss)| along each line, with R0 = `SEED_RADIUS`."""
    edge_distance: np.ndarray
    """Degrees from each line's footpoint to the edge of its open region."""

    @property
    def outer(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The three outer maps, as `chdask.wind` takes them."""
        return self.outer_field, self.expansion_factor, self.edge_distance


@functools.cache
def _directions(rows: int) -> np.ndarray:
    """Unit vectors to the cells of a standard grid, float32 (3, cells)."""
    vectors = grid.unit_vectors(grid.latitudes(rows)[:, None], grid.longitudes(rows))
    return np.ascontiguousarray(vectors.reshape(-1, 3).T, np.float32)


def _signs(br: np.ndarray) -> np.ndarray:
    return np.where(br > 0, np.int8(1), np.int8(-1))


def _open_field(field: np.ndarray, height: float, rows: int) -> np.ndarray:
    """+1, -1 or 0 for each cell of the standard grid, by following lines upwards.

    One cell in each 2 degree block is traced first. The others are traced only where they border
    on a different answer, again and again, so thin corridors are followed to their ends.
    """

    def trace(cells: np.ndarray) -> np.ndarray:
        seeds = SEED_RADIUS * _directions(rows).take(np.flatnonzero(cells), axis=1)
        signs = _signs(lines.radial_field(field, height, seeds))
        return signs * (lines.follow(field, height, seeds, signs, 1.0)[0] > 0)

    stride = max(_COARSE_DEGREES * rows // 180, 1)
    traced = np.zeros((rows, 2 * rows), bool)
    traced[stride // 2 :: stride, stride // 2 :: stride] = True
    coarse = trace(traced).reshape(rows // stride, -1)
    classes = coarse.repeat(stride, axis=0).repeat(stride, axis=1)
    while True:
        beside = sum(filters.spread(classes == value, 1).view(np.int8) for value in (-1, 0, 1))
        doubtful = (beside > 1) & ~traced
        if not doubtful.any():
            return classes
        classes[doubtful] = trace(doubtful)
        traced |= doubtful


def _corona(field: np.ndarray, height: float, rows: int) -> Corona:
    """Follow lines up for the open field, and down from the source surface for the outer maps."""
    opened = _open_field(field, height, grid.STANDARD_ROWS)
    seeds = height * _directions(grid.MODEL_FIELD_ROWS)
    outer = lines.radial_field(field, height, seeds)
    signs = _signs(outer)
    fates, feet = lines.follow(field, height, seeds, -signs, SEED_RADIUS)
    landed = (fates < 0) & (outer != 0)  # the others lie in the current sheet
    inner = (SEED_RADIUS / height) ** 2 * lines.radial_field(field, height, feet)
    expansion = np.divide(inner, outer, out=np.full_like(outer, MAX_EXPANSION), where=landed)
    # Edges are always found at 1 degree, so that the wind does not depend on `rows`.
    distance = edges.edge_distance(opened, feet, signs) * landed
    if rows != grid.STANDARD_ROWS:
        opened = _open_field(field, height, rows)
    maps = outer.copy(), np.abs(expansion).clip(None, MAX_EXPANSION), distance
    return Corona(opened, *(each.reshape(grid.MODEL_FIELD_ROWS, -1) for each in maps))


def extrapolate_heights(field: np.ndarray, heights: Iterable[float], rows: int) -> list[Corona]:
    """`extrapolate` for each of `heights`, with the very same results, decomposing `field` once."""
    heights = [float(height) for height in heights]
    for height in heights:
        if not SEED_RADIUS < height < np.inf:
            raise UsageError(f"A source surface at {height} radii is not in the corona. Try 2.5.")
    amplitudes = potential.decompose(field)
    return [_corona(potential.solve(amplitudes, height), height, rows) for height in heights]


def extrapolate(field: np.ndarray, height: float, rows: int) -> Corona:
    """The corona above a magnetogram.

    Parameters
    ----------
    field : (n, 2 n) array
        Br in gauss on a standard grid, without gaps and with balanced flux.
    height : float
        The source surface's radius in solar radii.
    rows : int
        Rows of the standard grid on which the open field is wanted.

    Examples
    --------
    >>> dipole = np.sin(np.radians(grid.latitudes(180)))[:, None] * np.ones(360)
    >>> extrapolate(dipole, 2.5, 180).open[[0, 90, -1], 0].tolist()
    [-1, 0, 1]
    """
    return extrapolate_heights(field, [height], rows)[0]
