"""The product's own stages, run on labelled dates."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from chdask.engine.recipe import Recipe
from chdask.study.labelled import Example, Labelled
from chdask.variables import VARIABLES

Date = dict[str, np.ndarray]


def segmented(example: Example, recipe: Recipe, probability: np.ndarray | None = None) -> Date:
    """A date's arrays after `segment` and `refine`; a known `probability` spares the first."""
    date = {"euv": example.euv, "br": example.br}
    date |= (
        recipe.apply("segment", date) if probability is None else {"hole_probability": probability}
    )
    return date | recipe.apply("refine", date)


@dataclass(frozen=True)
class Judged:
    """Every map that has a verdict, with one entry each in every array."""

    keys: list[tuple[int, str]]
    day: np.ndarray
    """Days since 1970, whole."""
    good: np.ndarray
    scores: dict[str, np.ndarray]

    def take(self, rows: np.ndarray) -> "Judged":
        """The maps where `rows` is true."""
        keys = [key for key, kept in zip(self.keys, rows, strict=True) if kept]
        scores = {name: column[rows] for name, column in self.scores.items()}
        return Judged(keys, self.day[rows], self.good[rows], scores)


def judged(labelled: Labelled, dates: Iterable[Date], recipe: Recipe) -> Judged:
    """Match each judged map to the holes in `dates`, the `segmented` examples."""
    keys, results = [], []
    for index, (example, date) in enumerate(zip(labelled.examples, dates, strict=True)):
        if names := sorted(name for name in example.models if (index, name) in labelled.verdicts):
            models = {"model_open": np.stack([example.models[name] for name in names])}
            found = recipe.apply("match", date | models)
            results.append({name: found[name] for name in found if not VARIABLES[name].is_cube})
            keys += [(index, name) for name in names]
    days = np.array([labelled.examples[index].date for index, _ in keys], "M8[D]").astype(int)
    scores = {name: np.concatenate([each[name] for each in results]) for name in results[0]}
    return Judged(keys, days, np.array([labelled.verdicts[key] for key in keys]), scores)
