"""A date's ranking with its reasons, as `chdask rank` and the date's page both give it."""

from typing import Any

import numpy as np
import xarray as xr

from chdask.catalogue.table import POOR_VIEWS, POORLY_SEEN_SHARE
from chdask.report import answer, doubts, origins, words
from chdask.report.accounts import MOST_NUMBERED, WORTH_NAMING
from chdask.report.day import Day, days
from chdask.sphere import grid

_ALIKE_JACCARD = 0.03
_SCORES = (
    *(*words.HEADINGS, "recall", "precision", "earth_jaccard", "global_jaccard"),
    *("speed_error_before", "polarity_hits_before", "speed_error_after", "polarity_hits_after"),
)


def _reason(day: Day, place: int) -> str:
    recall, precision = (day[name][day.order[place]] for name in ("recall", "precision"))
    parts = [day.accounts[place].caption()]
    if day.observed.area:
        parts.append(f"covers {recall:.0%} of the hole area")
        if precision > 0 and recall > 1.5 * precision:
            parts.append(f"opens {recall / precision:.1f} times the observed area")
    return "; ".join(parts)


def _member(day: Day, place: int) -> dict[str, Any]:
    n, account = day.order[place], day.accounts[place]
    return {
        "rank": int(day["rank"][n]),
        "tier": int(day["tier"][n]) if np.isfinite(day["tier"][n]) else None,
        "place": words.standing(day["rank"], day["tier"], n),
        **{name: values[n] for name, values in day.members.items()},
        "short_name": day.short(n),
        "good": bool(day["good"][n] == 1),
        **{name: round(float(day[name][n]), 4) for name in _SCORES},
        "rank_range": answer.rank_range(day, n),
        "reason": _reason(day, place),
        "found": account.found,
        "partly_missed": account.partly_missed,
        "missed": account.missed,
        "invented": account.invented,
        "file": origins.member_file(day, n),
        "hours_from_date": round(float(day["model_offset"][n]), 2),
    }


def _holes(day: Day) -> list[dict[str, Any]]:
    """The named rows of the catalogue, with how sure each hole is and who misses it."""
    inside = day["hole_label"] > 0
    owners = day["hole_label"][inside].astype(int)
    probability = np.bincount(owners, day["hole_probability"][inside])
    sizes, rows = np.bincount(owners), []
    for hole in day.holes[:MOST_NUMBERED]:
        n = hole["hole"]
        rows.append(
            {name: value for name, value in hole.items() if name != "time"}
            | {"probability": float(probability[n] / sizes[n])}
            | {
                "poorly_seen": [
                    text for name, text in POOR_VIEWS.items() if hole[name] >= POORLY_SEEN_SHARE
                ]
            }
            | {"compared": day.observed.is_compared(n)}
            | {"missed_by": sum(n in each.missed for each in day.accounts)}
            | {"partly_missed_by": sum(n in each.partly_missed for each in day.accounts)}
        )
    return rows


def described(day: Day) -> dict[str, Any]:
    """A date's members from the best down, its holes and inputs, and what to know."""
    inputs, poor = origins.inputs(day), doubts.poor(day.values)
    flags = doubts.flags(day.values, list(day.names.short.values()))
    cautions = [f"even the best member is poor: {poor}"] if poor else []
    return {
        "time": str(day["time"].astype("M8[m]")),
        "carrington_rotation": int(day["carrington_rotation"]),
        "answer": answer.headline(day),
        "why": answer.why(day) if day.order else "",
        "how_sure": answer.how_sure(day, inputs) if day.order else "",
        "ranked_by": day.measure,
        "tied": [day.members["model"][n] for n in day.tied],
        "members": [_member(day, place) for place in range(len(day.order))],
        "holes": _holes(day),
        "poor": bool(poor),
        "flags": list(flags),
        "stale": bool(day["stale"] == 1),
        "cautions": cautions + [f"flagged: {text}" for text in flags.values()],
        "warnings": list(flags.values()),
        "notes": answer.notes(day),
        "inputs": inputs,
        "sources": {
            role: each["file"] for role, each in day.record["sources"].items() if ":" not in role
        },
    }


def shown_scores(day: Day) -> list[str]:
    """The variables that a table of members has, with the one that orders it first."""
    known = [name for name in words.HEADINGS if np.isfinite(day[name]).any()]
    return sorted(known, key=lambda name: name != day.measure)


def terms(day: Day) -> dict[str, str]:
    """The meaning of each column of a table of members."""
    found = {words.HEADINGS[name]: words.TERMS[words.HEADINGS[name]] for name in shown_scores(day)}
    place = f"By {words.HEADINGS[day.measure]}, and then by overlap."
    return {"place": words.TERMS["place"] if day.measure == "score" else place} | found


def _groups(day: Day) -> list[str]:
    """Letters for the ranked members: each joins the first group whose best it is like.

    As in Fig. 6, members are alike if they match the same holes. They must also have one verdict,
    nearly one Jaccard index, and most of their open field in common.
    """
    missing, opened = day["observed_pair"] < 0, np.abs(day["model_pair"]) > 0

    def alike(a: int, b: int) -> bool:
        return bool(
            day["good"][a] == day["good"][b]
            and abs(day["jaccard"][a] - day["jaccard"][b]) <= _ALIKE_JACCARD
            and grid.area(missing[a] ^ missing[b]) <= WORTH_NAMING * day.observed.area
            and grid.area(opened[a] & opened[b]) >= grid.area(opened[a] | opened[b]) / 2
        )

    leaders, letters = list[int](), []
    for n in day.order:
        number = next((k for k, leader in enumerate(leaders) if alike(n, leader)), len(leaders))
        if number == len(leaders):
            leaders.append(n)
        letters.append(chr(ord("A") + number % 26) + str(number // 26 or ""))
    return letters


def with_groups(day: Day) -> dict[str, Any]:
    """`described`, with the paper's group of each member."""
    found = described(day)
    for member, group in zip(found["members"], _groups(day), strict=True):
        member["group"] = group
    return found


def explain(ds: xr.Dataset) -> dict[str, Any]:
    """One date of a dataset with provenance, as `chdask rank --json` gives it."""
    return with_groups(next(days(ds)))
