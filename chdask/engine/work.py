"""A date on its way through the workers, and how the driver packs one for the journey."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from chdask.engine.plan import Job
from chdask.engine.recipe import Recipe
from chdask.engine.stage import Scope
from chdask.store import layout, packs
from chdask.store.manifest import Input
from chdask.store.reading import Store


@dataclass
class Work:
    """Workers never touch the store: what they need of it travels here, still compressed."""

    job: Job
    places: list[int]
    """Where the job's members lie along the store's `model`."""
    provenance: dict[str, Any] = field(default_factory=dict)
    checksums: dict[str, Any] = field(default_factory=dict)
    """The slot's present ones, less anything that is not to be kept."""
    inputs: dict[str, bytes] = field(default_factory=dict)
    """Packed arrays by the input's `content`."""
    chunks: dict[str, dict[int, bytes]] = field(default_factory=dict)
    """Stored cubes by block, until they are decoded into the next two."""
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    rows: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The variables that have a `model` axis, by member; None where one has no value."""
    ran: frozenset[str] = frozenset()
    """The groups of stages that have had something to compute."""
    failure: str | None = None


class LostError(Exception):
    """The store no longer has something that a job needs: some `inputs`, or else a result."""

    def __init__(self, inputs: list[Input]) -> None:
        self.inputs = inputs


def rewritten(job: Job, recipe: Recipe, old_members: list[str]) -> list[str]:
    """The variables that a job writes. Members share chunks, so one that goes rewrites them all."""
    same = {member.name for member in job.members} >= set(old_members)
    return [
        variable.name
        for name in job.stages
        for variable in recipe.stages[name].makes
        if name in job.due or (variable.by_member and not same)
    ]


def _kept(job: Job, recipe: Recipe, old_members: list[str]) -> set[str]:
    """The stored variables that a job reads, or writes only some members of."""
    wanted = {name for stage in job.due for name in recipe.stages[stage].reads}
    for name in rewritten(job, recipe, old_members):
        wanted.add(name)
    for name, members in job.due.items():
        stage = recipe.stages[name]
        if stage.scope is Scope.DATE or len(members) == len(job.members):
            wanted -= set(stage.made)
    return wanted & {name for stage in job.stages for name in recipe.stages[stage].made}


def _inputs_read(job: Job, recipe: Recipe) -> list[Input]:
    wanted: dict[str, Input] = {}
    for name, members in job.due.items():
        others = {m.name for m in job.members} - {m.name for m in members}
        for use in recipe.stages[name].inputs:
            wanted |= {e.content: e for e in job.inputs.get(use.role, ()) if e.series not in others}
    return list(wanted.values())


def gather(store: Store, job: Job, recipe: Recipe, at_hand: Mapping[str, bytes]) -> Work:
    """Collect from the store what `job` needs, or raise `LostError`.

    `at_hand` are the inputs of the date before, so that what both read is fetched and sent once.
    """
    work = Work(job, [store.places[member.name] for member in job.members])
    wanted = _inputs_read(job, recipe)
    inputs = [each for each in wanted if each.content not in at_hand]
    contents = packs.fetch(store.backend, inputs)
    if None in contents:
        raise LostError([each for each, found in zip(inputs, contents, strict=True) if not found])
    work.inputs = {
        each.content: found for each, found in zip(inputs, contents, strict=True) if found
    }
    work.inputs |= {
        each.content: at_hand[each.content] for each in wanted if each.content in at_hand
    }
    if job.from_scratch:
        return work
    work.provenance = store.document("provenance", job.slot)
    work.checksums = store.document("checksums", job.slot)
    old_members = work.provenance["members"]
    places = {m.name: store.places[m.name] for m in job.members if m.name in old_members}
    keys = {}
    for name in _kept(job, recipe, old_members):
        variable = store.variables[name]
        if variable.is_cube:
            for block in store.blocks(variable):
                key = layout.chunk_name(variable, job.slot, block)
                if key in work.checksums["chunks"]:
                    keys[key] = name, block
        elif name in work.checksums["rows"]:
            value = store.value(name, job.slot)
            if variable.by_member:
                work.rows[name] = {member: value[place] for member, place in places.items()}
            else:
                work.arrays[name] = value
    for (name, block), content in zip(keys.values(), store.chunks(list(keys)), strict=True):
        if content is None:
            raise LostError([])
        work.chunks.setdefault(name, {})[block] = content
    return work
