"""Fig. 10: cluster the holes of both maps, and pair them as the gate calls for."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from chdask import weights
from chdask.errors import InputError
from chdask.matching.cluster import UNMATCHED, Comparison, cluster
from chdask.matching.cover import cover
from chdask.matching.gate import Gate, LearnedGate, load_gate
from chdask.matching.recluster import recluster_and_assign

__all__ = ["UNMATCHED", "Match", "match_ensemble", "match_maps"]


@dataclass(frozen=True)
class Match:
    """The outcome for one model. The maps are painted when they are asked for."""

    pair: Comparison
    observed_numbers: np.ndarray
    """Per observed hole, its pair's number from 1, or `UNMATCHED` if it is missing."""
    model_numbers: np.ndarray
    """Per modelled hole, its pair's number from 1, or `UNMATCHED` if it is new."""

    @property
    def observed_pair(self) -> np.ndarray:
        """Partners share a number above 0; missing holes are -1 and the rest is 0."""
        return self.pair.observed.holes.paint(self.observed_numbers)

    @property
    def model_pair(self) -> np.ndarray:
        """Partners share a number above 0; new holes are -1 and the rest is 0."""
        return self.pair.model.holes.paint(self.model_numbers)

    @property
    def observed_matched(self) -> np.ndarray:
        """The cells of observed holes that found a partner."""
        return self.observed_pair > 0

    @property
    def model_matched(self) -> np.ndarray:
        """The cells of modelled holes that found a partner."""
        return self.model_pair > 0


def match_ensemble(observed: np.ndarray, models: Iterable[np.ndarray], gate: Gate) -> list[Match]:
    """Match each of `models` to `observed`; all are prepared maps of -1, 0 and +1."""
    reference = cluster(observed)
    pairs = [Comparison.of(reference, cluster(model)) for model in models]
    found = (
        cover(pairs, gate) if isinstance(gate, LearnedGate) else recluster_and_assign(pairs, gate)
    )
    return [Match(pair, *numbers) for pair, numbers in zip(pairs, found, strict=True)]


def match_maps(observed: np.ndarray, model: np.ndarray, gate: Gate | None = None) -> Match:
    """Match two prepared maps.

    Parameters
    ----------
    observed, model : (180, 360) int8, or any (rows, 2 * rows)
        +1 and -1 in holes of each polarity, and 0 elsewhere. Rows run from south to north.
    gate
        The shipped learned gate by default.
    """
    observed, model = np.asarray(observed), np.asarray(model)
    rows = len(observed) if observed.ndim else 0
    if not rows or not observed.shape == model.shape == (rows, 2 * rows):
        raise InputError(
            f"The maps have shapes {observed.shape} and {model.shape}. Give two full-Sun maps "
            "of one shape, such as (180, 360)."
        )
    for each in (observed, model):
        if not ((each == 0) | (np.abs(each) == 1)).all():
            raise InputError("A prepared map holds only -1, 0 and +1. Set unobserved cells to 0.")
    return match_ensemble(observed, [model], gate or load_gate(weights.find("gate")))[0]
