"""All that a store remembers besides its arrays: its settings, and the inputs it has accepted.

The manifest is one object, so it changes atomically. It is written twice, since the arrays can be
made again from it, but it cannot be made again from them. Its files and inputs, of which a solar
cycle has over 50,000, are written a column at a time. That is quick, and takes little memory.
"""

import hashlib
import json
import sys
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from safetensors import numpy as safetensors

from chdask.errors import ChdaskError
from chdask.store import chunks
from chdask.store.backend import LEDGER, Backend, Objects, Piece
from chdask.variables import Member

KEYS = (f"{LEDGER}/manifest", f"{LEDGER}/manifest.copy")
_REPEATED = ("inputs.kind", "inputs.series", "inputs.folder")
"""Columns with few distinct texts, which the rows share."""


def digest(*parts: object) -> str:
    """A short hash of values whose `repr` is the same in every process."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=10).hexdigest()


class Input(NamedTuple):
    """One observation or model map that the store has accepted. Times are seconds since 1970."""

    kind: str
    time: int
    facts: dict[str, Any]
    """What stages may know of it besides its arrays, such as its `product`."""
    series: str = ""
    """Of one kind, series and minute, only one input counts. A model's series is its member."""
    before: int = 0
    after: int = 0
    """How far a whole-rotation map's span reaches either way from `time`."""
    preference: int = 0
    """The higher supersedes the lower, whichever came first."""
    folder: str = ""
    """For a series that is only named after its files, where they came from, less any dates."""
    file: str = ""
    """Where it was last seen."""
    sha256: str = ""
    modified: int = 0
    """When its content was first seen to be written, in nanoseconds. The later supersedes."""
    content: str = ""
    """A hash of its arrays."""
    kept: Piece | None = None
    """Where the store keeps its arrays; None if they are lost."""

    @property
    def minute(self) -> int:
        """The key of its time."""
        return self.time // 60

    @property
    def meaning(self) -> tuple[Any, ...]:
        """All that a stage can see of it. Results depend on this, and on nothing else of it."""
        return self.kind, self.series, self.time, self.content, sorted(self.facts.items())

    @property
    def key(self) -> str:
        """What makes it the same input, wherever its file lies."""
        return digest(self.sha256, self.meaning, self.before, self.after)

    def gap(self, other: "Input") -> int:
        """Seconds between two inputs' spans; 0 if they overlap."""
        later = other.time - other.before - (self.time + self.after)
        return max(0, later, self.time - self.before - (other.time + other.after))


class File(NamedTuple):
    """What a path gave when it was last read, so that it is read again only if it changes."""

    stamp: str
    """Its size and times; empty if it is due to be read."""
    kind: str | None = None
    time: str | None = None
    """The kind and the time that the user declared."""
    sha256: str = ""
    pixels: int | None = None
    """A checksum of its pixels, whatever its header says."""
    inputs: tuple[str, ...] = ()
    """The keys of what it last gave."""
    reason: str | None = None
    """Why it is rejected, if it is."""
    needs_companion: bool = False
    undated: bool = False
    """It states no time of its own, so a declared one would count."""
    passed_over: bool = False
    """Its `reason` is only that it is no input, as with notes beside the maps."""


class Forgotten(NamedTuple):
    """What `chdask forget` was told: dates, a member on some or all dates, or a file's content."""

    start: int | None = None
    stop: int | None = None
    member: str | None = None
    file: str | None = None
    sha256: str | None = None
    """With a `file` but without this, the path is one that runs no longer look at."""
    kind: str | None = None
    """What such a path was declared to hold."""

    def covers(self, time: int) -> bool:
        """Whether a time lies in its span."""
        return self.start is None or self.stop is None or self.start <= time < self.stop


