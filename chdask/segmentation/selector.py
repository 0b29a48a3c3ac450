"""The paper's selector: a forest that throws out candidates that are not dark and unipolar."""

import numpy as np

from chdask.sphere import grid, regions
from chdask.trees import Trees

FIELD_BINS, FIELD_LIMIT, EUV_BINS = 40, 20.0, 255


def candidates(mask: np.ndarray) -> regions.Regions:
    """The parts of `mask` that are judged: those within 60 degrees of the equator."""
    inside = np.zeros_like(mask)
    inside[grid.band(len(mask))] = mask[grid.band(len(mask))]
    return regions.find(inside)


def describe(found: regions.Regions, image: np.ndarray, field: np.ndarray) -> np.ndarray:
    """Per candidate its area and its normalised histograms of the field and of 0..255 EUV."""
    labels = found.labels()
    inside = labels > 0
    owner = labels[inside] - 1
    field_bin = (field[inside] / FIELD_LIMIT + 1) * FIELD_BINS / 2
    columns = [found.area[:, None]]
    for place, bins in ((field_bin, FIELD_BINS), (image[inside] - 1, EUV_BINS)):
        index = owner * bins + place.clip(0, bins - 1).astype(int)
        counts = np.bincount(index, minlength=len(found) * bins).reshape(len(found), bins)
        columns.append(counts / counts.sum(axis=1, keepdims=True))
    return np.hstack(columns)


def select(mask: np.ndarray, image: np.ndarray, field: np.ndarray, forest: Trees) -> np.ndarray:
    """`mask` without the candidates that the forest rejects. Polar parts pass."""
    found = candidates(mask)
    return mask & ~found.paint(forest.predict(describe(found, image, field)) < 0.5)
