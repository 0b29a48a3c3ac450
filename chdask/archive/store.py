"""Reading a store's state and raw chunks, and holding its lock."""

import contextlib
import json
import os
import socket
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from chdask.archive import chunks, layout
from chdask.archive.layout import BLOCK, DATES_PER_CHUNK, LEDGER
from chdask.archive.records import Record
from chdask.errors import ChdaskError, StoreBusyError, UsageError
from chdask.variables import VARIABLES, Variable
from chdask.version import __version__

STATE = f"{LEDGER}/state.json"
_LOCK = f"{LEDGER}/chdask.lock"
_HOLDER = f"{LEDGER}/chdask.holder"


@dataclass
class State:
    """What a store remembers besides its arrays."""

    settings: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, str | None] = field(default_factory=dict)
    """Each path that a run was given, with its declared kind."""
    dates: int = 0
    members: list[Any] = field(default_factory=list)
    """`Input.member` of each place along `model`."""
    realisations: int = 0

    def to_json(self) -> bytes:
        """The content of the state file."""
        return json.dumps(asdict(self), indent=1).encode()


def check_folder(root: Path) -> bool:
    """Whether `root` is a store, even a half-made one. Refuse it unless it is that, or is empty."""
    if not root.exists():
        return False
    names = {path.name for path in root.iterdir()} - {"lost+found"} if root.is_dir() else {""}
    if not names:
        return False
    unborn = names == {LEDGER} and (root / LEDGER).is_dir() and not any((root / LEDGER).iterdir())
    if not (unborn or any((root / name).exists() for name in (STATE, _LOCK, _HOLDER))):
        raise UsageError(
            f"{root} is not a chdask store, and was left as it is. Give the path of a store or, "
            "to make one, of a new or empty folder."
        )
    with contextlib.suppress(FileNotFoundError, KeyError, ValueError):  # a run writes it again
        found = json.loads((root / "zarr.json").read_bytes())["attributes"][layout.FORMAT_ATTRIBUTE]
        if int(found) > layout.FORMAT:
            raise ChdaskError(
                f"{root} has store format {found}, and chdask {__version__} reads up to format "
                f"{layout.FORMAT}. Upgrade chdask."
            )
    return True


def require_store(root: Path) -> None:
    """Refuse a path at which there is no store."""
    if not check_folder(root):
        raise UsageError(f"There is no store at {root}. Make one with `chdask run --store {root}`.")


@contextlib.contextmanager
def locked(root: Path) -> Iterator[None]:
    """Be the store's one writer. The operating system frees the lock when the process dies."""
    lock = filelock.FileLock(
        root / _LOCK, blocking=False, fallback_to_soft=False, preserve_lock_file=True
    )
    try:
        lock.acquire()
    except filelock.Timeout:
        holder = ""
        with contextlib.suppress(OSError):
            holder = (root / _HOLDER).read_text()
        raise StoreBusyError(
            f"{root} is busy: {holder or 'another process'} is writing to it. Try again when that "
            "run has ended."
        ) from None
    try:
        since = datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
        (root / _HOLDER).write_text(f"process {os.getpid()} on {socket.gethostname()} ({since})")
        yield
    finally:
        lock.release()


class Store:
    """A store as it is on disk; an empty one if there is none yet."""

    def __init__(self, root: Path) -> None:
        self.root = root
        try:
            self.state = State(**json.loads((root / STATE).read_bytes()))
        except (FileNotFoundError, ValueError) as error:
            if (root / layout.chunk_name(VARIABLES["time"])).exists():
                raise ChdaskError(
                    f"{root / STATE} is missing or damaged ({error}). Restore it from a backup, "
                    "or run into a new store."
                ) from None
            self.state = State()
        self.rows = round(180 / self.state.settings.get("resolution", 1))
        self.places = {member[0]: place for place, member in enumerate(self.state.members)}
        self._tables: dict[tuple[str, int], np.ndarray] = {}

    def chunk(self, variable: Variable, when: int, block: int = 0) -> bytes | None:
        """A chunk's file, or None if it is missing or damaged."""
        try:
            content = (self.root / layout.chunk_name(variable, when, block)).read_bytes()
        except FileNotFoundError:
            return None
        return content if chunks.is_intact(content) else None

    def row(self, name: str, slot: int) -> tuple[np.ndarray, int]:
        """The cached table of the dates that share `slot`'s chunk, and `slot`'s row in it."""
        when, variable = slot // DATES_PER_CHUNK, VARIABLES[name]
        if (name, when) not in self._tables:
            count = -(-len(self.places) // BLOCK) if chunks.has_blocks(variable) else 1
            found = [self.chunk(variable, when, block) for block in range(max(count, 1))]
            shape = layout.chunk_shape(variable, self.rows)
            parts = [
                chunks.decode(variable, c, self.rows) if c else variable.blank(shape) for c in found
            ]
            self._tables[name, when] = np.concatenate(parts, axis=-1)
        return self._tables[name, when], slot % DATES_PER_CHUNK

    def value(self, name: str, slot: int) -> Any:
        """One date of a small variable."""
        table, row = self.row(name, slot)
        return table[row]

    def forget(self) -> None:
        """Drop the cached tables, so that memory does not grow with the archive."""
        self._tables.clear()

    def record(self, slot: int | None) -> Record:
        """A date's provenance; empty for a date that has no slot or no results."""
        return Record() if slot is None else Record.from_json(self.value("provenance", slot))

    def records(self) -> Iterator[tuple[int, Record]]:
        """Each slot with its provenance."""
        for slot in range(self.state.dates):
            if slot % DATES_PER_CHUNK == 0:
                self.forget()
            yield slot, self.record(slot)

    def places_of(self, variable: Variable, record: Record) -> list[int]:
        """Where a date's members, or realisations, lie along the store's axis."""
        if "br_realisation" in variable.dims:
            return list(range(record.realisations))
        return [self.places[name] for name in record.members]

    def blocks_of(self, variable: Variable, record: Record) -> set[int]:
        """The chunks of `variable` that a date with this provenance has."""
        role = {"euv": "euv", "given_mask": "holes"}.get(variable.name, "magnetogram")
        if role not in record.sources or variable.stage not in ("layout", *record.stages):
            return set()
        if chunks.has_blocks(variable):
            return {place // BLOCK for place in self.places_of(variable, record)}
        return {0}
