"""Finding what a store has lost.

A date's `checksums` name every chunk and row that it has, so one that is missing, damaged or of
another version is seen, and not only one whose own checksum fails.
"""

import hashlib
import json
from collections.abc import Iterator

import numpy as np

from chdask.store import chunks, commit, layout, manifest, packs
from chdask.store.layout import BLOCK, DATES_PER_CHUNK
from chdask.store.manifest import Input
from chdask.store.reading import Store
from chdask.variables import LAYOUT, Variable

_INPUTS_AT_ONCE = 256


def damaged_layout(store: Store) -> list[str]:
    """The metadata and coordinates that are not as the manifest describes."""
    variables = list(store.variables.values())
    (root,) = store.backend.get([layout.ROOT])
    if not layout.describes(root, variables, store.manifest.rows):
        return [layout.ROOT]
    expected, axes = layout.metadata(variables, store.lengths, root), commit.coordinates(store)
    found = zip(expected, store.backend.get(list(expected)), strict=True)
    return [key for key, content in found if content != expected[key]] + [
        key for key, content in zip(axes, store.chunks(list(axes)), strict=True) if not content
    ]


def damaged_tables(store: Store) -> dict[int, set[str]]:
    """By slot, the small variables whose chunk is damaged, or missing though it held a value.

    This is quick enough for every run, which must not rewrite such a chunk without its other dates.
    """
    small = [v for v in store.variables.values() if v.dims[0] == "time" and not v.is_cube]
    damaged: dict[int, set[str]] = {}
    for when in range(-(-len(store.manifest.slots) // DATES_PER_CHUNK)):
        wanted = [(variable, block) for variable in small for block in store.blocks(variable)]
        found = store.backend.get([layout.chunk_name(v, when, block) for v, block in wanted])
        lacking = [
            (variable.name, block, content is not None)
            for (variable, block), content in zip(wanted, found, strict=True)
            if content is None or not chunks.is_intact(content)
        ]
        slots = range(len(store.manifest.slots))[when * DATES_PER_CHUNK :][:DATES_PER_CHUNK]
        # Most that are lacking were never written, since no date has that variable.
        named = (
            "".join(store.fetch_tables([("checksums", when)])["checksums", when]) if lacking else ""
        )
        lacking = [
            (name, block, is_there)
            for name, block, is_there in lacking
            if is_there or store.variables[name] in LAYOUT or f'"{name}"' in named
        ]
        for slot in slots if lacking else ():
            names = {n for n, block, is_there in lacking if is_there or _has(store, slot, n, block)}
            if names:
                damaged[slot] = names
    return damaged


def _has(store: Store, slot: int, name: str, block: int) -> bool:
    """Whether a date has written to a block of a small variable."""
    if name == "time" or name in commit.STATE:
        return True
    if name in ("provenance", "checksums"):
        return bool(store.value("fingerprint", slot))
    is_shown = store.value("finished", slot)
    return bool(is_shown) and has_row(store.value("checksums", slot), store.variables[name], block)


def has_row(checksums: str, variable: Variable, block: int) -> bool:
    """Whether a date with these `checksums` has a value in a block of a small variable."""
    if f'"{variable.name}"' not in checksums:
        return False
    places = json.loads(checksums)["places"] if variable.by_member else [0]
    return any(place // BLOCK == block for place in places)


def damaged_variables(store: Store, slot: int) -> set[str]:
    """The variables of one date that are not what was committed."""
    checksums = store.document("checksums", slot)
    if not store.value("finished", slot):
        # A date that was shown once, and is hidden now, was cut short in a commit.
        return {"finished"} if checksums or store.value("provenance", slot) else set()
    cubes, damaged = checksums.get("chunks", {}), set()
    for key, content in zip(cubes, store.chunks(list(cubes)), strict=True):
        if content is None or chunks.checksum(content) != cubes[key]:
            damaged.add(key.partition("/")[0])
    for name, expected in checksums.get("rows", {}).items():
        value = store.value(name, slot)
        if commit.row_checksum(value[checksums["places"]] if np.ndim(value) else value) != expected:
            damaged.add(name)
    if store.value("time", slot) // 60 != store.manifest.slots[slot]:
        damaged.add("time")
    if not (provenance := store.value("provenance", slot)):
        damaged.add("provenance")
    if not checksums and '"member_fingerprints"' in provenance:  # format 1 had neither
        damaged.add("checksums")
    return damaged


def lost_inputs(store: Store) -> Iterator[Input]:
    """The accepted inputs whose arrays the store no longer has."""
    inputs = list(store.manifest.inputs.values())
    for start in range(0, len(inputs), _INPUTS_AT_ONCE):
        part = inputs[start : start + _INPUTS_AT_ONCE]
        found = packs.fetch(store.backend, part)
        yield from (each for each, content in zip(part, found, strict=True) if not content)


def damaged_manifests(store: Store) -> list[str]:
    """Which of the manifest's two copies cannot be read."""
    found = store.chunks(manifest.KEYS)
    return [key for key, content in zip(manifest.KEYS, found, strict=True) if not content]


def damaged_weights(store: Store) -> list[str]:
    """The kept copies of the user's weights that are missing or damaged."""
    keys = {f"{packs.WEIGHTS}/{sha256}": sha256 for sha256 in store.manifest.weights.values()}
    return [
        key
        for key, sha256 in keys.items()
        if hashlib.sha256(store.backend.get([key])[0] or b"").hexdigest() != sha256
    ]
