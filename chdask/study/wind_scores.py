"""How well PFSS above whole-rotation charts hindcasts the wind, in years that were held out."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from chdask.errors import InputError
from chdask.study import wind_data, wind_fit
from chdask.wind import Series, earth, skill

_PERSISTENCE_SECONDS = 27 * 86400


class Score(NamedTuple):
    """One way of predicting the six-hour means. NaN where a figure does not apply."""

    rmse: float
    """km/s."""
    correlation: float
    polarity: float
    """The share that is right."""
    points: int
    """Means with a predicted and a measured speed."""


def held_out(samples: Sequence[wind_fit.Sample], truth: wind_fit.Truth) -> Series:
    """The prediction of each of `truth`'s means, with coefficients fitted on the other years.

    `samples` are of one height. A mean that no sample answers for is NaN.
    """
    years = truth.means.time.astype("M8[s]").astype("M8[Y]")
    pairs = [(sample, wind_fit.compared(sample, truth)) for sample in samples]
    scored = sorted({year for _, at in pairs for year in np.unique(years[at])})
    if len(scored) < 2:
        raise InputError("The charts and the wind share fewer than two years. Add another year's.")
    speed, polarity = np.full((2, len(years)), np.nan)
    for year in scored:
        others = [(sample, at[years[at] != year]) for sample, at in pairs]
        terms, _ = wind_fit.fit_terms(others, truth, wind_fit.FIRST_GUESS["pfss"])
        for sample, at in pairs:
            if len(at := at[years[at] == year]):
                places = truth.places[:, at]
                speed[at], polarity[at] = earth.along(places, sample.outer, sample.height, terms)
    return Series(truth.means.time, speed, polarity)


def _persistence(means: Series) -> tuple[np.ndarray, np.ndarray]:
    """The speed and polarity that were measured 27 days earlier, or NaN."""
    wanted = means.time - _PERSISTENCE_SECONDS
    at = np.searchsorted(means.time, wanted)
    known = means.time[at] == wanted
    return np.where(known, means.speed[at], np.nan), np.where(known, means.polarity[at], np.nan)


def scores(predicted: Series, means: Series) -> dict[str, Score]:
    """The rows "pfss", "persistence" and "mean", over the times that have a prediction."""
    covered = np.isfinite(predicted.speed)

    def score(speed: np.ndarray, polarity: np.ndarray) -> Score:
        both = covered & np.isfinite(speed)
        return Score(
            skill.rmse(speed[both], means.speed[both]),
            float(np.corrcoef(speed[both], means.speed[both])[0, 1]),
            skill.hit_rate(polarity[both], means.polarity[both]),
            int(both.sum()),
        )

    return {
        "pfss": score(predicted.speed, predicted.polarity),
        "persistence": score(*_persistence(means)),
        "mean": Score(float(means.speed[covered].std()), np.nan, np.nan, int(covered.sum())),
    }


def score_charts(
    charts: Path, omni: Path, icmes: Path | None = None, height: float = 2.5
) -> dict[str, Score]:
    """`scores` for a folder of charts and a folder of measured wind, without the ICMEs of a table.

    A chart holds observations from all through its rotation, so this is a hindcast.
    """
    series = wind_data.read_series(wind_data.files_in(omni))
    truth = wind_fit.truth_from(series, wind_data.read_icmes(icmes) if icmes else None)
    samples = list(wind_data.chart_samples(wind_data.files_in(charts), [height]))
    return scores(held_out(samples, truth), truth.means)
