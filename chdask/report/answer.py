"""A date's answer in words: the member to use or the tie, why, and how sure that is."""

from typing import Any

import numpy as np

from chdask.classification.score import tie_width
from chdask.report import doubts, words
from chdask.report.day import Day

_NAMED_IN_A_TIE = 4
_OLD_HOURS = 24
"""The wind's source moves 13 degrees in this time, so an input further off is pointed out."""


def headline(day: Day) -> str:
    """The member to use, or those that are tied."""
    if not day.order:
        has_models = np.isfinite(day["model_offset"]).any()
        return "No member could be compared" if has_models else "No model for this date"
    names = [day.short(n) for n in day.tied]
    if len(names) == 1:
        return f"Use {names[0]}, with care" if doubts.poor(day.values) else f"Use {names[0]}"
    if len(names) == len(day.order) > _NAMED_IN_A_TIE:
        return f"All {len(names)} members are tied"
    return f"Tied for first: {words.listed(names, _NAMED_IN_A_TIE)}"


def why(day: Day) -> str:
    """The evidence for the first member."""
    best, name = day.order[0], day.short(day.order[0])
    value, holes, wind = (day[each][best] for each in (day.measure, "hole_score", "wind_score"))
    if day.measure != "score":
        text = f"{name} has the highest {words.HEADINGS[day.measure]}, {value:.3f}."
    elif np.isfinite(wind):
        text = f"{name} scores {value:.3f}: {holes:.3f} for the holes and {wind:.3f} for the wind."
    elif np.isfinite(day["wind_score"]).any():
        text = f"{name} scores {value:.3f}: {holes:.3f} for the holes, and for want of a wind of "
        text += "its own, the others' mean."
    else:
        text = f"{name} scores {value:.3f}, by the holes alone: no wind was compared."
    text += f" It {day.accounts[0].caption()}."
    if skill := wind_skill(day["speed_error_before"][best], day["polarity_hits_before"][best]):
        text += f" In the 27 days before, {skill}."
    return text


def wind_skill(error: float, hits: float) -> str:
    """A speed error and a share of right polarities, as far as they are known."""
    parts = [f"its speed was off by {error:.0f} km/s (RMS)"] if np.isfinite(error) else []
    if np.isfinite(hits):
        parts.append(f"its polarity was right {hits:.0%} of the time")
    return " and ".join(parts)


def _margin(day: Day) -> str:
    values, tied = day[day.measure], day.tied
    tie = tie_width(bool(np.isfinite(day["wind_score"]).any()))
    if len(day.order) == 1:
        return "It is the only member, so nothing was chosen."
    if len(tied) > 1:
        return (
            f"{len(tied)} members score within {values[tied[0]] - values[tied[-1]]:.3f}, and "
            f"less than {tie:g} tells nothing: any of them will do."
        )
    lead, second = values[day.order[0]] - values[day.order[1]], day.short(day.order[1])
    if np.isnan(lead):
        return "No other member has that measure."
    if np.isnan(day["tier"][day.order[0]]):
        return f"It leads {second} by {lead:.4f}. Ties are not marked in this order."
    return f"It leads {second} by {lead:.3f}, more than the {tie:g} that makes a tie."


def rank_range(day: Day, member: int) -> list[int]:
    """A member's best and worst rank when the holes' outlines move."""
    ranks = [day[name][member] for name in ("rank", "tight_rank", "loose_rank")]
    return [int(np.nanmin(ranks)), int(np.nanmax(ranks))]


def _firmness(day: Day) -> str:
    worst, name = rank_range(day, day.order[0])[1], day.short(day.order[0])
    moves = "stays first" if worst == 1 else f"stays among the first {len(day.tied)}"
    if worst > len(day.tied):
        moves = f"falls to rank {worst}"
    return f"When the holes' outlines move within their uncertainty, {name} {moves}."


def how_sure(day: Day, inputs: list[dict[str, Any]]) -> str:
    """The margin, its firmness, and anything unusual in what it rests on."""
    parts, best = [_margin(day)], day.order[0]
    if len(day.order) > len(day.tied) and not day.reordered:
        parts.append(_firmness(day))
    ages = {"The magnetogram": next(e["hours"] for e in inputs if e["kind"] == "magnetogram")}
    if day.members["family"][best] != "pfss":
        ages[f"The model of {day.short(best)}"] = day["model_offset"][best]
    parts += [
        f"{what} is from {words.offset_text(hours)} the date."
        for what, hours in ages.items()
        if abs(hours) > _OLD_HOURS
    ]
    if any(each["kind"] == "holes" for each in inputs):
        parts.append("The holes are those of an outside mask.")
    return " ".join(parts)


def _classifier(record: dict[str, Any]) -> dict[str, Any]:
    """What a date's provenance quotes of the classifier that judged it."""
    quoted = (each for stage in record["stages"].values() for each in stage.values())
    return next((each for each in quoted if isinstance(each, dict) and "skill" in each), {})


def notes(day: Day) -> list[str]:
    """The experts' likely verdict, and how far that can be believed."""
    if not day.order:
        if np.isfinite(day["model_offset"]).any():
            return ["Too little of the Sun was seen, with its field, to judge a model by."]
        return ["No model was paired with this date."]
    good, classifier = int(np.nansum(day["good"])), _classifier(day.record)
    found = [f"{good} of {len(day.order)} members are good." if good else "No member is good."]
    skill, (low, high) = classifier["skill"], classifier["skill"]["accuracy_interval"]
    found.append(
        f"On held-out dates the classifier is right for {skill['accuracy']:.0%} of maps "
        f"(95% interval {low:.0%} to {high:.0%}; AUC {skill['auc']:.2f})."
    )
    families = {day.members["family"][n] for n in day.order}
    if others := sorted(families - set(classifier["families"])):
        found.append(
            f"It learned from {', '.join(classifier['families']).upper()} members only. For "
            f"{', '.join(others).upper()} members its skill is unknown."
        )
    return found
