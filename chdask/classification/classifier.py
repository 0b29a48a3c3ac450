"""A trained forest with what it needs to give a probability of the experts' verdict."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from chdask import weights
from chdask.trees import Trees

_DERIVED = {
    "credited_recall": ("recall", "precision"),
    "matched_recall": ("recall", "precision", "found_share"),
}


def inputs_of(features: Sequence[str]) -> list[str]:
    """The stored scores that `feature_table` reads."""
    return [name for feature in features for name in _DERIVED.get(feature, (feature,))]


def feature_table(
    scores: Mapping[str, np.ndarray], features: Sequence[str], allowance: float = 1.0
) -> np.ndarray:
    """The forest's input, one row per map: stored scores, and two that are derived from them.

    The experts counted missing holes most, and forgave slight overestimates. `credited_recall` is
    the recall of a model that opens at most `allowance` times the observed area, and falls beyond
    that, so a model cannot win by opening more. `matched_recall` is that times the share of the
    observed area for which the matcher found a partner.
    """

    def column(name: str) -> np.ndarray:
        if name == "credited_recall":
            return np.minimum(scores["recall"], np.float32(allowance) * scores["precision"])
        if name == "matched_recall":
            return column("credited_recall") * scores["found_share"]
        return scores[name]

    return np.stack([column(name) for name in features], axis=-1).astype(np.float32)


@dataclass(frozen=True)
class Classifier:
    """A random forest on `features`."""

    trees: Trees
    features: tuple[str, ...]
    allowance: float = 1.0
    confidence: float = 1.0
    """The forest's votes are drawn towards 0.5 by this factor, as its held-out skill demands."""

    def probability(self, scores: Mapping[str, np.ndarray]) -> np.ndarray:
        """`p_good` of each map, as float32."""
        votes = self.trees.predict(feature_table(scores, self.features, self.allowance))
        return (0.5 + self.confidence * (votes - 0.5)).astype(np.float32)


@functools.lru_cache(maxsize=4)
def load_classifier(part: weights.Part) -> Classifier:
    """The classifier in a weights file."""
    about = part.about()
    trees = Trees.from_arrays(part.arrays())
    return Classifier(trees, tuple(about["features"]), about["allowance"], about["confidence"])
