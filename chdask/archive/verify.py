"""Finding chunks that are missing or damaged."""

import json
from collections.abc import Iterable

from chdask.archive import layout
from chdask.archive.layout import BLOCK, DATES_PER_CHUNK, LEDGER
from chdask.archive.records import Record
from chdask.archive.store import Store
from chdask.variables import VARIABLES

REPAIR_NOTE = f"{LEDGER}/repair"
"""While this file exists, a run checks every chunk and repairs what it finds."""
_BY_DATE = [variable for variable in VARIABLES.values() if variable.dims[0] == "time"]


class Inspector:
    """Checks dates against their provenance. A chunk that many dates share is read once."""

    def __init__(self, store: Store, cubes: bool) -> None:
        self.store = store
        self.variables = [variable for variable in _BY_DATE if cubes or not variable.is_cube]
        self._shared: dict[tuple[str, int, int], bool] = {}
        self._seen: dict[tuple[object, ...], set[str]] = {}
        self._cubes = cubes

    def damaged(self, slot: int, record: Record) -> set[str]:
        """The variables of one date that cannot be read."""
        alike = (slot // DATES_PER_CHUNK, *record.members, *record.stages)
        if self._cubes or alike not in self._seen:
            self._seen[alike] = {
                variable.name
                for variable in self.variables
                if not all(
                    self._intact(variable.name, slot, block)
                    for block in self.store.blocks_of(variable, record)
                )
            }
            lost = not record.sources and self.store.value("finished", slot)
            self._seen[alike] |= {"provenance"} if lost else set()
        return self._seen[alike]

    def _intact(self, name: str, slot: int, block: int) -> bool:
        variable = VARIABLES[name]
        if variable.is_cube:
            return self.store.chunk(variable, slot, block) is not None
        key = (name, slot // DATES_PER_CHUNK, block)
        if key not in self._shared:
            self._shared[key] = self.store.chunk(variable, *key[1:]) is not None
        return self._shared[key]


def damaged_layout(store: Store) -> list[str]:
    """The metadata and coordinate files that cannot be read."""
    broken = []
    for name in ("zarr.json", *(f"{variable}/zarr.json" for variable in VARIABLES)):
        try:
            json.loads((store.root / name).read_bytes())
        except (FileNotFoundError, ValueError):
            broken.append(name)
    for variable in VARIABLES.values():
        if variable.dims[0] != "time":
            members = range(-(-len(store.places) // BLOCK))
            blocks: Iterable[int] = members if variable.dims == ("model",) else [0]
            missing = [block for block in blocks if store.chunk(variable, 0, block) is None]
            broken += [layout.chunk_name(variable, 0, block) for block in missing]
    return broken
