"""The origin and age of each input of a date, from its provenance."""

from collections import defaultdict
from typing import Any

import numpy as np

from chdask.report import words
from chdask.report.day import Day
from chdask.variables import LEAD_HOURS

KINDS = {
    "euv": "EUV map",
    "disk": "disk image",
    "holes": "outside hole mask",
    "magnetogram": "magnetogram",
    "model": "model",
    "wind": "measured wind",
}


def member_file(day: Day, member: int) -> str:
    """A model's own file, or the magnetogram that a PFSS member was made from."""
    sources = day.record["sources"]
    return (sources.get(f"model:{day.members['model'][member]}") or sources["magnetogram"])["file"]


def inputs(day: Day) -> list[dict[str, Any]]:
    """A row for each file: its kind, product, any member, and its hours from the date.

    A file of wind covers a span, and so has no one age.
    """
    now, rows = int(day["time"].astype("M8[s]").astype(int)), {}
    for role, source in day.record["sources"].items():
        kind = source["kind"]
        member = role.partition(":")[2] if kind == "model" else None
        rows[kind, member, source["file"]] = {
            "kind": kind,
            "product": source.get("product", ""),
            "member": member,
            "file": source["file"],
            "hours": np.nan if kind == "wind" else round((source["time"] - now) / 3600, 2),
        }
    return list(rows.values())


def _span_text(hours: np.ndarray) -> str:
    if not len(hours):
        return "with nothing near the date"
    first, last = words.offset_text(hours.min()), words.offset_text(hours.max())
    return first if first == last else f"from {first} to {last}".replace("at the date", "the date")


def grouped(day: Day) -> list[dict[str, Any]]:
    """The `inputs` of one kind and product together, with the range of their ages."""
    groups, found = defaultdict(list), []
    for each in inputs(day):
        groups[each["kind"], each["product"]].append(each)
    for (kind, product), files in groups.items():
        hours = np.array([each["hours"] for each in files])
        if kind == "wind":
            hours = LEAD_HOURS[np.isfinite(day["measured_speed"])]
        age = _span_text(hours)
        found.append(
            {"what": KINDS.get(kind, kind), "product": product, "age": age, "files": files}
        )
    return found
