"""Which set-up is better over many dates: paired differences, with block-bootstrap intervals."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from chdask.errors import ChdaskError, UsageError, require_dataset

GROUPINGS = ("model", "family", "source_surface")
_DRAWS = 2000
_BLOCK_DAYS = (8, 27)
"""A block is a sixth of the span, but at least as long as a forecast and at most a rotation."""
_FEWEST_BLOCKS = 4


class Measure(NamedTuple):
    """Something that set-ups are compared by."""

    variable: str
    title: str
    higher_is_better: bool
    baselines: dict[str, str]


MEASURES = {
    "holes": Measure("hole_score", "Agreement with the holes, from 0 to 1", True, {}),
    "speed": Measure(
        "speed_error_after",
        "Speed error in the week after each date, km/s",
        False,
        {"persistence": "persistence_speed_error", "mean": "mean_speed_error"},
    ),
    "polarity": Measure(
        "polarity_hits_after",
        "Share of polarities right in the week after each date",
        True,
        {"persistence": "persistence_polarity_hits"},
    ),
}


def interval(differences: pd.Series) -> list[float] | None:
    """The 95% interval of the mean of a series by date; None if it spans too few blocks.

    Neighbouring dates share their holes and their wind, so whole blocks of days are resampled. A
    bootstrap of so few is too narrow, and is widened as Student's t would be.
    """
    from scipy import stats

    days = (differences.index - differences.index[0]) / pd.Timedelta(days=1)
    blocks = differences.groupby(days // np.clip(days[-1] / 6, *_BLOCK_DAYS))
    sums, counts = blocks.sum().to_numpy(), blocks.count().to_numpy()
    if len(sums) < _FEWEST_BLOCKS:
        return None
    draws = np.random.default_rng(0).integers(len(sums), size=(_DRAWS, len(sums)))
    spread = np.std(sums[draws].sum(axis=1) / counts[draws].sum(axis=1))
    reach = spread * stats.t.ppf(0.975, len(sums) - 1) * np.sqrt(len(sums) / (len(sums) - 1))
    return [float(differences.mean() - reach), float(differences.mean() + reach)]


def _by_set_up(ds: xr.Dataset, variable: str, by: str) -> pd.DataFrame:
    """A column for each set-up: the mean over its members, by date."""
    names = [
        f"{each:g}" if isinstance(each, float) else str(each) for each in ds[by].values.tolist()
    ]
    names = ["none" if name == "nan" else name for name in names]
    table = pd.DataFrame(ds[variable].transpose("time", "model").to_pandas(), dtype=float)
    return table.T.groupby(np.array(names)).mean().T.dropna(axis=1, how="all")


def _rows(ds: xr.Dataset, measure: Measure, by: str) -> list[dict[str, Any]]:
    if measure.variable not in ds or (table := _by_set_up(ds, measure.variable, by)).empty:
        return []
    sign = 1 if measure.higher_is_better else -1
    common = table.loc[:, table.count() >= table.count().max() / 2].dropna()
    reference = (sign * common.mean()).idxmax() if len(common) else table.count().idxmax()
    baselines = {
        name: ds[each].to_pandas() for name, each in measure.baselines.items() if each in ds
    }
    rows = []
    for name, values, is_baseline in [
        *((name, table[name], False) for name in table),
        *((name, each, True) for name, each in baselines.items() if each.notna().any()),
    ]:
        differences = (values - table[reference]).dropna()
        bounds = interval(differences) if len(differences) and name != reference else None
        verdict = "cannot tell"
        if name == reference:
            verdict = "reference"
        elif bounds and bounds[0] * bounds[1] > 0:
            verdict = "better" if sign * bounds[0] > 0 else "worse"
        rows.append(
            {"name": name, "baseline": is_baseline, "dates": len(differences)}
            | {
                "mean": float(values[differences.index].mean()),
                "difference": float(differences.mean()),
            }
            | {"interval": bounds, "verdict": verdict}
        )
    return sorted(
        rows,
        key=lambda row: (
            row["baseline"],
            row["name"] != reference,
            -sign * np.nan_to_num(row["difference"], nan=-sign * np.inf),
        ),
    )


def compare(ds: xr.Dataset, by: str = "model") -> dict[str, Any]:
    """Compare the set-ups of an opened store by the holes, the speed and the polarity.

    Parameters
    ----------
    ds
        From `chdask.open`, or any selection of its dates and members.
    by
        What makes a set-up: "model", "family" or "source_surface".

    Returns
    -------
    dict
        `by`, and for `holes`, `speed` and `polarity` a row for each set-up and baseline. A row has
        its `name`, its `mean`, its `difference` from the best set-up with a 95% `interval`, and a
        `verdict`, all over the `dates` that both have.

    Examples
    --------
    >>> chdask.compare(ds)["holes"][0]["name"]
    'demo-synthetic-2.5deg-ss2.50-r001'
    """
    require_dataset(ds)
    if by not in GROUPINGS:
        raise UsageError(f"`by` is {by!r}, and must be one of {', '.join(GROUPINGS)}.")
    if "hole_score" not in ds or not ds.sizes.get("model") or "time" not in ds.dims:
        raise ChdaskError(
            "There are no ranked dates to compare. Add models or --pfss, and `chdask run`."
        )
    return {"by": by} | {name: _rows(ds, measure, by) for name, measure in MEASURES.items()}
