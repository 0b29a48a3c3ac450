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
_ROUGHER_IF_POWER_LAW = 1.35
"""Lies between the ratios of AIA's browse pictures and those of square roots of its counts."""
_QUIET_WIDTH = 0.35
"""Cells further than this from the quiet Sun's level, in log10, have no say in that level."""
LIMIT = 6.0
"""No value of a view lies further from 0. Real ones keep within about 2."""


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
    is_power_law = not stretched or _is_power_law(_coarse(means, step))
    if is_power_law:
        means = _logarithm(means)
    sample = _coarse(means, step)

    limb = _limb_strength(sample, sample_mu)
    contrast = _contrast(sample, sample_mu, limb)
    if is_power_law:
        contrast = _unless_near_one(contrast, 0.15)
    limb = _unless_near_one(limb / contrast, 0.3)

    level = _quiet_level(sample / contrast - limb * limb_brightening(sample_mu), sample_mu)
    corrected = means / contrast - limb * limb_brightening(mu) - level
    kept = 1 - _CONTRAST_LOST * min(limb, 1) * (1 - mu) ** 2
    return (corrected / kept).clip(-LIMIT, LIMIT).astype(np.float32, copy=False)


def _coarse(values: np.ndarray, step: int) -> np.ndarray:
    """Means over squares of `step` cells."""
    squares = (values[row::step, column::step] for row, column in np.ndindex(step, step))
    return np.mean(list(squares), axis=0)


def _logarithm(means: np.ndarray) -> np.ndarray:
    """Log10, with a floor for the cells that noise has taken to zero or below."""
    floor = np.mean(np.abs(means[np.isfinite(means)])) / 200
    return np.log10(np.maximum(means, max(floor, np.float32(1e-30))))


def _is_power_law(values: np.ndarray) -> bool:
    """Whether a stretch is more like a square root, or like none, than like a logarithm.

    On a logarithmic scale the bright parts of the disk are about as rough as the dark ones. This
    picks the scale, the given one or its logarithm, on which that is more nearly so. It compares
    each cell with its northern neighbour, since that direction is not foreshortened.
    """
    pairs = np.isfinite(values[1:] + values[:-1]) & _low_latitude(len(values))[1:]
    bright = dark = 1.0
    for scaled in (values, _logarithm(values)):
        north, south = scaled[1:][pairs], scaled[:-1][pairs]
        levels, roughness = north + south, np.abs(north - south)
        low, high = np.quantile(levels, (0.4, 0.7))
        bright *= float(roughness[levels >= high].mean())
        dark *= float(roughness[levels <= low].mean())
    return bool(np.nanmin(values) >= 0) and bright > _ROUGHER_IF_POWER_LAW * dark


def _low_latitude(rows: int) -> np.ndarray:
    """The rows that polar holes seldom reach, as a column."""
    return np.abs(grid.latitudes(rows))[:, None] < 45


def _limb_strength(values: np.ndarray, mu: np.ndarray) -> float:
    """The image's limb brightening over the standard one. Polar holes are left out."""
    seen = np.isfinite(values)
    limb, centre = seen & _low_latitude(len(mu)) & (mu < 0.3), seen & (mu > 0.6)
    if not (limb.any() and centre.any()):
        return 0.0
    found = np.median(values[limb]) - np.median(values[centre])
    usual = limb_brightening(np.median(mu[limb])) - limb_brightening(np.median(mu[centre]))
    return max(float(found / usual), 0.0)


def _contrast(values: np.ndarray, mu: np.ndarray, limb: float) -> float:
    """The image's units for a factor of ten in brightness, by the mean of both yardsticks."""
    lag = max(len(mu) * _TEXTURE_DEGREES // 180, 1)
    inner = np.where(mu > 0.5, values, np.nan)
    steps = np.concatenate([inner[lag:] - inner[:-lag], inner - np.roll(inner, lag, axis=1)])
    texture = float(np.median(np.abs(steps[np.isfinite(steps)]))) / _TEXTURE
    # A simulated Sun may have neither texture nor limb brightening.
    least = float(np.nanmax(values) - np.nanmin(values)) / LIMIT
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
