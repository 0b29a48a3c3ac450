"""A map that has been read, as the input that a store accepts."""

import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

from chdask import times
from chdask.sphere import poles
from chdask.store.manifest import Input
from chdask.variables import Member, is_hole_channel

_ONLY_A_DATE = re.compile(r"(19|20)\d\d([-_.]?\d\d)?")
_MONTH_OR_DAY = re.compile(r"\d\d(\d\d?)?")


def preference(wavelength: float | None) -> int:
    """Of EUV maps for one minute, 193 or 195 angstrom beats 211, which beats any other."""
    return is_hole_channel(wavelength) + ((wavelength or 0) // 10 in (0, 19))


def _undated_folder(path: PurePath) -> str:
    """Folders that differ only by their dates, such as 2010/07 and cr2099, hold one series."""
    parts, after_year = [], False
    for part in path.parent.parts:
        after_year = bool(
            _ONLY_A_DATE.fullmatch(part) or (after_year and _MONTH_OR_DAY.fullmatch(part))
        )
        if not after_year:
            parts.append(times.without_dates(part.lower()).strip("_-. "))
    return str(PurePath(*parts))


def described(
    kind: str,
    product: str,
    time: int,
    path: PurePath,
    arrays: Mapping[str, np.ndarray],
    member: Member | None = None,
    wavelength: float | None = None,
) -> Input:
    """An input with the facts that stages need of it, before its arrays are at hand."""
    facts: dict[str, Any] = {"product": product}
    if member:
        facts["member"] = list(member[1:])
        is_named_after_file = member.name.startswith(f"{product}-") and product in ("wcs", "psi")
        return Input(
            kind,
            time,
            facts,
            member.name,
            folder=_undated_folder(path) if is_named_after_file else "",
        )
    if kind in ("euv", "disk") and wavelength:
        facts["wavelength"] = wavelength
    if "br" in arrays:
        planes = arrays["br"].reshape(-1, *arrays["br"].shape[-2:])
        facts["realisations"] = len(planes) if arrays["br"].ndim == 3 else 0
        facts["gap_share"] = round(max(map(poles.gap_share, planes)), 3)
    series = product if kind == "disk" else ""
    return Input(kind, time, facts, series, preference=preference(facts.get("wavelength")))
