"""The assignment problem of equations 4 to 7, as a linear programme for HiGHS."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from chdask.matching.highs import TOLERANCE, Programme

_CANDIDATES = 6


def _cheapest(costs: np.ndarray) -> np.ndarray:
    """Each row's and column's few lowest costs, and the diagonal, which makes a solution exist."""
    if len(costs) <= _CANDIDATES:
        return np.ones(costs.shape, bool)
    by_row, by_column = (np.partition(costs, _CANDIDATES, axis) for axis in (1, 0))
    cheap = (costs < by_row[:, _CANDIDATES, None]) | (costs < by_column[_CANDIDATES])
    return cheap | np.eye(len(costs), dtype=bool)


def assign(problems: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For each square cost matrix, the column of each row at the least total cost.

    All problems share one programme, since starting HiGHS costs more than solving one of them.
    A large problem starts with its cheap pairs only, and takes in the others for as long as the
    duals show that they would help, so the optimum is that of the whole matrix.
    """
    if not problems:
        return []
    starts = np.cumsum([0] + [len(costs) for costs in problems])
    total = int(starts[-1])
    programme = Programme(2 * total, most=1)
    entering = [_cheapest(costs) for costs in problems]
    outside = [~chosen for chosen in entering]
    pairs = []
    while any(chosen.any() for chosen in entering):
        pairs.append(
            np.concatenate([np.argwhere(e) + s for e, s in zip(entering, starts, strict=False)])
        )
        prices = np.concatenate([c[e] for c, e in zip(problems, entering, strict=True)])
        programme.add(prices, pairs[-1] + np.array([0, total]))
        taken, duals = programme.solve()
        entering = []
        for costs, left, start in zip(problems, outside, starts, strict=False):
            rows, columns = duals.reshape(2, total)[:, start : start + len(costs)]
            entering.append(left & (costs - rows[:, None] - columns < -TOLERANCE))
            left &= ~entering[-1]
    chosen = np.concatenate(pairs)[taken]
    columns = chosen[np.argsort(chosen[:, 0]), 1]
    return [columns[a:b] - a for a, b in pairwise(starts)]
