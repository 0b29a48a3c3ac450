"""Whether a download is a whole file of the kind that its name promises.

FITS headers are only skimmed: astropy warns of a truncated file where we must refuse it, and
warnings cannot be caught safely in threads.
"""

import gzip
import math
import re
import zlib

from chdask.sources.failures import DamageError, ErrorPageError

BLOCK = 2880
_CARD = 80
_INTEGER_CARD = re.compile(rb"([\w -]{8})= *([-+]?\d+)")
_OMNI_ROW = re.compile(rb" *\d{4} +\d+ +\d+ [-+\d. eE]+")
_OMNI_LEAST_COLUMNS = 40


def require_whole(url: str, content: bytes) -> None:
    """Raise `FetchError` unless `content` is a complete FITS file, gzipped FITS or OMNI table."""
    _require_data(url, content)
    if url.endswith(".gz"):
        try:
            content = gzip.decompress(content)
        except (OSError, EOFError, zlib.error):
            raise DamageError(url, "the file is not gzip, or is cut short") from None
    if url.endswith(".dat"):
        _require_omni(url, content)
    else:
        _require_fits(url, content)


def wavelength(url: str, head: bytes) -> int | None:
    """The WAVELNTH in the first bytes of a FITS file."""
    _require_data(url, head)
    _require_signature(url, head)
    cards, end = _header(head, 0)
    if end is None and "WAVELNTH" not in cards:
        raise DamageError(url, "the FITS header is cut short")
    return cards.get("WAVELNTH")


def _require_data(url: str, content: bytes) -> None:
    if not content:
        raise DamageError(url, "the file is empty")
    if content[:1024].removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"<"):
        raise ErrorPageError(url, "the server sent an HTML page in place of the file")


def _require_signature(url: str, content: bytes) -> None:
    if not content.startswith(b"SIMPLE  ="):
        raise DamageError(url, "the file is not FITS")


def _header(content: bytes, offset: int) -> tuple[dict[str, int], int | None]:
    """The integer cards of the header at `offset`, and where its data start, if it has an end."""
    cards: dict[str, int] = {}
    for position in range(offset, len(content), _CARD):
        card = content[position : position + _CARD]
        if card.startswith(b"END     "):
            return cards, _padded(position + _CARD)
        if found := _INTEGER_CARD.match(card):
            cards.setdefault(found[1].decode().strip(), int(found[2]))
    return cards, None


def _padded(size: int) -> int:
    return math.ceil(size / BLOCK) * BLOCK


def _require_fits(url: str, content: bytes) -> None:
    """Each header gives the size of its data: FITS Standard 4.0, section 4.4.1."""
    _require_signature(url, content)
    offset = total = 0
    while offset == 0 or content.startswith(b"XTENSION", offset):
        cards, start = _header(content, offset)
        axes = [length for key, length in cards.items() if re.fullmatch(r"NAXIS\d+", key)]
        values = math.prod(axes[: cards.get("NAXIS", 0)] or [0]) + cards.get("PCOUNT", 0)
        size = abs(cards.get("BITPIX", 0)) // 8 * values
        if start is None or size < 0 or start + size > len(content):
            raise DamageError(url, f"the FITS file is cut short, at {len(content)} bytes")
        offset = _padded(start + size)
        total += size
    if not total:
        raise DamageError(url, "the FITS file has a header and no data")


def _require_omni(url: str, content: bytes) -> None:
    rows = content.rstrip().splitlines()
    if not rows or not _OMNI_ROW.fullmatch(rows[0]) or len(rows[0].split()) < _OMNI_LEAST_COLUMNS:
        raise DamageError(url, "the file is not an hourly OMNI table")
    last = rows[-1]
    ended = content.endswith(b"\n") or len(last) == len(rows[0])
    if not ended or not _OMNI_ROW.fullmatch(last) or len(last.split()) != len(rows[0].split()):
        raise DamageError(url, "the OMNI table is cut short")
