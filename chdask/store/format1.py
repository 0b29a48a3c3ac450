"""Stores of format 1, which chdask 0.1.0 wrote.

Their arrays are laid out as format 2's, so they open as they are. What they lack is a manifest, and
copies of the inputs apart from the dates. Carrying one forward only adds those: until the manifest
is written, in one step, the store is still of format 1, and none of its objects has changed.
"""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

import numpy as np

from chdask import times
from chdask.errors import ChdaskError
from chdask.store import chunks, inputs, layout, packs
from chdask.store.backend import LEDGER, Backend
from chdask.store.layout import BLOCK, DATES_PER_CHUNK
from chdask.store.manifest import File, Input, Manifest
from chdask.store.reading import Store
from chdask.variables import LAYOUT, VARIABLES, Member

_STATE, _INDEX, _STAGING = f"{LEDGER}/state.json", f"{LEDGER}/files.jsonl", f"{LEDGER}/staging"
_DEFAULTS = {"method": "compact", "weights": None, "resolution": 1.0, "pair_within": "12h"}
_DEFAULTS |= {"pfss": [], "threshold": 0.19, "level_set_steps": 4}  # type: ignore[dict-item]
"""Format 1 remembered every setting. These values are taken never to have been set."""
_OPTIONAL_CUBES = ("euv", "given_mask", "br_realisations")
_DATES_PER_PACK = 32
Source = dict[str, Any]
"""One of the `sources` in a date's provenance."""


def is_one(backend: Backend) -> bool:
    """Whether a store without a manifest is of format 1."""
    return any(backend.get([_STATE, f"{_STAGING}/renames"]))


def _opened(backend: Backend) -> Store:
    """The store with a manifest that has no inputs yet."""
    try:
        state = json.loads(backend.get([_STATE])[0] or b"")
    except ValueError:
        raise ChdaskError(
            f"{backend.name}/{_STATE} is missing or damaged. Restore it from a backup, or run into "
            "a new store."
        ) from None
    present = set(backend.names())
    manifest = Manifest(
        settings={
            key: value for key, value in state["settings"].items() if value != _DEFAULTS[key]
        },
        watched=state["inputs"],
        slots=[0] * state["dates"],
        members=[Member(*row) for row in state["members"]],
        realisations=state["realisations"],
        variables={
            name: list(dataclasses.astuple(each))
            for name, each in VARIABLES.items()
            if name in present and each not in LAYOUT
        },
    )
    store = Store(backend, manifest)
    for slot, time in enumerate(store.column("time").tolist()):
        sources = store.document("provenance", slot).get("sources", {})
        manifest.slots[slot] = (sources.get("euv") or sources.get("holes") or {"time": time})[
            "time"
        ] // 60
    return store


def _index(backend: Backend) -> dict[str, list[Any]]:
    """By path: its stamp, declared kind and time, source, reason, and two marks."""
    rows = {}
    with contextlib.suppress(ValueError):
        for line in (backend.get([_INDEX])[0] or b"").splitlines()[1:]:
            path, *rows[path] = json.loads(line)
    return rows


def _planes(store: Store, name: str, slot: int) -> dict[int, np.ndarray]:
    variable, rows = store.variables[name], store.manifest.rows
    keys = [layout.chunk_name(variable, slot, block) for block in store.blocks(variable)]
    found = {block: content for block, content in enumerate(store.chunks(keys)) if content}
    if layout.has_blocks(variable):
        return chunks.from_blocks(variable, found, rows)
    return {0: chunks.decode(variable, found[0], rows)[0]} if found else {}


def _sources(store: Store, slot: int) -> list[Source]:
    """A date's inputs. If a power cut took its provenance, its arrays still say what they were."""
    if provenance := store.document("provenance", slot):
        return list(provenance["sources"].values())
    time = int(store.value("time", slot))
    if not (time and _planes(store, "br", slot)):
        return []

    def source(kind: str, hours: float = 0, member: Member | None = None) -> Source:
        name = f"{times.stamp(time)} {member.name if member else kind}, from a file that is unknown"
        found = {"file": name, "sha256": name, "kind": kind, "product": "unknown", "member": member}
        return found | {"time": time + round(3600 * np.nan_to_num(hours)), "planes": 1}

    members, offsets = store.manifest.members, store.value("model_offset", slot)
    return [
        source("magnetogram", store.value("br_offset", slot)),
        *(
            source(kind)
            for kind, name in (("euv", "euv"), ("holes", "given_mask"))
            if _planes(store, name, slot)
        ),
        *(
            source("model", offsets[n], members[n])
            for n in _planes(store, "model_open", slot)
            if members[n].family != "pfss"
        ),
    ]


def _arrays(
    store: Store, slot: int, source: Source, cache: dict[str, Any]
) -> dict[str, np.ndarray]:
    """A source's arrays as reading its file would give them; none if they are damaged."""
    from chdask.readers import gaps

    def planes(name: str) -> dict[int, np.ndarray]:
        if name not in cache:
            cache[name] = _planes(store, name, slot)
        return cache[name]

    if source["member"]:
        place = store.places[source["member"][0]]
        return {
            n: planes(n)[place]
            for n in ("model_open", "model_br")
            if place in planes(n) and place in planes("model_open")
        }
    name = {"euv": "euv", "magnetogram": "br", "holes": "given_mask"}[source["kind"]]
    found = planes("br_realisations" if source["planes"] > 1 else name)
    if len(found) != source["planes"]:
        return {}
    values = np.array(list(found.values())) if len(found) > 1 else found[0]
    return {name: values if name == "given_mask" else gaps.marked(values, source["kind"])}


