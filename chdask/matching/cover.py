"""The default matcher: one linear programme chooses the pairs and the non-matches together.

Each hole is either left alone or linked to at least one hole of the other map. Going against the
gate costs its log odds, and a link also costs the distance between the two clusters. So a hole that
the gate doubts is matched if a sure one has no other partner, and one that it favours stays alone
if every partner is far or doubtful.
"""

from collections.abc import Sequence

import numpy as np

from chdask.jit import kernel
from chdask.matching.cluster import UNMATCHED, Comparison, Numbers, by_group
from chdask.matching.gate import LearnedGate
from chdask.matching.highs import Programme
from chdask.sphere.run_kernels import join, root

ODDS_PER_DEGREE = 0.1
"""The log odds that a degree between two clusters costs."""


def _link_costs(pair: Comparison, odds: np.ndarray) -> np.ndarray:
    """By (observed, model) hole. Nearness, overlap and like size break ties, in that order."""
    first, second = pair.observed, pair.model
    between = by_group(pair.distance, pair.overlap, first.cluster, second.cluster)[0]
    areas = first.holes.area[:, None], second.holes.area
    likeness = (pair.overlap + 0.01 * np.minimum(*areas)) / (areas[0] + areas[1])
    ties = 1e-3 * pair.distance + 1e-4 * (1 - likeness)
    doubt, split = np.maximum(-odds, 0), len(first.holes)
    apart = ODDS_PER_DEGREE * between[first.cluster[:, None], second.cluster]
    return apart + ties + doubt[:split, None] + doubt[split:]


def _useful_links(costs: np.ndarray, alone: np.ndarray) -> np.ndarray:
    """The links that cost no more than the cheapest way to settle both holes one by one."""
    split = len(costs)
    first = np.minimum(alone[:split], costs.min(axis=1, initial=np.inf))
    second = np.minimum(alone[split:], costs.min(axis=0, initial=np.inf))
    return costs <= first[:, None] + second


@kernel
def _number(links: np.ndarray, cluster: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Linked holes share a number with the linked holes of their clusters; from 1, by `order`."""
    parent, linked = np.arange(len(cluster)), np.zeros(len(cluster), np.bool_)
    for link in range(len(links)):
        first, second = links[link, 0], links[link, 1]
        linked[first] = linked[second] = True
        join(parent, cluster[first], cluster[second])
    numbers, of_group, count = np.full(len(cluster), UNMATCHED, np.int16), np.zeros_like(parent), 0
    for hole in order:
        if linked[hole]:
            group = root(parent, cluster[hole])
            if of_group[group] == 0:
                count += 1
                of_group[group] = count
            numbers[hole] = of_group[group]
    return numbers


def _numbers(pair: Comparison, links: np.ndarray) -> Numbers:
    first, second, split = pair.observed, pair.model, len(pair.observed.holes)
    cluster = np.concatenate([first.cluster, second.cluster + split])
    numbers = _number(links, cluster, np.append(first.holes.order, second.holes.order + split))
    return numbers[:split], numbers[split:]


def cover(pairs: Sequence[Comparison], gate: LearnedGate) -> list[Numbers]:
    """Match each pair of maps. All share one programme, as starting HiGHS costs most of a solve."""
    starts = np.cumsum([0] + [sum(pair.distance.shape) for pair in pairs])
    if not starts[-1]:
        return [_numbers(pair, np.zeros((0, 2), int)) for pair in pairs]
    programme, alone, offered = Programme(starts[-1]), [], []
    for pair, start in zip(pairs, starts, strict=False):
        odds = gate.log_odds(pair)
        costs = _link_costs(pair, odds)
        alone.append(np.maximum(odds, 0))
        useful = _useful_links(costs, alone[-1])
        offered.append(np.argwhere(useful) + np.array([0, len(costs)]))
        programme.add(costs[useful], offered[-1] + start)
    programme.add(np.concatenate(alone), np.arange(starts[-1])[:, None])
    chosen = np.split(programme.solve()[0], np.cumsum([len(links) for links in offered]))
    return [
        _numbers(pair, links[taken])
        for pair, links, taken in zip(pairs, offered, chosen, strict=False)
    ]
