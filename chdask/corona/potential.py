"""The potential field between the photosphere and a source surface.

The field is written with one scalar, psi. With rho = ln(r) and the gradient and Laplacian of the
unit sphere::

    r**2 Br = -laplacian(psi)        r**2 B_horizontal = gradient(d psi / d rho)

This has no divergence for any psi, also in finite volumes. It has no current if each eigenfunction
of the Laplacian varies with height as `_profiles` says. Cells are equal in longitude, in sine
latitude and in rho. The eigenfunctions depend only on that grid, so a process finds them once, and
a solution is then two matrix products and two Fourier transforms.
"""

import functools

import numpy as np
from scipy import fftpack, linalg

from chdask.errors import UsageError
from chdask.jit import float_kernel
from chdask.sphere import regrid

ROWS, COLUMNS, LAYERS = 72, 144, 30
"""Cells in sine latitude, longitude and ln(r)."""

_LON_STEP, _SINE_STEP = 2 * np.pi / COLUMNS, 2 / ROWS
_EDGES = np.arcsin(np.linspace(-1, 1, ROWS + 1))
_CENTRES = np.arcsin((np.arange(ROWS) + 0.5) * _SINE_STEP - 1)
# Radians between the centres of neighbouring cells, and the lengths of the sides that they share.
_NORTH_GAP, _NORTH_SIDE = np.diff(_CENTRES), np.cos(_EDGES[1:-1]) * _LON_STEP
_EAST_GAP, _EAST_SIDE = np.cos(_CENTRES) * _LON_STEP, np.diff(_EDGES)
# The Laplacian's weights: side / (gap * area). Nothing crosses a pole.
_NORTH_WEIGHT = np.pad(_NORTH_SIDE / _NORTH_GAP, 1) / (_LON_STEP * _SINE_STEP)
_EAST_WEIGHT = _EAST_SIDE / _EAST_GAP / (_LON_STEP * _SINE_STEP)
_WAVE = (np.arange(COLUMNS) + 1) // 2
"""The wavenumber of each term of fftpack's real transform, which alone can work in place."""


@functools.cache
def _eigenfunctions() -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues (wave, mode) and eigenvectors (wave, row, mode) of minus the Laplacian."""
    values, vectors = [], []
    for wave in range(COLUMNS // 2 + 1):
        along_row = 4 * np.sin(np.pi * wave / COLUMNS) ** 2 * _EAST_WEIGHT
        diagonal = _NORTH_WEIGHT[:-1] + _NORTH_WEIGHT[1:] + along_row
        value, vector = linalg.eigh_tridiagonal(diagonal, -_NORTH_WEIGHT[1:-1])
        values.append(value)
        vectors.append(vector)
    return np.array(values), np.array(vectors)


@functools.lru_cache(maxsize=16)
def _profiles(height: float) -> np.ndarray:
    """psi of each mode for Br = 1 at the photosphere, (wave, mode, level), on levels -1 to LAYERS.

    With h the step in rho and g = exp(h), a mode of eigenvalue L carries no current if::

        psi[k + 1] - (1 + g + L (g - 1) sinh(h)) psi[k] + g psi[k - 1] = 0

    Its solutions are a falling and a rising power. They are mixed so that psi is the same on the
    last two levels, which makes the field radial there.
    """
    eigenvalue = _eigenfunctions()[0][..., None].copy()
    eigenvalue[0, 0] = 1  # the monopole's is 0, and it is dropped below
    step = np.log(height) / LAYERS
    growth = np.exp(step)
    mean = (1 + growth + eigenvalue * (growth - 1) * np.sinh(step)) / 2
    rising = mean + np.sqrt(mean**2 - growth)
    falling = growth / rising
    level = np.arange(-1, LAYERS + 1)
    mix = falling ** (LAYERS - 1) * (1 - falling) / (rising - 1)
    psi = falling**level + mix * rising ** (level - LAYERS + 1)
    psi /= psi[..., 1:2] * eigenvalue
    psi[0, 0] = 0
    return psi


def surface_field(field: np.ndarray) -> np.ndarray:
    """A standard-grid map on the solver's cells, (ROWS, COLUMNS), with its flux conserved."""
    cells = regrid.Geometry.regular((ROWS, COLUMNS), sine=True)
    return regrid.conservative(field, regrid.Geometry.regular(field.shape), cells).astype(float)


def decompose(field: np.ndarray) -> np.ndarray:
    """The amplitude of each eigenfunction in a magnetogram. It serves every height.

    Parameters
    ----------
    field : (rows, 2 rows) array
        Br in gauss on the standard grid, without gaps.

    Returns
    -------
    (Fourier term, mode) array
    """
    if not np.isfinite(field).all():
        raise UsageError("The magnetogram has gaps. Fill them with `boundary_field` first.")
    waves, vectors = fftpack.rfft(surface_field(field), axis=1).T, _eigenfunctions()[1]
    return np.array([term @ vectors[wave] for term, wave in zip(waves, _WAVE, strict=True)])


