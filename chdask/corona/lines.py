"""Following field lines through a solution from `chdask.corona.potential`.

Points are Cartesian, so the poles are plain. Lines advance together in bundles, and each loop does
one simple thing to a whole bundle, which lets the compiler use the processor's vector instructions.
"""

import numpy as np

from chdask.corona.potential import COLUMNS, LAYERS, ROWS
from chdask.jit import float_kernel

_STEP = 0.7
"""A step at the photosphere, in layers. Steps lengthen with height, as the field gets smoother."""
_MAX_STEPS = 1000
_BUNDLE = 256
_F = np.float32  # a plain Python number would widen the arithmetic to double precision
_TINY = _F(1e-30)
_ARCTAN = tuple(
    np.polynomial.Chebyshev.interpolate(lambda s: np.arctan(s**0.5) / s**0.5, 5, (0, 1))
    .convert(kind=np.polynomial.Polynomial)
    .coef.astype(_F)
    / _F(2 * np.pi)
)
"""arctan(t) / t in turns, as a polynomial in t**2 for t up to 1. Good to 0.001 degree."""


@float_kernel
def _turns(x: np.float32, y: np.float32) -> np.float32:
    """The longitude as a share of a turn. The library's arctan2 cannot be vectorised."""
    ratio = min(abs(x), abs(y)) / (max(abs(x), abs(y)) + _TINY)
    s, c = ratio * ratio, _ARCTAN
    angle = ratio * (c[0] + s * (c[1] + s * (c[2] + s * (c[3] + s * (c[4] + s * c[5])))))
    angle = _F(0.25) - angle if abs(y) > abs(x) else angle
    angle = _F(0.5) - angle if x < 0 else angle
    return _F(1) - angle if y < 0 else angle


@float_kernel
def _log(radius: np.float32) -> np.float32:
    """ln(r) = 4 artanh((sqrt(r) - 1) / (sqrt(r) + 1)) by its series: good to 1e-3 at r = 10."""
    root = np.sqrt(radius)
    t = (root - _F(1)) / (root + _F(1))
    s = t * t
    return t * (_F(4) + s * (_F(4 / 3) + s * (_F(4 / 5) + s * (_F(4 / 7) + s * _F(4 / 9)))))


@float_kernel
def _sample(
    field: np.ndarray, height: float, points: np.ndarray, count: int, found: np.ndarray
) -> None:
    """Put the field's three components at the first `count` of `points` (3, n) into `found`."""
    x, y, z = points[0], points[1], points[2]
    column, row, level = found[0], found[1], found[2]
    per_log = _F(LAYERS) / _log(_F(height))
    for n in range(count):
        radius = np.sqrt(x[n] * x[n] + y[n] * y[n] + z[n] * z[n])
        column[n] = min(_turns(x[n], y[n]) * _F(COLUMNS), _F(COLUMNS - 1e-4))
        row[n] = min((z[n] / radius + _F(1)) * _F(ROWS / 2), _F(ROWS - 1e-4))
        level[n] = min(max(_log(radius) * per_log, _F(0)), _F(LAYERS - 1e-4))
    flat = field.reshape(-1)
    next_part, next_row = LAYERS + 1, 3 * (LAYERS + 1)
    next_column = (ROWS + 1) * next_row
    for n in range(count):
        i, j, k = np.int32(column[n]), np.int32(row[n]), np.int32(level[n])
        a, b, c = column[n] - _F(i), row[n] - _F(j), level[n] - _F(k)
        first = i * next_column + j * next_row + k
        for part in range(3):
            below = above = _F(0)
            for offset, weight in (
                (0, (_F(1) - a) * (_F(1) - b)),
                (next_row, (_F(1) - a) * b),
                (next_column, a * (_F(1) - b)),
                (next_column + next_row, a * b),
            ):
                at = first + part * next_part + offset
                below += weight * flat[np.uint64(at)]
                above += weight * flat[np.uint64(at + 1)]
            found[part, n] = below + c * (above - below)


