"""What is stale: each date as the manifest and the stages would make it, against what is stored.

Nothing here reads or writes a store.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from chdask.engine.pairing import Inputs, Pairing
from chdask.engine.recipe import Recipe, applies
from chdask.engine.stage import Scope, Stage
from chdask.store.manifest import digest
from chdask.variables import Member

Provenance = Mapping[str, Any]


@dataclass(slots=True)
class Job:
    """What one date is to become. Without `inputs`, it is withdrawn."""

    slot: int
    time: int
    inputs: Inputs = field(default_factory=dict)
    fingerprint: str = ""
    """A hash of all that the date's results and provenance depend on."""
    stages: dict[str, str] = field(default_factory=dict)
    """The fingerprint of each stage that applies."""
    members: dict[Member, str] = field(default_factory=dict)
    """The fingerprint of each member's own maps, in the order of their names."""
    due: dict[str, list[Member]] = field(default_factory=dict)
    """The stages to run, each with the members to run it on."""
    from_scratch: bool = False
    """Nothing that the slot holds is kept."""
    reason: str = ""
    """Empty if no result changes, as when a file has only moved."""


class Planner:
    """Works out the jobs under one recipe."""

    def __init__(self, recipe: Recipe, pairing: Pairing) -> None:
        self.recipe, self.pairing = recipe, pairing
        self._own = {name: recipe.fingerprint(stage) for name, stage in recipe.stages.items()}
        settings = recipe.settings.model_dump(mode="json", exclude={"weights"})
        self._salt = digest(self._own, settings)
        self._alike: dict[Any, Any] = {}
        """Thousands of jobs have the same members, and the same stages due. They share them."""

    def jobs(
        self,
        slots: Sequence[int],
        fingerprints: Sequence[str],
        provenance: Callable[[int], Provenance],
    ) -> Iterator[Job]:
        """A job for each date that is not as it should be; new dates get the next slots.

        Parameters
        ----------
        slots
            The minute of each slot.
        fingerprints
            Each slot's fingerprint; empty if its content cannot be trusted.
        provenance
            A slot's provenance. It is asked for only where the fingerprint differs.
        """
        dates = self.pairing.dates
        minutes = [*slots, *sorted(dates.keys() - set(slots))]
        for slot, minute in enumerate(minutes):
            stored = fingerprints[slot] if slot < len(slots) else ""
            if minute not in dates:
                if slot < len(slots) and (stored or provenance(slot)):
                    yield Job(slot, minute * 60, from_scratch=True, reason="withdrawn")
                continue
            anchor, inputs = dates[minute]
            fingerprint = self._fingerprint(anchor.time, inputs)
            if fingerprint != stored:
                job = Job(slot, anchor.time, inputs, fingerprint, from_scratch=not stored)
                yield self.worked_out(job, provenance(slot) if slot < len(slots) else {})

    def _fingerprint(self, time: int, inputs: Inputs) -> str:
        sources = [
            (each.file, each.sha256, each.content, each.series, each.time)
            for found in inputs.values()
            for each in found
        ]
        facts = [found[0].facts for found in inputs.values()]
        return digest(self._salt, time, sources, facts, self.pairing.forgotten_members(time))

    def worked_out(self, job: Job, old: Provenance) -> Job:
        """Fill in a job's stages and members, and what is due, given the `old` provenance."""
        origins = self._find_stages(job)
        stored = {} if job.from_scratch else old
        changed = [
            member
            for member, fingerprint in job.members.items()
            if stored.get("member_fingerprints", {}).get(member.name) != fingerprint
        ]
        job.due = {}
        for name, fingerprint in job.stages.items():
            stage, members = self.recipe.stages[name], list(job.members)
            if stored.get("stages", {}).get(name, {}).get("fingerprint") == fingerprint:
                members = changed if stage.scope is Scope.MEMBER else []
            elif stage.scope is Scope.DATE:
                job.due[name] = members
            if stage.members:
                members = [member for member in members if origins[member] == name]
            if members:
                job.due[name] = members
        job.due = self._alike.setdefault((*job.due, *map(tuple, job.due.values())), job.due)
        job.reason = self._why(job, old)
        return job

    def _find_stages(self, job: Job) -> dict[Member, str]:
        """Set the stages that apply and the members. Give the stage that brings each member."""
        # The fingerprint behind each variable. That of a member's own maps is in `members`.
        makers = {"time": str(job.time)}
        origins: dict[Member, str] = {}
        members: dict[Member, str] = {}
        job.stages = {}
        for name, stage in self.recipe.stages.items():
            has_inputs = all(each.optional or each.role in job.inputs for each in stage.inputs)
            if not (
                has_inputs and applies(stage, makers.__contains__, () if stage.members else makers)
            ):
                continue
            depends: list[Any] = [makers.get(variable) for variable in stage.reads]
            if not stage.members:
                depends += [
                    each.meaning for use in stage.inputs for each in job.inputs.get(use.role, ())
                ]
            if stage.scope is Scope.DATE and self._reads_members(stage):
                depends += sorted(members.values())
            fingerprint = digest(self._own[name], depends)
            if stage.members:
                brought = self._brought(stage, job, fingerprint)
                if not brought:
                    continue
                members |= brought
                origins |= dict.fromkeys(brought, name)
            job.stages[name] = fingerprint
            makers |= dict.fromkeys(stage.made, "own" if stage.members else fingerprint)
        job.members = {self._alike.setdefault(m, m): members[m] for m in sorted(members)}
        return origins

    def _reads_members(self, stage: Stage) -> bool:
        variables = self.recipe.variables
        return any(name in variables and variables[name].by_member for name in stage.reads)

    def _brought(self, stage: Stage, job: Job, fingerprint: str) -> dict[Member, str]:
        """The members that `stage` brings. Each depends on its own series, or else on all."""
        assert stage.members
        inputs = [each for use in stage.inputs for each in job.inputs.get(use.role, ())]
        own = {each.series: [each] for each in inputs}
        forgotten = self.pairing.forgotten_members(job.time)
        return {
            member: digest(fingerprint, member, [e.meaning for e in own.get(member.name, inputs)])
            for member in stage.members(self.recipe.settings, inputs)
            if member.name not in forgotten
        }

    def _why(self, job: Job, old: Provenance) -> str:
        if not old:
            return "new date"
        if "member_fingerprints" not in old:
            return "made by an older chdask"
        if job.from_scratch:
            return "damaged or interrupted"
        known = {stage.name for stage in self.recipe.graph}
        is_same = not job.due and job.stages.keys() == old["stages"].keys() & known
        if is_same and [member.name for member in job.members] == old["members"]:
            return ""
        reasons = _changed_inputs(job.inputs, old["sources"]) + self._changed_settings(job, old)
        return ", ".join(dict.fromkeys(reasons)) or "members changed"

    def _changed_settings(self, job: Job, old: Provenance) -> list[str]:
        reasons = []
        stages = self.recipe.stages
        used = {
            key: value for each in old["stages"].values() for key, value in each["used"].items()
        }
        for name in job.stages:
            now, before = self.recipe.ingredients(stages[name]), old["stages"].get(name, {})
            if before and before["used"]["algorithm"] != now.pop("algorithm"):
                reasons.append(f"{stages[name].group} algorithm changed")
            now.pop("algorithm", None)
            reasons += [f"{key} changed" for key in now if used.get(key, now[key]) != now[key]]
        groups = {name.partition(".")[0] for name in old["stages"]}
        return reasons or [
            f"new stage {stages[n].group}" for n in job.stages if stages[n].group not in groups
        ]


