"""What is stale: each date's wanted inputs and fingerprints against those that are stored."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from chdask import times
from chdask.archive.inventory import Inventory
from chdask.archive.pairing import Pairing
from chdask.archive.records import MODEL_ROLE, Input, Record, stamp
from chdask.archive.store import Store
from chdask.archive.verify import Inspector
from chdask.recipe import STAGES, Recipe
from chdask.variables import VARIABLES
from chdask.version import __version__

INPUT_VARIABLES = {
    "euv": ("euv",),
    "magnetogram": ("br", "br_realisations"),
    "holes": ("given_mask",),
    "model": ("model_open", "model_br"),
}
Member = tuple[str, str, int, float]


@dataclass(slots=True)
class Job:
    """The work on one date. With no stages, only its provenance or visibility changes."""

    slot: int
    record: Record
    """The provenance that the date will have."""
    stages: tuple[str, ...] = ()
    fresh: tuple[str, ...] = ()
    """The roles whose files are to be read."""
    pfss: tuple[Member, ...] = ()
    """The members to be computed."""
    reason: str = ""
    retire: bool = False
    """The date has lost its place, and is hidden; its data stays."""
    new_time: bool = False


@dataclass
class Plan:
    """What a run has to do, and what it cannot."""

    jobs: list[Job] = field(default_factory=list)
    members: dict[str, Member] = field(default_factory=dict)
    waiting: list[dict[str, Any]] = field(default_factory=list)
    failed: list[dict[str, str]] = field(default_factory=list)
    deferred: int = 0
    """Stale dates outside the selection."""

    def counts(self) -> dict[str, int]:
        """The number of dates for each stage."""
        return {stage: sum(stage in job.stages for job in self.jobs) for stage in STAGES}

    def described(self) -> list[dict[str, Any]]:
        """Each date that would be redone, with its stages and the reason."""
        return [
            {"time": stamp(job.record.anchor.time), "stages": job.stages, "reason": job.reason}
            for job in self.jobs
            if job.reason
        ]


def _pfss_members(magnetogram: Input, heights: Collection[float]) -> list[Member]:
    numbers = range(1, magnetogram.planes + 1) if magnetogram.planes > 1 else [0]
    return [
        (f"pfss-{magnetogram.product}-ss{height:.2f}" + f"-r{n:03}" * bool(n), "pfss", n, height)
        for height in heights
        for n in numbers
    ]


class Planner:
    """Compares dates, one at a time, with what `recipe` would make of the files in `entries`."""

    def __init__(self, store: Store, entries: Inventory, recipe: Recipe) -> None:
        self.store, self.heights = store, recipe.settings.pfss
        window = times.parse_duration(recipe.settings.pair_within).total_seconds()
        self.pairing = Pairing(entries, window)
        self._used = {stage: recipe.ingredients(stage) for stage in STAGES}
        self._salt = {stage: json.dumps(used, sort_keys=True) for stage, used in self._used.items()}
        about = recipe.parts[recipe.classifier].about()
        self._classifier = {key: about[key] for key in ("skill", "families")}
        self._outside = {"outside mask": True}

    def _stages(self, sources: Mapping[str, Input]) -> dict[str, dict[str, Any]]:
        """The fingerprint, and what went into it, of each stage that applies to these inputs."""
        content: dict[str, str] = {}
        for source in sources.values():
            content[source.kind] = content.get(source.kind, "") + source.identity
        stages = {}
        for name, stage in STAGES.items():
            used, salt = self._used[name], self._salt[name]
            if name == "pfss" and not self.heights:
                continue
            if name in ("match", "classify") and not ("model" in content or self.heights):
                continue
            if name in ("segment", "refine") and "holes" in content:
                used, salt = self._outside, ""  # no network or level set is read
            text = " ".join([name, salt, *(content.get(each, "") for each in stage.after)])
            content[name] = hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
            stages[name] = {"fingerprint": content[name], "version": __version__, "used": used}
        if "classify" in stages:
            stages["classify"]["classifier"] = self._classifier
        return stages

    def job(self, slot: int, sources: dict[str, Input], old: Record, damaged: set[str]) -> Job:
        """What turns the date `old` into one made of `sources`."""
        stages = self._stages(sources)
        stale = {VARIABLES[name].stage for name in damaged}
        for name in STAGES:
            before, after = (each.get(name, {}).get("fingerprint") for each in (old.stages, stages))
            if before != after:
                stale.add(name)
            elif after and name not in stale:
                stages[name] = old.stages[name]
        same = {
            role
            for role, source in sources.items()
            if role in old.sources and old.sources[role].identity == source.identity
        }
        reread = old.stages.get("read", {}).get("used") != self._used["read"]
        fresh = [
            role
            for role, source in sources.items()
            if role not in same
            or damaged.intersection(INPUT_VARIABLES[source.kind])
            or (reread and self.pairing.is_live(source))
        ]
        made = _pfss_members(sources["magnetogram"], self.heights)
        members = [role.removeprefix(MODEL_ROLE) for role in sources if role.startswith(MODEL_ROLE)]
        record = Record(sources, sorted(members + [member[0] for member in made]), stages)
        algorithm = old.stages.get("pfss", {}).get("used", {}).get("algorithm")
        intact = not damaged.intersection(INPUT_VARIABLES["model"])
        if "magnetogram" in same and algorithm == STAGES["pfss"].version and intact:
            made = [member for member in made if member[0] not in old.members]
        todo = tuple(name for name in STAGES if name in stale or (name == "pfss" and made))
        new_time = "layout" in stale or not old.sources or old.anchor.time != record.anchor.time
        reason = _why(old, record, same, damaged) if todo or new_time else ""
        return Job(slot, record, todo, tuple(fresh), tuple(made), reason, new_time=new_time)

    def blocker(self, job: Job) -> str | None:
        """Why a job cannot be done, if it cannot."""
        for role in job.fresh:
            if not self.pairing.is_live(source := job.record.sources[role]):
                return (
                    f"its stored {source.kind} is damaged, and {source.file} is gone. Restore it."
                )
        return None

    def plan(self, selection: tuple[float, float], check_cubes: bool = False) -> Plan:
        """The jobs for the dates from the first to before the second time, in seconds."""
        store, plan, formed, seen = self.store, Plan(), [], set()
        if any(each.kind == "holes" for near in self.pairing.anchors.values() for each in near):
            self.pairing.keep_euv(
                r.sources["euv"] for _, r in store.records() if "euv" in r.sources
            )
        inspector, slots = Inspector(store, check_cubes), store.state.dates

        def consider(slot: int, minute: int, old: Record, damaged: set[str], shown: bool) -> bool:
            sources = self.pairing.sources(minute, old.sources)
            if not sources:
                if "provenance" in damaged:
                    reason = "its provenance is damaged, and its files are gone. Restore either."
                    plan.failed.append({"time": stamp(minute * 60), "reason": reason})
                elif shown and selection[0] <= minute * 60 < selection[1]:
                    plan.jobs.append(Job(slot, old, reason="no longer paired", retire=True))
                return False
            job = self.job(slot, sources, old, damaged)
            formed.append(job.record.anchor)
            if not (job.stages or job.new_time or sources != old.sources or not shown):
                return False
            if not selection[0] <= job.record.anchor.time < selection[1]:
                plan.deferred += 1
                return False
            if blocker := self.blocker(job):
                plan.failed.append({"time": stamp(minute * 60), "reason": blocker})
                return False
            plan.jobs.append(job)
            members = [*job.pfss, *(each.member for each in sources.values() if each.member)]
            plan.members.update({member[0]: member for member in members})
            return True

        for slot, old in store.records():
            minute = old.anchor.minute if old.sources else int(store.value("time", slot)) // 60
            seen.add(minute)
            shown = bool(store.value("finished", slot))
            consider(slot, minute, old, inspector.damaged(slot, old), shown)
        for minute in sorted(set(self.pairing.anchors) - seen):
            slots += consider(slots, minute, Record(), set(), False)
        plan.waiting = self.pairing.waiting(formed)
        return plan


def _why(old: Record, new: Record, same: set[str], damaged: set[str]) -> str:
    if not old.sources:
        return "new date"
    reasons = [f"damaged {name}" for name in sorted(damaged)]
    for role, source in new.sources.items():
        if role not in same:
            reasons.append(f"{'changed' if role in old.sources else 'new'} {source.kind}")
    reasons += [
        f"{each.kind} unpaired" for role, each in old.sources.items() if role not in new.sources
    ]
    for name in STAGES:
        before, after = (each.stages.get(name, {}).get("used", {}) for each in (old, new))
        if name == "pfss" or (before and after):
            keys = sorted(key for key in {*before, *after} if before.get(key) != after.get(key))
            if before.keys() != after.keys():  # another method, or a stage switched on or off
                keys = [key for key in keys if key in ("method", "pfss")]
            reasons += [
                f"{name} {key} changed" if key == "algorithm" else f"{key} changed" for key in keys
            ]
    return ", ".join(dict.fromkeys(reasons))
