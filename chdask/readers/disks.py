"""Full-disk EUV images: AIA, EUVI, EIT, SUVI, and any other with a WCS and an observer."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from chdask.errors import InputError
from chdask.imaging import screening
from chdask.imaging.disk import Disk
from chdask.readers import disk_flags, disk_headers


def recognises(header: Mapping[str, Any]) -> bool:
    """Whether the header, with upper-case keys, is that of a helioprojective image."""
    axes = disk_headers.axis_type(header, 1), disk_headers.axis_type(header, 2)
    return axes[0].startswith("HPLN") and axes[1].startswith("HPLT")


def read(header: Mapping[str, Any], data: np.ndarray) -> Disk:
    """Interpret and check one image.

    Parameters
    ----------
    header
        The FITS cards, with upper-case keys.
    data
        The pixels, (rows, columns), in counts or stretched for display. They may be masked, and
        are not changed.

    Returns
    -------
    Disk
        Of whatever wavelength.

    Raises
    ------
    InputError
        If the image is flagged, eclipsed, partial or a magnetogram, or cannot be placed.
    """
    if not recognises(header):
        raise InputError(
            "it is no image of the disk: CTYPE1 and CTYPE2 are not HPLN-TAN and HPLT-TAN. Give an "
            "image with helioprojective axes."
        )
    if data.ndim != 2 or min(data.shape) < 4 or data.dtype.kind not in "fiu":
        raise InputError(
            f"it holds {data.dtype} of shape {data.shape}, not an image. Write one image to a file."
        )
    disk_flags.require_usable(header)
    disk, exposure = disk_headers.interpret(header, _as_float(header, data))
    disk = replace(disk, stretched=data.dtype.itemsize == 1 or _looks_stretched(header, disk))
    pixels = disk.data
    pixels[screening.lost_blocks(disk)] = np.nan
    if not disk.stretched:
        pixels -= _bias(header, disk)
        pixels /= exposure
    screening.require_whole_sun(disk)
    return disk


def from_map(solar_map: Any) -> Disk:
    """`read` for a `sunpy.map.Map`. Masked pixels count as missing."""
    header = {key.upper(): value for key, value in solar_map.meta.items()}
    data = np.asarray(solar_map.data)
    return read(header, data if solar_map.mask is None else np.ma.array(data, mask=solar_map.mask))


def _as_float(header: Mapping[str, Any], data: np.ndarray) -> np.ndarray:
    """A float32 copy, with NaN for masked pixels and for the values that mean 'no data'."""
    with np.errstate(over="ignore"):
        pixels = np.array(data, np.float32, order="C")
    # JSOC's -32768 and other BLANK values can survive a conversion to floating point.
    missing = (pixels <= -32767) | (pixels > 1e20) | np.ma.getmask(data)
    blank = header.get("BLANK")
    if isinstance(blank, int) and 255 < abs(blank) < 2**63:
        missing |= pixels == blank
    pixels[missing] = np.nan
    return pixels


def _looks_stretched(header: Mapping[str, Any], disk: Disk) -> bool:
    """Whether pixels of more than 8 bits are scaled for display, whatever header they kept."""
    sample = screening.on_disk(disk)
    if not sample.size:
        return False
    is_logarithm = np.mean(sample < 0) > 0.1
    has_unit = bool(str(header.get("BUNIT") or "").strip())
    return bool(is_logarithm or (sample.max() <= 255 and not has_unit))


def _bias(header: Mapping[str, Any], disk: Disk) -> float:
    """The detector's offset that is still in the pixels, as in level 0 of EUVI and EIT."""
    stated = header.get("BIASMEAN")
    if not isinstance(stated, int | float):
        stated = None
    if stated is None and disk.instrument != "eit":
        return 0.0
    sample, bright = disk.data[::4, ::4], screening.on_disk(disk)
    sample = sample[np.isfinite(sample)]
    if not (sample.size and bright.size):
        return 0.0
    darkest = float(np.quantile(sample, 0.01))
    # BIASMEAN stays in the header after calibration has taken the bias out.
    if stated is not None and darkest < 0.9 * stated:
        return 0.0
    if stated is not None and darkest < 1.5 * stated:
        return stated
    # EIT states no bias, and EUVI's is that of one pixel when several were summed on board.
    return darkest if darkest > 0.2 * np.median(bright) else 0.0
