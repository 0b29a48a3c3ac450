"""HUX (Riley and Lionello 2011): steady wind marched outwards in the frame of the turning Sun."""

import numpy as np

from chdask.jit import float_kernel
from chdask.sphere import grid

INNER_RADIUS, EARTH_RADIUS = 21.5, 215.03
"""Where the march starts and ends, in solar radii."""
SLOWEST = 200.0
"""km/s. The steps are short enough to be stable for wind that is no slower."""
_OMEGA = 2 * np.pi / (25.38 * 86400)


@float_kernel
def carry(speed: np.ndarray, field: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Carry rings of constant latitude from `INNER_RADIUS` to `EARTH_RADIUS`.

    With j growing in Carrington longitude, each step dr is::

        v[j] += (dr Omega / dphi) (v[j + 1] - v[j]) / v[j]

    The wind also gains speed as it does in HUXt, in proportion to
    1 + 0.15 (1 - exp(-(r - 30) / 50)) with r in solar radii. The field moves with the wind.

    Parameters
    ----------
    speed, field : (rings, columns) float arrays
        km/s, at least `SLOWEST`, and any measure of polarity, at `INNER_RADIUS`.

    Returns
    -------
    speed, field : (rings, columns) float arrays
    """
    rings, columns = speed.shape
    sweep = (EARTH_RADIUS - INNER_RADIUS) * grid.SOLAR_RADIUS_KM * _OMEGA / (2 * np.pi / columns)
    steps = int(np.ceil(sweep / SLOWEST))
    radii = np.linspace(INNER_RADIUS, EARTH_RADIUS, steps + 1)
    profile = 1 + 0.15 * (1 - np.exp(-(radii - 30) / 50))
    far_speed, far_field = np.empty_like(speed), np.empty_like(field)
    v, b = np.empty(columns + 1), np.empty(columns + 1)
    for ring in range(rings):
        v[:-1], b[:-1] = speed[ring], field[ring]
        for step in range(steps):
            v[-1], b[-1] = v[0], b[0]
            gain = profile[step + 1] / profile[step]
            for j in range(columns):
                share = sweep / steps / v[j]
                v[j] = (v[j] + share * (v[j + 1] - v[j])) * gain
                b[j] += share * (b[j + 1] - b[j])
        far_speed[ring], far_field[ring] = v[:-1], b[:-1]
    return far_speed, far_field
