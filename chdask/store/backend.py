"""What a store needs of the place where it lies, and which place a name means."""

import contextlib
import os
import re
import socket
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from chdask.errors import StoreBusyError, UsageError

LEDGER = "ledger"
"""An empty Zarr group that holds all that is no array: the manifest, the inputs and the lock."""


class Draft(NamedTuple):
    """Content that is on the store's disk already, and waits for the writer to give it a key."""

    key: str
    """Where it lies until then."""


Objects = Mapping[str, bytes | Draft | None]
"""New content by key. None deletes."""
Piece = tuple[str, int, int]
"""A key, a first byte and a number of bytes."""
_URL = re.compile(r"([a-z][a-z0-9+.-]+)://?(.*)", re.IGNORECASE)


class Readable(Protocol):
    """Objects by key."""

    def get(self, wanted: Sequence[str | Piece]) -> list[bytes | None]:
        """Each object or piece of one, or None where there is none."""


class SharedDisk(Readable, Protocol):
    """What workers may do with a locked store, so that their bytes need not pass the driver.

    None of it changes what the store holds.
    """

    def is_within_reach(self) -> bool:
        """Whether this process sees the store, as the user who has locked it."""

    def draft(self, contents: Sequence[bytes]) -> list[Draft]:
        """Make each content durable. Those that get no key are deleted with the lock."""


class Backend(Readable, Protocol):
    """Objects by key. A write of one object is atomic; nothing else is assumed."""

    name: str
    """The store's path or URL."""

    def shared(self) -> SharedDisk | None:
        """The store for workers, while it is locked and if it is on a disk."""

    def write(self, *steps: Objects) -> None:
        """Carry out each step in turn. One is durable before any of the next can be seen."""

    def names(self, folder: str = "") -> list[str]:
        """What lies directly in `folder`."""

    def locked(self) -> contextlib.AbstractContextManager[None]:
        """Be the one writer, or raise `StoreBusyError`."""

    def zarr_store(self) -> Any:
        """The same objects, for Zarr to read."""


def is_url(location: str | Path) -> bool:
    """Whether a name starts with a scheme, even after `pathlib` has dropped one of its slashes."""
    return _URL.fullmatch(str(location)) is not None


def at(location: str | Path) -> Backend:
    """The back end of a path or of an s3:// URL."""
    if not isinstance(location, str | os.PathLike):
        raise UsageError(
            f"`store` is a {type(location).__name__}. Give a path, or s3://bucket/path."
        )
    url = _URL.fullmatch(str(location))
    if url is None:
        from chdask.store.folder import Folder

        return Folder(Path(location).expanduser().absolute())
    bucket, _, prefix = url[2].strip("/").partition("/")
    if url[1].lower() != "s3" or not bucket:
        raise UsageError(f"{location} is no place for a store. Give a path, or s3://bucket/path.")
    from chdask.store.bucket import Bucket

    return Bucket(bucket, prefix)


def this_writer() -> str:
    """Who holds a lock, for the message to whoever else wants it."""
    since = datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
    return f"process {os.getpid()} on {socket.gethostname()} ({since})"


def busy(name: str, holder: str) -> StoreBusyError:
    """The error for a store that `holder` has locked."""
    return StoreBusyError(
        f"{name} is busy: {holder or 'another process'} is writing to it. Try again when that "
        "run has ended."
    )
