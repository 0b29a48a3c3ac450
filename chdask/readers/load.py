"""Recognise a file or object by its content, and read it with the right product's reader."""

import hashlib
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from chdask import times
from chdask.errors import InputError, UsageError
from chdask.readers import adapt, aia, checks, container, gong, hmi, objects, psi, study, wcs, wsa
from chdask.readers.source import DECLARE_KIND, KINDS, Image, Member, Source, plain_name

FITS_PRODUCTS: tuple[tuple[Callable[[Image], bool], Callable[[Image], Source]], ...] = (
    (wsa.recognises, wsa.read),  # before ADAPT and the study, whose keywords it repeats
    (adapt.recognises, adapt.read),
    (study.is_consensus, study.read_consensus),
    (study.is_daily_map, study.read_daily_map),
    (hmi.recognises, hmi.read),
    (gong.recognises, gong.read),
    (aia.recognises, aia.read),
    (wcs.recognises, wcs.read),
)


def _read_image(image: Image) -> Source:
    for recognises, read in FITS_PRODUCTS:
        if recognises(image):
            return read(image)
    raise InputError(
        "its header gives no longitude origin. Add a Carrington WCS: CTYPE1 = 'CRLN-CAR', "
        "CTYPE2 = 'CRLT-CAR', and CRPIX, CRVAL and CDELT for both axes."
    )


def _complete(source: Source, path: Path, kind: str | None, time: str | None) -> Source:
    """Add what the user declared, or the name gives, to what the file says."""
    # A mask or a model may have been saved under the header of the map that it was made from.
    if kind and source.kind not in (None, kind) and (kind in KINDS[:2] or source.member):
        raise InputError(
            f"it was given as {kind}, but its header says {source.kind}. Drop the declaration."
        )
    if not (kind := kind or source.kind):
        raise InputError(f"nothing in its header says what kind of map it is. {DECLARE_KIND}")
    moment, span = source.time, source.span
    if moment is None:
        rotation = times.rotation_in(path.name) or times.rotation_in(path.parent.name)
        if span:
            moment = times.middle(span)
        elif rotation or time:
            moment, span = times.parse_moment(f"CR{rotation}" if rotation else str(time))
    if moment and moment.year not in times.YEARS:
        raise InputError(f"its time, {moment}, cannot be right. Correct the header.")
    member = source.member
    if kind == "model" and member is None:
        name = re.sub(r"\d{4}-?\d\d-?\d\d([t_]?\d{4,6})?", "", plain_name(path))
        name = times.without_rotation(name).strip("_-. ").encode(errors="replace").decode()
        member = Member(f"{source.product}-{name}".strip("-"), source.product)
    return checks.checked(replace(source, kind=kind, time=moment, span=span, member=member))


def _check_kind(kind: str | None) -> None:
    if kind is not None and kind not in KINDS:
        raise UsageError(f"kind is {kind!r}, and must be one of {', '.join(KINDS)}.")


def load_file(
    path: Path,
    kind: str | None = None,
    time: str | None = None,
    companions: Mapping[str, str] | None = None,
) -> tuple[Source, str]:
    """Read and check a file. Also give the SHA-256 of its unzipped content.

    `kind` and `time` supply what the file does not state. Errors do not name the file; callers do.
    """
    _check_kind(kind)
    try:
        content = container.read_bytes(path)
        with warnings.catch_warnings(action="ignore"):  # real headers break the standard freely
            if content.startswith(psi.SIGNATURE):
                source = psi.read(content)
            else:
                with container.open_image(content, path, companions or {}) as image:
                    source = _read_image(image)
            return _complete(source, path, kind, time), hashlib.sha256(content).hexdigest()
    except UsageError as error:
        raise InputError(f"in its header, {error}") from None
    except PermissionError:
        raise InputError("permission to read it is denied. Change its mode or owner.") from None
    except (InputError, MemoryError):
        raise
    except Exception as error:  # astropy and h5py raise errors of every type on damaged files
        raise InputError(
            f"it is damaged ({type(error).__name__}: {error}). Copy or write it again."
        ) from error


def load(what: Any, kind: str | None = None, time: str | None = None) -> Source:
    """Read a path, a `sunpy.map.Map` or an xarray object."""
    _check_kind(kind)
    in_memory = hasattr(what, "meta") or hasattr(what, "coords")
    name = type(what).__name__ if in_memory else what
    try:
        if not in_memory:
            return load_file(Path(what).expanduser(), kind, time)[0]
        if hasattr(what, "coords"):
            return _complete(objects.read_xarray(what, kind), Path(str(name)), kind, time)
        return _complete(_read_image(objects.sunpy_image(what)), Path(name), kind, time)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