@dataclass
class Manifest:
    """A store's results are a function of `settings`, `inputs` and `forgotten`."""

    settings: dict[str, Any] = field(default_factory=dict)
    """Those that the user has set. The others follow the defaults."""
    weights: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each of the user's weights files, of which the store keeps a copy."""
    watched: dict[str, str | None] = field(default_factory=dict)
    """Each path that a run was given, with its declared kind."""
    fetching: dict[str, Any] = field(default_factory=dict)
    """What each run downloads: `sources`, `start` and `stop`, and any `mirror` and `cache`."""
    reader: str = ""
    """The fingerprint of the stage that read `files`."""
    files: dict[str, File] = field(default_factory=dict)
    inputs: dict[str, Input] = field(default_factory=dict)
    """By key. What a correction withdraws is deleted; what is superseded or forgotten stays."""
    forgotten: list[Forgotten] = field(default_factory=list)
    slots: list[int] = field(default_factory=list)
    """The minute of each place along `time`. A slot is never given to another minute."""
    members: list[Member] = field(default_factory=list)
    """Each place along `model`."""
    realisations: int = 0
    variables: dict[str, list[Any]] = field(default_factory=dict)
    """The definition of each variable that a stage has made."""

    @property
    def rows(self) -> int:
        """The number of rows of the store's grid."""
        return round(180 / self.settings.get("resolution", 1))

    def objects(self) -> list[Objects]:
        """The steps that write it."""
        head = {each.name: getattr(self, each.name) for each in fields(self)}
        parts: dict[str, Any] = {"head": head | {"files": [], "inputs": []}}
        parts |= _columns("files", self.files, File) | _columns("inputs", self.inputs, Input)
        facts = {id(each): each for each in parts["inputs.facts"]}  # most are shared
        places = {key: place for place, key in enumerate(facts)}
        parts["facts"] = list(facts.values())
        parts["inputs.facts"] = [places[id(each)] for each in parts["inputs.facts"]]
        content = chunks.sealed(safetensors.save({k: _packed(v) for k, v in parts.items()}), "lz4")
        return [{key: content} for key in KEYS]


def _columns(table: str, rows: dict[str, Any], row_type: Any) -> dict[str, Any]:
    columns = {name: list(map(attrgetter(name), rows.values())) for name in row_type._fields}
    return {table: list(rows)} | {f"{table}.{name}": each for name, each in columns.items()}


def _packed(part: Any) -> np.ndarray:
    text = json.dumps(part, separators=(",", ":"))
    return np.frombuffer(chunks.sealed(text.encode(), "zstd"), np.uint8)


def load(backend: Backend) -> Manifest | None:
    """A store's manifest, or None if it has none."""
    found = []
    for key in KEYS:
        found += backend.get([key])
        if found[-1] is not None and chunks.is_intact(found[-1]):
            return _parsed(safetensors.load(chunks.unsealed(found.pop() or b"")))
    if found == [None, None]:
        return None
    raise lost(backend)


def lost(backend: Backend) -> ChdaskError:
    """The error for a store that has results, but no manifest."""
    return ChdaskError(
        f"{backend.name}/{KEYS[0]} and its copy are missing or damaged. The results can still be "
        "opened. To add to them, restore either file from a backup, or run into a new store."
    )


def _parsed(parts: dict[str, np.ndarray]) -> Manifest:
    texts: dict[str, str] = {}

    def part(name: str) -> Any:
        found = json.loads(chunks.unsealed(parts.pop(name).tobytes()))
        return list(map(texts.setdefault, found, found)) if name in _REPEATED else found

    head, facts = part("head"), part("facts")
    files = {name: part(f"files.{name}") for name in File._fields}
    files["inputs"] = map(tuple, files["inputs"])
    head["files"] = _rows(part("files"), files, File)
    inputs = {name: part(f"inputs.{name}") for name in Input._fields}
    inputs["facts"] = [facts[place] for place in inputs["facts"]]
    inputs["kept"] = [at and (sys.intern(at[0]), at[1], at[2]) for at in inputs["kept"]]
    head["inputs"] = _rows(part("inputs"), inputs, Input)
    head["forgotten"] = [Forgotten(*row) for row in head["forgotten"]]
    head["members"] = [Member(*row) for row in head["members"]]
    return Manifest(**head)


def _rows(keys: list[str], columns: dict[str, Any], row_type: Any) -> dict[str, Any]:
    return dict(zip(keys, map(row_type._make, zip(*columns.values(), strict=True)), strict=True))
