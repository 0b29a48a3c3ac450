"""Files as bytes and as FITS images, within stated limits."""

import contextlib
import gzip
import io
import itertools
import math
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from astropy.io import fits

from chdask.errors import InputError, NoInputError
from chdask.readers.source import Image

MAX_BYTES = 512 * 2**20
MAX_VALUES = 2**26
MAX_PLANES = 256
_SMALL = 16 * 2**20
_BLOCK = 2880
_END = b"END" + b" " * 77
_TOO_MANY_AXES = [re.compile(key + rb" *= *\+?0*([1-9]\d{3,69})") for key in (b"NAXIS", b"TFIELDS")]
_MAX_HEADER = _BLOCK * 1000
_MAX_HDUS = 8
_COPY_AGAIN = "Copy or download it again."
_TOO_LARGE = "Bin the map down; chdask works at 1 or 0.5 degree."


def read_bytes(path: Path) -> bytes:
    """A file's content, unzipped. A gzip is measured before its content is kept."""
    if path.is_dir():
        raise InputError("it is a folder whose files cannot be listed. Change its mode or owner.")
    if not path.is_file():
        raise InputError("there is no such file. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB. {_TOO_LARGE}")
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(
            f"it cannot be read ({error.strerror}). Check its mode and owner."
        ) from None
    if content.startswith(b"\x1f\x8b"):
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
                content = file.read(_SMALL)
                if len(content) == _SMALL:
                    if file.seek(MAX_BYTES + 1) > MAX_BYTES:
                        raise InputError(
                            f"it expands past the limit of {MAX_BYTES >> 20} MiB. {_TOO_LARGE}"
                        )
                    file.seek(0)
                    content = file.read()
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"the gzip is truncated or damaged ({error}). {_COPY_AGAIN}") from None
    if not content:
        raise InputError(f"it is empty. {_COPY_AGAIN}")
    return content


def read_start(path: Path) -> bytes:
    """The first 64 KiB of a file, unzipped, to tell what it is; nothing if it cannot be read."""
    with contextlib.suppress(OSError, EOFError, zlib.error), path.open("rb") as file:
        is_zipped = file.peek(2).startswith(b"\x1f\x8b")
        return (gzip.GzipFile(fileobj=file) if is_zipped else file).read(2**16)
    return b""


def own_output() -> NoInputError:
    """The error for a file that chdask exported, which would feed its results back as labels."""
    return NoInputError("chdask exported it. To use it as input, declare it, as with --holes.")


def check_size(shape: tuple[int, ...]) -> None:
    """Refuse an array that no map needs."""
    if math.prod(shape) > MAX_VALUES or math.prod(shape[:-2]) > MAX_PLANES:
        raise InputError(
            f"it claims an array of shape {shape}, past the limit of {MAX_VALUES:,} values and "
            f"{MAX_PLANES} planes. {_TOO_LARGE}"
        )


def _check_headers(content: bytes) -> None:
    """Refuse what astropy would spend minutes on. It goes through every axis that is claimed."""
    if content.find(_END, 0, _MAX_HEADER) < 0:
        raise InputError(f"its FITS header has no end, so it is truncated. {_COPY_AGAIN}")
    blocks = range(0, len(content), _BLOCK)
    extensions = (start for start in blocks if content.startswith(b"XTENSION", start))
    for start in (0, *itertools.islice(extensions, _MAX_HDUS)):
        end = content.find(_END, start, start + _MAX_HEADER)
        for pattern in _TOO_MANY_AXES:
            if found := pattern.search(content, start, end if end > 0 else start + _MAX_HEADER):
                raise InputError(
                    f"its header claims {int(found[1]):,} axes or columns, and FITS allows 999. "
                    + _COPY_AGAIN
                )


@contextlib.contextmanager
def open_image(content: bytes, path: Path, others: Sequence[str] = ()) -> Iterator[Image]:
    """The first image in a FITS file, tile-compressed or not. Pixels are read on demand."""
    if not content.startswith(b"SIMPLE"):
        raise InputError(
            "it is neither FITS nor HDF5 nor NetCDF. Give maps in one of those formats."
        )
    _check_headers(content)
    with fits.open(io.BytesIO(content)) as hdus:
        for _, hdu in zip(range(_MAX_HDUS), hdus, strict=False):
            if hdu.is_image and len(hdu.shape) >= 2:
                break
        else:
            raise InputError(f"it holds no image, or is truncated before it. {_COPY_AGAIN}")
        shape = tuple(hdu.shape)
        check_size(shape)
        if min(shape) < 1:
            raise InputError(f"its image is empty: the shape is {shape}. {_COPY_AGAIN}")
        place = hdu.fileinfo()
        size = place["datSpan"] - _BLOCK + 1 if isinstance(hdu, fits.CompImageHDU) else hdu.size
        if len(content) < place["datLoc"] + size:
            raise InputError(
                f"it is truncated: {len(content):,} of {place['datLoc'] + size:,} bytes. "
                + _COPY_AGAIN
            )
        squeezed = tuple(n for n in shape[:-2] if n > 1) + shape[-2:]
        cards = content[place["hdrLoc"] : place["datLoc"]]
        yield Image(hdu.header, squeezed, lambda: hdu.data.reshape(squeezed), path, others, cards)
