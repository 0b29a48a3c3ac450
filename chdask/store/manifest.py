"""All that a store remembers besides its arrays: its settings, and the inputs it has accepted.

The manifest is one object, so it changes atomically. It is written twice, since the arrays can be
made again from it, but it cannot be made again from them.
"""

import hashlib
import json
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from chdask.errors import ChdaskError
from chdask.store import chunks
from chdask.store.backend import LEDGER, Backend, Objects, Piece
from chdask.variables import Member

KEYS = (f"{LEDGER}/manifest", f"{LEDGER}/manifest.copy")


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
        plain = {each.name: getattr(self, each.name) for each in fields(self)}
        content = chunks.sealed(json.dumps(plain, separators=(",", ":")).encode(), "zstd")
        return [{key: content} for key in KEYS]


def load(backend: Backend) -> Manifest | None:
    """A store's manifest, or None if it has none."""
    found = []
    for key in KEYS:
        found += backend.get([key])
        if found[-1] is not None and chunks.is_intact(found[-1]):
            return _parsed(json.loads(chunks.unsealed(found[-1])))
    if found == [None, None]:
        return None
    raise lost(backend)


def lost(backend: Backend) -> ChdaskError:
    """The error for a store that has results, but no manifest."""
    return ChdaskError(
        f"{backend.name}/{KEYS[0]} and its copy are missing or damaged. The results can still be "
        "opened. To add to them, restore either file from a backup, or run into a new store."
    )


def _parsed(plain: dict[str, Any]) -> Manifest:
    alike: dict[str, dict[str, Any]] = {}  # thousands of inputs share their facts

    for key, row in plain["inputs"].items():
        row[2] = alike.setdefault(str(row[2]), row[2])
        row[-1] = row[-1] and tuple(row[-1])
        plain["inputs"][key] = Input._make(row)
    for path, row in plain["files"].items():
        row[5] = tuple(row[5])
        plain["files"][path] = File._make(row)
    plain["forgotten"] = [Forgotten(*row) for row in plain["forgotten"]]
    plain["members"] = [Member(*row) for row in plain["members"]]
    return Manifest(**plain)
