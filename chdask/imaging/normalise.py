"""One brightness scale for every image."""

import numpy as np


def normalise(means: np.ndarray, mu: np.ndarray, stretched: bool) -> np.ndarray:
    """Log10 of the brightness over the quiet Sun's, without limb brightening."""
    seen = mu > 0
    values, cosines = means[seen], mu[seen]
    if not stretched:
        values = np.log10(np.maximum(values, np.median(values) / 100))
    else:
        low, high = np.quantile(values[cosines > 0.5], (0.25, 0.75))
        values = values * 0.27 / (high - low)
    values = values - 0.75 * (1 - cosines) ** 2.3
    result = np.full(mu.shape, np.nan, np.float32)
    result[seen] = values - np.median(values[cosines > 0.4])
    return result
