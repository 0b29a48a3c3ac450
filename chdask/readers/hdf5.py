"""HDF5 and NetCDF files, within stated limits."""

import io
from typing import Any

from chdask.errors import InputError
from chdask.readers import container, objects, psi
from chdask.readers.source import Source

_HDF5, _CLASSIC_NETCDF = b"\x89HDF", b"CDF"
SIGNATURES = (_HDF5, _CLASSIC_NETCDF)


def _require_plain(file: Any) -> None:
    """HDF5 can name other files as its data. Only a file's own numbers are read."""
    import h5py

    for name in file:
        item = file[name] if isinstance(file.get(name, getlink=True), h5py.HardLink) else None
        if item is None or (isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)):
            raise InputError(f"{name} does not hold its own numbers. Save it plainly.")
        if isinstance(item, h5py.Dataset) and psi.recognises(file):
            container.check_size(item.shape or ())


def read(content: bytes, kind: str | None, own_output: bool) -> Source:
    """A Predictive Science map, or NetCDF with `lat` and `lon`."""
    is_hdf5 = content.startswith(_HDF5)
    if is_hdf5:
        import h5py

        with h5py.File(io.BytesIO(content)) as file:
            _require_plain(file)
            if psi.recognises(file):
                return psi.read(file)
    import xarray as xr

    options: dict[str, Any] = {"engine": "h5netcdf", "phony_dims": "sort"} if is_hdf5 else {}
    with xr.open_dataset(io.BytesIO(content), create_default_indexes=False, **options) as ds:
        if "chdask_format" in ds.attrs and not own_output:
            raise container.own_output()
        return objects.read_xarray(ds, kind)
