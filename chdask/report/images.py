"""Maps as small inline images. Pillow takes a millisecond where a figure takes fifty."""

import base64
import functools
import io

import numpy as np
from PIL import Image, ImageColor

from chdask.report import palette
from chdask.sphere import filters, grid

_LEVELS = 64


@functools.cache
def _colours(*colours: str) -> list[int]:
    return [part for colour in colours for part in ImageColor.getrgb(colour)]


@functools.cache
def _ramp(name: str) -> list[int]:
    stops = np.reshape(_colours(*palette.RAMPS[name]), (-1, 3))
    at = np.linspace(0, len(stops) - 1, _LEVELS)
    channels = [np.interp(at, range(len(stops)), channel) for channel in stops.T]
    return np.rint(channels).T.astype(int).ravel().tolist()


def _png(indices: np.ndarray, colours: list[int]) -> str:
    image = Image.fromarray(np.ascontiguousarray(indices[::-1], np.uint8))
    image.putpalette(colours)
    content = io.BytesIO()
    image.save(content, "png", compress_level=2)
    return "data:image/png;base64," + base64.b64encode(content.getvalue()).decode()


def shaded(
    shade: np.ndarray, ramp: str, mask: np.ndarray | None = None, outline: str = palette.OUTLINE
) -> str:
    """Values from 0 to 1 with the first row lowest, and the outline of any mask, as a data URI."""
    indices = np.where(np.isnan(shade), _LEVELS, shade.clip(0, 1) * (_LEVELS - 1) + 0.5)
    if mask is not None:
        indices[mask & filters.spread(~mask, 1)] = _LEVELS + 1
    return _png(indices, _ramp(ramp) + _colours(palette.UNOBSERVED, outline))


def match_image(classes: np.ndarray) -> str:
    """An account's classes within the band, as a data URI."""
    return _png(classes[grid.band(len(classes))], _colours(*palette.MATCH_CLASSES.values()))
