"""A store as an xarray dataset."""

import uuid
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr

from chdask import times
from chdask.archive import chunks, layout
from chdask.archive.store import require_store
from chdask.errors import ChdaskError, UsageError
from chdask.sphere import grid
from chdask.variables import VARIABLES


class _Checked(zarr.storage.LocalStore):
    """Names a damaged chunk, whenever a lazy array comes to read it."""

    async def get(self, key: str, prototype: Any = None, byte_range: Any = None) -> Any:
        found = await super().get(key, prototype, byte_range)
        if found is not None and "/c." in key and not chunks.is_intact(found.to_bytes()):
            raise ChdaskError(
                f"{self.root / key} is damaged. Run `chdask status {self.root} --verify`, and "
                f"then repair it with `chdask run --store {self.root}`."
            )
        return found


def _before_creation() -> zarr.storage.MemoryStore:
    """Stands in for a store whose first run was killed before it had written anything."""
    files = layout.metadata(grid.STANDARD_ROWS, 0, 0, 0)
    buffer = zarr.core.buffer.default_buffer_prototype().buffer
    return zarr.storage.MemoryStore({name: buffer.from_bytes(text) for name, text in files.items()})


def open_store(store: str | Path, provenance: bool = False) -> xr.Dataset:
    """Open a store lazily: finished dates only, sorted by time, with members sorted by name.

    Cubes are Dask arrays with a chunk per date. The small variables are read when first used. A
    run may go on meanwhile; open the store again to see its dates. With `provenance`, the dataset
    also has each date's source files, settings and weights as JSON text.
    """
    ds = open_indexed(store)
    cubes = [name for name in ds.data_vars if VARIABLES[str(name)].is_cube]
    ds = ds.assign(ds[cubes].chunk(time=1, token=uuid.uuid4().hex))
    return ds if provenance else ds.drop_vars("provenance")


def open_indexed(store: str | Path) -> xr.Dataset:
    """`open_store` with provenance and without Dask: quicker for reading a date at a time."""
    root = Path(store).expanduser().absolute()
    require_store(root)
    try:
        ds = xr.open_zarr(
            _Checked(root, read_only=True)
            if (root / "zarr.json").exists() or (root / "time/c.0").exists()
            else _before_creation(),
            chunks=None,
            consolidated=True,
            zarr_format=3,
        )
        slots = np.flatnonzero(ds["finished"].values)
    except (OSError, ValueError, RuntimeError) as error:
        raise ChdaskError(
            f"{root} is damaged ({error}). Repair it with `chdask run --store {root}`."
        ) from error
    order = {
        "time": slots[np.argsort(ds["time"].values[slots])],
        "model": np.argsort(ds["model"].values.astype(object)),
    }
    ds = ds.drop_vars("finished").drop_encoding()
    ds = ds.isel(
        {dim: at for dim, at in order.items() if not np.array_equal(at, range(ds.sizes[dim]))}
    )
    return ds.assign_coords(
        {name: ds[name].astype(object) for name in ("model", "family", "property")}
    )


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
