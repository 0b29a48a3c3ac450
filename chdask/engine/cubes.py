"""A date's cubes on a worker: out of their chunks, and into new ones.

Members are handled a block at a time, so that no worker need hold the maps of a whole ensemble.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from chdask.engine.recipe import Recipe
from chdask.engine.work import Chunk, Work
from chdask.store import chunks, layout
from chdask.variables import Member, Variable


def blocks(work: Work, members: Collection[Member]) -> dict[int, dict[int, Member]]:
    """The blocks that hold `members`, each with all of the date's members there by their place."""
    found: dict[int, dict[int, Member]] = defaultdict(dict)
    for member, place in zip(work.job.members, work.places, strict=True):
        found[place // layout.BLOCK][place] = member
    wanted = set(members)
    return {n: found[n] for n in sorted(found) if not wanted.isdisjoint(found[n].values())}


def opened(work: Work, recipe: Recipe) -> Work:
    """A copy of `work` that may be changed, with its stored cubes decoded but for the members'."""
    stored, rows = work.chunks, recipe.settings.rows
    work = replace(
        work,
        arrays=dict(work.arrays),
        rows={name: dict(each) for name, each in work.rows.items()},
        chunks={n: dict(each) for n, each in stored.items() if recipe.variables[n].by_member},
        compressed=dict(work.compressed),
    )
    for name in stored.keys() - work.chunks.keys():
        variable = recipe.variables[name]
        if layout.has_blocks(variable):
            planes = chunks.from_blocks(variable, stored[name], rows)
            work.arrays[name] = np.array(list(planes.values()))
        else:
            work.arrays[name] = chunks.decode(variable, stored[name][0], rows)[0]
    return work


def decode_members(work: Work, recipe: Recipe, name: str, members: Collection[Member]) -> None:
    """Put the stored maps of some members in `work.rows`, unless newer ones are there."""
    if work.chunks.get(name):
        for block, by_place in blocks(work, members).items():
            _decode_block(work, recipe, name, block, by_place)


def _decode_block(
    work: Work, recipe: Recipe, name: str, block: int, by_place: Mapping[int, Member]
) -> None:
    if content := work.chunks.get(name, {}).pop(block, None):
        variable, rows = recipe.variables[name], work.rows.setdefault(name, {})
        planes = chunks.from_blocks(variable, {block: content}, recipe.settings.rows)
        for place in by_place.keys() & planes.keys():
            rows.setdefault(by_place[place].name, planes[place])


def compress(work: Work, recipe: Recipe, variable: Variable, members: Collection[Member]) -> None:
    """Put a cube in `work.compressed`: whole, or the blocks of `members` that are not yet there."""
    name, rows = variable.name, recipe.settings.rows

    def put(block: int, content: bytes | None) -> None:
        key = layout.chunk_name(variable, work.job.slot, block)
        work.compressed[key] = Chunk(content, chunks.checksum(content)) if content else None

    if variable.by_member:
        for block, by_place in blocks(work, members).items():
            if layout.chunk_name(variable, work.job.slot, block) not in work.compressed:
                _decode_block(work, recipe, name, block, by_place)
                maps = work.rows.get(name, {})
                taken = {place: maps.pop(each.name, None) for place, each in by_place.items()}
                planes = {place: each for place, each in taken.items() if each is not None}
                put(block, chunks.in_blocks(variable, planes, rows).get(block))
    elif name in work.arrays and layout.has_blocks(variable):
        planes = dict(enumerate(work.arrays[name]))
        for block, content in chunks.in_blocks(variable, planes, rows).items():
            put(block, content)
    elif name in work.arrays:
        put(0, chunks.encode(variable, work.arrays[name]))
