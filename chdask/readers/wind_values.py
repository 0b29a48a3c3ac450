"""What the readers of measured wind share: fill values, and the field's direction."""

import numpy as np

from chdask.wind.measured import polarity_of

_FILLS = [round(10.0**digits - last, 3) for digits in range(2, 7) for last in (1, 0.1, 0.01, 0.001)]


def without_fills(values: np.ndarray) -> np.ndarray:
    """NaN in place of the usual marks of no measurement: 99.9, 9999, -999.9, -1e31 and the like."""
    size = np.abs(np.asarray(values, float))
    return np.where(np.isin(size.round(3), _FILLS) | (size > 1e20), np.nan, values)


def speeds(values: np.ndarray) -> np.ndarray:
    """Speeds with NaN for fill values, which include zero and anything below."""
    return np.where(values > 0, without_fills(values), np.nan)


def polarity_gse(bx: np.ndarray, by: np.ndarray) -> np.ndarray:
    """Polarity from the field in GSE. Along the Parker spiral, outward is By - Bx > 0."""
    return polarity_of(without_fills(by) - without_fills(bx))


def polarity_rtn(br: np.ndarray, bt: np.ndarray) -> np.ndarray:
    """The same in RTN, whose first two axes are opposite to GSE's."""
    return polarity_gse(-br, -bt)
