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

# The work array is (rows + 2, PLANES, WIDTH), with a border of one row and of BORDER columns. Its
# strides are constants, so the compiler sees that planes cannot overlap and needs no checks. EDGE
# and PUSH are inputs: the edge function times the weights of the boundary and of the area term.
PHI, EARLIER, NORMAL_X, NORMAL_Y, WELL_X, WELL_Y, LAPLACIAN, EDGE, PUSH = range(9)
PLANES, WIDTH, BORDER = 9, 736, 8
_ROW = PLANES * WIDTH


@float_kernel
def wrap(planes: np.ndarray, columns: int, first: int, last: int) -> None:
    """Fill the border of some planes: periodic in longitude, repeated at the poles."""
    rows = len(planes) - 2
    for plane in range(first, last + 1):
        for row in range(1, rows + 1):
            planes[row, plane, BORDER - 1] = planes[row, plane, BORDER + columns - 1]
            planes[row, plane, BORDER + columns] = planes[row, plane, BORDER]
        for column in range(WIDTH):
            planes[0, plane, column] = planes[1, plane, column]
            planes[rows + 1, plane, column] = planes[rows, plane, column]


@float_kernel
def _review(planes: np.ndarray, columns: int, spans: np.ndarray, count: int, quiet: float) -> int:
    """Replace `spans`, the stretches of cells to compute, by those near a front that moves."""
    rows, work = len(planes) - 2, planes.reshape(-1)
    across = (columns + TILE_COLUMNS - 1) // TILE_COLUMNS
    active = np.zeros(((rows + TILE_ROWS - 1) // TILE_ROWS, across + 1), np.bool_)
    for span in range(count):
        row = spans[span, 0] // _ROW - 1
        south = max(row - _MARGIN, 0) // TILE_ROWS
        north = min(row + _MARGIN, rows - 1) // TILE_ROWS
        for start in range(spans[span, 0], spans[span, 1], TILE_COLUMNS):
            moving = 0  # a bit for each cell of the tile's row
            for k in range(TILE_COLUMNS):
                now, was = work[U(start + k)], work[U(start + k + EARLIER * WIDTH)]
                moving |= ((abs(now) < EPSILON) & (abs(now - was) > F(quiet))) << k
            for k in range(TILE_COLUMNS):
                work[U(start + k + EARLIER * WIDTH)] = work[U(start + k)]
            own = (start - (row + 1) * _ROW - BORDER) // TILE_COLUMNS
            last = min(TILE_COLUMNS, columns - own * TILE_COLUMNS)
            if moving & ((1 << last) - 1):
                west = own - (moving & ((1 << _MARGIN) - 1) != 0)
                east = own + (moving >> max(last - _MARGIN, 0) != 0)
                for tile in range(south, north + 1):
                    active[tile, own] = active[tile, west if west >= 0 else across - 1] = True
                    active[tile, east if east < across else 0] = True
    count = 0
    for tile_row in range(len(active)):
        start = -1
        for tile in range(across + 1):
            if active[tile_row, tile] and start < 0:
                start = tile * TILE_COLUMNS
            elif not active[tile_row, tile] and start >= 0:
                for row in range(tile_row * TILE_ROWS, min((tile_row + 1) * TILE_ROWS, rows)):
                    base = (row + 1) * _ROW + BORDER
                    spans[count, 0] = base + start
                    spans[count, 1] = base + min(tile * TILE_COLUMNS, columns)
                    count += 1
                start = -1
    return count


@float_kernel
def evolve(planes: np.ndarray, columns: int, steps: int, quiet: float) -> None:
    """Advance the plane `PHI` in place by `steps` of equation 2."""
    rows, work = len(planes) - 2, planes.reshape(-1)
    spans, count = np.empty((rows * (columns // TILE_COLUMNS + 1), 2), np.int64), rows
    for row in range(rows):
        spans[row, 0], spans[row, 1] = (
            (row + 1) * _ROW + BORDER,
            (row + 1) * _ROW + BORDER + columns,
        )

    def at(cell: int, plane: int, north: int, east: int) -> int:
        return U(cell + plane * WIDTH + north * _ROW + east)  # type: ignore[return-value]

    def change(cell: int, plane: int, north: int, east: int) -> float:
        return work[at(cell, plane, north, east)] - work[at(cell, plane, -north, -east)]

    for step in range(steps):
        if step % _REVIEW_EVERY == 2 and quiet >= 0:  # two steps bring the front inside epsilon
            count = _review(planes, columns, spans, count, quiet)
        wrap(planes, columns, PHI, PHI)
        for span in range(count):
            for cell in range(spans[span, 0], spans[span, 1]):
                east, west = work[at(cell, PHI, 0, 1)], work[at(cell, PHI, 0, -1)]
                north, south = work[at(cell, PHI, 1, 0)], work[at(cell, PHI, -1, 0)]
                laplacian = east + west + north + south - F(4) * work[at(cell, PHI, 0, 0)]
                x, y = F(0.5) * (east - west), F(0.5) * (north - south)
                square = x * x + y * y
                inverse = F(1) / np.sqrt(square + F(1e-20))
                well = _WELL[0]
                for k in range(1, len(_WELL)):
                    well = well * square + _WELL[k]
                well = well if square <= 1 else -inverse  # d_p(s) - 1 of the double well
                work[at(cell, NORMAL_X, 0, 0)], work[at(cell, NORMAL_Y, 0, 0)] = (
                    x * inverse,
                    y * inverse,
                )
                work[at(cell, WELL_X, 0, 0)], work[at(cell, WELL_Y, 0, 0)] = x * well, y * well
                work[at(cell, LAPLACIAN, 0, 0)] = laplacian
        wrap(planes, columns, NORMAL_X, WELL_Y)
        for span in range(count):
            for cell in range(spans[span, 0], spans[span, 1]):
                phi = work[at(cell, PHI, 0, 0)]
                square = phi * phi * (F(1) / (EPSILON * EPSILON))
                dirac = _DIRAC[0]
                for k in range(1, len(_DIRAC)):
                    dirac = dirac * square + _DIRAC[k]
                dirac = dirac if square < 1 else F(0)
                bend = change(cell, NORMAL_X, 0, 1) + change(cell, NORMAL_Y, 1, 0)
                boundary = work[at(cell, EDGE, 0, 0)] * bend
                boundary += change(cell, EDGE, 0, 1) * work[at(cell, NORMAL_X, 0, 0)]
                boundary += change(cell, EDGE, 1, 0) * work[at(cell, NORMAL_Y, 0, 0)]
                flux = change(cell, WELL_X, 0, 1) + change(cell, WELL_Y, 1, 0)
                distance = MU * (F(0.5) * flux + work[at(cell, LAPLACIAN, 0, 0)])
                force = F(0.5) * boundary + work[at(cell, PUSH, 0, 0)]
                work[at(cell, PHI, 0, 0)] = phi + TIME_STEP * (distance + dirac * force)
