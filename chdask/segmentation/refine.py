"""The default method's level set, and how far a hole's outline is uncertain."""

import numpy as np

from chdask.segmentation import inputs, level_set, polarity
from chdask.sphere import filters, grid, regions

STEPS = 12
"""The default number of level-set steps. By then the front has nearly come to rest."""

_SLOPE, _PULL, _LENGTH_WEIGHT, _SIGMA, _EDGE_SCALE = 0.7, 0.3, 0.05, 1.0, 0.15

# The pull of an EUV edge. Brightness is in interquartile ranges, and distances are in degrees.
_CELL_SIGMA = 1.2
"""A cell's own brightness is a mean over about this distance."""
_SIDE_SIGMA = 4.0
"""The brightness on each side of an outline is a mean over about this distance."""
_FAINT, _SHARP = 1.2, 2.2
"""A step in brightness pulls not at all up to the first size, and fully from the second."""
_EDGE_HEIGHT = 0.5
"""The edge lies this far up the step, from the hole's brightness to that around it."""
_EDGE_ODDS = 12.0
"""The log odds that a whole step in brightness is worth."""

_CORE_ODDS, _SLIVER_CORE_ODDS = 5.0, 15.0
"""A hole must have a cell with this many times the odds of the threshold. A sliver needs more."""
_SLIVER_CELLS = 40
"""A sliver is a hole smaller than this at the edge of the observed area, where the view is bad."""
_PALE_CELLS, _PALE_DEPTH = 300, 0.8
"""On a map whose holes are deep, a hole of fewer cells must reach this share of their depth."""


def refine(
    probability: np.ndarray, euv: np.ndarray, br: np.ndarray, threshold: float, steps: int
) -> np.ndarray:
    """The hole mask from the network's probability, by equations 1 and 2.

    phi starts as the log odds against a hole, and the same odds take the place of the constant
    alpha. Where the outline runs along a sharp edge, the EUV adds odds of its own, which draw the
    front onto that edge. No hole grows across a neutral line. Last, doubtful and pale
    patches are dropped.

    Parameters
    ----------
    probability, euv, br
        Maps at 1 degree. The first two are NaN where the Sun was not observed.
    threshold
        The probability at which the outline starts. A lower one gives larger holes.
    steps
        The number of level-set steps. With 0, the outline stays where it starts.

    Returns
    -------
    bool, (180, 360)
    """
    observed = np.isfinite(probability)
    chance = np.where(observed, probability, np.float32(threshold)).clip(1e-3, 1 - 1e-3)
    against = np.float32(np.log(threshold / (1 - threshold))) - np.log(chance / (1 - chance))
    holes = (against <= 0) & observed
    # An active region beside a hole would lift the outer side far above the quiet Sun.
    brightness = np.nan_to_num(inputs.standardise_euv(euv)).clip(-4, 1)
    smooth = _local_mean(brightness, observed, _CELL_SIGMA)
    if steps:
        image = inputs.display_euv(euv) * np.float32(_EDGE_SCALE)
        barrier = polarity.neutral_lines(br, len(br)) & ~holes
        edge = level_set.edge_function(image, barrier, _SIGMA)
        alpha = _PULL * (against + _edge_odds(brightness, smooth, holes, observed)).clip(-1, 1)
        phi = (_SLOPE * against).clip(-2, 2)
        phi = level_set.evolve(phi, edge, alpha, steps, length_weight=_LENGTH_WEIGHT)
        holes = (phi <= 0) & observed
    return _credible(holes, against, smooth, observed)


def _local_mean(values: np.ndarray, cells: np.ndarray, sigma: float) -> np.ndarray:
    """The Gaussian mean of `values` over `cells` alone; NaN where there are next to none."""
    weight = filters.gaussian(cells, sigma)
    total = filters.gaussian(np.where(cells, values, 0), sigma)
    return total / np.where(weight > 0.01, weight, np.nan)


def _sharpness(step: np.ndarray) -> np.ndarray:
    """From 0 for a faint step in brightness to 1 for a sharp one."""
    return ((step - _FAINT) / (_SHARP - _FAINT)).clip(0, 1)


def _edge_odds(
    brightness: np.ndarray, smooth: np.ndarray, holes: np.ndarray, observed: np.ndarray
) -> np.ndarray:
    """Log odds against a hole, from where a cell's brightness lies between the outline's sides.

    They are 0 far from any outline, and where its two sides differ little.
    """
    inner = _local_mean(brightness, holes, _SIDE_SIGMA)
    step = _local_mean(brightness, observed & ~holes, _SIDE_SIGMA) - inner
    height = (smooth - inner) / np.maximum(step, _FAINT)
    odds = _EDGE_ODDS * _sharpness(step) * (height - _EDGE_HEIGHT).clip(-0.5, 0.5)
    return np.where(observed & np.isfinite(odds), odds, 0)


def _credible(
    holes: np.ndarray, against: np.ndarray, smooth: np.ndarray, observed: np.ndarray
) -> np.ndarray:
    """The holes that have a core of high odds, and are not both small and pale.

    The network learnt from maps in which true holes are faint. Where this map's holes are deep, a
    small patch that is much paler than they are seldom lasts until the next day.
    """
    if not holes.any():
        return holes
    found = regions.find(holes)
    cells = np.bincount(found.labels()[holes])[1:]

    def has(wanted: np.ndarray) -> np.ndarray:
        return found.total(wanted) > 0

    is_sliver = (cells < _SLIVER_CELLS) & has(filters.spread(~observed, 2))
    has_core = np.where(
        is_sliver, has(against < -np.log(_SLIVER_CORE_ODDS)), has(against < -np.log(_CORE_ODDS))
    )
    depth = -found.total(smooth).sum() / found.area.sum()
    is_pale = (cells < _PALE_CELLS * _sharpness(depth)) & ~has(smooth < -_PALE_DEPTH * depth)
    return found.paint(has_core & ~is_pale)


def outlines(probability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The tight and the loose outline: one standard deviation each way, and at least 1 degree."""
    reach, likely = len(probability) // grid.STANDARD_ROWS, probability >= 0.5
    tight = (probability > 0.84) & ~filters.spread(probability < 0.5, reach)
    loose = (probability > 0.16) | filters.spread(likely, reach)
    return tight, loose & np.isfinite(probability)
