"""Signs that a date lies outside what the shipped weights have seen."""

import numpy as np

from chdask.flag_limits import CONTRAST, MIN_ALIGNMENT
from chdask.segmentation import inputs
from chdask.sphere import filters, grid, regrid

_MIN_CORRELATION = 0.3
_ALIGNMENT_ROWS, _SURROUNDINGS_DEGREES, _SHARE_OF_BEST = 90, 24, 0.7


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

    def unit_spectrum(field: np.ndarray) -> np.ndarray:
        band = (
            np.nan_to_num(field[grid.band(rows)]).clip(-30, 30).astype(float)
        )  # no sunspot decides
        return np.fft.rfft(band) / (np.sqrt((band**2).sum()) or np.nan)

    shifts = np.full(len(fields), np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        observed = unit_spectrum(regrid.resize(br, rows)).conj()
        for number, field in enumerate(fields):
            match = np.fft.irfft((unit_spectrum(field) * observed).sum(axis=0))
            best = match.argmax()
            before, peak, after = match.take([best - 1, best, best + 1], mode="wrap")
            if peak > _MIN_CORRELATION:
                shifts[number] = best + (before - after) / (2 * (before - 2 * peak + after))
    # Rounded, since the last digits of NumPy's complex products depend on where they lie in memory.
    return np.round((shifts * 360 / columns + 180) % 360 - 180, 2)


def _fine_structure(values: np.ndarray) -> np.ndarray:
    """A map within the band, less its surroundings and each row's mean; 0 where unobserved."""
    rows, seen = len(values), np.isfinite(values)
    sigma = _SURROUNDINGS_DEGREES * rows / 180
    around = filters.gaussian(np.where(seen, values, 0), sigma)
    around /= np.maximum(filters.gaussian(seen, sigma), 1e-3)
    detail = np.where(seen, values - around, 0)
    row_mean = detail.sum(axis=1) / np.maximum(seen.sum(axis=1), 1)
    return ((detail - row_mean[:, None]) * seen)[grid.band(rows)]


def alignment(euv: np.ndarray, br: np.ndarray) -> tuple[float, float]:
    """How well bright EUV lies over strong field: as the maps lie, and at the best shift.

    Both are correlations at the scale of active regions. NaN without an EUV map.
    """
    if np.isnan(euv).all():
        return np.nan, np.nan
    bright = regrid.resize(inputs.standardise_euv(euv).clip(0, 5), _ALIGNMENT_ROWS)
    strength = regrid.resize(np.abs(br), _ALIGNMENT_ROWS)
    typical = max(inputs.quantiles(strength, (0.5,))[0], 1e-6)
    first, second = map(_fine_structure, (bright, np.log1p((strength / (2 * typical)) ** 2)))
    spectra = [np.fft.rfft2(each) for each in (first, second)]
    products = np.fft.irfft2(spectra[0] * spectra[1].conj())[np.r_[:6, -5:0]]  # 10 degrees each way
    shared = (first != 0) & (second != 0)
    scale = np.sqrt((first[shared] ** 2).sum() * (second[shared] ** 2).sum()) or np.nan
    return float(products[0, 0] / scale), float(products.max() / scale)


def maps_disagree(as_they_lie: float, at_best: float) -> bool:
    """Whether `alignment` shows maps of different Suns, or one that is turned."""
    return as_they_lie < MIN_ALIGNMENT or as_they_lie < _SHARE_OF_BEST * at_best


def odd_contrast(depth: float) -> bool:
    """Whether `contrast` is unlike the training maps'."""
    return depth < CONTRAST[0] or depth > CONTRAST[1]
