"""The default method's level set, and how far a hole's outline is uncertain."""

import numpy as np

from chdask.segmentation import inputs, level_set, polarity
from chdask.sphere import filters, grid

POLAR_ODDS = 2.4
"""A polar cell needs this many times the odds of an equatorial one: low-latitude holes are rarer
and less certain, and they are the ones that reach the Earth."""
_SLOPE, _PULL, _LENGTH_WEIGHT, _SIGMA, _EDGE_SCALE = 0.7, 0.3, 0.1, 1.0, 0.15


def refine(
    probability: np.ndarray, euv: np.ndarray, br: np.ndarray, threshold: float, steps: int
) -> np.ndarray:
    """The hole mask from the network's probability, by equations 1 and 2.

    phi starts as the log odds against a hole, and the same odds take the place of the constant
    alpha, so the front is drawn to where the network puts it while the boundary term smooths it
    and moves it onto EUV edges. It stops at neutral lines.
    """
    observed = np.isfinite(probability)
    chance = np.where(observed, probability, np.float32(threshold)).clip(1e-3, 1 - 1e-3)
    polar = 1 - np.cos(np.radians(grid.latitudes(len(chance))))[:, None]
    needed = np.log(threshold / (1 - threshold)) + np.log(POLAR_ODDS) * polar
    against = needed.astype(np.float32) - np.log(chance / (1 - chance))
    phi = (_SLOPE * against).clip(-2, 2)
    if steps:
        image = inputs.display_euv(euv) * np.float32(_EDGE_SCALE)
        edge = level_set.edge_function(image, polarity.neutral_lines(br, len(br)), _SIGMA)
        alpha = _PULL * against.clip(-1, 1)
        phi = level_set.evolve(phi, edge, alpha, steps, length_weight=_LENGTH_WEIGHT)
    return (phi <= 0) & observed


def outlines(probability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The tight and the loose outline: one standard deviation each way, and at least 1 degree."""
    reach, likely = len(probability) // grid.STANDARD_ROWS, probability >= 0.5
    tight = (probability > 0.84) & ~filters.spread(probability < 0.5, reach)
    loose = (probability > 0.16) | filters.spread(likely, reach)
    return tight, loose & np.isfinite(probability)
