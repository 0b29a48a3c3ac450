"""The measured solar wind, from any of the kinds of file that hold it."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from chdask.errors import InputError
from chdask.readers import container, wind_cdf, wind_omni, wind_swpc, wind_table
from chdask.wind.measured import Series, join

MAX_BYTES = 128 * 2**20
"""Over five years of one-minute records as CSV, or forty years of OMNI2."""

_FORMATS: tuple[tuple[Callable[[bytes], bool], Callable[[bytes], Series]], ...] = (
    (wind_cdf.recognises, wind_cdf.read),
    (wind_omni.recognises, wind_omni.read),
    (wind_swpc.recognises, wind_swpc.read),
    (wind_table.recognises, wind_table.read),
)


def recognises(content: bytes, name: str) -> bool:
    """Whether an unzipped file holds measured wind. Its start decides; its `name` never does."""
    return any(is_format(content) for is_format, _ in _FORMATS)


def read(content: bytes, name: str) -> Series:
    """The records of an unzipped OMNI2, OMNI CDF, SWPC JSON or CSV file, in order of time.

    As with maps, errors do not give the file's `name`; callers do.
    """
    if len(content) > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB. Split it by year.")
    # The table's reader is the last resort, since its message says what a file must hold.
    reader = next((read for is_format, read in _FORMATS if is_format(content)), wind_table.read)
    time, speed, polarity = reader(content)
    return join([Series(time.astype(np.int64), speed.astype(float), polarity.astype(float))])


def read_file(path: Path) -> Series:
    """`read` for a path, which its errors name."""
    try:
        return read(container.read_bytes(path.expanduser()), path.name)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
