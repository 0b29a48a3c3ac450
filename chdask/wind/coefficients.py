"""The speed formula's coefficients for each family and height, and their weights file."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from chdask import weights
from chdask.errors import UsageError

PART = "wind"


class Coefficients(NamedTuple):
    """The terms of the formula in `chdask.wind.boundary.boundary`."""

    slow: float
    """km/s."""
    boost: float
    """km/s."""
    exponent: float
    edge_width: float
    """Degrees."""
    lat_blur: float
    """Degrees."""
    lon_blur: float
    """Degrees."""


Table = Mapping[str, Mapping[float, Coefficients]]
"""Coefficients by family, then by source-surface height."""


def save(folder: Path, table: Table, **about: Any) -> weights.Part:
    """Write `table` as the part "wind" of a weights folder, with `about` as its provenance."""
    arrays = {
        family: np.array([(height, *rows[height]) for height in sorted(rows)], float)
        for family, rows in table.items()
    }
    return weights.save(folder, PART, arrays, columns=["height", *Coefficients._fields], **about)


@functools.lru_cache(maxsize=8)
def load(part: weights.Part) -> Table:
    """The inverse of `save`."""
    return {
        family: {height: Coefficients(*values) for height, *values in rows.tolist()}
        for family, rows in part.arrays().items()
    }


def at_height(table: Table, family: str, height: float) -> Coefficients:
    """Linear between the heights that were fitted, and the nearest one's beyond them."""
    if family not in table:
        raise UsageError(
            f"There are no wind coefficients for the family {family!r}. Use {' or '.join(table)}."
        )
    heights, rows = zip(*sorted(table[family].items()), strict=True)
    return Coefficients(*(float(np.interp(height, heights, term)) for term in np.transpose(rows)))


def find(family: str, height: float, part: weights.Part | None = None) -> Coefficients:
    """A member's coefficients from `part`, or from the shipped one."""
    return at_height(load(part or weights.find(PART)), family, height)
