"""HDF5 maps from Predictive Science's codes: POT3D, HipFT, CHMAP. They state no kind or time."""

from typing import Any

import numpy as np

from chdask.errors import InputError
from chdask.readers import wcs
from chdask.readers.source import Source

_NAMES = ("Data", "dim1", "dim2")


def recognises(file: Any) -> bool:
    return all(name in file for name in _NAMES)


def _has_realisations(file: Any) -> bool:
    """HipFT counts its realisations in dim3. A coronal cube has a coordinate there."""
    if "dim3" not in file or file["dim3"].shape != file["Data"].shape[:1]:
        return False
    numbers = file["dim3"][()]
    return bool((numbers == np.rint(numbers)).all())


def read(file: Any) -> Source:
    """The axes are longitude and colatitude in radians, in either order; their ranges tell.

    CHMAP has sine latitude in place of colatitude, and its gaps hold the attribute no_data_val.
    """
    arrays = [file[name] for name in _NAMES]
    if any(array.dtype.kind not in "fiu" for array in arrays):
        raise InputError(f"one of {_NAMES} does not hold numbers. Write the file again.")
    if [array.ndim for array in arrays] != [2 + _has_realisations(file), 1, 1]:
        raise InputError(f"Data has shape {arrays[0].shape}. Give a two-dimensional map.")
    data, columns, rows = (array[()] for array in arrays)
    if data.ndim == 3 and len(data) == 1:
        data = data[0]
    if data.shape[-2:] != (len(rows), len(columns)):
        data = data.swapaxes(-1, -2)
    if data.shape[-2:] != (len(rows), len(columns)):
        raise InputError("the lengths of dim1 and dim2 do not fit Data. Write the file again.")
    if np.ptp(rows) > np.ptp(columns):
        data, rows, columns = data.swapaxes(-1, -2), columns, rows
    is_sine = rows.min() < -0.5 and np.abs(rows).max() < 1.001
    lat = np.degrees(np.arcsin(rows.clip(-1, 1))) if is_sine else 90 - np.degrees(rows)
    geometry, data = wcs.from_centres(lat, np.degrees(columns), data)
    attributes = {**file.attrs, **arrays[0].attrs}
    fills = tuple(np.ravel(attributes.get("no_data_val", ())).astype(float))
    return Source("psi", None, data, geometry, signed=True, fills=fills)