@float_kernel
def _to_steps(points: np.ndarray, found: np.ndarray, lengths: np.ndarray, count: int) -> None:
    """Turn the sampled components in `found` into Cartesian steps of signed `lengths`."""
    x, y, z = points[0], points[1], points[2]
    first, second, third = found[0], found[1], found[2]
    for n in range(count):
        east, north, up = first[n], second[n], third[n]
        axis = np.sqrt(x[n] * x[n] + y[n] * y[n] + _F(1e-12))
        radius = np.sqrt(axis * axis + z[n] * z[n])
        scale = lengths[n] / np.sqrt(east * east + north * north + up * up + _TINY)
        scale /= radius * axis
        outward, turn = (up * axis - north * z[n]) * scale, east * radius * scale
        first[n] = outward * x[n] - turn * y[n]
        second[n] = outward * y[n] + turn * x[n]
        third[n] = (up * z[n] + north * axis) * axis * scale


@float_kernel
def radial_field(field: np.ndarray, height: float, points: np.ndarray) -> np.ndarray:
    """Br in gauss at float32 `points` (3, n), given in solar radii."""
    found = np.empty_like(points)
    _sample(field, height, points, points.shape[1], found)
    return found[2]


@float_kernel
def follow(
    field: np.ndarray, height: float, seeds: np.ndarray, senses: np.ndarray, floor: float
) -> tuple[np.ndarray, np.ndarray]:
    """Follow lines by the midpoint rule until they leave the shell from `floor` to `height`.

    Parameters
    ----------
    field : array
        From `potential.solve` for this `height`.
    seeds : (3, n) float32 array
        Where the lines start, in solar radii.
    senses : (n,) int8 array
        +1 to go along the field and -1 to go against it.

    Returns
    -------
    fates : (n,) int8 array
        +1 if the line left by the top, -1 by the floor, and 0 if it stalled at a null point.
    ends : (3, n) float32 array
        Where it crossed the floor; its seed if it did not.
    """
    fates, ends = np.zeros(len(senses), np.int8), seeds.copy()
    points, middle = np.empty((3, _BUNDLE), _F), np.empty((3, _BUNDLE), _F)
    steps, lengths = np.empty((3, _BUNDLE), _F), np.empty(_BUNDLE, _F)
    line, age = np.empty(_BUNDLE, np.uint32), np.empty(_BUNDLE, np.int32)
    unit = _F(_STEP * np.log(height) / LAYERS)
    count = started = 0
    while count or started < len(senses):
        while count < _BUNDLE and started < len(senses):  # new lines take the places of ended ones
            for axis in range(3):
                points[axis, count] = seeds[axis, started]
            line[count], age[count], lengths[count] = started, 0, senses[started]
            count, started = count + 1, started + 1
        for n in range(count):
            square = points[0, n] ** 2 + points[1, n] ** 2 + points[2, n] ** 2
            length = unit * np.sqrt(square) * min(square, _F(3))
            lengths[n] = length if lengths[n] > 0 else -length
        _sample(field, height, points, count, steps)
        _to_steps(points, steps, lengths, count)
        for axis in range(3):
            for n in range(count):
                middle[axis, n] = points[axis, n] + _F(0.5) * steps[axis, n]
        _sample(field, height, middle, count, steps)
        _to_steps(middle, steps, lengths, count)
        kept = 0
        for n in range(count):
            x, y = points[0, n] + steps[0, n], points[1, n] + steps[1, n]
            z = points[2, n] + steps[2, n]
            square = x * x + y * y + z * z
            if square >= height * height:
                fates[line[n]] = 1
            elif square < floor * floor:
                fates[line[n]] = -1
                before = np.sqrt(points[0, n] ** 2 + points[1, n] ** 2 + points[2, n] ** 2)
                share = (before - floor) / (before - np.sqrt(square))
                for axis in range(3):
                    ends[axis, line[n]] = points[axis, n] + share * steps[axis, n]
            elif age[n] < _MAX_STEPS:
                points[0, kept], points[1, kept], points[2, kept] = x, y, z
                line[kept], age[kept], lengths[kept] = line[n], age[n] + 1, lengths[n]
                kept += 1
        count = kept
    return fates, ends
