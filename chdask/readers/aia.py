"""NASA's SDO/AIA synoptic maps."""

import numpy as np

from chdask import times
from chdask.errors import InputError
from chdask.readers import meaning
from chdask.readers.source import Image, Source
from chdask.sphere.regrid import Geometry

_MOSTLY = 0.9


def recognises(image: Image) -> bool:
    return image.text("CTYPE1").lower() == "carrington time"


def read(image: Image) -> Source:
    """CDELT is not in degrees: the map is one whole rotation with its left edge at 0.

    The times are unquoted. Intensities are linear, and gaps are zero or negative.
    """
    time, span = image.time("T_OBS", "T_ROT", "DATE-OBS"), image.span()
    if span is None and "CAR_ROT" in image.header:
        span = times.parse_span(f"CR{int(image.number('CAR_ROT'))}")
    geometry = Geometry.regular(image.shape, sine="sin" in image.text("CTYPE2").lower())
    data, guess = image.load(), None
    sample = data[..., ::5, ::5]
    is_linear = np.count_nonzero(sample < 0) < (1 - _MOSTLY) * np.count_nonzero(sample > 0)
    if meaning.wavelength(image) or is_linear:
        if image.text("WAVELNTH") and not meaning.wavelength(image):
            raise InputError(
                f"WAVELNTH = {image.text('WAVELNTH')!r} is no coronal EUV channel. Give a 193 or "
                "211 angstrom map."
            )
        guess = "euv"
        if np.count_nonzero(sample > 0) > sample.size / 2 and len(np.unique(sample)) > 8:
            data = np.where(data > 0, data, np.float32("nan"))
    return Source("aia", None, data, geometry, time, span, guess=guess)
