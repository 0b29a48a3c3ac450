"""The experts' matches: fitting the gates to them, and scoring the matcher against them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from scipy import ndimage
from sklearn.ensemble import GradientBoostingClassifier

from chdask.matching import match_maps
from chdask.matching.cluster import Comparison, by_group, cluster
from chdask.matching.gate import (
    Gate,
    LearnedGate,
    MahalanobisGate,
    cluster_differences,
    hole_features,
)
from chdask.study.labelled import Example, Labelled
from chdask.trees import Trees

STATES = ("new", "missing", "matched")


@dataclass(frozen=True)
class ExpertMatch:
    """One file, with the observed map first along each array's first axis."""

    polarity: np.ndarray
    pairs: np.ndarray
    """Partners share a number above 0; unmatched holes are -1."""

    @classmethod
    def read(cls, path: Path) -> "ExpertMatch":
        """A match code is 10 x id + digit, and digit 2 is unmatched."""
        planes = fits.getdata(path).astype(np.int16)
        codes = planes[[1, 4]]
        return cls(planes[[2, 5]].astype(np.int8), np.where(codes % 10 == 2, -1, codes // 10))

    def by_hole(self) -> tuple[Comparison, list[np.ndarray]]:
        """The holes as the matcher sees them, and the experts' number for each."""
        sides = [cluster(plane) for plane in self.polarity]
        numbers = [np.zeros(len(side.holes), int) for side in sides]
        for side, plane, found in zip(sides, self.pairs, numbers, strict=True):
            row, column, _, hole = side.holes.runs.T
            found[hole] = plane[row, column]
        return Comparison.of(*sides), numbers


def read_matches(labelled: Labelled, examples: Iterable[Example]) -> list[ExpertMatch]:
    """The experts' matches on some dates; none if they were not fetched."""
    return [
        ExpertMatch.read(path)
        for each in examples
        for path in labelled.expert_files.get(each.date, [])
    ]


def fit_learned_gate(matches: Sequence[ExpertMatch]) -> LearnedGate:
    """Boosted trees on each hole's features."""
    holes = [match.by_hole() for match in matches]
    boosting = GradientBoostingClassifier(
        **{"n_estimators": 150, "max_depth": 4, "learning_rate": 0.08, "min_samples_leaf": 30},
        **{"max_features": 4, "subsample": 0.6, "init": "zero", "random_state": 0},
    )
    matched = np.concatenate([side > 0 for _, numbers in holes for side in numbers])
    boosting.fit(np.vstack([hole_features(pair) for pair, _ in holes]), matched)
    return LearnedGate(Trees.from_boosting(boosting))


def fit_mahalanobis_gate(matches: Sequence[ExpertMatch]) -> MahalanobisGate:
    """The mean and covariance of the experts' pairs, and the limit that agrees with them best."""
    holes, samples = [match.by_hole() for match in matches], []
    for pair, (observed, model) in holes:
        partners = (observed[:, None] == model) & (model > 0) & np.isfinite(pair.distance)
        linked = by_group(pair.distance, partners * 1.0, pair.observed.cluster, pair.model.cluster)[
            1
        ]
        samples.append(cluster_differences(pair)[linked > 0])
    table = np.vstack(samples)
    gate = MahalanobisGate(table.mean(axis=0), np.linalg.inv(np.cov(table.T)), np.array([np.inf]))
    distance = np.concatenate([gate.distances(pair) for pair, _ in holes])
    matched = np.concatenate([side > 0 for _, numbers in holes for side in numbers])
    limits = np.arange(0.5, 10, 0.05)
    best = ((distance <= limits[:, None]) == matched).sum(axis=1).argmax()
    return replace(gate, limit=limits[best : best + 1])


def _units(polarity: np.ndarray) -> np.ndarray:
    """One cell of each 8-connected hole of the flat map, which is what the experts worked on."""
    cells = []
    for sign in (1, -1):
        labels = ndimage.label(polarity == sign, np.ones((3, 3)))[0].ravel()
        inside = np.flatnonzero(labels)
        cells.append(inside[np.unique(labels[inside], return_index=True)[1]])
    return np.concatenate(cells)


def score_matcher(matches: Sequence[ExpertMatch], gate: Gate) -> dict[str, Any]:
    """Table IV, hole by hole, and how often a hole that both match gets the experts' partner.

    Large groups would make the latter easy, so `pair_precision` gives the other side: the share of
    the matcher's pairs of holes that the experts also paired.
    """
    confusion, partners, pairs = np.zeros((3, 3), int), [], []
    for expert in matches:
        found = match_maps(expert.polarity[0], expert.polarity[1], gate)
        units = [_units(plane) for plane in expert.polarity]
        ours, theirs, sign = (
            [plane.ravel()[cells] for plane, cells in zip(planes, units, strict=True)]
            for planes in ((found.observed_pair, found.model_pair), expert.pairs, expert.polarity)
        )
        paired, agreed = ((side[0][:, None] == side[1]) & (side[1] > 0) for side in (ours, theirs))
        agreed &= paired & (sign[0][:, None] == sign[1])
        pairs += agreed[paired].tolist()
        for side, alone in enumerate((STATES.index("missing"), STATES.index("new"))):
            states = tuple(
                np.where(each[side] > 0, STATES.index("matched"), alone) for each in (theirs, ours)
            )
            np.add.at(confusion, states, 1)
            partners += agreed.any(axis=1 - side)[(ours[side] > 0) & (theirs[side] > 0)].tolist()
    return {
        "holes": int(confusion.sum()),
        "accuracy": float(np.trace(confusion) / confusion.sum()),
        "partner_share": float(np.mean(partners)),
        "pair_precision": float(np.mean(pairs)),
        "confusion": confusion.tolist(),
    }
