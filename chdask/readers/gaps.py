"""Which cells are no measurement: one rule for every kind of map.

A cell is unobserved if it is not finite, holds a fill value, or lies in a block of one constant
that the Sun cannot have made. Real maps are noisy, so such a block is 0, is an EUV map's least
value, or lies far outside all other values.
"""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

_HUGE = 1e20
_NEGATIVE_FILLS = -np.array([999, 999.9, 999.99, 9999, 9999.9, 9999.99, 32767, 32768, 99999], "f4")
_POSITIVE_FILLS = np.array([127, 255, 999, 999.9, 9999, 9999.9, 32767, 65535, 99999], "f4")
_PLAGE_GAUSS = 200
_FAR = 3
"""A value is far outside the others if the step to them is this many times their range."""
_BLOCKS = ((3, 3), (1, 30), (20, 1))
"""Height and width in cells of the smallest blocks."""
_COARSE_BLOCKS = ((15, 15), (1, 180), (90, 1))
"""The same in degrees, for a field rounded so coarsely that many cells are 0 by right."""


def marked(data: np.ndarray, kind: str, fills: Iterable[float] = ()) -> np.ndarray:
    """A map, or a stack of them, as float32 with NaN in every unobserved cell.

    Parameters
    ----------
    data : (..., rows, columns)
    kind
        "euv", "magnetogram", "model" or "holes". In the last two, 0 is a class like any other.
    fills
        Fill values that the file declares, besides the customary ones such as -9999.
    """
    with np.errstate(over="ignore"):
        values = data.astype(np.float32, order="C")
        declared = np.array(list(fills), np.float32)
    for plane in values.reshape(-1, *values.shape[-2:]):
        fill = _fill_cells(plane, declared)
        if kind == "euv" and data.dtype.kind in "iu":
            plane[plane == 0] = np.nan
        plane[fill] = np.nan
        if kind in ("euv", "magnetogram"):
            fill |= _remove_blocks(plane, kind)
            if data.dtype.kind == "f" and fill.any():
                _remove_rim(plane, fill)
    return values


def _extremes(plane: np.ndarray) -> tuple[float, float]:
    """The least and the greatest value; NaN if there is none."""
    return np.fmin.reduce(plane, axis=None), np.fmax.reduce(plane, axis=None)


def _is_far_out(value: float, plane: np.ndarray) -> bool:
    low, high = _extremes(np.where(plane == value, np.nan, plane))
    return bool(high > low and max(low - value, value - high) > _FAR * (high - low))


def _fill_cells(plane: np.ndarray, declared: np.ndarray) -> np.ndarray:
    low, high = _extremes(plane)
    if max(-low, high) > _HUGE:
        plane[np.abs(plane) > _HUGE] = np.nan
        low, high = _extremes(plane)
    fills = [value for value in (*declared, *_NEGATIVE_FILLS) if low <= value <= high]
    cells = np.isin(plane, fills) if fills else np.zeros(plane.shape, bool)
    if high in _POSITIVE_FILLS and _is_far_out(high, np.where(cells, np.nan, plane)):
        cells |= plane == high
    return cells


def _blocks(equal: np.ndarray, sizes: Iterable[tuple[int, int]]) -> np.ndarray | None:
    """The cells of `equal` that lie in a solid rectangle of one of `sizes`, if there are any."""
    count = np.count_nonzero(equal)
    if not (sizes := [size for size in sizes if count >= size[0] * size[1]]):
        return None
    rows = np.count_nonzero(equal, axis=1) > 0
    rows[1:] |= rows[:-1].copy()  # of the empty rows, one is enough to keep the others apart
    found = np.zeros_like(equal)
    for size in sizes:
        found[rows] |= ndimage.grey_opening(equal[rows], size, mode=("constant", "wrap"))
    return found if found.any() else None


def _zero_blocks(field: np.ndarray) -> np.ndarray | None:
    zero = field == 0
    if np.count_nonzero(zero) < 9:
        return None
    strengths = np.abs(field[~zero])
    step = np.fmin.reduce(strengths, initial=np.inf)
    if np.count_nonzero(strengths == step) < 0.002 * field.size:
        return None if _blocks(zero, _BLOCKS) is None else zero
    rows, columns = field.shape
    return _blocks(
        zero, [(max(1, h * rows // 180), max(1, w * columns // 360)) for h, w in _COARSE_BLOCKS]
    )


def _remove_blocks(plane: np.ndarray, kind: str) -> np.ndarray:
    """Put NaN in the blocks of one constant, and give their cells."""
    removed = np.zeros(plane.shape, bool)
    # Twice, for a map may have two sorts of gap, such as -1 and 0.
    for side in (0, 1, 0):
        value = _extremes(plane)[side]
        equal = plane == value
        darkest = kind == "euv" and side == 0 and (value <= 0 or not removed.any())
        if _blocks(equal, _BLOCKS) is not None and (darkest or _is_far_out(value, plane)):
            plane[equal], removed = np.nan, removed | equal
    if (zeros := _zero_blocks(plane)) is not None:
        plane[zeros], removed = np.nan, removed | zeros
    return removed


def _remove_rim(plane: np.ndarray, gap: np.ndarray) -> None:
    """Resampling mixes a fill value into the cells beside a gap. Drop those that show it."""
    rim = ndimage.maximum_filter(gap, 5, mode=("constant", "wrap"))
    low, high = _extremes(np.where(rim, np.nan, plane))
    plane[rim & ((plane < low) | (plane > high))] = np.nan


def without_smeared_fills(gauss: np.ndarray) -> np.ndarray:
    """Put NaN where resampling has blended a fill value away, and left only its trace.

    That is a field as strong as an active region's, of one sign, along 45 degrees of a parallel.
    """
    run = gauss.shape[-1] // 8
    for plane in gauss.reshape(-1, *gauss.shape[-2:]):
        for strong in (plane > _PLAGE_GAUSS, plane < -_PLAGE_GAUSS):
            if (
                strong.sum(axis=1).max() >= run
                and (found := _blocks(strong, [(1, run)])) is not None
            ):
                plane[found] = np.nan
                _remove_rim(plane, found)
    return gauss