def solve(amplitudes: np.ndarray, height: float) -> np.ndarray:
    """The field at the corners of the cells.

    Parameters
    ----------
    amplitudes : (Fourier term, mode) array
        From `decompose`.
    height : float
        The source surface's radius in solar radii.

    Returns
    -------
    (COLUMNS + 1, ROWS + 1, 3, LAYERS + 1) float32 array
        Gauss towards growing longitude, northwards and upwards. The last column repeats the first.
    """
    vectors, profiles = _eigenfunctions()[1], _profiles(height)
    waves = np.empty((COLUMNS, ROWS, LAYERS + 2))
    for term, modes in enumerate(amplitudes):  # one at a time stays in the processor's cache
        wave = _WAVE[term]
        np.matmul(vectors[wave], profiles[wave] * modes[:, None], out=waves[term])
    psi = fftpack.irfft(waves, axis=0, overwrite_x=True)
    field = _corner_field(psi, np.log(height) / LAYERS)
    for pole, ring in ((0, 1), (ROWS, ROWS - 1)):
        # A pole takes the mean of the corners on either side of it, whose axes are opposed.
        near = field[:-1, ring, :2]
        field[:-1, pole, :2] = (near - np.roll(near, COLUMNS // 2, axis=0)) / 2
        field[:-1, pole, 2] = field[:-1, pole, 2].mean(axis=0)
    field[-1] = field[0]
    return field


@float_kernel
def _radial_flux(psi: np.ndarray, column: int, flux: np.ndarray) -> None:
    """Fill `flux` (row, level) with r**2 Br = -laplacian(psi) in one column of cells."""
    for row in range(ROWS):
        own, target = psi[column, row], flux[row]
        before, after = psi[column - 1, row], psi[(column + 1) % COLUMNS, row]
        south, north = psi[column, max(row - 1, 0)], psi[column, min(row + 1, ROWS - 1)]
        for k in range(LAYERS + 2):
            target[k] = (
                _EAST_WEIGHT[row] * (2 * own[k] - before[k] - after[k])
                + _NORTH_WEIGHT[row] * (own[k] - south[k])
                + _NORTH_WEIGHT[row + 1] * (own[k] - north[k])
            )


@float_kernel
def _corner_field(psi: np.ndarray, step: float) -> np.ndarray:
    """At a corner, each component is the flux through the four faces there, over their area.

    `psi` is (column, row, level) from level -1. The caller completes the poles and last column.
    """
    field = np.empty((COLUMNS + 1, ROWS + 1, 3, LAYERS + 1), np.float32)
    per_sphere = np.exp(-2 * step * np.arange(LAYERS + 1))
    per_wall = per_sphere / np.sinh(2 * step)  # for the layers below and above a level
    left_flux, right_flux = np.empty((ROWS, LAYERS + 2)), np.empty((ROWS, LAYERS + 2))
    _radial_flux(psi, COLUMNS - 1, right_flux)
    for column in range(COLUMNS):
        left_flux, right_flux = right_flux, left_flux
        _radial_flux(psi, column, right_flux)
        for row in range(ROWS + 1):
            low, high = max(row - 1, 0), min(row, ROWS - 1)
            east, north, up = field[column, row, 0], field[column, row, 1], field[column, row, 2]
            a, b, c, d = left_flux[low], right_flux[low], left_flux[high], right_flux[high]
            for k in range(LAYERS + 1):
                up[k] = (a[k + 1] + b[k + 1] + c[k + 1] + d[k + 1]) * per_sphere[k] / 4
            if low == high:
                continue
            a, b = psi[column - 1, low], psi[column, low]
            c, d = psi[column - 1, high], psi[column, high]
            sides = _EAST_SIDE[low] + _EAST_SIDE[high]
            by_low = _EAST_SIDE[low] / (_EAST_GAP[low] * sides)
            by_high = _EAST_SIDE[high] / (_EAST_GAP[high] * sides)
            by_north = 1 / (2 * _NORTH_GAP[low])
            for k in range(LAYERS):
                da, db, dc, dd = a[k + 2] - a[k], b[k + 2] - b[k], c[k + 2] - c[k], d[k + 2] - d[k]
                east[k] = ((db - da) * by_low + (dd - dc) * by_high) * per_wall[k]
                north[k] = (dc + dd - da - db) * by_north * per_wall[k]
            east[LAYERS] = north[LAYERS] = 0
    return field
