"""Distance-regularised level-set evolution that stops at magnetic neutral lines (Fig. 9)."""

import numpy as np

from chdask.segmentation import level_set_kernel as kernel
from chdask.sphere import filters

QUIET = 0.02
"""A part of the front rests once eight steps change phi there by less than this."""


def edge_function(image: np.ndarray, neutral: np.ndarray, sigma: float) -> np.ndarray:
    """pg of equation 1: small on the edges of the smoothed image, and 0 on neutral lines."""
    x, y = _gradient(filters.gaussian(image, sigma))
    return ~neutral / (1 + x * x + y * y)


def _gradient(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    tall = np.concatenate([values[:1], values, values[-1:]])
    return (np.roll(values, -1, 1) - np.roll(values, 1, 1)) / 2, (tall[2:] - tall[:-2]) / 2


def evolve(
    phi: np.ndarray,
    edge: np.ndarray,
    alpha: float | np.ndarray,
    steps: int,
    *,
    settle: int = 0,
    length_weight: float = 5.0,
    quiet: float = QUIET,
) -> np.ndarray:
    """Evolve a level-set function by equation 2, with time step 5, mu 0.04 and epsilon 1.5.

    Unlike the paper's, the evolution is periodic in longitude.

    Parameters
    ----------
    phi : (rows, columns)
        Negative inside holes; see `initial`.
    edge : (rows, columns)
        The edge function pg.
    alpha : float or (rows, columns)
        The weight of the area term. Holes grow where it is negative.
    steps, settle
        The number of steps with `alpha`, and of further steps without the area term.
    length_weight
        lambda, the weight of the boundary term.
    quiet
        Only tiles near a part of the front that moves by more than this are computed. A negative
        value computes every cell.
    """
    planes = np.zeros((kernel.PUSH + 1, phi.shape[0] + 2, phi.shape[1] + 2), np.float32)
    inner = planes[:, 1:-1, 1:-1]
    edge = np.multiply(edge, kernel.TIME_STEP, dtype=np.float32)
    inner[kernel.PHI], inner[kernel.EDGE] = phi, edge * length_weight
    inner[kernel.EDGE_X], inner[kernel.EDGE_Y] = _gradient(inner[kernel.EDGE])
    for count, weight in ((steps, alpha), (settle, 0.0)):
        if count:
            inner[kernel.PUSH], inner[kernel.EARLIER] = edge * weight, 1e9
            kernel.evolve(planes, count, float(quiet))
    return inner[kernel.PHI].copy()


def initial(mask: np.ndarray) -> np.ndarray:
    """The paper's starting function: -2 inside `mask` and +2 outside."""
    return np.where(mask, np.float32(-2), np.float32(2))
