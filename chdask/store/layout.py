"""The shape of a store: its dimensions, its chunks and its Zarr metadata."""

import base64
import functools
import json
import struct
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from chdask.sphere import grid
from chdask.store.backend import LEDGER
from chdask.variables import (
    COORDINATES,
    FIXED_SIZES,
    HOLE_PROPERTIES,
    HOLE_QUALITIES,
    LEAD_HOURS,
    Variable,
)

FORMAT = 2
FORMAT_ATTRIBUTE = "chdask_format"
ROOT = "zarr.json"
DATES_PER_CHUNK = 256
BLOCK = 12
"""Members, and a magnetogram's realisations, are appended in chunks of this many."""
GROWING = ("model", "br_realisation")
_ATTRIBUTES = {
    "title": "Coronal holes and their agreement with coronal models",
    "Conventions": "CF-1.11",
    "history": "written by chdask; see each date's provenance",
    FORMAT_ATTRIBUTE: FORMAT,
}


def axes(rows: int) -> dict[str, np.ndarray]:
    """The coordinates that never change."""
    return {
        "lat": grid.latitudes(rows),
        "lon": grid.longitudes(rows),
        "field_lat": grid.latitudes(grid.MODEL_FIELD_ROWS),
        "field_lon": grid.longitudes(grid.MODEL_FIELD_ROWS),
        "lead": LEAD_HOURS,
        "quality": np.array(list(HOLE_QUALITIES), object),
        "property": np.array(list(HOLE_PROPERTIES), object),
    }


def sizes(rows: int, dates: int, members: int, realisations: int) -> dict[str, int]:
    """The length of each dimension."""
    growing = {"time": dates, "model": members, "br_realisation": realisations}
    return FIXED_SIZES | growing | {"lat": rows, "lon": 2 * rows}


@functools.cache
def chunk_shape(variable: Variable, rows: int) -> tuple[int, ...]:
    """A cube has a chunk per date and block; small variables share a chunk between many dates."""
    lengths = sizes(rows, 1 if variable.is_cube else DATES_PER_CHUNK, BLOCK, BLOCK)
    return tuple(lengths[dim] for dim in variable.dims)


def has_blocks(variable: Variable) -> bool:
    """Whether `variable` has an axis of members or realisations."""
    return any(dim in GROWING for dim in variable.dims)


def chunk_name(variable: Variable, when: int = 0, block: int = 0) -> str:
    """The key of a chunk, from its index along `time` and along a `GROWING` dimension."""
    index = (when if d == "time" else block if d in GROWING else 0 for d in variable.dims)
    return f"{variable.name}/c.{'.'.join(map(str, index))}"


def compression(variable: Variable) -> dict[str, Any]:
    """Blosc's settings. Noisy fields gain little from a slow codec; sparse maps gain a lot."""
    noisy = (
        variable.name in ("euv", "euv_age", "euv_mu", "br", "br_realisations", "model_br")
        or variable.rough
    )
    shuffle = "noshuffle" if variable.dtype in ("str", "int8") else "shuffle"
    size = 1 if variable.dtype == "str" else np.dtype(variable.dtype).itemsize
    return {"cname": "lz4" if noisy else "zstd", "clevel": 1, "shuffle": shuffle, "typesize": size}


def _attributes(variable: Variable) -> dict[str, Any]:
    attributes = variable.attributes
    if variable.masked:  # xarray spells a floating-point fill value in base 64
        packed = base64.b64encode(struct.pack("<d", np.nan)).decode()
        attributes["_FillValue"] = packed if variable.dtype.startswith("float") else variable.fill
    if variable.scale:
        attributes["scale_factor"] = variable.scale
    return attributes


@functools.lru_cache(maxsize=2)
def _empty_metadata(variables: tuple[Variable, ...], rows: int) -> bytes:
    """Zarr's consolidated metadata of a store without dates or members."""
    import zarr
    from zarr.codecs import BloscCodec, Crc32cCodec

    lengths = sizes(rows, 0, 0, 0)
    memory: dict[str, Any] = {}
    store = zarr.storage.MemoryStore(memory)
    coordinates = [each.name for each in variables if each.name in COORDINATES]
    root = zarr.create_group(store, attributes=_ATTRIBUTES | {"coordinates": " ".join(coordinates)})
    root.create_group(LEDGER)
    for variable in variables:
        root.create_array(
            variable.name,
            shape=tuple(lengths[dim] for dim in variable.dims),
            chunks=chunk_shape(variable, rows),
            dtype=variable.dtype,
            fill_value=variable.fill,
            compressors=[BloscCodec(**compression(variable)), Crc32cCodec()],
            chunk_key_encoding={"name": "default", "separator": "."},
            dimension_names=variable.dims,
            attributes=_attributes(variable),
        )
    with warnings.catch_warnings(action="ignore"):  # that consolidation is not yet in the standard
        zarr.consolidate_metadata(store)
    return memory[ROOT].to_bytes()


def describes(root: bytes | None, variables: Sequence[Variable], rows: int) -> bool:
    """Whether `root` is consolidated metadata of this format for just these variables."""
    try:
        group = json.loads(root or b"")
        nodes = group["consolidated_metadata"]["metadata"]
        return (
            group["attributes"][FORMAT_ATTRIBUTE] == FORMAT
            and nodes["lat"]["shape"] == [rows]
            and {name: node["attributes"] for name, node in nodes.items() if name != LEDGER}
            == {each.name: _attributes(each) for each in variables}
        )
    except (ValueError, KeyError, TypeError):
        return False


def metadata(
    variables: Sequence[Variable], lengths: Mapping[str, int], root: bytes | None = None
) -> dict[str, bytes]:
    """Every `zarr.json` of a store. Its present `root` spares importing Zarr, if it fits."""
    if not describes(root, variables, lengths["lat"]):
        root = _empty_metadata(tuple(variables), lengths["lat"])
    group = json.loads(root or b"")
    nodes = group["consolidated_metadata"]["metadata"]
    for variable in variables:
        nodes[variable.name]["shape"] = [lengths[dim] for dim in variable.dims]
    documents = {f"{name}/{ROOT}": node for name, node in nodes.items()} | {ROOT: group}
    return {key: json.dumps(document).encode() for key, document in documents.items()}
