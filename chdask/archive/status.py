"""What a store holds, lacks and has refused."""

import contextlib
import math
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from chdask.archive import inventory
from chdask.archive.plan import Planner
from chdask.archive.records import stamp
from chdask.archive.store import Store, require_store
from chdask.archive.verify import REPAIR_NOTE, Inspector, damaged_layout
from chdask.errors import ChdaskError
from chdask.recipe import Recipe
from chdask.settings import Settings, validated
from chdask.variables import VARIABLES, flag_names


def _gaps(seconds: list[int]) -> list[dict[str, Any]]:
    """Intervals more than half as long again as the usual one."""
    steps = np.diff(seconds)
    usual = np.median(steps) if steps.size else 0
    return [
        {
            "after": stamp(seconds[n]),
            "before": stamp(seconds[n + 1]),
            "days": round(step / 86400, 2),
        }
        for n, step in enumerate(steps.tolist())
        if step > 1.5 * usual
    ]


def _coverage(store: Store) -> dict[str, Any]:
    slots = [slot for slot in range(store.state.dates) if store.value("finished", slot)]
    slots.sort(key=lambda slot: store.value("time", slot))
    seconds = [int(store.value("time", slot)) for slot in slots]
    members = [int((store.value("rank", slot) > 0).sum()) for slot in slots]
    flags = [flag_names(max(store.value("flags", slot), 0)) for slot in slots]
    rotations = Counter(int(store.value("carrington_rotation", slot)) for slot in slots)
    return {
        "dates": len(slots),
        "first": stamp(seconds[0]) if slots else None,
        "last": stamp(seconds[-1]) if slots else None,
        "rotations": dict(rotations),
        "members": sorted(store.places),
        "ranked_maps": sum(members),
        "dates_without_models": members.count(0),
        "gaps": _gaps(seconds),
        "flagged": [
            {"time": stamp(t), "flags": f} for t, f in zip(seconds, flags, strict=True) if f
        ],
    }


def _damage(store: Store) -> list[dict[str, Any]]:
    inspector = Inspector(store, cubes=True)
    # A store from before a variable was added gets it at its next run.
    newer = {name for name in VARIABLES if not (store.root / name).exists()}
    inspector.variables = [each for each in inspector.variables if each.name not in newer]
    found: list[dict[str, Any]] = [
        {
            "time": stamp(record.anchor.time if record.sources else store.value("time", slot)),
            "variables": sorted(names),
        }
        for slot, record in store.records()
        if (names := inspector.damaged(slot, record))
    ]
    if store.state.settings and (
        files := [f for f in damaged_layout(store) if f.split("/")[0] not in newer]
    ):
        found.append({"time": None, "variables": files})
    if found:
        with contextlib.suppress(OSError):  # a reader may lack the right to write
            (store.root / REPAIR_NOTE).touch()
    return found


def status(path: str | Path, verify: bool = False) -> dict[str, Any]:
    """Describe a store without opening any input file.

    With `verify`, also check every chunk, and have the next run repair what is damaged.
    """
    root = Path(path).expanduser().absolute()
    require_store(root)
    store = Store(root)
    entries = inventory.refresh(inventory.load(root), inventory.discover(store.state.inputs), None)
    report = {"store": str(root), "settings": store.state.settings} | _coverage(store)
    report["unread"] = inventory.unscanned(entries)
    report["rejected"] = [
        {"file": p, "reason": e.reason} for p, e in sorted(entries.items()) if e.reason
    ]
    report["superseded"] = sorted(path for path, entry in entries.items() if entry.superseded)
    try:
        recipe = Recipe.of(validated(Settings, store.state.settings))
    except ChdaskError as error:
        report |= {"waiting": [], "stale": [], "problem": f"Stale dates are unknown. {error}"}
    else:
        plan = Planner(store, entries, recipe).plan((-math.inf, math.inf))
        report |= {"waiting": plan.waiting, "stale": plan.described()}
    if verify:
        report["damaged"] = _damage(store)
    return report
