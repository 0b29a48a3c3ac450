"""The paper's matcher: merge the clusters that pass the gate to equal counts, then assign them."""

from collections.abc import Sequence

import numpy as np

from chdask.jit import kernel
from chdask.matching.assign import assign
from chdask.matching.cluster import UNMATCHED, Comparison, Numbers, by_group
from chdask.matching.gate import MahalanobisGate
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


def _nearest_first(distance: np.ndarray, merges: int) -> np.ndarray:
    """A union-find forest after `merges` steps of single linkage."""
    parent = np.arange(len(distance))
    first, second = np.triu_indices(len(distance), 1)
    for link in np.argsort(distance[first, second], kind="stable"):
        if merges <= 0:
            break
        merges -= join(parent, first[link], second[link])
    return parent


def equalise(pair: Comparison, passes: list[np.ndarray]) -> list[np.ndarray]:
    """Group numbers of the observed and of the model's holes, equally many; -1 where not `passes`.

    `passes` selects holes of one polarity, at least one on each side. The nearest clusters of the
    map that has more are merged (section III-B4).
    """
    sides = (pair.observed, pair.model)
    clusters = [
        _renumber(np.where(keep, side.cluster, -1), np.arange(len(keep)), side.holes.order)
        for side, keep in zip(sides, passes, strict=True)
    ]
    fewest, groups = min(own.max() for own in clusters), []
    for side, own in zip(sides, clusters, strict=True):
        distance = by_group(side.distance, side.distance, own, own)[0]
        groups.append(
            _renumber(own, _nearest_first(distance, own.max() - fewest), side.holes.order)
        )
    return groups


def recluster_and_assign(pairs: Sequence[Comparison], gate: MahalanobisGate) -> list[Numbers]:
    """Match each pair of maps, one polarity at a time."""
    numbers, problems, owners = list[Numbers](), [], []
    for pair in pairs:
        signs = (pair.observed.holes.sign, pair.model.holes.sign)
        observed, model = (np.full(len(sign), UNMATCHED, np.int16) for sign in signs)
        numbers.append((observed, model))
        passes, taken = np.split(gate.passes(pair), [len(observed)]), 0
        for polarity in (1, -1):
            keep = [ok & (sign == polarity) for ok, sign in zip(passes, signs, strict=True)]
            if keep[0].any() and keep[1].any():
                groups = equalise(pair, keep)
                problems.append(cost(*by_group(pair.distance, pair.overlap, *groups)))
                owners.append((observed, model, keep, groups, taken + 1))
                taken += len(problems[-1])
    for columns, (observed, model, keep, groups, first) in zip(
        assign(problems), owners, strict=True
    ):
        observed[keep[0]] = first + groups[0][keep[0]]
        model[keep[1]] = first + np.argsort(columns)[groups[1][keep[1]]]
    return numbers
