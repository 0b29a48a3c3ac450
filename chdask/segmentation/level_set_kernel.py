"""The level set's time steps, in float32, on the tiles near the front."""

import numpy as np

from chdask.jit import float_kernel

TILE_ROWS, TILE_COLUMNS = 4, 8
_REVIEW_EVERY = 8
_MARGIN = 3
"""A tile is computed while a cell within this many cells of it lies in the moving front."""

F = np.float32
U = np.uint64
TIME_STEP, MU, EPSILON = F(5.0), F(0.04), F(1.5)


def _polynomial(function: "np.ufunc", degree: int) -> tuple[np.float32, ...]:
    """Coefficients in x**2, highest first, of an even function on 0..1."""
    fit = np.polynomial.Chebyshev.interpolate(lambda u: function(np.sqrt(u)), degree, [0, 1])
    return tuple(fit.convert(kind=np.polynomial.Polynomial).coef[::-1].astype(F))


# Calls to sin and cos would stop the loops from vectorising. Both fits are good to 1e-4.
_WELL = _polynomial(lambda s: np.sinc(2 * s) - 1, 5)  # type: ignore[arg-type]
_DIRAC = _polynomial(lambda x: (1 + np.cos(np.pi * x)) / (2 * float(EPSILON)), 4)  # type: ignore[arg-type]

# Planes of the work array. The last three are inputs, already multiplied by the time step.
PHI, EARLIER, NORMAL_X, NORMAL_Y, WELL_X, WELL_Y, LAPLACIAN, EDGE_X, EDGE_Y, EDGE, PUSH = range(11)


@float_kernel
def _wrap(planes: np.ndarray, first: int, last: int) -> None:
    """Fill the one-cell border: periodic in longitude, repeated at the poles."""
    rows, columns = planes.shape[1] - 2, planes.shape[2] - 2
    for plane in range(first, last + 1):
        for row in range(1, rows + 1):
            planes[plane, row, 0] = planes[plane, row, columns]
            planes[plane, row, columns + 1] = planes[plane, row, 1]
        for column in range(1, columns + 1):
            planes[plane, 0, column] = planes[plane, 1, column]
            planes[plane, rows + 1, column] = planes[plane, rows, column]


@float_kernel
def _review(planes: np.ndarray, spans: np.ndarray, count: int, quiet: float) -> int:
    """Replace `spans`, the stretches of cells to compute, by those near a front that moves."""
    rows, width = planes.shape[1] - 2, planes.shape[2]
    columns = width - 2
    across = (columns + TILE_COLUMNS - 1) // TILE_COLUMNS
    active = np.zeros(((rows + TILE_ROWS - 1) // TILE_ROWS, across + 1), np.bool_)
    phi, earlier = planes[PHI].reshape(-1), planes[EARLIER].reshape(-1)
    for span in range(count):
        row = spans[span, 0] // width - 1
        south = max(row - _MARGIN, 0) // TILE_ROWS
        north = min(row + _MARGIN, rows - 1) // TILE_ROWS
        for at in range(spans[span, 0], spans[span, 1]):
            now, was = phi[U(at)], earlier[U(at)]
            earlier[U(at)] = now
            if (abs(now) < EPSILON and abs(now - was) > quiet) or quiet < 0:
                column = at - (row + 1) * width - 1
                west, east = column - _MARGIN, column + _MARGIN
                west += columns if west < 0 else 0
                east -= columns if east >= columns else 0
                for tile in range(south, north + 1):
                    active[U(tile), U(west) // U(TILE_COLUMNS)] = True
                    active[U(tile), U(east) // U(TILE_COLUMNS)] = True
    count = 0
    for row in range(rows):
        line, start, base = active[row // TILE_ROWS], -1, (row + 1) * width + 1
        for tile in range(across + 1):
            if line[tile] and start < 0:
                start = tile
            elif not line[tile] and start >= 0:
                spans[count, 0] = base + start * TILE_COLUMNS
                spans[count, 1] = base + min(tile * TILE_COLUMNS, columns)
                count, start = count + 1, -1
    return count


@float_kernel
def evolve(planes: np.ndarray, steps: int, quiet: float) -> None:
    """Advance `planes[PHI]` in place by `steps` of equation 2."""
    rows, width = planes.shape[1] - 2, planes.shape[2]
    flat = planes.reshape(len(planes), -1)
    phi, laplacian, edge, push = flat[PHI], flat[LAPLACIAN], flat[EDGE], flat[PUSH]
    normal_x, normal_y, well_x, well_y = flat[NORMAL_X], flat[NORMAL_Y], flat[WELL_X], flat[WELL_Y]
    edge_x, edge_y, one, up = flat[EDGE_X], flat[EDGE_Y], U(1), U(width)
    spans, count = np.empty((rows * (width // TILE_COLUMNS + 1), 2), np.int64), rows
    for row in range(rows):
        spans[row, 0], spans[row, 1] = (row + 1) * width + 1, (row + 2) * width - 1
    for step in range(steps):
        if step % _REVIEW_EVERY == 2:  # two steps bring the front's cells inside epsilon
            count = _review(planes, spans, count, quiet)
        _wrap(planes, PHI, PHI)
        for span in range(count):
            for at in range(U(spans[span, 0]), U(spans[span, 1])):
                east, west, north, south = phi[at + one], phi[at - one], phi[at + up], phi[at - up]
                x, y = F(0.5) * (east - west), F(0.5) * (north - south)
                square = x * x + y * y
                inverse = F(1) / np.sqrt(square + F(1e-20))
                well = _WELL[0]
                for k in range(1, len(_WELL)):
                    well = well * square + _WELL[k]
                well = well if square <= 1 else -inverse  # d_p(s) - 1 of the double well
                laplacian[at] = east + west + north + south - F(4) * phi[at]
                normal_x[at], normal_y[at] = x * inverse, y * inverse
                well_x[at], well_y[at] = x * well, y * well
        _wrap(planes, NORMAL_X, WELL_Y)
        for span in range(count):
            for at in range(U(spans[span, 0]), U(spans[span, 1])):
                square = phi[at] * phi[at] * (F(1) / (EPSILON * EPSILON))
                dirac = _DIRAC[0]
                for k in range(1, len(_DIRAC)):
                    dirac = dirac * square + _DIRAC[k]
                dirac = dirac if square < 1 else F(0)
                bend = normal_x[at + one] - normal_x[at - one] + normal_y[at + up]
                bend -= normal_y[at - up]
                flux = well_x[at + one] - well_x[at - one] + well_y[at + up] - well_y[at - up]
                force = edge_x[at] * normal_x[at] + edge_y[at] * normal_y[at]
                force += edge[at] * F(0.5) * bend + push[at]
                phi[at] += TIME_STEP * MU * (F(0.5) * flux + laplacian[at]) + dirac * force
