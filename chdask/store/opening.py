"""A store as an xarray dataset."""

import functools
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr

from chdask import times
from chdask.errors import ChdaskError, UsageError
from chdask.sphere import grid
from chdask.store import backend as backends
from chdask.store import chunks, layout, verify
from chdask.store.reading import require_store
from chdask.variables import LAYOUT, VARIABLES, is_cube

_BOOKKEEPING = ("finished", "fingerprint", "checksums")


class _Checked(zarr.storage.WrapperStore[Any]):
    """Zarr reads a lost chunk as blank. This names it instead, whenever it comes to be read."""

    def __init__(self, store: Any, name: str = "") -> None:
        super().__init__(store)
        self._name = name

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        found = await self._store.get(key, prototype, byte_range)
        if "/c." not in key:
            return found
        if found is None:
            is_damaged = await self._was_written(key, prototype)
        else:
            is_damaged = not chunks.is_intact(found.to_bytes())
        if is_damaged:
            raise ChdaskError(
                f"{self._name}/{key} is damaged. Run `chdask status {self._name} --verify`, and "
                f"then repair it with `chdask run --store {self._name}`."
            )
        return found

    async def _was_written(self, key: str, prototype: Any) -> bool:
        """Whether a finished date has a value in a chunk, by its `checksums`."""
        name, _, index = key.partition("/c.")
        if name not in VARIABLES or name == "checksums" or VARIABLES[name].dims[0] != "time":
            return name in VARIABLES and name != "checksums"
        variable, (when, block, *_) = VARIABLES[name], [*map(int, index.split(".")), 0]
        chunk, row = divmod(when, layout.DATES_PER_CHUNK) if variable.is_cube else (when, 0)
        checksums = await self._table("checksums", chunk, prototype)
        if name == "finished" or checksums is None:
            return checksums is not None
        finished = await self._table("finished", chunk, prototype)
        if variable.is_cube:
            return finished is not None and finished[row] and f'"{key}"' in checksums[row]
        shown = checksums[finished == 1] if finished is not None else []
        return any(variable in LAYOUT or verify.has_row(each, variable, block) for each in shown)

    async def _table(self, name: str, chunk: int, prototype: Any) -> np.ndarray | None:
        found = await self._store.get(f"{name}/c.{chunk}", prototype)
        return None if found is None else _decoded(name, found.to_bytes())


@functools.lru_cache(maxsize=4)
def _decoded(name: str, content: bytes) -> np.ndarray | None:
    if not chunks.is_intact(content):
        return None
    return chunks.decode(VARIABLES[name], content, grid.STANDARD_ROWS)


def _before_creation() -> zarr.storage.MemoryStore:
    """Stands in for a store whose first run was killed before it had written anything."""
    files = layout.metadata(list(VARIABLES.values()), layout.sizes(grid.STANDARD_ROWS, 0, 0, 0))
    buffer = zarr.core.buffer.default_buffer_prototype().buffer
    return zarr.storage.MemoryStore({name: buffer.from_bytes(text) for name, text in files.items()})


def open_store(store: str | Path, provenance: bool = False) -> xr.Dataset:
    """Open a store lazily: finished dates only, sorted by time, with members sorted by name.

    Parameters
    ----------
    store
        A path, or s3://bucket/path.
    provenance
        Also give each date's source files, settings and weights as JSON text.

    Returns
    -------
    Cubes are Dask arrays with a chunk for each date and 12 members. The small variables are read
    when first used. A run may go on meanwhile; open the store again to see its dates.

    Examples
    --------
    >>> chdask.open("chdask-demo/store.zarr")["rank"].shape
    (6, 12)
    """
    ds = open_indexed(store)
    cubes = ds[[name for name, each in ds.data_vars.items() if is_cube(each.dims)]]
    ds = ds.assign(cubes.chunk(time=1, model=layout.BLOCK, token=uuid.uuid4().hex))
    if "hole_table" in ds:
        ds["hole_table"].encoding["source"] = backends.at(store).name
    return ds if provenance else ds.drop_vars("provenance")


def open_indexed(store: str | Path) -> xr.Dataset:
    """`open_store` with provenance and without Dask: quicker for reading a date at a time."""
    backend = backends.at(store)
    require_store(backend)
    is_born = any(backend.get([layout.ROOT, "provenance/c.0"]))
    try:
        ds = xr.open_zarr(
            _Checked(backend.zarr_store(), backend.name) if is_born else _before_creation(),
            chunks=None,
            consolidated=True,
            zarr_format=3,
        )
    except (OSError, ValueError, RuntimeError) as error:
        raise ChdaskError(
            f"{backend.name} is damaged ({error}). Repair it with `chdask run --store "
            f"{backend.name}`."
        ) from error
    slots = np.flatnonzero(ds["finished"].values)
    places = np.arange(ds.sizes["model"])
    if ds.attrs[layout.FORMAT_ATTRIBUTE] > 1:  # a member keeps its place after its last date goes
        places = places[np.isfinite(ds["model_offset"].values[slots]).any(axis=0)]
    order = {
        "time": slots[np.argsort(ds["time"].values[slots])],
        "model": places[np.argsort(ds["model"].values.astype(object)[places])],
    }
    ds = ds.drop_vars(_BOOKKEEPING, errors="ignore")
    for each in (ds, *ds.variables.values()):
        each.encoding = {}  # in some versions of xarray, `drop_encoding` reads every array
    ds = ds.isel(
        {dim: at for dim, at in order.items() if not np.array_equal(at, range(ds.sizes[dim]))}
    )
    texts = [name for name in ("model", "family", "property", "quality") if name in ds]
    ds = ds.assign_coords({name: ds[name].astype(object) for name in texts})
    if "hole_table" in ds:  # a selection's tracks start in the store
        ds["hole_table"].encoding["source"] = backend.name
    return ds


def select(
    ds: xr.Dataset,
    start: str | None = None,
    end: str | None = None,
    date: str | None = None,
    rotation: str | None = None,
) -> xr.Dataset:
    """The dates that the command line's options name; an error if there are none."""
    first, last = times.selection(start, end, date, rotation and times.as_rotation(rotation))
    moments = ds["time"].values
    if not moments.size:
        raise ChdaskError("The store has no finished date. `chdask status` says what is waiting.")
    low = np.searchsorted(moments, np.datetime64(first)) if first else 0
    high = np.searchsorted(moments, np.datetime64(last)) if last else len(moments)
    if low >= high:
        near = " and ".join(np.datetime_as_string(moments[max(low - 1, 0) : low + 1], "m"))
        raise UsageError(f"The store has no date in that selection. The nearest: {near}.")
    return ds.isel(time=slice(low, high))
