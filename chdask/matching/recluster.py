"""Merge the clusters that passed the gate until both maps have equally many (section III-B4)."""

import numpy as np

from chdask.jit import kernel
from chdask.matching.cluster import Comparison, by_group
from chdask.sphere.run_kernels import join, root

OVERLAP_WEIGHT = 0.01
"""Degrees of cost per steradian: overlapping clusters are all 0 apart, and overlap decides."""


def cost(distance: np.ndarray, overlap: np.ndarray) -> np.ndarray:
    """w of equation 4, with ties broken by overlap."""
    return distance - OVERLAP_WEIGHT * overlap


@kernel
def _renumber(groups: np.ndarray, parent: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Number the merged groups from 0, as their holes come up in `order`."""
    result, numbers, count = np.full(len(groups), -1), np.full(len(parent), -1), 0
    for hole in order:
        if groups[hole] >= 0:
            top = root(parent, groups[hole])
            if numbers[top] < 0:
                numbers[top] = count
                count += 1
            result[hole] = numbers[top]
    return result


@kernel
def _sharing_partners(costs: np.ndarray) -> np.ndarray:
    """A union-find forest over rows and then columns that links each to its cheapest partner."""
    rows, columns = costs.shape
    parent, best_row = np.arange(rows + columns), np.zeros(columns, np.int64)
    for i in range(rows):
        best = 0
        for j in range(columns):
            best = j if costs[i, j] < costs[i, best] else best
            best_row[j] = i if costs[i, j] < costs[best_row[j], j] else best_row[j]
        join(parent, i, rows + best)
    for j in range(columns):
        join(parent, best_row[j], rows + j)
    return parent


def _nearest_first(distance: np.ndarray, merges: int) -> np.ndarray:
    """A union-find forest after `merges` steps of single linkage."""
    parent = np.arange(len(distance))
    first, second = np.triu_indices(len(distance), 1)
    for link in np.argsort(distance[first, second], kind="stable"):
        if merges <= 0:
            break
        merges -= join(parent, first[link], second[link])
    return parent


def equalise(pair: Comparison, passes: list[np.ndarray], follow_partners: bool) -> list[np.ndarray]:
    """Group numbers of the observed and of the model's holes, equally many; -1 where not `passes`.

    `passes` selects holes of one polarity, at least one on each side. The paper merges the nearest
    clusters of the map that has more, which can join holes that belong to different partners. With
    `follow_partners`, clusters merge if they have the same cheapest partner instead.
    """
    sides = (pair.observed, pair.model)
    groups = [
        _renumber(np.where(keep, side.cluster, -1), np.arange(len(keep)), side.holes.order)
        for side, keep in zip(sides, passes, strict=True)
    ]
    costs = cost(*by_group(pair.distance, pair.overlap, *groups))
    if follow_partners:
        parent = _sharing_partners(costs)
        groups[1][passes[1]] += len(costs)
        parents = [parent, parent]
    else:
        parents = [
            _nearest_first(
                by_group(side.distance, side.distance, own, own)[0], n - min(costs.shape)
            )
            for side, own, n in zip(sides, groups, costs.shape, strict=True)
        ]
    return [
        _renumber(own, parent, side.holes.order)
        for side, own, parent in zip(sides, groups, parents, strict=True)
    ]
