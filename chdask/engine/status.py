"""What a store holds, lacks, has refused and has lost."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from chdask import times
from chdask.engine import accept, forgetting, runner, session
from chdask.engine.recipe import Graph
from chdask.errors import ChdaskError, StoreBusyError
from chdask.settings import Settings, validated
from chdask.sources import folders
from chdask.store import backend as backends
from chdask.store import commit, format1, manifest, packs, verify
from chdask.store.reading import Store, require_store
from chdask.variables import flag_names


def _gaps(seconds: list[int]) -> list[dict[str, Any]]:
    """Intervals more than half as long again as the usual one."""
    steps = np.diff(seconds)
    usual = np.median(steps) if steps.size else 0
    return [
        {
            "after": times.stamp(seconds[n]),
            "before": times.stamp(seconds[n + 1]),
            "days": round(step / 86400, 2),
        }
        for n, step in enumerate(steps.tolist())
        if step > 1.5 * usual
    ]


def _coverage(store: Store) -> dict[str, Any]:
    slots = np.flatnonzero(store.column("finished"))
    slots = slots[np.argsort(np.array(store.manifest.slots, int)[slots])]
    seconds = [60 * store.manifest.slots[slot] for slot in slots]
    has_member = np.isfinite(store.column("model_offset")[slots])
    members, present = has_member.sum(axis=1).tolist(), has_member.any(axis=0)
    bits = store.column("flags")[slots] if "flags" in store.variables else [0] * len(slots)
    flags = [flag_names(max(each, 0)) for each in bits]
    return {
        "dates": len(slots),
        "first": times.stamp(seconds[0]) if seconds else None,
        "last": times.stamp(seconds[-1]) if seconds else None,
        "rotations": dict(Counter(store.column("carrington_rotation")[slots].tolist())),
        "members": sorted(name for name, place in store.places.items() if present[place]),
        "ranked_maps": sum(members),
        "dates_without_models": members.count(0),
        "gaps": _gaps(seconds),
        "flagged": [
            {"time": times.stamp(t), "flags": f} for t, f in zip(seconds, flags, strict=True) if f
        ],
    }


def _damage(store: Store, note: bool) -> list[dict[str, Any]]:
    """Check everything. With `note`, distrust what is damaged, so that the next run mends it."""
    dates, files, inputs = {}, list[str](), []
    if manifest.load(store.backend) is None:
        dates, note = format1.damage(store), False
    else:
        dates = verify.damaged_tables(store)
        for slot in range(len(store.manifest.slots)):
            if names := verify.damaged_variables(store, slot):
                dates[slot] = dates.get(slot, set()) | names
        inputs, weights = list(verify.lost_inputs(store)), verify.damaged_weights(store)
        files = verify.damaged_layout(store) + verify.damaged_manifests(store) + weights
        files += sorted({f"the copy of {each.file}" for each in inputs})
        if note and (dates or files):
            commit.distrust(store, dates)
            store.backend.write(dict.fromkeys(weights))
        if note and inputs:
            packs.mark_lost(store.manifest, inputs)
            commit.save_manifest(store)
    found: list[dict[str, Any]] = [
        {"time": times.stamp(60 * store.manifest.slots[slot]), "variables": sorted(names)}
        for slot, names in sorted(dates.items())
    ]
    return found + ([{"time": None, "variables": files}] if files else [])


def _verified(backend: backends.Backend) -> list[dict[str, Any]]:
    """Only a store that seems damaged is locked: a run in progress hides dates for a moment."""
    found = _damage(session.load(backend, writable=False), note=False)
    if found and manifest.load(backend):
        try:
            with backend.locked():
                return _damage(session.load(backend, writable=False), note=True)
        except StoreBusyError:
            raise
        except (OSError, ChdaskError):
            pass  # a reader may lack the right to write, and still learns what is damaged
    return found


def status(graph: Graph, location: str | Path, verify: bool = False) -> dict[str, Any]:
    """Describe a store without opening any input file."""
    backend = backends.at(location)
    require_store(backend)
    damaged = {"damaged": _verified(backend)} if verify else {}
    store = session.load(backend, writable=False)
    known, settings = store.manifest, validated(Settings, store.manifest.settings)
    commit.add_variables(store, [v for stage in graph for v in stage.makes])
    due, gone = folders.survey(known, known.watched, None)
    report = {"store": backend.name, "settings": settings.model_dump(mode="json")} | _coverage(
        store
    )
    report["fetching"] = known.fetching
    report["unread"] = sorted(due)
    for key, passed_over in (("rejected", False), ("passed_over", True)):
        report[key] = [
            {"file": path, "reason": file.reason}
            for path, file in sorted(known.files.items())
            if file.reason and path not in gone and file.passed_over == passed_over
        ]
    losers = [each for each, _ in accept.counted(known)[1] if each.file not in gone]
    report["superseded"] = sorted(
        each.file for each in losers if each.sha256 == known.files.get(each.file, each).sha256
    )
    report["forgotten"] = forgetting.described(known.forgotten)
    report |= {"waiting": [], "stale": []}
    try:
        recipe = session.recipe_for(store, graph, {})
    except ChdaskError as error:
        return report | {"problem": f"Stale dates are unknown. {error}"} | damaged
    planner = session.planner_for(store, recipe)
    report["waiting"] = planner.pairing.waiting()
    report["stale"] = runner.described(session.plan(store, planner), recipe)
    return report | damaged
