"""Calibration-free views of the EUV map and the magnetogram."""

import numpy as np

from chdask.sphere import filters, grid

CHANNELS = ("euv", "observed", "latitude", "strength", "unipolarity_2", "unipolarity_5", "net")
MAGNETIC = slice(3, None)

# Skew is (q95 - q50) / (q50 - q5) within 60 degrees of the equator; 0.9 to 1.7 in training.
_TYPICAL_SKEW = 1.4
_LINEAR_SKEW = 1.8
# Median and interquartile range of the study's 8-bit maps.
_DISPLAY_MEDIAN, _DISPLAY_SPREAD = 159.0, 21.5


def quantiles(values: np.ndarray, levels: tuple[float, ...]) -> np.ndarray:
    """Quantiles of the observed cells within the band, or of the whole map if it has none."""
    sample = values[grid.band(len(values))][::2]
    sample = sample[np.isfinite(sample)]
    sample = np.sort(sample if sample.size else values[np.isfinite(values)])
    return sample[(np.array(levels) * (sample.size - 1)).astype(int)]


def _skew(low: float, median: float, high: float) -> float:
    return (high - median) / max(median - low, 1e-30)


def standardise_euv(euv: np.ndarray) -> np.ndarray:
    """EUV on a logarithm-like scale with median 0 and interquartile range 1; NaN stays NaN.

    Linear intensities have a long bright tail. Such a map goes through the square root or the
    logarithm, whichever leaves a skew nearer to that of the study's maps. Gain cancels.
    """
    levels = quantiles(euv, (0.05, 0.25, 0.5, 0.75, 0.95))
    if levels[0] > 0 and _skew(*levels[::2]) > _LINEAR_SKEW:
        stretch = min((np.log, np.sqrt), key=lambda f: abs(_skew(*f(levels[::2])) - _TYPICAL_SKEW))
        euv, levels = stretch(np.maximum(euv, levels[0] / 100)), stretch(levels)
    spread = (levels[3] - levels[1]) or (levels[4] - levels[0]) or 1
    return ((euv - levels[2]) / spread).astype(np.float32, copy=False)


def display_euv(euv: np.ndarray) -> np.ndarray:
    """EUV on the 0..255 scale that the paper's methods expect, with 0 where unobserved."""
    scaled = standardise_euv(euv) * _DISPLAY_SPREAD + _DISPLAY_MEDIAN
    return np.nan_to_num(scaled.clip(1, 255))


def channels(euv: np.ndarray, br: np.ndarray) -> np.ndarray:
    """The compact network's input, shape (len(CHANNELS), 180, 360), from two 1 degree maps.

    No channel depends on the sign or the unit of the field.
    """
    result = np.empty((len(CHANNELS), *euv.shape), np.float32)
    observed = np.isfinite(euv)
    result[0] = np.where(observed, standardise_euv(euv).clip(-4, 4), 0)
    result[1] = observed
    result[2] = np.abs(np.sin(np.radians(grid.latitudes(len(euv)))))[:, None]
    known = np.isfinite(br)
    field = filters.gaussian(np.where(known, br, 0), 0.7)  # evens out instruments' resolutions
    strength = np.abs(field)
    unit = np.float32(max(quantiles(np.where(known, strength, np.nan), (0.5,))[0], 1e-6))
    result[3] = 2 * strength / (strength + 4 * unit)
    for index, sigma in ((4, 2.0), (5, 5.0)):
        net = np.abs(filters.gaussian(field, sigma))
        result[index] = net / (filters.gaussian(strength, sigma) + unit / 20)
    result[6] = 2 * net / (net + 2 * unit)
    return result
