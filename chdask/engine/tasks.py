"""What workers run. Tasks leave their arguments unchanged, because Dask may run one twice."""

import functools
import logging
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from chdask.engine import cubes
from chdask.engine.recipe import Recipe, call, stacked
from chdask.engine.stage import Given, Scope, Stage, UndeclaredError
from chdask.engine.updates import update
from chdask.engine.work import UNFETCHED, Work, fetch
from chdask.errors import ChdaskError, InputError
from chdask.store import packs
from chdask.store.backend import SharedDisk
from chdask.store.commit import Update
from chdask.variables import Member


def _fetched(works: Sequence[Work]) -> Sequence[Work]:
    """The dates with what the driver has left for this worker to fetch."""
    if not any(work.unfetched_inputs or work.unfetched_chunks for work in works):
        return works
    disk = works[0].disk
    found = fetch(works, disk) if disk and disk.is_within_reach() else [None] * len(works)
    return [
        each if isinstance(each, Work) else Work(work.job, work.places, failure=UNFETCHED)
        for work, each in zip(works, found, strict=True)
    ]


@functools.lru_cache(maxsize=96)
def _unpacked(packed: bytes) -> Mapping[str, np.ndarray]:
    """Neighbouring dates share most of their images."""
    arrays = packs.unpacked(packed)
    for each in arrays.values():
        each.flags.writeable = False
    return arrays


def _given(work: Work, stage: Stage, members: Sequence[Member], recipe: Recipe) -> Given:
    arrays = work.arrays | {"time": np.array(work.job.time)}
    for name in stage.reads:
        rows = [work.rows.get(name, {}).get(member.name) for member in members]
        if any(row is not None for row in rows):
            arrays[name] = stacked(recipe.variables[name], rows)
    others = {member.name for member in work.job.members} - {member.name for member in members}
    inputs = {
        use.role: [
            (each, (_unpacked if use.many else packs.unpacked)(work.inputs[each.content]))
            for each in work.job.inputs.get(use.role, ())
            if each.series not in others and each.content in work.inputs
        ]
        for use in stage.inputs
    }
    return recipe.given(stage, arrays, members, inputs)


def _able(work: Work, stage: Stage, members: list[Member], recipe: Recipe) -> list[Member] | None:
    """Those of `members` that have what the stage needs, or None if it has nothing to work on.

    The plan cannot know that a member's file lacks a map. Such a member gets no results.
    """
    for name in stage.reads:
        cubes.decode_members(work, recipe, name, members)
    needed = [name for name in stage.needs if name != "time" and recipe.variables[name].by_member]
    able = [
        member
        for member in members
        if all(work.rows.get(name, {}).get(member.name) is not None for name in needed)
    ]
    for variable in stage.makes if len(able) < len(members) else ():
        work.rows.setdefault(variable.name, {}).update(dict.fromkeys(m.name for m in members))
    if not able and (needed or stage.scope is Scope.MEMBER):
        return None
    work.ran = work.ran | {stage.group}
    return able


def _run(stage: Stage, batch: Sequence[tuple[Work, list[Member]]], recipe: Recipe) -> None:
    """Run a stage and keep its results. A date that fails is marked, and costs only itself."""
    try:
        results = call(stage, [_given(work, stage, members, recipe) for work, members in batch])
    except Exception as error:
        if type(error) in (ChdaskError, UndeclaredError):
            raise  # the set-up is at fault, and every date would fail alike
        if len(batch) == 1:
            batch[0][0].failure = _explained(stage, error)
        for each in batch if len(batch) > 1 else ():
            _run(stage, [each], recipe)
        return
    for (work, members), found in zip(batch, results, strict=True):
        for variable in stage.makes:
            name, value = variable.name, found[variable.name]
            if variable.by_member:
                values = [None] * len(members) if value is None else value
                rows = zip((member.name for member in members), values, strict=True)
                work.rows.setdefault(name, {}).update(rows)
            elif value is not None:
                work.arrays[name] = value


def _explained(stage: Stage, error: Exception) -> str:
    if isinstance(error, InputError):
        return f"{stage.group}: {error}"
    if isinstance(error, MemoryError):
        return f"{stage.group}: memory ran out. Use fewer workers, and run again."
    logging.getLogger("chdask").exception("The stage %s failed", stage.name)
    return (
        f"{stage.group}: {type(error).__name__}: {error}. Check the date's inputs with `chdask "
        "inspect`, or drop it with `chdask forget`."
    )


def advance(
    recipe: Recipe,
    works: Sequence[Work],
    names: Sequence[str],
    parts: Sequence[Work] = (),
    only: Collection[Member] | None = None,
) -> list[Work]:
    """Run those of the stages `names` that are due, on `only` some members or on all.

    `parts` are what `advance_members` made of the one date in `works`.
    """
    works = [cubes.opened(work, recipe) for work in _fetched(works)]
    for part in parts:
        works[0].failure, works[0].ran = works[0].failure or part.failure, works[0].ran | part.ran
        works[0].compressed |= part.compressed
        for name, rows in part.rows.items():
            works[0].rows.setdefault(name, {}).update(rows)
    for name in names:
        due = [
            (work, [member for member in work.job.due[name] if only is None or member in only])
            for work in works
            if name in work.job.due and not work.failure
        ]
        stage = recipe.stages[name]
        due = [
            (work, able)
            for work, members in due
            if (able := _able(work, stage, members, recipe)) is not None
        ]
        for batch in filter(None, [due]) if stage.batched else ([each] for each in due):
            _run(stage, batch, recipe)
    return works


def advance_members(
    recipe: Recipe,
    works: Sequence[Work],
    names: Sequence[str],
    members: Collection[Member],
    used_later: Collection[str],
) -> Work:
    """`advance` on whole blocks of one date's members. Only what that made of them travels on.

    Their maps travel compressed, except for those that later stages use.
    """
    (work,) = advance(recipe, works, names, only=set(members))
    part = Work(work.job, work.places, ran=work.ran, failure=work.failure)
    for variable in {each for name in names for each in recipe.stages[name].makes}:
        if variable.is_cube and variable.name not in used_later:
            cubes.compress(work, recipe, variable, members)
        elif rows := work.rows.get(variable.name):
            part.rows[variable.name] = {m.name: rows[m.name] for m in members if m.name in rows}
    new = {key: each for key, each in work.compressed.items() if key not in works[0].compressed}
    contents = {key: each.content for key, each in new.items() if each}
    leave_as_drafts([contents], work.disk)
    part.compressed = {k: each and each._replace(content=contents[k]) for k, each in new.items()}
    return part


def finish(
    recipe: Recipe, works: Sequence[Work], names: Sequence[str], parts: Sequence[Work] = ()
) -> list[Update | str]:
    """`advance`, then compress what changed. A date that failed gives the reason instead."""
    works = advance(recipe, works, names, parts)
    results = [work.failure or update(recipe, work) for work in works]
    leave_as_drafts([each.cubes for each in results if isinstance(each, Update)], works[0].disk)
    return results


def leave_as_drafts(chunks: Sequence[dict[str, Any]], disk: SharedDisk | None) -> None:
    """Put chunks on the store's disk if it is within reach, so that only their names travel."""
    if disk and disk.is_within_reach():
        new = [(each, key) for each in chunks for key in each if isinstance(each[key], bytes)]
        drafts = disk.draft([each[key] for each, key in new])
        for (each, key), draft in zip(new, drafts, strict=True):
            each[key] = draft
