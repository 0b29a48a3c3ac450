"""WSA's own outer maps, brought to the form that PFSS members have."""

import numpy as np

from chdask.sphere import regrid
from chdask.wind.boundary import NANOTESLA_PER_GAUSS, ROWS, Outer

_FILL = -9999.0
_UNTRACED_EXPANSION = 1e4


def clean_wsa(planes: Outer, outer_radius: float, height: float) -> Outer | None:
    """WSA's planes 1, 2 and 6 on their own grid, in chdask's units and without fill values.

    A cell whose line was not traced counts as lying in the current sheet, where the wind is slow.

    Parameters
    ----------
    planes : three arrays of one shape
        The coronal field in nT, positive outwards; the expansion factor; and the edge distance.
    outer_radius, height : float
        The header's RADOUT and RADSS. The field is scaled by 1 / r**2 from the first to the second.

    Returns
    -------
    three float32 arrays, or None
        None if any plane is zeroed or filled over most of the Sun: that member has no wind.
    """
    field, expansion, distance = (
        np.where(np.isfinite(plane) & (plane != _FILL), plane, 0).astype(np.float32)
        for plane in planes
    )
    traced = expansion > 0
    if min(np.mean(field != 0), np.mean(traced), np.mean(distance > 0)) < 0.5:
        return None
    return (
        field * np.float32((outer_radius / height) ** 2 / NANOTESLA_PER_GAUSS),
        np.where(traced, expansion, _UNTRACED_EXPANSION),
        np.where(traced, distance.clip(0, None), 0),
    )


def regrid_outer(outer: Outer, geometry: regrid.Geometry) -> Outer:
    """Outer maps on the (72, 144) standard grid.

    The expansion factor is averaged as its logarithm. It spans four decades, so one cell at the
    current sheet would otherwise swamp its neighbours.
    """
    field, log_expansion, distance = (
        regrid.to_standard(plane, geometry, ROWS)
        for plane in (outer[0], np.log(outer[1]), outer[2])
    )
    return field, np.exp(log_expansion), distance
