"""The header of a map that chdask hands to another tool."""

from typing import Any

import numpy as np

from chdask import times
from chdask.sphere import grid
from chdask.version import __version__


def carrington_header(rows: int, time: np.ndarray) -> dict[str, Any]:
    """The FITS cards of the standard grid, as seen from the Earth at `time`."""
    moment = np.asarray(time).astype("M8[s]")
    rotation, latitude, _ = times.earth_view(moment)
    return grid.carrington_header(rows) | {
        "DATE-OBS": str(moment),
        "TIMESYS": "UTC",
        "CAR_ROT": int(rotation),
        "HGLN_OBS": 0.0,
        "HGLT_OBS": float(latitude),
        "DSUN_OBS": float(times.earth_distance(moment)),
        "RSUN_REF": grid.SOLAR_RADIUS_KM * 1e3,
        "ORIGIN": f"chdask {__version__}",
    }
