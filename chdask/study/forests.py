"""Fitting the classifiers: the default forest, searched on held-out dates, and the paper's."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier

from chdask.classification.classifier import Classifier, feature_table, inputs_of
from chdask.errors import InputError
from chdask.study.pipeline import Judged
from chdask.trees import Trees
from chdask.variables import PAPER_FEATURES

BLOCKS, MARGIN_DAYS = 10, 2
ALLOWANCE = 1.5
"""The open area that is forgiven, over the observed one. It is not searched: the verdicts hold few
members that open far too much, and with 2 a member is called good more often once it is dilated."""
_DIRECTIONS = {"matched_recall": 1, "hole_agreement": 1, "missing_count": -1}
"""Whether more of a feature makes a member better or worse."""
_ALWAYS = ("matched_recall", "hole_agreement")
SEARCH = {"features": [_ALWAYS, (*_ALWAYS, "missing_count")]}
_INPUTS = inputs_of(list(_DIRECTIONS))
_TREES = 200
_CONFIDENCE = (0.05, 0.7)
"""Without skill the order of the votes is still kept. Ten blocks cannot vouch for more than 0.7."""


def block_numbers(day: np.ndarray) -> np.ndarray:
    """Each map's block: the sorted dates are cut into ten."""
    days, index = np.unique(day, return_inverse=True)
    return index * min(BLOCKS, len(days)) // len(days)


def held_out(day: np.ndarray, groups: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each group's maps, after those that lie more than two days from all of them."""
    for group in np.unique(groups):
        test = groups == group
        yield np.abs(day[:, None] - np.unique(day[test])).min(axis=1) > MARGIN_DAYS, test


class MonotoneForest(BaseEstimator):
    """A forest whose vote never falls when a member finds more, or invents less.

    Fifty dependent dates support few features and one split a tree. The maps of a date are nearly
    one observation, so each tree draws far fewer maps than there are dates, which also makes the
    vote a smooth function. The classes weigh the same, because the share of good maps in one
    rotation says little about the next.
    """

    def __init__(self, features: tuple[str, ...] = _ALWAYS, trees: int = 32) -> None:
        self.features, self.trees = features, trees

    def fit(self, inputs: np.ndarray, good: np.ndarray) -> "MonotoneForest":
        """Fit to the stored scores that the features are made of, a column each."""
        table = feature_table(dict(zip(_INPUTS, inputs.T, strict=True)), self.features, ALLOWANCE)
        directions = [_DIRECTIONS[name] for name in self.features]
        forest = RandomForestClassifier(
            self.trees,
            max_depth=1,
            max_samples=max(len(good) // 60, min(len(good), 10)),
            max_features=None,
            class_weight="balanced",
            monotonic_cst=directions if good.any() and not good.all() else None,
            random_state=0,
        ).fit(table, good)
        self.classifier_ = Classifier(Trees.from_forest(forest), self.features, ALLOWANCE)
        return self

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """The share of votes for good."""
        return self.classifier_.probability(dict(zip(_INPUTS, inputs.T, strict=True)))

    def score(self, inputs: np.ndarray, good: np.ndarray) -> float:
        """Minus the Brier score, which unlike AUC is defined on a block of one verdict."""
        return -float(np.mean((self.predict(inputs) - good) ** 2))


def _simplest_of_the_best(scores: np.ndarray) -> int:
    """The first candidate within a standard error of the best, from scores by (fold, candidate)."""
    behind = scores[:, [scores.mean(axis=0).argmax()]] - scores
    return int(np.argmax(behind.mean(axis=0) <= behind.std(axis=0, ddof=1) / len(scores) ** 0.5))


def fit_default(maps: Judged) -> Classifier:
    """Choose the features on held-out blocks, and limit the confidence to the skill there."""
    with warnings.catch_warnings(action="ignore"):  # about its own use of Dask
        from dask_ml.model_selection import GridSearchCV

    folds = [
        (np.flatnonzero(train), np.flatnonzero(test))
        for train, test in held_out(maps.day, block_numbers(maps.day))
        if train.any()
    ]
    if len(folds) < 2 or maps.good.all() or not maps.good.any():
        raise InputError(
            "The verdicts are too few to train on. Give both good and bad ones, on dates that "
            "span two weeks or more."
        )
    inputs = np.stack([maps.scores[name] for name in _INPUTS], axis=1)
    search = GridSearchCV(
        MonotoneForest(), SEARCH, cv=folds, iid=False, refit=False, scheduler="sync"
    )
    results = search.fit(inputs, maps.good).cv_results_
    scores = np.array([results[f"split{n}_test_score"] for n in range(len(folds))])
    best = results["params"][_simplest_of_the_best(scores)]
    lean = np.concatenate(
        [
            MonotoneForest(**best).fit(inputs[a], maps.good[a]).predict(inputs[b]) - 0.5
            for a, b in folds
        ]
    )
    truth = np.concatenate([maps.good[test] - 0.5 for _, test in folds])
    confidence = float(np.clip(lean @ truth / max(lean @ lean, 1e-12), *_CONFIDENCE))
    fitted = MonotoneForest(**best, trees=_TREES).fit(inputs, maps.good)
    return replace(fitted.classifier_, confidence=confidence)


def paper_forest(maps: Judged, seed: int = 0, **changes: Any) -> RandomForestClassifier:
    """The paper's 20 trees of depth 11 on its six features."""
    settings = {"n_estimators": 20, "max_depth": 11, "random_state": seed} | changes
    with warnings.catch_warnings(action="ignore"):  # few trees leave some maps never out of bag
        return RandomForestClassifier(**settings).fit(
            feature_table(maps.scores, PAPER_FEATURES), maps.good
        )


def fit_paper(maps: Judged, seed: int = 0) -> Classifier:
    """`paper_forest` as plain arrays."""
    return Classifier(Trees.from_forest(paper_forest(maps, seed)), PAPER_FEATURES)
