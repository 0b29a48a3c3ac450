"""The field that PFSS starts from."""

import numpy as np

from chdask.sphere import grid, poles


def boundary_field(br: np.ndarray) -> np.ndarray:
    """A magnetogram with its poles filled, its small gaps zero, and its flux balanced.

    The stronger polarity is scaled down and the weaker up to their mean, which, unlike an offset,
    moves no neutral line.
    """
    field = np.nan_to_num(poles.filled(br))
    outward, inward = grid.area(field.clip(0, None)), -grid.area(field.clip(None, 0))
    scale = (outward + inward) / 2 / np.where(field > 0, outward or 1, inward or 1)
    return (field * scale).astype(np.float32)