def _inputs(store: Store, index: dict[str, list[Any]], keep: bool) -> Iterator[Input]:
    """Each input of a date, once. With `keep`, its arrays are copied into the store's packs."""
    # A file that has gone was written before the last run, and had superseded all that are left.
    last_run = max((int(n) for row in index.values() for n in row[0].split()[1:]), default=0) + 1
    seen: set[tuple[Any, ...]] = set()
    slots = range(len(store.manifest.slots))
    for start in slots[::_DATES_PER_PACK]:
        found: list[tuple[Input, bytes]] = []
        for slot in slots[start : start + _DATES_PER_PACK]:
            cache: dict[str, Any] = {}
            for source in _sources(store, slot):
                if (key := (source["sha256"], source["time"], str(source["member"]))) in seen:
                    continue
                arrays = _arrays(store, slot, source, cache) if keep else {}
                packed, content = packs.packed(arrays) if arrays else (b"", source["sha256"])
                seen |= {key} if arrays or not keep else set()
                row = index.get(source["file"])
                is_there = row and row[3] and row[3][0] == source["sha256"]
                each = inputs.described(
                    *(source["kind"], source["product"], source["time"], PurePath(source["file"])),
                    arrays,
                    Member(*source["member"]) if source["member"] else None,
                    source.get("wavelength"),
                )._replace(
                    before=source.get("before", 0),
                    after=source.get("after", 0),
                    file=source["file"],
                    sha256=source["sha256"],
                    modified=int(row[0].split()[1])
                    if row and is_there
                    else last_run * (source["product"] != "unknown"),
                    content=content,
                    preference=int(bool(arrays)) - 1 + inputs.preference(source.get("wavelength")),
                )
                found.append((each, packed))
        pack = packs.Pack.of({each.content: packed for each, packed in found if packed})
        pieces = packs.keep(store.backend, [pack])
        yield from (each._replace(kept=pieces.get(each.content)) for each, _ in found)


def _manifest(backend: Backend, keep: bool) -> Manifest:
    store, index = _opened(backend), _index(backend)
    manifest = store.manifest
    for path, (stamp, kind, time, source, reason, *_) in index.items():
        sha256 = source[0] if source else ""
        manifest.files[path] = File(stamp, kind, time, sha256, reason=reason, undated=True)
    for each in _inputs(store, index, keep):
        manifest.inputs[each.key] = each
        file = manifest.files.get(each.file)
        if file is None or not file.stamp or file.sha256 == each.sha256:
            file = file or File("", each.kind, None)
            manifest.files[each.file] = file._replace(sha256=each.sha256, inputs=(each.key,))
    return manifest


def as_manifest(backend: Backend) -> Manifest:
    """What the store's manifest would be, less the inputs' arrays. Nothing is written."""
    return _manifest(backend, keep=False)


def carry_forward(backend: Backend) -> Manifest:
    """Copy the inputs out of the dates, and write the manifest. The caller holds the lock."""
    if listed := backend.get([f"{_STAGING}/renames"])[0]:  # a commit was cut short
        names = json.loads(listed)
        drafts = backend.get([f"{_STAGING}/{number}" for number in range(len(names))])
        left = {name: draft for name, draft in zip(names, drafts, strict=True) if draft}
        backend.write(left, {f"{_STAGING}/renames": None})
    manifest = _manifest(backend, keep=True)
    backend.write(*manifest.objects())
    return manifest


def tidy(backend: Backend) -> None:
    """Delete what the manifest has replaced."""
    if backend.get([_STATE])[0] is not None:
        staged = [f"{_STAGING}/{name}" for name in backend.names(_STAGING)]
        backend.write(dict.fromkeys([*staged, _INDEX, f"{LEDGER}/repair"]), {_STATE: None})


def damage(store: Store) -> dict[int, set[str]]:
    """By slot, the variables that a finished date must have, and whose chunks cannot be read."""
    damaged, intact = {}, dict[str, bool]()
    for slot in range(len(store.manifest.slots)):
        provenance = store.document("provenance", slot)
        places = [store.places[name] for name in provenance.get("members", [])]
        has = {"euv": "euv", "given_mask": "holes"}
        keys: dict[str, str] = {}
        for name, variable in store.variables.items():
            is_optional = name in _OPTIONAL_CUBES and has.get(name) not in provenance.get(
                "sources", {}
            )
            if (
                variable.dims[0] != "time"
                or is_optional
                or name in ("fingerprint", "checksums", "stale")
            ):
                continue
            if (provenance or (name == "provenance" and store.value("finished", slot))) and (
                places or name != "hole_polarity"
            ):
                blocks = {place // BLOCK for place in places} if variable.by_member else {0}
                when = slot if variable.is_cube else slot // DATES_PER_CHUNK
                keys |= {layout.chunk_name(variable, when, block): name for block in blocks}
        unknown = [
            key
            for key in keys
            if key not in intact and key.partition("/")[0] in store.backend.names()
        ]
        intact |= dict(zip(unknown, map(bool, store.chunks(unknown)), strict=True))
        if names := {name for key, name in keys.items() if not intact.get(key, True)}:
            damaged[slot] = names
    return damaged
