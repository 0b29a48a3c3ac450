"""A date's ranking with its reasons, and a summary of many dates."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from chdask.sphere import grid, regions
from chdask.variables import FLAGS, flag_names

_ALIKE_JACCARD = 0.03
_WORTH_NAMING = 0.03
"""A missing or new hole is named if it has this share of the observed hole area."""
SCORES = ("p_good", "jaccard", "recall", "precision", "earth_jaccard", "global_jaccard")
VARIABLES = (
    *("rank", "tight_rank", "loose_rank", "good", "flags", "overlap_area", *SCORES),
    *(
        "hole_polarity",
        "hole_probability",
        "observed_pair",
        "model_pair",
        "model_open",
        "provenance",
    ),
)


def area_text(km2: float) -> str:
    """An area such as 4.1e10 km2."""
    return f"{km2:.1e} km2".replace("e+0", "e").replace("e+", "e")


def place_text(lat: float, lon: float) -> str:
    """A position such as 25 N, 240."""
    return f"{abs(lat):.0f} {'N' if lat >= 0 else 'S'}, {round(lon) % 360}"


def _largest(verb: str, signed: np.ndarray, weights: np.ndarray, least: float) -> str | None:
    holes = regions.find(signed)
    areas = holes.total(weights)
    if not len(holes) or areas.max() < least:
        return None
    n = areas.argmax()
    sign = "positive" if holes.sign[n] > 0 else "negative"
    area, place = areas[n] * grid.SOLAR_RADIUS_KM**2, grid.position(holes.direction[n])
    return f"{verb} a {sign} hole of {area_text(area)} at {place_text(*map(float, place))}"


def _reason(date: dict[str, np.ndarray], n: int, observed_area: float) -> str:
    recall, precision = date["recall"][n], date["precision"][n]
    parts = [f"covers {recall:.0%} of the hole area" if observed_area else "no hole was observed"]
    least = _WORTH_NAMING * observed_area
    missing, new = date["observed_pair"][n] < 0, date["model_pair"][n] < 0
    found = (
        _largest(
            "misses", np.where(missing, date["hole_polarity"], 0), date["hole_probability"], least
        ),
        _largest("invents", np.where(new, date["model_open"][n], 0), new, least),
    )
    parts += [text for text in found if text] or ["misses and invents no sizeable hole"]
    if precision > 0 and recall > 1.5 * precision and observed_area:
        parts.append(f"opens {recall / precision:.1f} times the observed area")
    return "; ".join(parts)


def _groups(date: dict[str, np.ndarray], order: np.ndarray, observed_area: float) -> list[str]:
    """Letters for the members in `order`: each joins the first group whose best it is like.

    As in Fig. 6, members are alike if they match the same holes. They must also have one verdict,
    nearly one Jaccard index, and most of their open field in common.
    """
    missing, opened = date["observed_pair"] < 0, np.abs(date["model_pair"]) > 0

    def alike(a: int, b: int) -> bool:
        return bool(
            date["good"][a] == date["good"][b]
            and abs(date["jaccard"][a] - date["jaccard"][b]) <= _ALIKE_JACCARD
            and grid.area(missing[a] ^ missing[b]) <= _WORTH_NAMING * observed_area
            and grid.area(opened[a] & opened[b]) >= grid.area(opened[a] | opened[b]) / 2
        )

    leaders, letters = list[int](), []
    for n in order:
        number = next((k for k, leader in enumerate(leaders) if alike(n, leader)), len(leaders))
        if number == len(leaders):
            leaders.append(n)
        letters.append(chr(ord("A") + number % 26) + str(number // 26 or ""))
    return letters


def explain(ds: xr.Dataset) -> dict[str, Any]:
    """One date of a dataset with provenance: its members from the best down, and what to know."""
    date = {name: ds[name].values for name in VARIABLES}
    record = json.loads(date["provenance"].item())
    order = np.argsort(date["rank"])[: np.isfinite(date["rank"]).sum()]
    observed_area = float(grid.area(np.abs(date["hole_polarity"]) == 1))
    members = []
    for n, group in zip(order, _groups(date, order, observed_area), strict=True):
        name = str(ds["model"].values[n])
        places = [int(date[key][n]) for key in ("rank", "tight_rank", "loose_rank")]
        source = record["sources"].get(f"model:{name}") or record["sources"]["magnetogram"]
        members.append(
            {"rank": places[0], "model": name, "good": bool(date["good"][n]), "group": group}
            | {score: round(float(date[score][n]), 4) for score in SCORES}
            | {"rank_range": [min(places), max(places)], "reason": _reason(date, n, observed_area)}
            | {"file": source["file"], "family": str(ds["family"].values[n])}
            | {"realisation": int(ds["realisation"].values[n])}
            | {"source_surface": float(ds["source_surface"].values[n])}
        )
    flags = flag_names(date["flags"].item())
    return {
        "time": str(ds["time"].values.astype("M8[m]")),
        "carrington_rotation": int(ds["carrington_rotation"]),
        "members": members,
        "flags": flags,
        "stale": "stale" in ds and bool(ds["stale"]),
        "cautions": [f"flagged: {FLAGS[name]}" for name in flags],
        "warnings": [FLAGS[name] for name in flags],
        "notes": _notes(members, _classifier(record)),
        "sources": {
            role: each["file"] for role, each in record["sources"].items() if ":" not in role
        },
    }


def _classifier(record: dict[str, Any]) -> dict[str, Any]:
    """What a date's provenance quotes of the classifier that judged it."""
    quoted = (each for stage in record["stages"].values() for each in stage.values())
    return next((each for each in quoted if isinstance(each, dict) and "skill" in each), {})


def _notes(members: list[dict[str, Any]], classifier: dict[str, Any]) -> list[str]:
    if not members:
        return ["No model was paired with this date."]
    good, best = sum(member["good"] for member in members), members[0]
    notes = [f"{good} of {len(members)} members are good." if good else "No member is good."]
    if len(members) > 1:
        worst = best["rank_range"][1]
        notes.append(
            "The best member stays first when the holes' outlines move within their uncertainty."
            if worst == 1
            else f"The order is not firm: the best member falls to place {worst} when the holes' "
            "outlines move within their uncertainty."
        )
    skill, (low, high) = classifier["skill"], classifier["skill"]["accuracy_interval"]
    notes.append(
        f"On held-out dates the classifier is right for {skill['accuracy']:.0%} of maps "
        f"(95% interval {low:.0%} to {high:.0%}; AUC {skill['auc']:.2f})."
    )
    if others := sorted({member["family"] for member in members} - set(classifier["families"])):
        notes.append(
            f"It learned from {', '.join(classifier['families']).upper()} members only. For "
            f"{', '.join(others).upper()} members its skill is unknown, so read jaccard too."
        )
    return notes


def summary(ds: xr.Dataset) -> pd.DataFrame:
    """Per rotation and member: how often it was ranked, best and good, and its mean scores."""
    table = (
        ds[["rank", "good", "p_good", "jaccard"]].to_dataframe().reset_index().dropna(subset="rank")
    )
    groups = table.assign(best=table["rank"] == 1).groupby(["carrington_rotation", "model"])
    rows = groups.agg(
        dates=("rank", "size"),
        best=("best", "sum"),
        good=("good", "sum"),
        mean_rank=("rank", "mean"),
        p_good=("p_good", "mean"),
        jaccard=("jaccard", "mean"),
    )
    rows = rows.reset_index().astype({"good": int})
    return rows.sort_values(["carrington_rotation", "mean_rank", "model"], ignore_index=True)
