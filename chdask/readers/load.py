"""Recognise a file or object by its content, and read it with the right product's reader."""

import hashlib
import os
import warnings
import zlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from chdask import times
from chdask.errors import InputError, UsageError
from chdask.imaging.disk import Disk
from chdask.readers import (
    adapt,
    aia,
    checks,
    container,
    disk_flags,
    disks,
    gong,
    hdf5,
    hmi,
    jpeg2000,
    meaning,
    nso,
    objects,
    study,
    wcs,
    wsa,
)
from chdask.readers.source import KINDS, Image, Source, plain_name
from chdask.sphere.regrid import Geometry
from chdask.variables import Member

FITS_PRODUCTS: tuple[tuple[Callable[[Image], bool], Callable[[Image], Source]], ...] = (
    (wsa.recognises, wsa.read),  # before ADAPT and the study, whose keywords it repeats
    (adapt.recognises, adapt.read),
    (study.is_consensus, study.read_consensus),
    (study.is_daily_map, study.read_daily_map),
    (nso.recognises, nso.read),
    (hmi.recognises, hmi.read),
    (gong.recognises, gong.read),
    (aia.recognises, aia.read),
    (wcs.recognises, wcs.read),
)


@dataclass
class Notes:
    """What is learnt of a file on the way, and holds even if it is then rejected."""

    sha256: str = ""
    """Of its unzipped content."""
    pixels: int | None = None
    """A checksum of its pixels, whatever its header says."""
    undated: bool = False
    """It states no time of its own."""


def _as_source(disk: Disk, kind: str | None) -> Source:
    if kind not in (None, "euv"):
        raise InputError(
            f"it is an image of the disk, and no {kind} map of the whole Sun. Drop the "
            "declaration, or reproject it."
        )
    geometry = Geometry.regular(disk.data.shape)
    source = Source(
        disk.instrument,
        "euv",
        disk.data,
        geometry,
        disk.time,
        wavelength=disk.wavelength,
        disk=disk,
    )
    meaning.kind_of(source, kind)
    return replace(source, kind="disk")


def is_usable_disk(path: Path) -> bool:
    """Whether a FITS image's header has nothing against it. Its pixels are not decoded."""
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            container.open_image(container.read_bytes(path), path) as image,
        ):
            disk_flags.require_usable(image.values())
    except (InputError, OSError):
        return False
    return True


def _read_image(image: Image, kind: str | None, time: str | None, notes: Notes) -> Source:
    if disks.recognises({key: image.value(key) for key in ("CTYPE1", "CTYPE2")}):
        return _as_source(disks.read(image.values(), image.load()), kind)
    for recognises, read in FITS_PRODUCTS:
        if recognises(image):
            source = meaning.with_header(image, read(image), kind)
            notes.undated = not (source.time or source.span)
            source = _complete(source, image.path, kind, time)
            return meaning.radial(image, source) if source.kind == "magnetogram" else source
    raise InputError(
        "its header gives no longitude origin. Add a Carrington WCS: CTYPE1 = 'CRLN-CAR', "
        "CTYPE2 = 'CRLT-CAR', and CRPIX, CRVAL and CDELT for both axes."
    )


def _dated(source: Source, path: Path, time: str | None) -> Source:
    """The file's own time, else the user's, else a rotation in its name or its folder's."""
    moment, span = source.time, source.span
    if moment is None and span:
        moment = times.middle(span)
    elif moment is None:
        rotation = times.rotation_in(path.name) or times.rotation_in(path.parent.name)
        if time or rotation:
            moment, span = times.parse_moment(str(time or f"CR{rotation}"))
    if moment and moment.year not in times.YEARS:
        raise InputError(f"its time, {moment}, cannot be right. Correct the header.")
    return replace(source, time=moment, span=span)


def _complete(source: Source, path: Path, kind: str | None, time: str | None) -> Source:
    """Add what the user declared, or the name gives, to what the file says."""
    kind, member = meaning.kind_of(source, kind), source.member
    if kind == "model" and member is None:
        name = times.without_dates(plain_name(path)).strip("_-. ").encode(errors="replace").decode()
        member = Member(f"{source.product}-{name}".strip("-"), source.product)
    return checks.checked(replace(_dated(source, path, time), kind=kind, member=member))


def _check_kind(kind: str | None) -> None:
    if kind is not None and kind not in KINDS:
        raise UsageError(f"kind is {kind!r}, and must be one of {', '.join(KINDS)}.")


def starts_like_a_map(path: Path) -> bool:
    """Whether a file is FITS, HDF5, NetCDF or JPEG 2000, whatever its name."""
    return container.read_start(path).startswith((b"SIMPLE", *hdf5.SIGNATURES, jpeg2000.SIGNATURE))


def _opened(content: bytes, path: Path, others: Sequence[str]) -> AbstractContextManager[Image]:
    if not content.startswith(jpeg2000.SIGNATURE):
        return container.open_image(content, path, others)
    header, pixels = jpeg2000.read(content)
    return nullcontext(Image(header, pixels.shape, lambda: pixels, path))


def _checksum(pixels: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(pixels, np.float32).data)


def load_file(
    path: Path,
    kind: str | None = None,
    time: str | None = None,
    others: Sequence[str] = (),
    notes: Any = None,
    own_output: bool = True,
) -> Source:
    """Read and check a file. Errors do not name the file; callers do.

    Parameters
    ----------
    kind, time
        What the user declares, for a file that does not state it.
    others
        The paths of other inputs, for a file that takes its place from one of them.
    notes
        Gets the attributes of `Notes`.
    own_output
        Whether to read what chdask itself exported.
    """
    _check_kind(kind)
    notes = notes or Notes()
    try:
        content = container.read_bytes(path)
        notes.sha256 = hashlib.sha256(content).hexdigest()
        with warnings.catch_warnings(action="ignore"):  # real headers break the standard freely
            if content.startswith(hdf5.SIGNATURES):
                source = hdf5.read(content, kind, own_output)
                notes.pixels, notes.undated = (
                    _checksum(source.data),
                    not (source.time or source.span),
                )
                return _complete(source, path, kind, time)
            with _opened(content, path, others) as image:
                notes.pixels = _checksum(image.load())
                if not own_output and image.text("ORIGIN").startswith("chdask "):
                    raise container.own_output()
                return _read_image(image, kind, time, notes)
    except UsageError as error:
        raise InputError(f"in its header, {error}") from None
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
    if not (in_memory or isinstance(what, str | os.PathLike)):
        raise UsageError(
            f"`path` is a {type(what).__name__}. Give a file, a sunpy map or an xarray object."
        )
    try:
        if not in_memory:
            return load_file(Path(what).expanduser(), kind, time)
        if hasattr(what, "coords"):
            return _complete(objects.read_xarray(what, kind), Path(str(name)), kind, time)
        if disks.recognises({key.upper(): value for key, value in what.meta.items()}):
            return _as_source(disks.from_map(what), kind)
        return _read_image(replace(objects.sunpy_image(what), path=Path(name)), kind, time, Notes())
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