def sources(inputs: Inputs) -> dict[str, dict[str, Any]]:
    """A date's inputs as its provenance lists them: by role and any series, and once for a file."""
    listed: dict[str, dict[str, Any]] = {}
    for role, found in inputs.items():
        by_file = defaultdict(list)
        for each in found:
            by_file[each.series, each.file].append(each)
        files_of = Counter(series for series, _ in by_file)
        for (series, file), parts in by_file.items():
            first = parts[0]
            name = ":".join(
                filter(None, [role, series, str(first.time) if files_of[series] > 1 else ""])
            )
            listed[name] = {"file": file, "kind": first.kind, "time": first.time} | first.facts
            if len(parts) == 1:
                listed[name] |= {"sha256": first.sha256, "content": first.content}
            else:
                listed[name]["content"] = digest(*(each.content for each in parts))
    return listed


def _changed_inputs(inputs: Inputs, old: Mapping[str, Mapping[str, Any]]) -> list[str]:
    new = sources(inputs)
    reasons = [
        f"{'changed' if role in old else 'new'} {source['kind']}"
        for role, source in new.items()
        if any(source[key] != old.get(role, {}).get(key) for key in ("content", "time"))
    ]
    return reasons + [
        f"{source['kind']} unpaired" for role, source in old.items() if role not in new
    ]
