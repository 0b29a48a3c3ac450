"""Signs that a date lies outside what the shipped weights have seen."""

import numpy as np

from chdask.segmentation import inputs
from chdask.sphere import grid, regrid

# Each range is that of the training dates, widened by about half.
MIN_COVERAGE = 0.8
CONTRAST = (1.0, 3.5)
HOLE_SHARE = (0.03, 0.16)
MAX_SHIFT_DEGREES = 3.0
_MIN_CORRELATION = 0.3


def contrast(euv: np.ndarray) -> float:
    """How many interquartile ranges the darkest 1% lies below the median; NaN without a map."""
    if np.isnan(euv).all():
        return np.nan
    return -float(inputs.quantiles(inputs.standardise_euv(euv), (0.01,))[0])


def longitude_shifts(br: np.ndarray, fields: np.ndarray) -> np.ndarray:
    """Per model field, the shift in degrees at which it correlates best with `br`.

    NaN for a field that is missing or that correlates at no shift.
    """
    rows, columns = fields.shape[-2:]
    maps = np.concatenate([regrid.resize(br, rows)[None], fields])[:, grid.band(rows)]
    maps = np.where(np.isnan(maps), 0, maps).clip(-30, 30)  # no one sunspot decides
    spectra = np.fft.rfft(maps)
    power = np.sqrt(np.einsum("mij,mij->m", maps, maps))
    with np.errstate(invalid="ignore", divide="ignore"):
        match = np.fft.irfft((spectra[1:] * spectra[0].conj()).sum(axis=1))
        match /= power[1:, None] * power[0]
        best = match.argmax(axis=1)
        before, peak, after = (
            match[np.arange(len(best)), (best + n) % columns] for n in (-1, 0, 1)
        )
        shift = (best + (before - after) / (2 * (before - 2 * peak + after))) * 360 / columns
    return np.where(peak > _MIN_CORRELATION, (shift + 180) % 360 - 180, np.nan)


def flags(coverage: float, depth: float, hole_share: float, shifts: np.ndarray) -> dict[str, bool]:
    """Which of `chdask.variables.FLAGS` apply."""
    return {
        "low_coverage": coverage < MIN_COVERAGE,
        "odd_contrast": depth < CONTRAST[0] or depth > CONTRAST[1],
        "odd_hole_area": not HOLE_SHARE[0] <= hole_share <= HOLE_SHARE[1],
        "longitude_shift": bool((np.abs(shifts) > MAX_SHIFT_DEGREES).any()),
    }
