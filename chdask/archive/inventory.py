"""The index of input files, so that a file is opened only when it is new or has changed."""

import contextlib
import glob
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from chdask.archive import journal
from chdask.archive.layout import LEDGER
from chdask.archive.records import Input, shared
from chdask.errors import UsageError
from chdask.recipe import STAGES
from chdask.times import rotation_in
from chdask.version import __version__

_FILE = f"{LEDGER}/files.jsonl"
_READERS = f"{__version__} {STAGES['read'].version}"
_MAP_NAME = re.compile(r"[^.].*\.(fits?|fts|h5|hdf5|nc)(\.gz|\.fz)?", re.IGNORECASE | re.DOTALL)


class Entry(NamedTuple):
    """One file: with a `source` if it is sound, a `reason` if not, neither before its scan."""

    stamp: str
    kind: str | None = None
    time: str | None = None
    """The kind and time that the user declared."""
    source: Input | None = None
    reason: str | None = None
    needs_companion: bool = False
    superseded: bool = False
    """Another file for the same place and minute was modified later."""

    @property
    def modified(self) -> int:
        """The modification time in nanoseconds."""
        return int(self.stamp.split()[1])


Inventory = dict[str, Entry]


def stamp_of(path: str) -> str | None:
    """Size, time of modification and time of change; None if there is no such file."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def load(root: Path) -> Inventory:
    """A store's index. It is only a cache: if it is lost, the files are scanned again."""
    entries = {}
    with contextlib.suppress(FileNotFoundError, ValueError), (root / _FILE).open() as lines:
        upgraded = json.loads(lines.readline()) != _READERS
        for line in lines:
            path, stamp, kind, time, source, *rest = json.loads(line)
            entry = Entry(stamp, kind, time, source and shared(Input(path, *source)), *rest)
            entries[path] = entry._replace(source=None, reason=None) if upgraded else entry
    return entries


def save(root: Path, entries: Inventory) -> None:
    """Write a store's index."""
    content = bytearray(json.dumps(_READERS).encode() + b"\n")
    for path, entry in entries.items():
        row = [path, *entry[:3], entry.source and entry.source[1:], *entry[4:]]
        content += json.dumps(row).encode() + b"\n"
    journal.commit(root, [(_FILE, content)])  # type: ignore[list-item]


def _maps_in(folder: str, visited: set[str]) -> Iterator[str]:
    """Files with a map's extension, at any depth, but not in hidden folders or Zarr stores."""
    if (real := os.path.realpath(folder)) in visited:
        return
    visited.add(real)
    try:
        with os.scandir(folder) as listing:
            found = {entry.name: entry for entry in listing}
    except OSError:
        yield folder  # reading it then says why it cannot be listed
        return
    for name, entry in () if "zarr.json" in found else found.items():
        if os.path.isdir(entry):  # noqa: PTH112
            if not name.startswith(".") and name != "lost+found":
                yield from _maps_in(entry.path, visited)
        elif _MAP_NAME.fullmatch(name):
            yield entry.path


def expand(pattern: str) -> list[str]:
    """The files and folders that an absolute path or glob names."""
    return [pattern] if os.path.lexists(pattern) else glob.glob(pattern, recursive=True)  # noqa: PTH207


def discover(inputs: Mapping[str, str | None]) -> dict[str, str | None]:
    """Every file of `inputs` with its declared kind; the most specific declaration wins."""
    files: dict[str, str | None] = {}
    for pattern in sorted(inputs, key=lambda name: (inputs[name] is not None, len(name))):
        for match in expand(pattern):
            for path in _maps_in(match, set()) if Path(match).is_dir() else [match]:
                files[path] = inputs[pattern]
    return files


def require_existing(inputs: Mapping[str, str | None], known: Mapping[str, str | None]) -> None:
    """Refuse a path that names nothing, unless the store has read from it before."""
    for pattern in inputs:
        if pattern not in known and not expand(pattern):
            raise UsageError(f"{pattern}: no such file or folder. Check the path.")


def refresh(known: Inventory, found: Mapping[str, str | None], time: str | None) -> Inventory:
    """The files that exist now. Those that are new, changed or newly declared await their scan."""
    entries = {}
    for path in dict.fromkeys([*known, *found]):
        if (stamp := stamp_of(path)) is None:
            continue
        entry = known.get(path) or Entry(stamp)
        kind = found.get(path) or entry.kind
        if entry.stamp.split()[:2] != stamp.split()[:2]:
            entry = Entry(stamp, kind)
        elif entry.stamp != stamp or entry.kind != kind:  # perhaps only its mode or owner changed
            entry = Entry(stamp, kind, entry.time, superseded=entry.superseded)
        # A time is for files that have none of their own, so sound files need no second look.
        if (
            time
            and path in found
            and entry.time != time
            and (entry.time or not entry.source or rotation_in(path))
        ):
            entry = Entry(stamp, kind, time)
        entries[path] = entry
    return entries


def unscanned(entries: Inventory) -> list[str]:
    """The files that `refresh` left to be read."""
    return sorted(path for path, entry in entries.items() if not (entry.source or entry.reason))
