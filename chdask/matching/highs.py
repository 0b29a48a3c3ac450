"""Linear programmes whose columns join two rows, solved by HiGHS."""

import highspy
import numpy as np

from chdask.errors import ChdaskError

TOLERANCE = 1e-9


class Programme:
    """The least total cost of columns such that each row is used from once to `most` times.

    The rows fall into two sides and a column has at most one row on each, so every vertex of the
    programme is integral.
    """

    def __init__(self, rows: int, most: float = np.inf) -> None:
        self._solver = solver = highspy.Highs()
        solver.setOptionValue("output_flag", False)
        solver.setOptionValue("presolve", "off")
        solver.setOptionValue("solver", "simplex")  # an interior point is not a vertex
        solver.setOptionValue("threads", 1)
        solver.setOptionValue("dual_feasibility_tolerance", TOLERANCE)
        starts, none = np.zeros(rows, np.int32), np.zeros(0, np.int32)
        solver.addRows(
            rows, np.ones(rows), np.full(rows, float(most)), 0, starts, none, np.zeros(0)
        )

    def add(self, costs: np.ndarray, rows: np.ndarray) -> None:
        """Add a column for each cost, which uses one or two `rows`: (columns, 1 or 2)."""
        count, width = rows.shape
        self._solver.addCols(
            *(count, costs, np.zeros(count), np.full(count, highspy.kHighsInf), rows.size),
            np.arange(0, rows.size, width, dtype=np.int32),
            rows.astype(np.int32).ravel(),
            np.ones(rows.size),
        )

    def solve(self) -> tuple[np.ndarray, np.ndarray]:
        """Whether each column is chosen, and each row's dual value."""
        solver = self._solver
        if solver.run() == highspy.HighsStatus.kError:
            # The process's one HiGHS thread pool was already started with another size.
            solver.setOptionValue("threads", 0)
            solver.run()
        if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            raise ChdaskError(f"HiGHS did not solve a matching: {solver.getModelStatus()}.")
        solution = solver.getSolution()
        return np.array(solution.col_value) > 0.5, np.array(solution.row_dual)
