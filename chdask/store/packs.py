"""The arrays of accepted inputs, and the user's weights, in objects that never change.

Everything else in a store can be computed again from these, so no later run can put data at risk.
"""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np
from safetensors import numpy as safetensors

from chdask.store import chunks
from chdask.store.backend import LEDGER, Backend, Piece
from chdask.store.manifest import Input, Manifest

PACKS = f"{LEDGER}/inputs"
WEIGHTS = f"{LEDGER}/weights"


def packed(arrays: Mapping[str, np.ndarray]) -> tuple[bytes, str]:
    """An input's arrays as the store keeps them, and a hash of their content."""
    plain = safetensors.save({name: np.ascontiguousarray(each) for name, each in arrays.items()})
    return chunks.sealed(plain, "lz4"), hashlib.sha256(plain).hexdigest()[:20]


def unpacked(content: bytes) -> dict[str, np.ndarray]:
    """The inverse of `packed`."""
    return safetensors.load(chunks.unsealed(content))


def keep(backend: Backend, contents: Sequence[bytes]) -> list[Piece]:
    """Write packed inputs as one new object, and say where each lies."""
    if not contents:
        return []
    pack = b"".join(contents)
    key = f"{PACKS}/{hashlib.sha256(pack).hexdigest()[:24]}"
    backend.write({key: pack})
    starts = np.cumsum([0, *map(len, contents)]).tolist()
    return [(key, start, len(each)) for start, each in zip(starts, contents, strict=False)]


def fetch(backend: Backend, inputs: Sequence[Input]) -> list[bytes | None]:
    """Each input's packed arrays, or None where they are lost or damaged."""
    found = iter(backend.get([each.kept for each in inputs if each.kept]))
    contents = [next(found) if each.kept else None for each in inputs]
    return [each if each and chunks.is_intact(each) else None for each in contents]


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
