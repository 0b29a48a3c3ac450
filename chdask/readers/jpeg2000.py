"""Helioviewer's JPEG 2000 files: a picture, and its FITS header as XML in a box beside it."""

import contextlib
import io
import struct
from typing import Any
from xml.etree import ElementTree

import numpy as np
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

from chdask.errors import InputError

SIGNATURE = b"\x00\x00\x00\x0cjP  \r\n\x87\n"
MAX_PIXELS = 8192**2
_MAX_XML = 2**20
_MAX_BOXES = 64
_COPY_AGAIN = "Copy or download it again."


def read(content: bytes) -> tuple[dict[str, Any], np.ndarray]:
    """Decode a file that starts with `SIGNATURE`.

    Returns
    -------
    header : dict
        The FITS cards, with upper-case keys.
    data : (rows, columns)
        With the first row at the bottom, as in FITS.
    """
    try:
        boxes = _boxes(content)
        header = _header(boxes.get(b"xml ", b""))
        # The decoder goes by the size in the codestream, whatever the file's own header says.
        _require_small(*struct.unpack_from(">II", boxes.get(b"jp2c", b""), 8))
        with Jpeg2KImageFile(io.BytesIO(content)) as picture:
            _require_small(*picture.size)
            if len(picture.getbands()) != 1:
                raise InputError("it is in colour. Give Helioviewer's grey JPEG 2000, or FITS.")
            return header, np.asarray(picture)[::-1]
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError, struct.error) as error:
        raise InputError(
            f"the JPEG 2000 is truncated or damaged ({error}). {_COPY_AGAIN}"
        ) from None


def _require_small(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(
            f"it claims {width} by {height} pixels, past the limit of {MAX_PIXELS:,}. Bin it down; "
            "1024 by 1024 is enough."
        )


def _boxes(content: bytes) -> dict[bytes, bytes]:
    """The first top-level box of each kind. Pillow skips the one with the XML."""
    boxes: dict[bytes, bytes] = {}
    start = 0
    for _ in range(_MAX_BOXES):
        if start + 8 > len(content):
            break
        length, kind = struct.unpack_from(">I4s", content, start)
        body = start + 8
        if length == 1:  # a 64-bit length follows
            (length,), body = struct.unpack_from(">Q", content, body), body + 8
        end = start + length if length else len(content)
        if not body <= end <= len(content):
            raise ValueError("a box runs past the end of the file")
        boxes.setdefault(kind, content[body:end])
        start = end
    return boxes


def _header(xml: bytes) -> dict[str, Any]:
    cards = None
    # Entities can expand without bound, and Helioviewer declares none.
    if 0 < len(xml) <= _MAX_XML and b"<!DOCTYPE" not in xml:
        cards = ElementTree.fromstring(xml.rstrip(b"\0").decode("latin-1")).find("fits")
    if cards is None:
        raise InputError("it holds no FITS header. Give Helioviewer's own JPEG 2000, or FITS.")
    return {card.tag.upper(): _value(card.text.strip()) for card in cards if card.text}


def _value(text: str) -> int | float | str:
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return text
