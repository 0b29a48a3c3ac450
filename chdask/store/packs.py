"""The arrays of accepted inputs, and the user's weights, in objects that never change.

Everything else in a store can be computed again from these, so no later run can put data at risk.
"""

import hashlib
import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from safetensors import numpy as safetensors

from chdask.store import chunks
from chdask.store.backend import LEDGER, Backend, Draft, Piece, Readable, SharedDisk
from chdask.store.manifest import Input, Manifest, digest

PACKS = f"{LEDGER}/inputs"
WEIGHTS = f"{LEDGER}/weights"
_OWN_OBJECT_BYTES = 2**20
"""Smaller packs are joined with others."""


class Pack(NamedTuple):
    """Packed inputs, end to end, on their way into the store."""

    body: bytes | Draft
    places: dict[str, tuple[int, int]]
    """The first byte and the size of each, by the hash of its content."""

    @classmethod
    def of(cls, contents: Mapping[str, bytes], disk: SharedDisk | None = None) -> "Pack":
        """Join packed inputs, and leave them as a draft on `disk` if they are enough for one."""
        starts = itertools.accumulate(map(len, contents.values()), initial=0)
        places = {name: (next(starts), len(each)) for name, each in contents.items()}
        body = b"".join(contents.values())
        if disk and len(body) >= _OWN_OBJECT_BYTES and disk.is_within_reach():
            return cls(disk.draft([body])[0], places)
        return cls(body, places)

    @property
    def size(self) -> int:
        """In bytes."""
        return sum(size for _, size in self.places.values())

    def contents(self, names: Sequence[str], backend: Readable) -> dict[str, bytes]:
        """Some of the packed inputs."""
        places = [self.places[name] for name in names]
        if isinstance(self.body, Draft):
            found = backend.get([(self.body.key, *place) for place in places])
        else:
            found = [self.body[start : start + size] for start, size in places]
        return {name: each for name, each in zip(names, found, strict=True) if each}


def packed(arrays: Mapping[str, np.ndarray]) -> tuple[bytes, str]:
    """An input's arrays as the store keeps them, and a hash of their content."""
    plain = safetensors.save({name: np.ascontiguousarray(each) for name, each in arrays.items()})
    return chunks.sealed(plain, "lz4"), hashlib.sha256(plain).hexdigest()[:20]


def unpacked(content: bytes) -> dict[str, np.ndarray]:
    """The inverse of `packed`."""
    return safetensors.load(chunks.unsealed(content))


def keep(
    backend: Backend, arrived: Sequence[Pack], known: Collection[str] = ()
) -> dict[str, Piece]:
    """Write the inputs whose content is not `known`, each once, and say where each lies."""
    whole, loose, taken = [], dict[str, bytes](), set[str]()
    objects: dict[str, bytes | Draft | None] = {}
    for pack in arrived:
        new = [name for name in pack.places if name not in known and name not in taken]
        taken.update(new)
        if len(new) == len(pack.places) and pack.size >= _OWN_OBJECT_BYTES:
            whole.append(pack)
            continue
        loose |= pack.contents(new, backend)
        if isinstance(pack.body, Draft):
            objects[pack.body.key] = None
    pieces: dict[str, Piece] = {}
    for pack in [*whole, Pack.of(loose)] if loose else whole:
        key = f"{PACKS}/{digest(pack.places)}"
        objects[key] = pack.body
        pieces |= {name: (key, start, size) for name, (start, size) in pack.places.items()}
    if objects:
        backend.write(objects)
    return pieces


def fetch(backend: Readable, inputs: Sequence[Input]) -> list[bytes | None]:
    """Each input's packed arrays, or None where they are lost or damaged."""
    found = iter(chunks.intact(backend, [each.kept for each in inputs if each.kept]))
    return [next(found) if each.kept else None for each in inputs]


def mark_lost(manifest: Manifest, lost: Sequence[Input]) -> None:
    """Have the next run read these inputs' files again."""
    pieces = {each.kept for each in lost}
    keys = {key for key, each in manifest.inputs.items() if each.kept in pieces}
    for key in keys:
        manifest.inputs[key] = manifest.inputs[key]._replace(kept=None)
    for path, file in manifest.files.items():
        if keys.intersection(file.inputs):
            manifest.files[path] = file._replace(stamp="")


def sweep(backend: Backend, manifest: Manifest) -> None:
    """Delete what the saved manifest does not need: withdrawn inputs, and a killed run's."""
    needed = {each.kept[0] for each in manifest.inputs.values() if each.kept}
    needed |= {f"{WEIGHTS}/{sha256}" for sha256 in manifest.weights.values()}
    present = {f"{folder}/{name}" for folder in (PACKS, WEIGHTS) for name in backend.names(folder)}
    if present - needed:
        backend.write(dict.fromkeys(sorted(present - needed)))
