"""The assignment problem of equations 4 to 7, as a linear programme for HiGHS."""

from collections.abc import Sequence
from itertools import pairwise

import highspy
import numpy as np

from chdask.errors import ChdaskError

_CANDIDATES = 6
_TOLERANCE = 1e-9


def _solver(constraints: int) -> highspy.Highs:
    solver = highspy.Highs()
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("presolve", "off")
    solver.setOptionValue("solver", "simplex")  # a vertex is integral; an interior point is not
    solver.setOptionValue("threads", 1)
    solver.setOptionValue("dual_feasibility_tolerance", _TOLERANCE)
    ones, none = np.ones(constraints), np.zeros(0, np.int32)
    solver.addRows(constraints, ones, ones, 0, np.zeros(constraints, np.int32), none, np.zeros(0))
    return solver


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
    solver = _solver(2 * total)
    entering = [_cheapest(costs) for costs in problems]
    outside = [~chosen for chosen in entering]
    pairs = []
    while any(chosen.any() for chosen in entering):
        pairs.append(
            np.concatenate([np.argwhere(e) + s for e, s in zip(entering, starts, strict=False)])
        )
        prices = np.concatenate([c[e] for c, e in zip(problems, entering, strict=True)])
        count = len(prices)
        solver.addCols(
            *(count, prices, np.zeros(count), np.full(count, highspy.kHighsInf), 2 * count),
            np.arange(0, 2 * count, 2, dtype=np.int32),
            (pairs[-1] + np.array([0, total])).astype(np.int32).ravel(),
            np.ones(2 * count),
        )
        if solver.run() == highspy.HighsStatus.kError:
            # The process's one HiGHS thread pool was already started with another size.
            solver.setOptionValue("threads", 0)
            solver.run()
        if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            raise ChdaskError(f"HiGHS did not solve a matching: {solver.getModelStatus()}.")
        solution = solver.getSolution()
        duals = np.reshape(solution.row_dual, (2, total))
        entering = []
        for costs, left, start in zip(problems, outside, starts, strict=False):
            rows, columns = duals[:, start : start + len(costs)]
            entering.append(left & (costs - rows[:, None] - columns < -_TOLERANCE))
            left &= ~entering[-1]
    chosen = np.concatenate(pairs)[np.array(solution.col_value) > 0.5]
    columns = chosen[np.argsort(chosen[:, 0]), 1]
    return [columns[a:b] - a for a, b in pairwise(starts)]
