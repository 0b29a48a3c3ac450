"""The one vocabulary of `chdask rank`, the report and the plots."""

import functools
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chdask.classification.score import TIE_WITH_WIND, TIE_WITHOUT_WIND, WIND_WEIGHT

AREA_UNIT_KM2, FLUX_UNIT_MX = 1e9, 1e20
AREA_TITLE, FLUX_TITLE = "Hole area (10⁹ km²)", "Open flux (10²⁰ Mx)"
TERMS = {
    "place": f"By score. A member within {TIE_WITH_WIND:g} of the first of its tier "
    f"({TIE_WITHOUT_WIND:g} where no wind counts) cannot be told from it, and shares its "
    "place, marked =.",
    "score": f"From 0 to 1, and higher is better: {1 - WIND_WEIGHT:.0%} holes and "
    f"{WIND_WEIGHT:.0%} wind, or the holes alone where no wind was measured.",
    "holes": "The mean of the agreement hole by hole, in size and place, the overlap, and the "
    "overlap on the whole Sun. It is lowered if the member opens too much or too little.",
    "wind": "How well the speed and polarity measured in the 27 days before are reproduced. "
    "The first 7, when the side now coming round faced the Earth, count most. "
    "Knowing nothing earns about 0.5. A member without a wind gets the others' mean.",
    "overlap": "Area that is both an observed hole and open in the member, with one polarity, "
    "over the area that is either (the Jaccard index), within 60 degrees of the equator.",
    "p_good": "The chance that the study's experts would call the member's map good. Above 0.5, "
    "it counts as good.",
}
HEADINGS = {
    "score": "score",
    "hole_score": "holes",
    "wind_score": "wind",
    "jaccard": "overlap",
    "p_good": "p_good",
}
"""The term for each variable that a table of members may show."""


class Names(NamedTuple):
    """Members' names, less what they have in common."""

    short: dict[str, str]
    key: str
    """A sentence that gives the common parts; empty if there are none."""


@functools.lru_cache(maxsize=8)
def shortened(names: tuple[str, ...]) -> Names:
    """Names that start with one word lose their common start. Among other kinds, it stays."""
    kinds = defaultdict(list)
    for name in names:
        kinds[name.partition("-")[0]].append(name)
    short, clauses = {name: name for name in names}, []
    for kind, siblings in kinds.items():
        starts = [siblings[0][: stop.end()] for stop in re.finditer("[-_]", siblings[0])]
        shared = [s for s in starts if all(name[:-1].startswith(s) for name in siblings)]
        start = max(shared, key=len, default="")
        label = f"{kind} " if len(kinds) > 1 else ""
        if len(siblings) > 1 and len(start) > len(label):
            short |= {name: label + name.removeprefix(start) for name in siblings}
            clauses.append(
                f'"{kind}" stands for "{start}"' if label else f'each starts with "{start}"'
            )
    return Names(short, f"Names are shortened: {'; '.join(clauses)}." if clauses else "")


def listed(items: Sequence[object], most: int | None = None) -> str:
    """Such as "3, 4 and 9", or with `most`, "3, 4 and 5 more"."""
    texts = [str(each) for each in items]
    if most is not None and len(texts) > most:
        texts = [*texts[:most], f"{len(texts) - most} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def counted(count: int, noun: str) -> str:
    """Such as "1 date" or "2 dates"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def sentence(text: str) -> str:
    """A clause with a capital and a full stop."""
    return f"{text[:1].upper()}{text[1:]}."


def number(value: float | None, form: str = ".2f") -> str:
    """A number for a table; a dash if it is unknown."""
    return "-" if value is None or not np.isfinite(value) else format(value, form)


def standing(rank: np.ndarray, tier: np.ndarray, member: int) -> str:
    """A member's place among those of its date, such as "3", or "1=" if that is shared."""
    equals = rank[tier == tier[member]]
    return f"{equals.min():.0f}=" if len(equals) > 1 else f"{rank[member]:.0f}"


def position_text(lat: float, lon: float) -> str:
    """A position such as 25 N, 240."""
    return f"{abs(lat):.0f} {'N' if lat >= 0 else 'S'}, {round(lon) % 360}"


def polarity_text(polarity: float) -> str:
    """The direction of a field."""
    return {1: "outward", -1: "inward"}.get(np.sign(polarity), "unknown")


def offset_text(hours: float) -> str:
    """How far an input lies from its date, such as "96 h before"."""
    if abs(hours) < 0.05:
        return "at the date"
    amount = f"{round(abs(hours), 1 if abs(hours) < 10 else 0):g} h"
    if abs(hours) >= 120:
        amount = f"{abs(hours) / 24:.0f} days"
    return f"{amount} {'before' if hours < 0 else 'after'}"


def time_text(time: np.datetime64) -> str:
    """A time to the minute, such as 2010-07-13 19:59."""
    return str(time.astype("M8[m]")).replace("T", " ")
