"""What workers run. Tasks leave their arguments unchanged, because Dask may run one twice."""

import functools
import json
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from chdask.engine import plan
from chdask.engine.recipe import Recipe, call, stacked
from chdask.engine.stage import Given, Scope, Stage, UndeclaredError
from chdask.engine.work import UNFETCHED, Work, fetch, rewritten
from chdask.errors import ChdaskError, InputError
from chdask.store import chunks, layout, packs
from chdask.store.backend import SharedDisk
from chdask.store.commit import Update, row_checksum
from chdask.variables import Member
from chdask.version import __version__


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


def _opened(work: Work, recipe: Recipe) -> Work:
    """A copy of `work` that may be changed, with its stored cubes decoded."""
    work = replace(work, arrays=dict(work.arrays), rows={k: dict(v) for k, v in work.rows.items()})
    for name, blocks in work.chunks.items():
        variable, rows = recipe.variables[name], recipe.settings.rows
        if not layout.has_blocks(variable):
            work.arrays[name] = chunks.decode(variable, blocks[0], rows)[0]
            continue
        planes = chunks.from_blocks(variable, blocks, rows)
        if variable.by_member:
            members = zip(work.job.members, work.places, strict=True)
            work.rows[name] = {m.name: planes[place] for m, place in members if place in planes}
        else:
            work.arrays[name] = np.array(list(planes.values()))
    work.chunks = {}
    return work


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
    works = [_opened(work, recipe) for work in _fetched(works)]
    for part in parts:
        works[0].failure, works[0].ran = works[0].failure or part.failure, works[0].ran | part.ran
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
    recipe: Recipe, works: Sequence[Work], names: Sequence[str], members: Collection[Member]
) -> Work:
    """`advance` on some members of one date. Only what that made of them travels on."""
    (work,) = advance(recipe, works, names, only=members)
    made = {variable for name in names for variable in recipe.stages[name].made} & set(work.rows)
    rows = {
        name: {m.name: work.rows[name][m.name] for m in members if m.name in work.rows[name]}
        for name in made
    }
    return Work(work.job, work.places, rows=rows, ran=work.ran, failure=work.failure)


def finish(
    recipe: Recipe, works: Sequence[Work], names: Sequence[str], parts: Sequence[Work] = ()
) -> list[Update | str]:
    """`advance`, then compress what changed. A date that failed gives the reason instead."""
    works = advance(recipe, works, names, parts)
    results = [work.failure or update(recipe, work) for work in works]
    if (disk := works[0].disk) and disk.is_within_reach():
        leave_as_drafts([each for each in results if isinstance(each, Update)], disk)
    return results


def leave_as_drafts(updates: Sequence[Update], disk: SharedDisk) -> None:
    """Put the chunks on the store's disk, so that only their names travel to the driver."""
    new = [
        (each, key, content)
        for each in updates
        for key, content in each.cubes.items()
        if isinstance(content, bytes)
    ]
    drafts = disk.draft([content for _, _, content in new])
    for (each, key, _), draft in zip(new, drafts, strict=True):
        each.cubes[key] = draft


def update(recipe: Recipe, work: Work) -> Update:
    """What is to be written for a date whose due stages have run."""
    job, known = work.job, {stage.name for stage in recipe.graph}
    done = Update(job.slot, job.fingerprint, changes_results=bool(job.reason), ran=work.ran)
    stages = {
        name: _described(recipe, recipe.stages[name], fingerprint)
        if name in job.due
        else work.provenance["stages"][name]
        for name, fingerprint in job.stages.items()
    }
    if job.reason:
        _add_results(done, recipe, work)
    else:  # the results of a user's own stages outlive runs without them, until the date changes
        stages |= {n: each for n, each in work.provenance["stages"].items() if n not in known}
    provenance = {
        "sources": plan.sources(job.inputs),
        "members": [member.name for member in job.members],
        "member_fingerprints": {member.name: each for member, each in job.members.items()},
        "stages": stages,
    }
    done.values["provenance"] = json.dumps(provenance)
    return done


def _described(recipe: Recipe, stage: Stage, fingerprint: str) -> dict[str, Any]:
    quoted = {
        name: {key: recipe.parts[name].about()[key] for key in stage.quotes}
        for name in (stage.weights if stage.quotes else ())
    }
    used = recipe.ingredients(stage)
    return {"fingerprint": fingerprint, "version": __version__, "used": used} | quoted


def _add_results(done: Update, recipe: Recipe, work: Work) -> None:
    """Put in the variables that changed, blanks for those no longer made, and checksums."""
    job, rows = work.job, recipe.settings.rows
    written = rewritten(job, recipe, work.provenance.get("members", []))
    stays = {name for stage in job.stages for name in recipe.stages[stage].made} - set(written)
    cubes = {
        key: each
        for key, each in work.checksums.get("chunks", {}).items()
        if key.partition("/")[0] in stays
    }
    small = {name: each for name, each in work.checksums.get("rows", {}).items() if name in stays}
    done.cubes = dict.fromkeys(work.checksums.get("chunks", {}).keys() - cubes.keys())
    done.values = dict.fromkeys(work.checksums.get("rows", {}).keys() - small.keys())
    for name in dict.fromkeys(written):
        variable = recipe.variables[name]
        if variable.by_member:
            values = [work.rows.get(name, {}).get(member.name) for member in job.members]
            planes = {p: row for p, row in zip(work.places, values, strict=True) if row is not None}
            if planes and not variable.is_cube:
                # The driver unpickles plain numbers much sooner than arrays.
                done.values[name] = {p: v if v.ndim else v.item() for p, v in planes.items()}
                small[name] = row_checksum(stacked(variable, values))
        elif name not in work.arrays:
            continue
        elif not variable.is_cube:
            done.values[name], small[name] = work.arrays[name], row_checksum(work.arrays[name])
        else:
            planes = dict(enumerate(work.arrays[name]))
        if variable.is_cube:
            blocks: Mapping[int, bytes] = (
                chunks.in_blocks(variable, planes, rows)
                if layout.has_blocks(variable)
                else {0: chunks.encode(variable, work.arrays[name])}
            )
            for block, content in blocks.items():
                key = layout.chunk_name(variable, job.slot, block)
                done.cubes[key], cubes[key] = content, chunks.checksum(content)
    done.values["time"] = job.time
    done.values["checksums"] = json.dumps({"places": work.places, "chunks": cubes, "rows": small})
