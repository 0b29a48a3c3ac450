"""Trained parts, one safetensors file each, with their provenance inside."""

import functools
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load, load_file, save_file

from chdask.errors import ChdaskError
from chdask.version import __version__

FORMAT = 1
SHIPPED = Path(__file__).parent / "trained"
_SUFFIX = ".safetensors"


@dataclass(frozen=True)
class Part:
    """One weights file. Equal parts have equal content, so a part can key a cache."""

    path: Path
    sha256: str
    shipped: bool = False
    content: bytes | None = field(default=None, compare=False, repr=False)
    """The file's bytes, where it is a store's copy and has no path."""

    def here(self) -> "Part":
        """This part as a worker finds it: chdask may be installed elsewhere there."""
        if self.content:
            return self
        path = SHIPPED / self.path.name if self.shipped else self.path
        found = _at(path) if path.exists() else None
        if found is None or found.sha256 != self.sha256:
            raise ChdaskError(
                f"A worker does not see the driver's {self.path}. Put the weights on a disk that "
                "all workers share, and do not change them during a run."
            )
        return found

    def about(self) -> dict[str, Any]:
        """What the part was trained on, and the settings found with it."""
        return _about(self)

    def arrays(self) -> dict[str, np.ndarray]:
        """The weights."""
        self.about()
        return load(self.content) if self.content else load_file(self.path)


def _description(part: Part) -> dict[str, str]:
    if part.content:  # safetensors reads the description of a file only
        size = int.from_bytes(part.content[:8], "little")
        return json.loads(part.content[8 : 8 + size])["__metadata__"]
    with safe_open(part.path, "numpy") as file:
        return file.metadata() or {}


@functools.lru_cache(maxsize=64)
def _about(part: Part) -> dict[str, Any]:
    try:
        about = json.loads(_description(part)["chdask"])
    except (SafetensorError, KeyError, ValueError) as error:
        raise ChdaskError(
            f"{part.path} is damaged or holds no chdask weights ({error}). "
            "Copy it again, or make it with `chdask train`."
        ) from error
    if about["format"] > FORMAT:
        raise ChdaskError(
            f"{part.path} has weights format {about['format']}, and chdask {__version__} reads "
            f"up to format {FORMAT}. Upgrade chdask."
        )
    return about


@functools.lru_cache(maxsize=64)
def _part(path: Path, size: int, modified: int) -> Part:
    with path.open("rb") as file:
        return Part(path, hashlib.file_digest(file, "sha256").hexdigest(), path.parent == SHIPPED)


def _at(path: Path) -> Part:
    status = path.stat()
    return _part(path, status.st_size, status.st_mtime_ns)


def from_content(name: str, content: bytes, sha256: str) -> Part:
    """The part that a store has kept a copy of."""
    return Part(location(Path(), name), sha256, content=content)


def is_in(folder: Path) -> bool:
    """Whether a folder holds any weights."""
    return any(folder.glob(f"*{_SUFFIX}"))


def location(folder: Path, name: str) -> Path:
    """Where the part `name` lies in a weights folder."""
    return folder / f"{name}{_SUFFIX}"


def present(name: str, folder: Path | None = None) -> Part | None:
    """The part `name` from `folder`, else the shipped one, else None."""
    if folder is not None and not is_in(folder):
        raise ChdaskError(
            f"{folder} holds no weights. Give --weights the folder that `chdask train --out` wrote."
        )
    for path in (location(place, name) for place in (folder, SHIPPED) if place):
        if path.exists():
            return _at(path)
    return None


def find(name: str, folder: Path | None = None) -> Part:
    """Like `present`, but say how to get a part that is missing."""
    part = present(name, folder)
    if part is None:
        raise ChdaskError(
            f"The paper's method needs '{name}' weights, and its networks are too large to ship. "
            "Train them with `chdask fetch study STUDY && chdask train --method paper "
            "--study STUDY --out DIR`, then pass `--weights DIR`."
        )
    part.about()
    return part


def save(folder: Path, name: str, arrays: Mapping[str, np.ndarray], **about: Any) -> Part:
    """Write the part `name` atomically. Equal content gives an equal file."""
    folder.mkdir(parents=True, exist_ok=True)
    path = location(folder, name)
    partial = path.with_suffix(".partial")
    text = json.dumps({"format": FORMAT, "version": __version__, **about}, sort_keys=True)
    contiguous = {key: np.require(value, requirements="C") for key, value in arrays.items()}
    save_file(contiguous, partial, metadata={"chdask": text})
    partial.chmod(0o644)
    partial.replace(path)
    return find(name, folder)
