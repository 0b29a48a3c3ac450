"""A date on its way through the workers, and how the driver packs one for the journey."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from chdask.engine.plan import Job
from chdask.engine.recipe import Recipe
from chdask.engine.stage import Scope
from chdask.store import chunks, layout, packs
from chdask.store.backend import Draft, Readable, SharedDisk
from chdask.store.manifest import Input
from chdask.store.reading import Store

UNFETCHED = "a worker could not fetch its inputs"
"""The `failure` of a date that the driver is to fetch for, and send again."""


class Chunk(NamedTuple):
    """A new chunk of a cube."""

    content: bytes | Draft
    checksum: str


@dataclass
class Work:
    """A job, with what it needs of the store. `fetch` brings that in, still compressed."""

    job: Job
    places: list[int]
    """Where the job's members lie along the store's `model`."""
    provenance: dict[str, Any] = field(default_factory=dict)
    checksums: dict[str, Any] = field(default_factory=dict)
    """The slot's present ones, less anything that is not to be kept."""
    disk: SharedDisk | None = None
    """Where a worker may fetch from, and leave its chunks."""
    unfetched_inputs: list[Input] = field(default_factory=list)
    unfetched_chunks: dict[str, tuple[str, int]] = field(default_factory=dict)
    """The variable and the block of each, by key."""
    inputs: dict[str, bytes] = field(default_factory=dict)
    """Packed arrays by the input's `content`."""
    chunks: dict[str, dict[int, bytes]] = field(default_factory=dict)
    """Stored cubes by block, until they are decoded into the next two."""
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    rows: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The variables that have a `model` axis, by member; None where one has no value."""
    compressed: dict[str, Chunk | None] = field(default_factory=dict)
    """The new chunks that are ready, by key; None for a block in which no member has a value."""
    ran: frozenset[str] = frozenset()
    """The groups of stages that have had something to compute."""
    failure: str | None = None


class Lost(NamedTuple):
    """The store no longer has something that a job needs: some `inputs`, or else a result."""

    inputs: list[Input]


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


def gather(store: Store, job: Job, recipe: Recipe) -> Work:
    """Take the small values that `job` needs from the store, and name the rest."""
    work = Work(job, [store.places[member.name] for member in job.members])
    work.disk, work.unfetched_inputs = store.backend.shared(), _inputs_read(job, recipe)
    if job.from_scratch:
        return work
    work.provenance = store.document("provenance", job.slot)
    work.checksums = store.document("checksums", job.slot)
    old_members = work.provenance["members"]
    places = {m.name: store.places[m.name] for m in job.members if m.name in old_members}
    for name in _kept(job, recipe, old_members):
        variable = store.variables[name]
        if variable.is_cube:
            for block in store.blocks(variable):
                key = layout.chunk_name(variable, job.slot, block)
                if key in work.checksums["chunks"]:
                    work.unfetched_chunks[key] = name, block
        elif name in work.checksums["rows"]:
            value = store.value(name, job.slot)
            if variable.by_member:
                work.rows[name] = {member: value[place] for member, place in places.items()}
            else:
                work.arrays[name] = value
    return work


def fetch(works: Sequence[Work], source: Readable) -> list[Work | Lost]:
    """Each of `works` with its inputs and chunks. An input that they share is fetched once."""
    inputs = {each.content: each for work in works for each in work.unfetched_inputs}
    keys = [key for work in works for key in work.unfetched_chunks]
    found = dict(zip(inputs, packs.fetch(source, list(inputs.values())), strict=True))
    found |= zip(keys, chunks.intact(source, keys), strict=True)
    contents = {name: content for name, content in found.items() if content}
    return [_supplied(work, contents) for work in works]


def _supplied(work: Work, contents: Mapping[str, bytes]) -> Work | Lost:
    if lost := [each for each in work.unfetched_inputs if each.content not in contents]:
        return Lost(lost)
    inputs = {each.content: contents[each.content] for each in work.unfetched_inputs}
    cubes: dict[str, dict[int, bytes]] = {}
    for key, (name, block) in work.unfetched_chunks.items():
        if key not in contents or chunks.checksum(contents[key]) != work.checksums["chunks"][key]:
            return Lost([])
        cubes.setdefault(name, {})[block] = contents[key]
    return replace(work, inputs=inputs, chunks=cubes, unfetched_inputs=[], unfetched_chunks={})
