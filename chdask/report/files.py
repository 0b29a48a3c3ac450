"""Writing a user's files: whole or not at all, and never over another unasked."""

import contextlib
import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from chdask.errors import ChdaskError, UsageError


def refuse_existing(paths: Sequence[Path], overwrite: bool) -> None:
    """Fail if one of `paths` exists, unless it may be replaced."""
    for path in paths:
        if path.exists() and not overwrite:
            raise UsageError(f"{path} exists. Give another name, or --overwrite.")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file that takes the place of `path` once it is whole."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise ChdaskError(
            f"{path} could not be written: {error.strerror or error}. Check the free space and the "
            "folder's permissions, and try again."
        ) from error


class PatientFile(io.FileIO):
    """A file that reports a failed write only on leaving: HDF5 crashes the process on one."""

    _failure: OSError | None = None

    def write(self, data: Any) -> int:
        left = memoryview(data).cast("B")
        size = len(left)
        try:
            while left and self._failure is None:
                left = left[super().write(left) :]
        except OSError as error:
            self._failure = error
        return size

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self._failure = error
            return size or 0

    def __exit__(self, *exception: Any) -> None:
        super().__exit__(*exception)
        if self._failure:
            raise self._failure
