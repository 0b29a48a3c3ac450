"""The score that members are ranked by, and which of them it cannot tell apart."""

import numpy as np

WIND_WEIGHT = 2 / 3
"""The wind is what a forecaster wants right, and holes alone favour too low a source surface."""
POLARITY_WEIGHT = 1 / 4
TYPICAL_SPEED_ERROR = 100.0
"""km/s: about the error of a forecast that knows nothing, which then scores a half."""
TIE_WITH_WIND, TIE_WITHOUT_WIND = 0.02, 0.04
"""Scores this far apart keep their order to the next day five times in six, on the study's
training dates. Closer ones cannot be told apart."""


def hole_score(
    agreement: np.ndarray, jaccard: np.ndarray, global_jaccard: np.ndarray, size: np.ndarray
) -> np.ndarray:
    """The mean of the agreement hole by hole, the overlap in the band, and that on the whole Sun.

    It is scaled by the square root of the `size_ratio`. Without that and the whole Sun, a member
    whose holes are misplaced would gain by opening more.
    """
    return (agreement + jaccard + global_jaccard) / 3 * np.sqrt(size)


def size_ratio(recall: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """The smaller of the open and the observed area over the larger; 1 if they do not overlap."""
    smaller, larger = np.minimum(recall, precision), np.maximum(recall, precision)
    return np.divide(smaller, larger, out=np.ones_like(smaller), where=smaller > 0)


def wind_score(speed_errors: np.ndarray, polarity_hits: np.ndarray) -> np.ndarray:
    """Mostly 1 / (1 + (error / 100 km/s)**2), and for the rest the share of right polarities.

    Both are (periods, members), and the periods count alike. What was not measured is left out,
    and a member with nothing gets NaN.
    """
    parts = np.array([1 / (1 + (speed_errors / TYPICAL_SPEED_ERROR) ** 2), polarity_hits])
    weights = np.array([1 - POLARITY_WEIGHT, POLARITY_WEIGHT])[:, None, None] * np.isfinite(parts)
    total = weights.sum(axis=(0, 1))
    return np.nansum(weights * parts, axis=(0, 1)) / np.where(total, total, np.nan)


def combined(holes: np.ndarray, wind: np.ndarray) -> np.ndarray:
    """The score of each member of one date.

    Among members that have a wind score, one without gets their mean, so that it neither gains nor
    loses by having none.
    """
    known = np.isfinite(wind)
    if not known.any():
        return holes
    return (1 - WIND_WEIGHT) * holes + WIND_WEIGHT * np.where(known, wind, wind[known].mean())


def places(*keys: np.ndarray) -> np.ndarray:
    """Places from 1, by the first key from high to low, then by the next, then as given.

    NaN where the first key is.
    """
    order = np.lexsort([-key for key in reversed(keys)])
    return np.where(np.isnan(keys[0]), np.nan, np.argsort(order) + 1)


def tie_width(with_wind: bool) -> float:
    """How close two scores of a date must be to count as tied."""
    return TIE_WITH_WIND if with_wind else TIE_WITHOUT_WIND


def tiers(score: np.ndarray, with_wind: bool) -> np.ndarray:
    """1 for the members within a tie of the best, 2 for those within it of the best of the rest."""
    tie = tie_width(with_wind)
    found, leader, tier = np.full(len(score), np.nan), np.inf, 0
    for member in np.argsort(-score)[: np.isfinite(score).sum()]:
        if score[member] < leader - tie:
            leader, tier = score[member], tier + 1
        found[member] = tier
    return found
