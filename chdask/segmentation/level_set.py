"""Distance-regularised level-set evolution that stops at magnetic neutral lines (Fig. 9)."""

import numpy as np

from chdask.segmentation import level_set_kernel as kernel
from chdask.sphere import filters

QUIET = 0.02
"""A part of the front rests once eight steps change phi there by less than this."""


def edge_function(image: np.ndarray, neutral: np.ndarray, sigma: float) -> np.ndarray:
    """pg of equation 1: small on the edges of the smoothed image, and 0 on neutral lines."""
    smooth = filters.gaussian(image, sigma)
    tall = np.concatenate([smooth[:1], smooth, smooth[-1:]])
    x, y = (np.roll(smooth, -1, 1) - np.roll(smooth, 1, 1)) / 2, (tall[2:] - tall[:-2]) / 2
    return ~neutral / (1 + x * x + y * y)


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
    rows, columns = phi.shape
    if columns > kernel.WIDTH - 2 * kernel.BORDER:
        raise ValueError(f"The map has {columns} columns; the level set takes at most 720.")
    planes = np.zeros((rows + 2, kernel.PLANES, kernel.WIDTH), np.float32)
    inner = planes[1:-1, :, kernel.BORDER : kernel.BORDER + columns].swapaxes(0, 1)
    inner[kernel.PHI], inner[kernel.EDGE] = phi, edge * length_weight
    kernel.wrap(planes, columns, kernel.EDGE, kernel.EDGE)
    for count, weight in ((steps, alpha), (settle, 0.0)):
        if count:
            inner[kernel.PUSH], inner[kernel.EARLIER] = edge * weight, 1e9
            kernel.evolve(planes, columns, count, float(quiet))
    return inner[kernel.PHI].copy()


def initial(mask: np.ndarray) -> np.ndarray:
    """The paper's starting function: -2 inside `mask` and +2 outside."""
    return np.where(mask, np.float32(-2), np.float32(2))
