"""A date's maps as small inline images. Pillow takes a millisecond where a figure takes fifty."""

import base64
import io

import matplotlib
import numpy as np
from PIL import Image, ImageColor

from chdask.report import palette
from chdask.sphere import filters, grid

_LEVELS = 64


def _png(indices: np.ndarray, colours: list[str]) -> str:
    image = Image.fromarray(np.ascontiguousarray(indices[::-1], np.uint8))
    image.putpalette([part for colour in colours for part in ImageColor.getrgb(colour)])
    content = io.BytesIO()
    image.save(content, "png", compress_level=2)
    return "data:image/png;base64," + base64.b64encode(content.getvalue()).decode()


def _outlined(shade: np.ndarray, colour_map: str, mask: np.ndarray, outline: str) -> str:
    ramp = matplotlib.colormaps[colour_map](np.linspace(0, 1, _LEVELS))
    indices = np.where(np.isnan(shade), _LEVELS, shade.clip(0, 1) * (_LEVELS - 1) + 0.5)
    indices[mask & filters.spread(~mask, 1)] = _LEVELS + 1
    return _png(indices, [*map(matplotlib.colors.to_hex, ramp), palette.UNOBSERVED, outline])


def euv_image(euv: np.ndarray, mask: np.ndarray) -> str:
    """Hole outlines over the EUV map, as a data URI."""
    return _outlined(palette.shades(euv), "gray", mask, palette.POSITIVE)


def field_image(br: np.ndarray, mask: np.ndarray) -> str:
    """Hole outlines over the magnetogram, as a data URI."""
    return _outlined((br / palette.FIELD_LIMIT + 1) / 2, "PuOr_r", mask, palette.OUTLINE)


def match_image(observed: np.ndarray, model: np.ndarray, polarity: np.ndarray) -> str:
    """A member's matched, new and missing clusters within the band, as a data URI."""
    band = grid.band(len(polarity))
    classes = palette.match_classes(observed[band], model[band], polarity[band])
    return _png(classes, list(palette.MATCH_CLASSES.values()))
