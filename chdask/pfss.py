"""Open-field maps from a magnetogram, by the potential-field source-surface model."""

import warnings
from typing import Any

import numpy as np

from chdask.errors import require_extra
from chdask.jit import float_kernel
from chdask.sphere import filters, grid, poles, regrid

SHAPE = (72, 144)
"""The solver's grid in sine latitude and longitude: as many cells as WSA's."""
RADIAL_CELLS = 30
SEED_RADIUS = 1.015
"""Lines are followed from the base of the corona, about where EUV maps show holes."""
_STEP, _MAX_STEPS = 0.7, 1000
_COARSE_DEGREES = 2


def boundary_field(br: np.ndarray) -> np.ndarray:
    """A magnetogram with its poles filled, its small gaps zero, and its flux balanced.

    The stronger polarity is scaled down and the weaker up to their mean, which, unlike an offset,
    moves no neutral line.
    """
    field = np.nan_to_num(poles.filled(br))
    outward, inward = grid.area(field.clip(0, None)), -grid.area(field.clip(None, 0))
    scale = (outward + inward) / 2 / np.where(field > 0, outward or 1, inward or 1)
    return (field * scale).astype(np.float32)


def solve(field: np.ndarray, height: float) -> Any:
    """sunkit-magex's solution above a standard-grid `boundary_field`, out to `height` radii."""
    require_extra("sunkit_magex", "PFSS", "pfss")
    import astropy.units as u
    import sunpy.map
    from sunkit_magex import pfss

    target = regrid.Geometry.regular(SHAPE, sine=True)
    data = regrid.conservative(field, regrid.Geometry.regular(field.shape), target).astype(float)
    header = {"ctype1": "CRLN-CEA", "ctype2": "CRLT-CEA", "cunit1": "deg", "cunit2": "deg"}
    axes = {
        "cdelt1": 360 / SHAPE[1],
        "cdelt2": np.degrees(2 / SHAPE[0]),
        "crval1": 180,
        "crval2": 0,
    }
    # The solution does not depend on when or whence the Sun was seen, but sunpy wants to know.
    view = {"date-obs": "2000-01-01", "hgln_obs": 0, "hglt_obs": 0, "dsun_obs": u.au.to(u.m)}
    with warnings.catch_warnings(action="ignore"):
        boundary = sunpy.map.Map(data, header | axes | view | {"bunit": "G"})
        return pfss.pfss(pfss.Input(boundary, RADIAL_CELLS, height))


@float_kernel
def _direction(
    field: np.ndarray, x: float, y: float, z: float, radial_step: float
) -> tuple[float, float, float, float]:
    """The field's unit vector at a point, then its radial part. Cartesian, so poles are plain."""
    radius, axis = np.sqrt(x * x + y * y + z * z), np.sqrt(x * x + y * y) + 1e-12
    p = (np.arctan2(y, x) / (2 * np.pi) % 1) * (field.shape[0] - 1)
    s = (z / radius + 1) / 2 * (field.shape[1] - 1)
    r = min(max(np.log(radius) / radial_step, 0.0), field.shape[2] - 1.0)
    i, j = min(int(p), field.shape[0] - 2), min(int(s), field.shape[1] - 2)
    k = min(int(r), field.shape[2] - 2)
    east = south = up = 0.0
    for corner in range(8):
        a, b, c = corner & 1, corner >> 1 & 1, corner >> 2
        weight = (1 - abs(p - i - a)) * (1 - abs(s - j - b)) * (1 - abs(r - k - c))
        east += weight * field[i + a, j + b, k + c, 0]
        south += weight * field[i + a, j + b, k + c, 1]
        up += weight * field[i + a, j + b, k + c, 2]
    norm = np.sqrt(east * east + south * south + up * up) + 1e-30
    outward = (up * axis + south * z) / (radius * axis * norm)
    turn = east / (axis * norm)
    return (
        outward * x - turn * y,
        outward * y + turn * x,
        (up * z - south * axis) / (radius * norm),
        up,
    )


@float_kernel
def _trace(field: np.ndarray, seeds: np.ndarray, height: float) -> np.ndarray:
    """Follow each seed's line upwards: its polarity if it gets to `height`, or 0 if it lands."""
    radial_step = np.log(height) / (field.shape[2] - 1)
    result = np.zeros(len(seeds), np.int8)
    for seed in range(len(seeds)):
        x, y, z = seeds[seed, 0], seeds[seed, 1], seeds[seed, 2]
        sign = 1 if _direction(field, x, y, z, radial_step)[3] > 0 else -1
        radius = 1.0
        for _ in range(_MAX_STEPS):
            step = sign * _STEP * radial_step * radius * min(radius * radius, 3.0)
            u, v, w, _ = _direction(field, x, y, z, radial_step)
            half = step / 2
            u, v, w, _ = _direction(field, x + half * u, y + half * v, z + half * w, radial_step)
            x, y, z = x + step * u, y + step * v, z + step * w
            radius = np.sqrt(x * x + y * y + z * z)
            if radius >= height:
                result[seed] = sign
            if not 1 <= radius < height:
                break
    return result


def open_field(solution: Any, rows: int) -> np.ndarray:
    """+1, -1 or 0 for each cell of the standard grid.

    One cell in each 2 degree block is traced first. The others are traced only where they border
    on a different answer, again and again, so thin corridors are followed to their ends.
    """
    field, height = np.ascontiguousarray(solution.bg.value, np.float32), float(solution.grid.rss)
    seeds = SEED_RADIUS * grid.unit_vectors(grid.latitudes(rows)[:, None], grid.longitudes(rows))
    stride = _COARSE_DEGREES * rows // 180
    traced = np.zeros((rows, 2 * rows), bool)
    traced[stride // 2 :: stride, stride // 2 :: stride] = True
    coarse = _trace(field, seeds[traced], height).reshape(rows // stride, -1)
    classes = coarse.repeat(stride, axis=0).repeat(stride, axis=1)
    while True:
        beside = sum(filters.spread(classes == value, 1).view(np.int8) for value in (-1, 0, 1))
        doubtful = (beside > 1) & ~traced
        if not doubtful.any():
            return classes
        classes[doubtful] = _trace(field, seeds[doubtful], height)
        traced |= doubtful
