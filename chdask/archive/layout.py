"""The shape of a store: its dimensions, its chunks and its Zarr metadata."""

import base64
import functools
import struct
import warnings
from typing import Any

import numpy as np

from chdask.sphere import grid
from chdask.variables import CATALOGUE_ROWS, COORDINATES, HOLE_PROPERTIES, VARIABLES, Variable

FORMAT = 1
FORMAT_ATTRIBUTE = "chdask_format"
LEDGER = "ledger"
"""An empty Zarr group whose folder holds the lock, the settings and the index of input files."""
DATES_PER_CHUNK = 256
BLOCK = 12
"""Members, and a magnetogram's realisations, are appended in chunks of this many."""
GROWING = ("model", "br_realisation")
ATTRIBUTES = {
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
        "property": np.array(list(HOLE_PROPERTIES), object),
    }


def sizes(rows: int, dates: int, members: int, realisations: int) -> dict[str, int]:
    """The length of each dimension."""
    return {
        **{"lat": rows, "lon": 2 * rows, "hole": CATALOGUE_ROWS, "property": len(HOLE_PROPERTIES)},
        **{"field_lat": grid.MODEL_FIELD_ROWS, "field_lon": 2 * grid.MODEL_FIELD_ROWS},
        **{"time": dates, "model": members, "br_realisation": realisations},
    }


def chunk_shape(variable: Variable, rows: int) -> tuple[int, ...]:
    """A cube has a chunk per date and block; small variables share a chunk between many dates."""
    lengths = sizes(rows, 1 if variable.is_cube else DATES_PER_CHUNK, BLOCK, BLOCK)
    return tuple(lengths[dim] for dim in variable.dims)


def chunk_name(variable: Variable, when: int = 0, block: int = 0) -> str:
    """The file of a chunk, from its index along `time` and along a `GROWING` dimension."""
    index = (when if d == "time" else block if d in GROWING else 0 for d in variable.dims)
    return f"{variable.name}/c.{'.'.join(map(str, index))}"


def compression(variable: Variable) -> dict[str, Any]:
    """Blosc's settings. Noisy fields gain little from a slow codec; sparse maps gain a lot."""
    noisy = variable.name in ("euv", "br", "br_realisations", "model_br")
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


@functools.lru_cache(maxsize=1)
def metadata(rows: int, dates: int, members: int, realisations: int) -> dict[str, bytes]:
    """Every `zarr.json` of a store, in the order to write them: the consolidated one is last."""
    import zarr
    from zarr.codecs import BloscCodec, Crc32cCodec

    lengths = sizes(rows, dates, members, realisations)
    memory: dict[str, Any] = {}
    store = zarr.storage.MemoryStore(memory)
    root = zarr.create_group(store, attributes=ATTRIBUTES | {"coordinates": " ".join(COORDINATES)})
    root.create_group(LEDGER)
    for variable in VARIABLES.values():
        root.create_array(
            variable.name,
            shape=tuple(lengths[dim] for dim in variable.dims),
            chunks=chunk_shape(variable, rows),
            dtype=variable.dtype,
            fill_value=variable.fill,
            compressors=[
                BloscCodec(**compression(variable)),
                Crc32cCodec(),
            ],
            chunk_key_encoding={"name": "default", "separator": "."},
            dimension_names=variable.dims,
            attributes=_attributes(variable),
        )
    with warnings.catch_warnings(action="ignore"):  # that consolidation is not yet in the standard
        zarr.consolidate_metadata(store)
    order = sorted(memory, key=lambda name: name == "zarr.json")
    return {name: memory[name].to_bytes() for name in order}
