"""What a store knows about an input file and about a date, and their JSON forms."""

import json
import sys
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from chdask import times
from chdask.variables import is_hole_channel

MODEL_ROLE = "model:"


class Input(NamedTuple):
    """A file that was read and found sound. Times are in seconds since 1970."""

    file: str
    sha256: str
    kind: str
    product: str
    time: int
    before: int = 0
    after: int = 0
    """How far a whole-rotation map's span reaches either way from `time`."""
    planes: int = 1
    member: tuple[str, str, int, float] | None = None
    """A model's name, family, realisation and source-surface height."""
    wavelength: float | None = None

    @property
    def role(self) -> str:
        """The place that it fills in a date: its kind, and for a model also its member."""
        return sys.intern(MODEL_ROLE + self.member[0]) if self.member else self.kind

    @property
    def minute(self) -> int:
        """The key of its time."""
        return self.time // 60

    @property
    def identity(self) -> str:
        """What makes it the same input, wherever the file lies."""
        return f"{self.role} {self.sha256} {self.time}"

    @property
    def preference(self) -> int:
        """Of EUV maps for one minute, 193 or 195 angstrom beats 211, which beats any other."""
        return is_hole_channel(self.wavelength) + ((self.wavelength or 0) // 10 in (0, 19))

    def gap(self, other: "Input") -> int:
        """Seconds between two inputs' spans; 0 if they overlap."""
        later = other.time - other.before - (self.time + self.after)
        return max(0, later, self.time - self.before - (other.time + other.after))


_MEMBERS: dict[str, Any] = {}


def shared(source: Input) -> Input:
    """`source` with one copy of what thousands of inputs repeat."""
    member = source.member and _MEMBERS.setdefault(source.member[0], tuple(source.member))
    kind, product = sys.intern(source.kind), sys.intern(source.product)
    return Input(source.file, source.sha256, kind, product, *source[4:8], member, source.wavelength)


@dataclass
class Record:
    """A date's provenance."""

    sources: dict[str, Input] = field(default_factory=dict)
    """By role."""
    members: list[str] = field(default_factory=list)
    """The date's members in order, those made by PFSS included."""
    stages: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Per stage its `fingerprint`, the chdask `version`, and the settings and weights `used`."""

    @property
    def anchor(self) -> Input:
        """The input that gives the date its time."""
        return self.sources.get("euv") or self.sources["holes"]

    @property
    def realisations(self) -> int:
        """The length of the date's `br_realisations`."""
        planes = self.sources["magnetogram"].planes if self.sources else 0
        return planes if planes > 1 else 0

    def to_json(self) -> str:
        """The text of the `provenance` variable."""
        sources = {role: source._asdict() for role, source in self.sources.items()}
        return json.dumps({"sources": sources, "members": self.members, "stages": self.stages})

    @classmethod
    def from_json(cls, text: str) -> "Record":
        """The inverse of `to_json`; a date that was never finished has no text."""
        if not text:
            return cls()
        found = json.loads(text)
        sources = {role: shared(Input(**each)) for role, each in found["sources"].items()}
        return cls(sources, found["members"], found["stages"])


def stamp(seconds: float) -> str:
    """A time as messages and JSON give it."""
    return times.from_seconds(seconds).isoformat(timespec="minutes")
