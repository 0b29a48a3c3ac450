"""One brightness scale for all instruments, found from each image alone.

Two things are nearly alike in every coronal image, whatever the instrument or the phase of the
cycle: the contrast of the quiet Sun's small features, and the brightening towards the limb. They
serve as yardsticks for an image whose response or display stretch is unknown.
"""

import numpy as np

from chdask.sphere import grid

# The yardsticks in log10, as means over the daily AIA 193 images of Carrington rotation 2186.
_TEXTURE = 0.083
_LIMB = 0.6
_TEXTURE_DEGREES = 3
_CONTRAST_LOST = 0.25
"""The share of a feature's contrast that the corona in front of it takes away at the limb."""
_QUIET_WIDTH = 0.35
"""Cells further than this from the quiet Sun's level, in log10, have no say in that level."""
_WIDEST_RANGE = 3.0
"""The 1st and 99th percentiles of a view are at most this far apart, in log10."""


def limb_brightening(mu: np.ndarray) -> np.ndarray:
    """By how much, in log10, the quiet Sun is brighter at `mu` than at the disk's centre."""
    return _LIMB * (1 - mu) ** 2


def normalise(means: np.ndarray, mu: np.ndarray, stretched: bool) -> np.ndarray:
    """Bring a projected image to the common scale, and take out its limb brightening.

    Parameters
    ----------
    means, mu
        The result of `resample.cell_means`, each (rows, 2 rows).
    stretched
        Whether the image was scaled for display.

    Returns
    -------
    float32, (rows, 2 rows)
        Log10 of the brightness over the quiet Sun's, as AIA 193 would see it. NaN stays NaN.
    """
    # All statistics come from one cell for each square degree, so that both grids agree.
    step = max(len(mu) // grid.STANDARD_ROWS, 1)
    sample_mu = _coarse(mu, step)
    if not stretched or _is_power_law(_coarse(means, step), sample_mu):
        means = _logarithm(means)
    sample = _coarse(means, step)

    limb = _limb_strength(sample, sample_mu)
    contrast = _contrast(sample, sample_mu, limb)
    if not stretched:
        contrast = _unless_near_one(contrast, 0.15)
    limb = _unless_near_one(limb / contrast, 0.3)

    level = _quiet_level(sample / contrast - limb * limb_brightening(sample_mu), sample_mu)
    corrected = means / contrast - limb * limb_brightening(mu) - level
    kept = 1 - _CONTRAST_LOST * min(limb, 1) * (1 - mu) ** 2
    return (corrected / kept).astype(np.float32, copy=False)


def _coarse(values: np.ndarray, step: int) -> np.ndarray:
    """Means over squares of `step` cells."""
    squares = (values[row::step, column::step] for row, column in np.ndindex(step, step))
    return np.mean(list(squares), axis=0)


def _logarithm(means: np.ndarray) -> np.ndarray:
    """Log10, with a floor for the cells that noise has taken to zero or below."""
    floor = np.mean(np.abs(means[np.isfinite(means)])) / 200
    return np.log10(np.maximum(means, max(floor, np.float32(1e-30))))


def _neighbours(values: np.ndarray, mu: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of cells a few degrees apart, away from the limb: their means and differences."""
    lag = max(len(mu) * _TEXTURE_DEGREES // 180, 1)
    inner = np.where(mu > 0.5, values, np.nan)
    first = np.concatenate([inner[lag:], inner])
    second = np.concatenate([inner[:-lag], np.roll(inner, lag, axis=1)])
    both = np.isfinite(first + second)
    first, second = first[both], second[both]
    return (first + second) / 2, np.abs(first - second)


def _is_power_law(values: np.ndarray, mu: np.ndarray) -> bool:
    """Whether a stretch is more like a square root, or like none, than like a logarithm.

    On a logarithmic scale the brighter half of the disk is only a little rougher than the darker
    half. This picks the scale, the given one or its logarithm, on which that is more nearly so.
    """
    bright = dark = 1.0
    for scaled in (values, _logarithm(values)):
        levels, differences = _neighbours(scaled, mu)
        brighter = levels > np.median(levels)
        bright *= float(differences[brighter].sum())
        dark *= float(differences[~brighter].sum())
    return bool(np.nanmin(values) >= 0) and bright > 1.2**2 * dark


def _limb_strength(values: np.ndarray, mu: np.ndarray) -> float:
    """The image's limb brightening over the standard one. Polar holes are left out."""
    seen = np.isfinite(values)
    low_latitude = np.abs(grid.latitudes(len(mu)))[:, None] < 50
    limb, centre = seen & low_latitude & (mu < 0.3), seen & (mu > 0.6)
    if not (limb.any() and centre.any()):
        return 0.0
    found = np.median(values[limb]) - np.median(values[centre])
    usual = limb_brightening(np.median(mu[limb])) - limb_brightening(np.median(mu[centre]))
    return max(float(found / usual), 0.0)


def _contrast(values: np.ndarray, mu: np.ndarray, limb: float) -> float:
    """The image's units for a factor of ten in brightness, by the mean of both yardsticks."""
    texture = float(np.median(_neighbours(values, mu)[1])) / _TEXTURE
    # A simulated Sun may have neither texture nor limb brightening.
    low, high = np.quantile(values[np.isfinite(values)], (0.01, 0.99))
    least = float(high - low) / _WIDEST_RANGE
    return max((texture + limb) / 2, least) or 1.0


def _unless_near_one(ratio: float, scatter: float) -> float:
    """1 for a ratio within the Sun's own `scatter` of it; from twice as far, the ratio itself."""
    trust = np.clip(abs(ratio - 1) / scatter - 1, 0, 1)
    return float(1 + trust * (ratio - 1))


def _quiet_level(values: np.ndarray, mu: np.ndarray) -> float:
    """The commonest brightness by area: a mean that ignores holes, active regions and flares."""
    used = np.isfinite(values) & (mu > 0.3)
    areas = np.broadcast_to(grid.cell_areas(len(mu))[:, None], mu.shape)[used].astype(np.float32)
    values = values[used]
    level = np.quantile(values, 0.6, method="nearest")  # big holes are commoner than big regions
    for _ in range(8):
        weights = areas * np.maximum(1 - ((values - level) / _QUIET_WIDTH) ** 2, 0) ** 2
        level = (weights * values).sum() / weights.sum()
    return float(level)
