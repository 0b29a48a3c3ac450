"""Tree ensembles as plain arrays, because scikit-learn does not load another version's trees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from chdask.errors import ChdaskError
from chdask.jit import kernel


@kernel
def _sum_leaves(
    samples: np.ndarray,
    roots: np.ndarray,
    children: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    value: np.ndarray,
) -> np.ndarray:
    totals = np.zeros(len(samples))
    for root in roots:
        for sample in range(len(samples)):
            node = np.uint32(root)
            while feature[node] >= 0:
                right = samples[sample, np.uint32(feature[node])] > threshold[node]
                node = np.uint32(children[node, np.uint32(right)])
            totals[sample] += value[node]
    return totals


@dataclass(frozen=True)
class Trees:
    """The nodes of all trees, end to end. The prediction is the sum of one leaf from each tree."""

    roots: np.ndarray
    children: np.ndarray
    feature: np.ndarray
    """Negative at leaves."""
    threshold: np.ndarray
    value: np.ndarray

    def predict(self, samples: np.ndarray) -> np.ndarray:
        """One value for each row of `samples`."""
        samples = np.ascontiguousarray(samples, np.float32)  # as scikit-learn compares them
        if self.feature.max() >= samples.shape[1]:
            raise ChdaskError("The trees need more features than there are. Run `chdask train`.")
        return _sum_leaves(samples, *self.arrays().values())

    def arrays(self) -> dict[str, np.ndarray]:
        """What `from_arrays` takes."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Trees":
        """Load trees, and check that every path ends, for the kernel does not."""
        trees = cls(*(arrays[field.name] for field in fields(cls)))
        inner, size = np.flatnonzero(trees.feature >= 0), len(trees.value)
        steps = trees.children[inner]
        nodes = np.concatenate([steps.ravel(), trees.roots])
        if (steps <= inner[:, None]).any() or nodes.min() < 0 or nodes.max() >= size:
            raise ChdaskError("A weights file holds broken trees. Run `chdask train` again.")
        return trees

    @classmethod
    def from_forest(cls, forest: Any) -> "Trees":
        """A two-class `RandomForestClassifier`; predicts `predict_proba(X)[:, 1]`."""
        trees = [estimator.tree_ for estimator in forest.estimators_]
        truth = np.asarray(forest.classes_, bool)
        return cls._join(trees, [tree.value[:, 0] @ truth / len(trees) for tree in trees])

    @classmethod
    def from_boosting(cls, boosting: Any) -> "Trees":
        """A `GradientBoostingClassifier(init="zero")`; predicts its `decision_function`."""
        trees = [estimator.tree_ for estimator in boosting.estimators_[:, 0]]
        return cls._join(trees, [tree.value[:, 0, 0] * boosting.learning_rate for tree in trees])

    @classmethod
    def _join(cls, trees: Sequence[Any], values: Sequence[np.ndarray]) -> "Trees":
        roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
        children = [
            np.stack([tree.children_left, tree.children_right], axis=1) + root
            for tree, root in zip(trees, roots, strict=True)
        ]
        return cls(
            roots.astype(np.int32),
            np.concatenate(children).astype(np.int32),
            np.concatenate([tree.feature for tree in trees]).astype(np.int32),
            np.concatenate([tree.threshold for tree in trees]),
            np.concatenate(values),
        )
