"""What the header of a full-disk image says against using it."""

from collections.abc import Mapping
from typing import Any

from chdask.errors import InputError
from chdask.imaging.screening import ANOTHER
from chdask.readers import units

# The bits of QUALITY are listed in lev0/apps/quallev1.h of JSOC's pipeline (lm-jps/proj).
_QUALITY_BITS = {
    0x0000_000F: "calibration, orbit or pointing data is missing",
    0x0000_0E00: "over 1% of the pixels are missing",
    0x0000_9000: "the spacecraft is not in science mode",
    0x0000_6000: "the Sun is eclipsed or out of view",
    0x0005_0000: "it is a dark or calibration frame",
    0x0002_0000: "the image stabiliser is off",
    0x0010_0000: "it is out of focus",
}
_HARMLESS = 0x4000_0100
"""Near-real-time processing, and a few missing pixels."""


def require_usable(header: Mapping[str, Any]) -> None:
    """Raise `InputError` for a magnetogram, or for a frame that its makers have flagged."""

    def text(key: str) -> str:
        return str(header.get(key, "")).replace(" ", "").lower()

    if units.is_magnetic(str(header.get("BUNIT") or "")) or "magnetogram" in text("CONTENT"):
        raise InputError(
            "it is a magnetogram of the disk, and chdask needs the field of the whole Sun. Give a "
            "synoptic magnetogram, such as GONG's, ADAPT's or HMI's."
        )
    if flags := _quality(text("QUALITY")) & ~_HARMLESS:
        reasons = [reason for bits, reason in _QUALITY_BITS.items() if flags & bits]
        raise InputError(
            f"its QUALITY is {header['QUALITY']}, not 0: "
            f"{'; '.join(reasons) or 'its makers flag it as bad'}. {ANOTHER}"
        )
    for key, bad, reason in (
        ("ACS_ECLP", ("yes",), "it is eclipsed"),  # AIA
        ("IMG_TYPE", ("dark",), "it is a dark frame"),
        ("ECLIPSE", ("1", "2", "3", "true"), "it is eclipsed"),  # SUVI
        ("EMPTY", ("1", "true"), "no image went into this composite"),
    ):
        if text(key) in bad:
            raise InputError(f"{reason}: {key} is {header[key]}. {ANOTHER}")


def _quality(text: str) -> int:
    """QUALITY as a number. JSOC also writes it in hexadecimal; words are not flags."""
    try:
        return int(text, 16) if text.startswith("0x") else int(float(text))
    except (ValueError, OverflowError):
        return 0
