"""Arrays to Zarr chunks and back, outside Zarr, so that workers compress and the driver writes."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numcodecs import Blosc, VLenUTF8
from numcodecs.checksum32 import CRC32C

from chdask.archive import layout
from chdask.variables import Variable

_CHECKSUM = CRC32C(location="end")


def encode(variable: Variable, chunk: np.ndarray) -> bytes:
    """One whole chunk as its file holds it."""
    settings = layout.compression(variable)
    codec = Blosc(settings["cname"], settings["clevel"], int(settings["shuffle"] == "shuffle"))
    plain = np.ascontiguousarray(chunk)
    if variable.dtype == "str":
        plain = VLenUTF8().encode(plain.ravel())
    return bytes(_CHECKSUM.encode(codec.encode(plain)))


def is_intact(content: bytes) -> bool:
    """Whether a chunk's checksum holds."""
    try:
        return len(_CHECKSUM.decode(content)) > 0
    except (RuntimeError, ValueError):
        return False


def decode(variable: Variable, content: bytes, rows: int) -> np.ndarray:
    """The inverse of `encode`."""
    plain = Blosc().decode(_CHECKSUM.decode(content))
    text = variable.dtype == "str"
    values = VLenUTF8().decode(plain) if text else np.frombuffer(plain, variable.dtype).copy()
    return values.reshape(layout.chunk_shape(variable, rows))


def has_blocks(variable: Variable) -> bool:
    """Whether a date of `variable` has a first axis of members or realisations."""
    return any(dim in layout.GROWING for dim in variable.dims)


def pack(
    variable: Variable, values: np.ndarray, places: Sequence[int], blocks: Iterable[int], rows: int
) -> dict[int, bytes]:
    """One date of a cube as chunks, by block. `places` puts its first axis on the store's."""
    if not has_blocks(variable):
        return {block: encode(variable, values) for block in blocks}
    packed = {}
    for block in blocks:
        chunk = variable.blank(layout.chunk_shape(variable, rows)[1:])
        for plane, place in zip(values, places, strict=True):
            if place // layout.BLOCK == block:
                chunk[place % layout.BLOCK] = plane
        packed[block] = encode(variable, chunk)
    return packed


def unpack(
    variable: Variable, packed: Mapping[int, bytes], places: Sequence[int], rows: int
) -> np.ndarray:
    """The inverse of `pack`; what `packed` lacks is blank."""
    shape = layout.chunk_shape(variable, rows)[1:]
    if not has_blocks(variable):
        return decode(variable, packed[0], rows)[0] if packed else variable.blank(shape)
    values = variable.blank((len(places), *shape[1:]))
    for block, content in packed.items():
        chunk = decode(variable, content, rows)[0]
        for index, place in enumerate(places):
            if place // layout.BLOCK == block:
                values[index] = chunk[place % layout.BLOCK]
    return values
