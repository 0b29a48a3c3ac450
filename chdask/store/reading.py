"""A store's manifest and raw chunks, as the engine reads them."""

import contextlib
import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from chdask.errors import ChdaskError, UsageError
from chdask.store import chunks, layout
from chdask.store.backend import LEDGER, Backend
from chdask.store.layout import BLOCK, DATES_PER_CHUNK
from chdask.store.manifest import Manifest
from chdask.variables import LAYOUT, Variable
from chdask.version import __version__

_OWN_NAMES = {"manifest", "manifest.copy", "state.json", "chdask.lock", "lease.json"}
_CACHED_TABLES = 160


def is_store(backend: Backend) -> bool:
    """Whether there is a store, even a half-made one. Refuse a place that holds anything else."""
    names, ledger = set(backend.names()), set(backend.names(LEDGER))
    if not names:
        return False
    if not (ledger & _OWN_NAMES or (names == {LEDGER} and not ledger)):
        raise UsageError(
            f"{backend.name} is not a chdask store, and was left as it is. Give the path of a "
            "store or, to make one, of a new or empty folder."
        )
    if (found := format_of(backend)) > layout.FORMAT:
        raise ChdaskError(
            f"{backend.name} has store format {found}, and chdask {__version__} reads up to format "
            f"{layout.FORMAT}. Upgrade chdask."
        )
    return True


def format_of(backend: Backend) -> int:
    """The format that the Zarr metadata states; 0 if there is none to read."""
    with contextlib.suppress(KeyError, TypeError, ValueError):
        attributes = json.loads(backend.get([layout.ROOT])[0] or b"")["attributes"]
        return int(attributes[layout.FORMAT_ATTRIBUTE])
    return 0


def require_store(backend: Backend) -> None:
    """Refuse a place at which there is no store."""
    if not is_store(backend):
        raise UsageError(
            f"There is no store at {backend.name}. Make one with `chdask run --store "
            f"{backend.name}`."
        )


class Store:
    """A manifest, with the arrays that it describes."""

    def __init__(self, backend: Backend, manifest: Manifest) -> None:
        self.backend, self.manifest = backend, manifest
        self._tables: dict[tuple[str, int], np.ndarray] = {}
        self.reindex()

    def reindex(self) -> None:
        """Take in the manifest's new members and variables."""
        self.places = {member.name: n for n, member in enumerate(self.manifest.members)}
        made = [Variable.from_row(row) for row in self.manifest.variables.values()]
        self.variables = {variable.name: variable for variable in (*LAYOUT, *made)}
        self._tables.clear()

    @property
    def lengths(self) -> dict[str, int]:
        """The length of each dimension."""
        manifest = self.manifest
        return layout.sizes(
            manifest.rows, len(manifest.slots), len(manifest.members), manifest.realisations
        )

    def blocks(self, variable: Variable) -> range:
        """Every block that `variable` could have."""
        growing = [self.lengths[dim] for dim in variable.dims if dim in layout.GROWING]
        return range(-(-growing[0] // BLOCK) if growing else 1)

    def chunks(self, keys: Sequence[str]) -> list[bytes | None]:
        """Each chunk, or None if it is missing or damaged."""
        return chunks.intact(self.backend, keys)

    def fetch_tables(self, wanted: Iterable[tuple[str, int]]) -> dict[tuple[str, int], np.ndarray]:
        """Small variables, by name and index along `time`. What is missing or damaged is blank."""
        wanted, rows = list(wanted), self.manifest.rows
        tables = {each: self._tables[each] for each in wanted if each in self._tables}
        due = [(self.variables[name], when) for name, when in wanted if (name, when) not in tables]
        keys = [layout.chunk_name(v, when, block) for v, when in due for block in self.blocks(v)]
        found = iter(self.chunks(keys))
        for variable, when in due:
            shape = layout.chunk_shape(variable, rows)
            parts = [
                chunks.decode(variable, content, rows) if content else variable.blank(shape)
                for content in (next(found) for _ in self.blocks(variable))
            ]
            tables[variable.name, when] = np.hstack(parts or [variable.blank((shape[0], 0))])
        if len(self._tables) > _CACHED_TABLES:  # so that memory does not grow with the archive
            self._tables.clear()
        self._tables |= tables
        return tables

    def drop_tables(self) -> None:
        """Read the small variables afresh from now on."""
        self._tables.clear()

    def value(self, name: str, slot: int) -> Any:
        """One date of a small variable."""
        when, row = divmod(slot, DATES_PER_CHUNK)
        if name in ("provenance", "checksums") and (name, when) not in self._tables:
            self._tables = {key: each for key, each in self._tables.items() if key[0] != name}
        return self.fetch_tables([(name, when)])[name, when][row]

    def column(self, name: str) -> np.ndarray:
        """Every slot of a small variable."""
        count = len(self.manifest.slots)
        wanted = [(name, when) for when in range(max(1, -(-count // DATES_PER_CHUNK)))]
        tables = self.fetch_tables(wanted)
        return np.concatenate([tables[each] for each in wanted])[:count]

    def document(self, name: str, slot: int) -> dict[str, Any]:
        """One date's `provenance` or `checksums`; empty if it has none."""
        return json.loads(self.value(name, slot) or "{}")
