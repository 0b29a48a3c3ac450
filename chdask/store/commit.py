"""Everything that changes a store's arrays. The caller holds the lock.

There is one protocol for every back end: hide the dates, write, publish. Each step is durable
before the next begins, and each object is replaced atomically. Wherever that is cut short, a date
that is shown is whole, and one that is hidden is computed again from the inputs, which no commit
touches.
"""

import dataclasses
import itertools
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from chdask.store import chunks, layout
from chdask.store.backend import Draft, Objects
from chdask.store.layout import BLOCK, DATES_PER_CHUNK
from chdask.store.reading import Store
from chdask.variables import MEMBER_COORDINATES, Variable

STATE = ("finished", "fingerprint", "stale")
"""The variables that hide and publish a date."""
Rows = Mapping[str, Mapping[int, Any]]
"""New values of small variables, by name and slot. Those by member are dicts by place."""


@dataclass
class Update:
    """What changes for one date, ready to be written."""

    slot: int
    fingerprint: str = ""
    """Empty for a date that is withdrawn."""
    cubes: dict[str, bytes | Draft | None] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    """Small variables; None makes one blank."""
    changes_results: bool = True
    ran: frozenset[str] = frozenset()
    """The groups of stages that computed it."""


def row_checksum(values: Any) -> str:
    """A checksum of one date of a small variable, at its members' places if it has any."""
    return f"{zlib.crc32(np.ascontiguousarray(values).tobytes()):08x}"


def _put_rows(table: np.ndarray, rows: Mapping[int, Any], fill: Any) -> None:
    table[list(rows)] = fill
    rows = {row: value for row, value in rows.items() if value is not None}
    if table.ndim == 1:
        for row, value in rows.items():
            table[row] = value
    elif rows:
        places = list(itertools.chain.from_iterable(rows.values()))
        values = list(itertools.chain.from_iterable(map(dict.values, rows.values())))
        table[np.repeat(list(rows), list(map(len, rows.values()))), places] = values


def _tables(store: Store, rows: Rows) -> dict[str, bytes | None]:
    """The chunks of small variables with `rows` put in."""
    wanted = {(name, slot // DATES_PER_CHUNK) for name in rows for slot in rows[name]}
    tables = store.fetch_tables(wanted)
    for name, by_slot in rows.items():
        fill = store.variables[name].fill
        for when in {slot // DATES_PER_CHUNK for slot in by_slot}:
            first = when * DATES_PER_CHUNK
            in_chunk = {s - first: v for s, v in by_slot.items() if s // DATES_PER_CHUNK == when}
            _put_rows(tables[name, when], in_chunk, fill)
    objects: dict[str, bytes | None] = {}
    for (name, when), table in sorted(tables.items()):
        variable = store.variables[name]
        for block in store.blocks(variable):
            chunk = table[:, block * BLOCK : (block + 1) * BLOCK] if table.ndim > 1 else table
            objects[layout.chunk_name(variable, when, block)] = chunks.encode(variable, chunk)
    return objects


def _write(store: Store, *steps: Objects) -> None:
    """In a thread of its own, so that Ctrl-C waits for the last step."""
    try:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(store.backend.write, *filter(None, steps)).result()
    except BaseException:
        store.drop_tables()  # they hold rows that may not have been written
        raise


def commit(store: Store, updates: Sequence[Update]) -> None:
    """Hide the dates, replace their data, and publish them."""
    if not updates:
        return
    hidden: Rows = {
        "finished": {each.slot: 0 for each in updates if each.changes_results},
        "fingerprint": {each.slot: "" for each in updates},
    }
    rows: dict[str, dict[int, Any]] = {}
    for update in updates:
        for name, value in update.values.items():
            rows.setdefault(name, {})[update.slot] = value
    cubes = {key: content for each in updates for key, content in each.cubes.items()}
    published: Rows = {
        "finished": {each.slot: bool(each.fingerprint) for each in updates},
        "fingerprint": {each.slot: each.fingerprint for each in updates},
        "stale": {each.slot: 0 for each in updates},
    }
    _write(store, _tables(store, hidden), cubes | _tables(store, rows), _tables(store, published))


def set_state(store: Store, rows: Rows) -> None:
    """Change variables of `STATE`, in the order given."""
    _write(store, *(_tables(store, {name: by_slot}) for name, by_slot in rows.items()))


def distrust(store: Store, slots: Collection[int]) -> None:
    """Have the next run compute these dates from their inputs. Until then they show as stale."""
    set_state(store, {"fingerprint": dict.fromkeys(slots, ""), "stale": dict.fromkeys(slots, 1)})


def save_manifest(store: Store) -> None:
    """Write the manifest. If its slots, members or variables are new, use `lay_out`."""
    _write(store, *store.manifest.objects())


def coordinates(store: Store) -> dict[str, bytes]:
    """The chunks of the coordinates that do not run along `time`."""
    variables, members = store.variables, store.manifest.members
    objects = {
        layout.chunk_name(variables[name]): chunks.encode(variables[name], axis)
        for name, axis in layout.axes(store.manifest.rows).items()
    }
    for column, name in enumerate(MEMBER_COORDINATES):
        for block in store.blocks(variables[name]):
            values = [member[column] for member in members[block * BLOCK : (block + 1) * BLOCK]]
            chunk = variables[name].blank((BLOCK,))
            chunk[: len(values)] = [v or np.nan for v in values] if column == 3 else values
            key = layout.chunk_name(variables[name], 0, block)
            objects[key] = chunks.encode(variables[name], chunk)
    return objects


def add_variables(store: Store, variables: Iterable[Variable]) -> None:
    """Put variables in the manifest. `lay_out` then gives them arrays."""
    store.manifest.variables |= {each.name: list(dataclasses.astuple(each)) for each in variables}
    store.reindex()


def lay_out(store: Store, times: Mapping[int, int]) -> None:
    """Save the manifest, and give the arrays its shape, with `times` for slots that need theirs.

    The consolidated metadata goes last, so a reader sees the old store or the new one.
    """
    store.reindex()
    (root,) = store.backend.get([layout.ROOT])
    metadata = layout.metadata(list(store.variables.values()), store.lengths, root)
    unborn = {name: dict.fromkeys(times) for name in STATE}
    _write(
        store,
        _tables(store, unborn),
        _tables(store, {"time": times}) | coordinates(store),
        *store.manifest.objects(),
        {key: content for key, content in metadata.items() if key != layout.ROOT},
        {layout.ROOT: metadata[layout.ROOT]},
    )
