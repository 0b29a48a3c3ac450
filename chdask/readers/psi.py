"""Predictive Science HDF5 maps. They state no kind, time or unit."""

import io

import numpy as np

from chdask.errors import InputError
from chdask.readers import container, wcs
from chdask.readers.source import Source

SIGNATURE = b"\x89HDF"
_NAMES = ("Data", "dim1", "dim2")


def read(content: bytes) -> Source:
    """The axes are colatitude and longitude in radians, in either order; their ranges tell."""
    import h5py

    with h5py.File(io.BytesIO(content)) as file:
        if not all(isinstance(file.get(name, getlink=True), h5py.HardLink) for name in _NAMES):
            raise InputError(f"it lacks one of {_NAMES}, so it is no Predictive Science map.")
        arrays = [file[name] for name in _NAMES]
        for array in arrays:
            container.check_size(array.shape)
            if array.external or array.is_virtual or array.dtype.kind not in "fiu":
                raise InputError(f"{array.name} does not hold its own numbers. Save it plainly.")
        if [array.ndim for array in arrays] != [2, 1, 1]:
            raise InputError(f"Data has shape {arrays[0].shape}. Give a two-dimensional map.")
        data, columns, rows = (array[()] for array in arrays)
    if data.shape != (len(rows), len(columns)):
        data = data.T
    if data.shape != (len(rows), len(columns)):
        raise InputError("the lengths of dim1 and dim2 do not fit Data. Write the file again.")
    if np.ptp(rows) > np.ptp(columns):
        data, rows, columns = data.T, columns, rows
    geometry, data = wcs.from_centres(90 - np.degrees(rows), np.degrees(columns), data)
    return Source("psi", None, data, geometry, signed=True)
