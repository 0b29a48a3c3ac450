"""Everything that changes a store's arrays. The caller holds the lock."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from chdask import times
from chdask.archive import chunks, journal, layout
from chdask.archive.layout import BLOCK, DATES_PER_CHUNK
from chdask.archive.records import Record
from chdask.archive.store import STATE, State, Store
from chdask.variables import VARIABLES

Files = Iterator[tuple[str, bytes]]
_MEMBER_COORDINATES = ("model", "family", "realisation", "source_surface")


@dataclass
class Result:
    """What changed for one date, ready to be written."""

    slot: int
    record: Record
    cubes: dict[str, dict[int, bytes]] = field(default_factory=dict)
    values: dict[str, np.ndarray] = field(default_factory=dict)
    """Small variables; those by member are in the order of `record.members`."""
    finished: bool = True


def _tables(store: Store, changed: Iterable[tuple[str, int]]) -> Files:
    for name, when in sorted(changed):
        variable, table = VARIABLES[name], store.row(name, when * DATES_PER_CHUNK)[0]
        blocks = np.split(table, table.shape[1] // BLOCK, axis=1) if table.ndim > 1 else [table]
        for block, chunk in enumerate(blocks):
            yield layout.chunk_name(variable, when, block), chunks.encode(variable, chunk)


def _put(
    store: Store, name: str, slot: int, value: Any, places: Sequence[int] = ()
) -> tuple[str, int]:
    table, row = store.row(name, slot)
    if table.ndim > 1:
        table[row] = VARIABLES[name].fill
        table[row, list(places)] = value
    else:
        table[row] = value
    return name, slot // DATES_PER_CHUNK


def _coordinates(state: State, rows: int) -> Files:
    for name, axis in layout.axes(rows).items():
        yield layout.chunk_name(VARIABLES[name]), chunks.encode(VARIABLES[name], axis)
    for column, name in enumerate(_MEMBER_COORDINATES):
        variable = VARIABLES[name]
        for block, start in enumerate(range(0, len(state.members), BLOCK)):
            values = [member[column] for member in state.members[start : start + BLOCK]]
            if name == "source_surface":
                values = [height or np.nan for height in values]
            chunk = variable.blank((BLOCK,))
            chunk[: len(values)] = values
            yield layout.chunk_name(variable, 0, block), chunks.encode(variable, chunk)


def lay_out(store: Store, state: State, slot_times: Mapping[int, int]) -> Store:
    """Grow the store to `state`, and set the times of slots. Give the store as it then is.

    The consolidated metadata goes last, so a reader sees the old store or the new one.
    """
    rows, changed = round(180 / state.settings["resolution"]), set()
    if slot_times:
        seconds = np.array(list(slot_times.values()))
        rotation, lat, lon = times.earth_view(seconds.astype("M8[s]"))
        columns = {"time": seconds, "carrington_rotation": rotation}
        for name, column in (columns | {"central_latitude": lat, "central_longitude": lon}).items():
            changed |= {_put(store, name, *pair) for pair in zip(slot_times, column, strict=True)}
    files = itertools.chain(
        [(STATE, state.to_json())],
        _tables(store, changed),
        _coordinates(state, rows),
        layout.metadata(rows, state.dates, len(state.members), state.realisations).items(),
    )
    journal.commit(store.root, files)
    return Store(store.root)


def remember(store: Store, state: State) -> None:
    """Change the store's settings or inputs."""
    if state != store.state:
        journal.commit(store.root, [(STATE, state.to_json())])
        store.state = state


def write(store: Store, results: Sequence[Result]) -> None:
    """Commit dates: hide them from readers, replace their data, and show them again."""
    if not results:
        return
    flags = {_put(store, "finished", result.slot, 0) for result in results}
    files, changed = list(_tables(store, flags)), set()
    for result in results:
        places = [store.places[name] for name in result.record.members]
        for name, blocks in result.cubes.items():
            for block, content in blocks.items():
                files.append((layout.chunk_name(VARIABLES[name], result.slot, block), content))
        values = result.values | {"provenance": result.record.to_json()}
        changed |= {_put(store, name, result.slot, v, places) for name, v in values.items()}
        _put(store, "finished", result.slot, result.finished)
    journal.commit(store.root, [*files, *_tables(store, changed), *_tables(store, flags)])
    store.forget()
