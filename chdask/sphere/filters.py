"""Smoothing and morphology that wrap in longitude. Sizes are in cells."""

import functools

import numpy as np
from scipy import ndimage

from chdask.jit import float_kernel, kernel


@float_kernel
def _separable(values: np.ndarray, taps: np.ndarray) -> np.ndarray:
    rows, columns = values.shape
    reach = len(taps) // 2
    result = np.zeros((rows, columns), np.float32)
    line = np.empty(columns + 2 * reach, np.float32)
    middle = line[reach : reach + columns]
    for row in range(rows):
        middle[:] = 0
        for k in range(len(taps)):
            tap, source = taps[k], values[min(max(row + k - reach, 0), rows - 1)]
            for column in range(columns):
                middle[column] += tap * source[column]
        for k in range(reach):
            line[k] = middle[columns - reach + k]
            line[reach + columns + k] = middle[k]
        target = result[row]
        for k in range(len(taps)):
            tap, source = taps[k], line[k:]
            for column in range(columns):
                target[column] += tap * source[column]
    return result


@functools.lru_cache(maxsize=32)
def _gaussian_taps(sigma: float) -> np.ndarray:
    reach = int(np.ceil(3 * sigma))
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return (taps / taps.sum()).astype(np.float32)


def gaussian(values: np.ndarray, sigma: float) -> np.ndarray:
    """Gaussian mean of a finite map, as float32. The first and last rows repeat at the poles."""
    return _separable(np.ascontiguousarray(values, np.float32), _gaussian_taps(sigma))


def box(values: np.ndarray, size: int) -> np.ndarray:
    """Mean of a finite map over a square of odd `size`, as float32."""
    return _separable(np.ascontiguousarray(values, np.float32), np.full(size, 1 / size, np.float32))


def _wrapped(operation: "functools.partial[np.ndarray]", mask: np.ndarray, by: int) -> np.ndarray:
    wide = np.pad(mask.view(np.uint8), ((0, 0), (by, by)), mode="wrap")
    return operation(wide)[:, by:-by].astype(bool)


def closing(mask: np.ndarray, footprint: np.ndarray) -> np.ndarray:
    """Morphological closing; the poles erode nothing."""
    operation = functools.partial(ndimage.grey_closing, footprint=footprint)
    return _wrapped(operation, mask, 2 * len(footprint))


def opening(mask: np.ndarray, footprint: np.ndarray) -> np.ndarray:
    """Morphological opening; the poles erode nothing."""
    operation = functools.partial(ndimage.grey_opening, footprint=footprint)
    return _wrapped(operation, mask, 2 * len(footprint))


@kernel
def spread(mask: np.ndarray, reach: int) -> np.ndarray:
    """Dilate a boolean map with a cross whose arms are `reach` cells long."""
    rows, columns = mask.shape
    result = np.zeros((rows, columns), np.bool_)
    line = np.empty(columns + 2 * reach, np.bool_)
    for row in range(rows):
        own, target, middle = mask[row], result[row], line[reach:]
        for column in range(columns):
            middle[column] = own[column]
        for k in range(reach):
            line[k] = own[columns - reach + k]
            middle[columns + k] = own[k]
        for k in range(2 * reach + 1):
            beside, above = line[k:], mask[min(max(row + k - reach, 0), rows - 1)]
            for column in range(columns):
                target[column] |= beside[column] | above[column]
    return result


def close_gaps(mask: np.ndarray, reach: int) -> np.ndarray:
    """Closing with a cross: fast enough for every member of an ensemble."""
    return ~spread(~spread(mask, reach), reach)
