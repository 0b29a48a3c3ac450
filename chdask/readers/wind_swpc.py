"""The real-time JSON feeds of NOAA's Space Weather Prediction Center."""

import json

import numpy as np

from chdask.errors import InputError
from chdask.readers import wind_values
from chdask.wind.measured import Series


def recognises(content: bytes) -> bool:
    start = content[:4096].lstrip()
    has_wind = b'"proton_speed"' in start or b'"bx_gse"' in start
    return start.startswith(b"[") and b'"time_tag"' in start and has_wind


def read(content: bytes) -> Series:
    """The records of the spacecraft that was `active`. Speed and field come in separate feeds."""
    try:
        records = [record for record in json.loads(content) if record.get("active", True)]
        time = np.array([record["time_tag"].removesuffix("Z") for record in records], "M8[s]")
        speed, bx, by = (
            np.array([record.get(key) for record in records], float)
            for key in ("proton_speed", "bx_gse", "by_gse")
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"it is not a whole list of SWPC's records ({error}). Download it again."
        ) from None
    return Series(time, wind_values.speeds(speed), wind_values.polarity_gse(bx, by))
