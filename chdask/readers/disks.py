"""Full-disk EUV images."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from chdask.imaging.disk import Disk


def recognises(header: Mapping[str, Any]) -> bool:
    """Whether the header is that of a helioprojective image."""
    return str(header.get("CTYPE1", "")).upper().startswith(("HPLN", "SOLAR-X", "SOLAR_X"))


def read(header: Mapping[str, Any], data: np.ndarray) -> Disk:
    """An image as a `Disk`."""
    import sunpy.map

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        m = sunpy.map.Map(data, {"RSUN_REF": 695.7e6, **header})
        sky = np.array([[-1, -1], [1, -1], [0, 1]]) * 0.004
        lon, lat = np.arctan(sky[:, 0]), np.arctan(sky[:, 1] / np.hypot(1, sky[:, 0]))
        x, y = m.wcs.wcs_world2pix(np.degrees(lon), np.degrees(lat), 0)
        camera = np.array([x, y, np.ones(3)]) @ np.linalg.inv(np.vstack([sky.T, np.ones(3)]))
        return Disk(
            data.astype(np.float32) - np.float32(header.get("BIASMEAN", 0)),
            data.dtype == np.uint8,
            m.date.utc.datetime.replace(microsecond=0),
            m.detector.lower(),
            float(header["WAVELNTH"]),
            float(m.observer_coordinate.lat.deg),
            float(m.carrington_longitude.deg),
            float(m.dsun.value),
            float(m.rsun_meters.value),
            camera,
        )
