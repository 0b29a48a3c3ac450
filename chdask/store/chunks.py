"""Arrays to Zarr chunks and back, by Zarr's own codecs but without its arrays.

Workers can then compress while only the driver writes. `python -m benchmarks DATA chunks` times
this against writing through `zarr.Array`.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numcodecs import Blosc, VLenUTF8
from numcodecs.checksum32 import CRC32C

from chdask.store import layout
from chdask.store.backend import Piece, Readable
from chdask.variables import Variable

_CHECKSUM = CRC32C(location="end")


def sealed(plain: bytes, codec: str) -> bytes:
    """Bytes compressed, with a checksum. lz4 is for arrays, and zstd for text."""
    shuffle = Blosc.SHUFFLE if codec == "lz4" else Blosc.NOSHUFFLE
    return bytes(_CHECKSUM.encode(Blosc(codec, 1, shuffle, typesize=4).encode(plain)))


def unsealed(content: bytes) -> bytes:
    """The inverse of `sealed`."""
    return bytes(Blosc().decode(_CHECKSUM.decode(content)))


def is_intact(content: bytes) -> bool:
    """Whether the checksum of a chunk, or of anything sealed, holds."""
    try:
        return len(_CHECKSUM.decode(content)) > 0
    except (RuntimeError, ValueError):
        return False


def intact(source: Readable, wanted: Sequence[str | Piece]) -> list[bytes | None]:
    """Each chunk or sealed piece, or None if it is missing or damaged."""
    return [each if each and is_intact(each) else None for each in source.get(wanted)]


def checksum(content: bytes) -> str:
    """The checksum that a chunk ends with."""
    return content[-4:].hex()


def encode(variable: Variable, chunk: np.ndarray) -> bytes:
    """One whole chunk as its object holds it."""
    settings = layout.compression(variable)
    codec = Blosc(settings["cname"], settings["clevel"], int(settings["shuffle"] == "shuffle"))
    plain = np.ascontiguousarray(chunk)
    if variable.dtype == "str":
        plain = VLenUTF8().encode(plain.ravel())
    return bytes(_CHECKSUM.encode(codec.encode(plain)))


def decode(variable: Variable, content: bytes, rows: int) -> np.ndarray:
    """The inverse of `encode`."""
    plain = unsealed(content)
    text = variable.dtype == "str"
    values = VLenUTF8().decode(plain) if text else np.frombuffer(plain, variable.dtype).copy()
    return values.reshape(layout.chunk_shape(variable, rows))


def in_blocks(variable: Variable, planes: Mapping[int, np.ndarray], rows: int) -> dict[int, bytes]:
    """One date of a cube that has members or realisations, from its planes by place."""
    shape, blocks = layout.chunk_shape(variable, rows)[1:], {}
    for block in sorted({place // layout.BLOCK for place in planes}):
        chunk = variable.blank(shape)
        for at in range(layout.BLOCK):
            if (place := block * layout.BLOCK + at) in planes:
                chunk[at] = planes[place]
        blocks[block] = encode(variable, chunk)
    return blocks


def from_blocks(
    variable: Variable, blocks: Mapping[int, bytes], rows: int
) -> dict[int, np.ndarray]:
    """The inverse of `in_blocks`: the planes that are not blank."""
    planes = {}
    for block, content in sorted(blocks.items()):
        for at, plane in enumerate(decode(variable, content, rows)[0]):
            if not variable.is_blank(plane):
                planes[block * layout.BLOCK + at] = plane
    return planes
