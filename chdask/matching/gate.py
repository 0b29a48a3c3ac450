"""Which holes can be matched at all. The rest are new (in the model) or missing (from it)."""

import functools
from dataclasses import dataclass

import numpy as np

from chdask import weights
from chdask.jit import kernel
from chdask.matching.cluster import Comparison, by_group
from chdask.trees import Trees

FEATURES = (
    "is_model",
    "area",
    "abs_sin_latitude",
    "overlap_share",
    "distance",
    "partner_area",
    "partner_overlap_share",
    "cluster_area",
    "cluster_overlap_share",
    "cluster_distance",
    "cluster_is_polar",
    "partner_cluster_area",
    "partner_cluster_overlap_share",
    "distance_to_overlapping_neighbour",
    "distance_to_nearer_neighbour",
)
_FAR = 90.0
SURE_OVERLAP = 0.5
SURE_ODDS = 3.0
"""A hole that lies at least half inside the other map's holes has at least these log odds."""
HOPELESS_DEGREES = 40.0
"""A hole whose cluster is further than this from the other map's holes is never matched."""


@kernel
def _cluster_summary(
    area: np.ndarray, cluster: np.ndarray, pole: np.ndarray, across: np.ndarray, shared: np.ndarray
) -> np.ndarray:
    """Per hole its overlap and distance; then per cluster its area, overlap, distance and pole."""
    summary = np.zeros((6, len(area)))
    for i in range(len(area)):
        summary[1, i] = summary[4, i] = _FAR
    for i in range(len(area)):
        for j in range(across.shape[1]):
            summary[0, i] += shared[i, j]
            summary[1, i] = min(summary[1, i], across[i, j])
        own = cluster[i]
        summary[2, own] += area[i]
        summary[3, own] += summary[0, i]
        summary[4, own] = min(summary[4, own], summary[1, i])
        summary[5, own] = max(summary[5, own], abs(pole[i]))
    return summary


@kernel
def _describe(
    table: np.ndarray,
    area: np.ndarray,
    cluster: np.ndarray,
    within: np.ndarray,
    own: np.ndarray,
    across: np.ndarray,
    other_area: np.ndarray,
    other_cluster: np.ndarray,
    other: np.ndarray,
) -> None:
    for i in range(len(area)):
        row, group, partner = table[i], cluster[i], -1
        for j in range(len(other_area)):  # the largest of the nearest holes
            if across[i, j] == own[1, i] and (partner < 0 or other_area[j] > other_area[partner]):
                partner = j
        row[1], row[3], row[4] = area[i], own[0, i] / area[i], own[1, i]
        row[7], row[8] = own[2, group], own[3, group] / own[2, group]
        row[9], row[10] = own[4, group], own[5, group]
        if partner >= 0:
            group = other_cluster[partner]
            row[5], row[6] = other_area[partner], other[0, partner] / other_area[partner]
            row[11], row[12] = other[2, group], other[3, group] / other[2, group]
        row[13] = row[14] = _FAR
        for j in range(len(area)):
            if own[0, j] > 0:
                row[13] = min(row[13], within[i, j])
            if own[1, j] < own[1, i]:
                row[14] = min(row[14], within[i, j])


def hole_features(pair: Comparison) -> np.ndarray:
    """`FEATURES` of the observed holes and then of the model's; none depends on longitude."""
    sides = (pair.observed, pair.model)
    across = (pair.distance, np.ascontiguousarray(pair.distance.T))
    shared = (pair.overlap, np.ascontiguousarray(pair.overlap.T))
    summaries = [
        _cluster_summary(side.holes.area, side.cluster, side.pole, across[n], shared[n])
        for n, side in enumerate(sides)
    ]
    count = len(pair.observed.holes)
    table = np.zeros((count + len(pair.model.holes), len(FEATURES)), np.float32)
    for n, rows in enumerate((table[:count], table[count:])):
        own, other = sides[n], sides[1 - n]
        rows[:, 0] = n
        rows[:, 2] = np.abs(own.holes.direction[:, 2] / own.holes.area).round(5)
        _describe(
            *(rows, own.holes.area, own.cluster, own.distance, summaries[n], across[n]),
            *(other.holes.area, other.cluster, summaries[1 - n]),
        )
    return table


@dataclass(frozen=True)
class LearnedGate:
    """Boosted trees that judge each hole, fitted to the experts' matches."""

    trees: Trees

    def log_odds(self, pair: Comparison) -> np.ndarray:
        """Per hole, observed first, the log odds that the experts would match it."""
        table = hole_features(pair)
        odds = self.trees.predict(table)
        odds[table[:, FEATURES.index("cluster_distance")] > HOPELESS_DEGREES] = -np.inf
        sure = table[:, FEATURES.index("overlap_share")] >= SURE_OVERLAP
        return np.where(sure, np.maximum(odds, SURE_ODDS), odds)


def cluster_differences(pair: Comparison) -> np.ndarray:
    """Set distance in radians and area difference in steradians: (observed, model clusters, 2)."""
    observed, model = pair.observed, pair.model
    distance = by_group(pair.distance, pair.overlap, observed.cluster, model.cluster)[0]
    first, second = (np.bincount(side.cluster, side.holes.area) for side in (observed, model))
    return np.stack([np.radians(distance), second - first[:, None]], axis=-1)


@dataclass(frozen=True)
class MahalanobisGate:
    """The paper's gate: a cluster passes if some cluster of the other map is like a true match."""

    mean: np.ndarray
    precision: np.ndarray
    """The inverse covariance of `cluster_differences` over the experts' pairs."""
    limit: np.ndarray

    def distances(self, pair: Comparison) -> np.ndarray:
        """Per hole, observed first, its cluster's least Mahalanobis distance to the other map."""
        offset = np.nan_to_num(cluster_differences(pair), posinf=1e3) - self.mean
        distance = np.sqrt(np.einsum("...i,ij,...j", offset, self.precision, offset))
        observed, model = distance.min(1, initial=np.inf), distance.min(0, initial=np.inf)
        return np.concatenate([observed[pair.observed.cluster], model[pair.model.cluster]])

    def passes(self, pair: Comparison) -> np.ndarray:
        """Per hole, observed first, whether it can be matched."""
        return self.distances(pair) <= self.limit


Gate = LearnedGate | MahalanobisGate


@functools.lru_cache(maxsize=4)
def load_gate(part: weights.Part) -> Gate:
    """The gate in a weights file."""
    arrays = part.arrays()
    return (
        MahalanobisGate(**arrays) if "limit" in arrays else LearnedGate(Trees.from_arrays(arrays))
    )
