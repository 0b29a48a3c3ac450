"""Fitting the wind's coefficients to the measured speed."""

import collections
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.optimize import least_squares

from chdask import times
from chdask.errors import InputError
from chdask.wind import earth, hux, measured, skill
from chdask.wind.boundary import Outer
from chdask.wind.coefficients import Coefficients, Table, at_height

FIRST_GUESS = {
    "pfss": Coefficients(300.0, 400.0, 0.4, 1.0, 10.0, 10.0),
    "wsa": Coefficients(240.0, 675.0, 2 / 9, 3.0, 10.0, 10.0),  # the first three are Arge's of 2006
}
FEWEST_MEANS = 100
"""Distinct six-hour means needed to fit `boost` and `edge_width`: about a rotation's."""
MEANS_FOR_ALL = 1000
"""And to fit the other terms too."""
MAX_MEMBERS = 400
"""More members of one family and height are thinned evenly in time."""
_FEW_TERMS = ("boost", "edge_width")
_LOWEST = Coefficients(hux.SLOWEST, 0.0, 0.0, 0.05, 1.0, 1.0)
_HIGHEST = Coefficients(500.0, 2000.0, 2.0, 20.0, 30.0, 30.0)
_SAME_HEIGHT = 0.2
_Item = TypeVar("_Item")


class Sample(NamedTuple):
    """One member on one date."""

    outer: Outer
    family: str
    height: float
    date: datetime
    span: times.Span | None = None
    """When its wind is compared with the measured one. By default, over all leads."""


class Truth(NamedTuple):
    """Six-hour means, with the Earth's place at each."""

    means: measured.Series
    places: np.ndarray


class Fit(NamedTuple):
    """What `chdask.wind.coefficients.save` takes: `save(folder, fit.table, fits=fit.report)`."""

    table: Table
    report: list[dict[str, Any]]
    """For each family and height: the data, the terms fitted, and the RMSE before and after."""


def truth_from(series: measured.Series, icmes: np.ndarray | None = None) -> Truth:
    """The means of `series` that have a speed, without its records within `icmes`."""
    means = measured.six_hour_means(series if icmes is None else measured.without(series, icmes))
    means = measured.Series(*(column[np.isfinite(means.speed)] for column in means))
    if not len(means.time):
        raise InputError("The measured wind holds no speeds. Give OMNI2 files of the maps' years.")
    return Truth(means, earth.track(means.time))


def compared(sample: Sample, truth: Truth) -> np.ndarray:
    """The indices of the means with which `sample` is compared."""
    span = sample.span
    limits = [*map(times.to_seconds, span)] if span else earth.lead_times(sample.date)[[0, -1]]
    return np.arange(*np.searchsorted(truth.means.time, limits))


def thinned(members: Sequence[_Item]) -> list[_Item]:
    """At most `MAX_MEMBERS` of them, evenly spaced."""
    count = min(len(members), MAX_MEMBERS)
    return [members[n * len(members) // count] for n in range(count)]


def fit_terms(
    pairs: Sequence[tuple[Sample, np.ndarray]], truth: Truth, start: Coefficients
) -> tuple[Coefficients, dict[str, Any]]:
    """Least squares in speed, for samples of one family and height and the indices of their means.

    Returns the coefficients, and a row of `Fit.report`.
    """
    pairs = [(sample, indices) for sample, indices in pairs if len(indices)]
    used = np.concatenate([indices for _, indices in pairs])
    count, speed = len(np.unique(used)), truth.means.speed[used]
    free = Coefficients._fields if count >= MEANS_FOR_ALL else _FEW_TERMS

    def terms(values: np.ndarray) -> Coefficients:
        return start._replace(**dict(zip(free, values.tolist(), strict=True)))

    def predicted(trial: Coefficients) -> np.ndarray:
        return np.concatenate(
            [earth.along(truth.places[:, at], s.outer, s.height, trial)[0] for s, at in pairs]
        )

    first, lowest, highest, scale = (
        np.array([getattr(each, name) for name in free])
        for each in (start, _LOWEST, _HIGHEST, FIRST_GUESS["pfss"])
    )
    found = least_squares(
        lambda values: predicted(terms(values)) - speed,
        first.clip(lowest, highest),
        bounds=(lowest, highest),
        x_scale=scale,
        diff_step=1e-3,
        ftol=1e-4,
    )
    best, dates = terms(found.x), [sample.date for sample, _ in pairs]
    return best, {
        "family": pairs[0][0].family,
        "height": pairs[0][0].height,
        "members": len(pairs),
        "dates": [f"{min(dates):%Y-%m-%d}", f"{max(dates):%Y-%m-%d}"],
        "means": count,
        "fitted": list(free),
        "rmse_at_start": round(skill.rmse(predicted(start), speed), 1),
        "rmse_in_sample": round(skill.rmse(predicted(best), speed), 1),
    }


def fit(
    samples: Iterable[Sample],
    series: measured.Series,
    icmes: np.ndarray | None = None,
    start: Table | None = None,
) -> Fit:
    """Fit each family and height by itself, so that no height is favoured.

    Parameters
    ----------
    samples : iterable of Sample
    series : Series
        The measured wind, hourly or finer.
    icmes : (n, 2) array, optional
        Intervals to leave out, in seconds since 1970.
    start : Table, optional
        Coefficients to start from. The result keeps those that were not refitted.

    Raises
    ------
    InputError
        If no family and height has `FEWEST_MEANS` means.
    """
    truth, start = truth_from(series, icmes), start or {}
    groups = collections.defaultdict(list)
    for sample in sorted(samples, key=lambda sample: sample.date):
        if len(indices := compared(sample, truth)):
            groups[sample.family, float(sample.height)].append((sample, indices))
    fitted: dict[str, dict[float, Coefficients]] = {family: {} for family in start}
    report = []
    for (family, height), group in sorted(groups.items()):
        pairs = thinned(group)
        if len(np.unique(np.concatenate([indices for _, indices in pairs]))) >= FEWEST_MEANS:
            first = at_height(start, family, height) if family in start else FIRST_GUESS[family]
            fitted.setdefault(family, {})[height], row = fit_terms(pairs, truth, first)
            report.append(row)
    if not report:
        raise InputError(
            f"No model has {FEWEST_MEANS} six-hour means of measured speed around its dates. "
            "Give wind files that cover the 27 days before the maps."
        )
    for family, rows in start.items():
        new = np.array(list(fitted[family]))
        fitted[family] |= {h: row for h, row in rows.items() if all(abs(new - h) > _SAME_HEIGHT)}
    return Fit(fitted, report)
