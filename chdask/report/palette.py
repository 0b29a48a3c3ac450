"""The colours of plots and pages, after Okabe and Ito, and their fixed scales."""

import numpy as np

LINES = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#000000")
UNOBSERVED = "#C9CDD2"
POSITIVE, NEGATIVE, OUTLINE, EUV_OUTLINE = "#E69F00", "#5E3C99", "#000000", "#7FE3FF"
MATCH_CLASSES = {
    "no hole": "#FFFFFF",
    "not compared": UNOBSERVED,
    "found: in both": "#003F66",
    "found: observed only": "#56B4E9",
    "found: member only": "#F0E442",
    "missed": "#D55E00",
    "invented": "#CC79A7",
    "missed, under an invented hole": "#7A1F1F",
}
RAMPS = {
    "euv": ("#000000", "#4A2208", "#A8601F", "#E3B06B", "#FFF8E8"),
    "field": ("#3B1F70", "#9A8FC4", "#FFFFFF", "#F1A340", "#8F4700"),
    "score": ("#440154", "#3B528B", "#21918C", "#5EC962", "#FDE725"),
    "share": ("#F7F9E6", "#B5DFC0", "#4DB0C4", "#2467AB", "#0B1F5C"),
}
FIELD_LIMIT = 15.0
"""Gauss."""
SPEED_RANGE = (200.0, 800.0)
"""km/s. An axis is longer only where the wind is faster."""


def shades(euv: np.ndarray) -> np.ndarray:
    """EUV of any calibration from 0 to 1, by its own quantiles; NaN stays NaN."""
    seen = euv[np.isfinite(euv)][::5]
    if not seen.size:
        return euv
    levels = np.quantile(seen, [0.002, 0.05, 0.25, 0.5, 0.75, 0.95, 0.998])
    return np.interp(euv, levels, [0, 0.22, 0.42, 0.53, 0.65, 0.85, 1])
