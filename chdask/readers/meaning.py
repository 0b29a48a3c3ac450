"""What a map shows, by the keywords that any product may carry: its kind, channel and component.

A reader knows where a product's pixels lie. It may be wrong about what they are, since people
save one quantity under another's header. What the header states wins over the reader's guess,
and what the user declares settles a header that disagrees with itself.
"""

import re
from dataclasses import replace

import numpy as np

from chdask.errors import InputError
from chdask.readers import units
from chdask.readers.source import DECLARE_KIND, KINDS, Image, Source
from chdask.variables import is_hole_channel

_EUV_ANGSTROMS = (90, 340)
_MAGNETOGRAPHS = re.compile(r"\b(hmi|mdi|gong|vsm)", re.IGNORECASE)
_IMAGERS = re.compile(r"\b(aia|eit|euvi|suvi|swap)", re.IGNORECASE)
_LINE_OF_SIGHT = re.compile(r"line.of.sight|\b(los|[bm]_?l(os)?)\b", re.IGNORECASE)
_NOT_RADIAL = re.compile(
    r"\b([bm]_?(t|p|theta|phi)|theta|phi|toroidal|poloidal|meridional|zonal|errors?)\b",
    re.IGNORECASE,
)


def wavelength(image: Image) -> float | None:
    """The EUV channel in angstrom. WAVELNTH may be text, as in AIA's '193 = Fe XII'."""
    found = re.match(r"\d+(\.\d*)?(e-\d+)?", image.text("WAVELNTH"), re.IGNORECASE)
    if found is None:
        return None
    value = units.angstroms(float(found[0]), image.text("WAVEUNIT"))
    return value if _EUV_ANGSTROMS[0] <= value <= _EUV_ANGSTROMS[1] else None


def _statements(image: Image, source: Source) -> dict[str, str]:
    """The kinds that the header states, each with the words that state it."""
    if (stated := image.text("CHKIND").lower()) in KINDS:
        return {stated: f"CHKIND = {stated!r}"}
    found = {}
    if units.is_magnetic(source.unit):
        found["magnetogram"] = f"BUNIT = {source.unit!r}"
    if source.wavelength:
        found["euv"] = f"WAVELNTH = {image.text('WAVELNTH')!r}"
    if source.kind == "magnetogram" and "euv" in found:
        return {"magnetogram": f"the keywords of {source.product.upper()}"} | found
    return found or ({source.kind: f"a {source.product} map"} if source.kind else {})


def _guess(image: Image, source: Source) -> str | None:
    instrument = image.text("INSTRUME", "TELESCOP")
    if _MAGNETOGRAPHS.search(instrument):
        return "magnetogram"
    return "euv" if source.guess and _IMAGERS.search(instrument) else source.guess


def with_header(image: Image, source: Source, declared: str | None) -> Source:
    """`source` with the kind, unit, fill values and channel that its header gives."""
    if source.kind in ("model", "holes"):
        return source
    fills = [image.number(key, np.nan) for key in ("MISSING", "FILLVAL") if key in image.header]
    source = replace(
        source,
        unit=source.unit or image.text("BUNIT"),
        wavelength=wavelength(image),
        fills=(*source.fills, *fills),
    )
    stated = _statements(image, source)
    if len(stated) > 1 and not declared:
        raise InputError(
            f"its header disagrees with itself: it is a magnetogram by {stated['magnetogram']}, "
            f"and an EUV map by {stated['euv']}. Correct it. Or: {DECLARE_KIND}"
        )
    kind = declared if declared in stated else next(iter(stated), None)
    if kind == "euv" and "CHKIND" not in image.header and _has_few_levels(source.data):
        kind = None  # a mask often keeps the header of the EUV map that it was drawn on
    return replace(source, kind=kind, guess=_guess(image, source))


def _has_few_levels(data: np.ndarray) -> bool:
    return len(np.unique(data[..., ::9, ::9])) <= 32 and len(np.unique(data[..., ::3, ::3])) <= 32


def kind_of(source: Source, declared: str | None) -> str:
    """The user's word, else the file's, else the reader's guess."""
    # A mask or a model may have been saved under the header of the map that it was made from.
    is_derived = declared in ("model", "holes") and not source.member
    if declared and source.kind not in (None, declared) and not is_derived:
        raise InputError(
            f"it was given as {declared}, but its header says {source.kind}. Drop the "
            "declaration, or correct the header."
        )
    kind = declared or source.kind or source.guess
    if kind is None:
        raise InputError(f"nothing in its header says what kind of map it is. {DECLARE_KIND}")
    if kind == "euv" and not declared and not is_hole_channel(source.wavelength):
        raise InputError(
            f"it shows {source.wavelength:g} angstrom, where dark regions are not only holes. "
            "Give 193, 195 or 211 angstrom, or declare it with --euv to have it flagged and used."
        )
    return kind


def radial(image: Image, source: Source) -> Source:
    """A checked magnetogram as the radial field, by the component that CONTENT names."""
    content = image.text("CONTENT")
    if _NOT_RADIAL.search(content):
        raise InputError(
            f"CONTENT = {content!r} is not the radial field. Give the Br or Mr chart instead."
        )
    if not _LINE_OF_SIGHT.search(content) or "radial" in content.lower():
        return source
    sine = np.sin(np.radians(source.geometry.lat_edges))
    cosine = np.sqrt(1 - ((sine[1:] + sine[:-1]) / 2) ** 2).astype(np.float32)
    return replace(source, data=source.data / cosine[:, None])
