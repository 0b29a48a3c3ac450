"""A store in a folder of a local or shared POSIX disk."""

# Making Path objects took a third of the driver's time.
# ruff: noqa: PTH102, PTH105, PTH116, PTH108, PTH112, PTH120, PTH123, PTH208

import contextlib
import copy
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import filelock

from chdask.errors import ChdaskError
from chdask.store.backend import LEDGER, Draft, Objects, Piece, busy, this_writer

_LOCK = f"{LEDGER}/chdask.lock"
_HOLDER = f"{LEDGER}/chdask.holder"
_DRAFTS = f"{LEDGER}/drafts"
_SYNC_THREADS = 16


def _force_to_disk(paths: Iterable[str]) -> None:
    """A disk serves requests that wait together with one flush, hence the threads."""

    def force(share: Sequence[str]) -> None:
        for path in share:
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    paths = list(paths)
    count = min(_SYNC_THREADS, len(paths) // 4)
    if count < 2:
        return force(paths)
    with ThreadPoolExecutor(count) as threads:
        list(threads.map(force, (paths[n::count] for n in range(count))))


def _make_folders(folders: Iterable[str]) -> None:
    """Make folders, with their parents, so that they outlast a power cut."""
    parents = set()

    def make(folder: str) -> None:
        if not os.path.isdir(folder):
            make(parent := os.path.dirname(folder))
            with contextlib.suppress(FileExistsError):
                os.mkdir(folder)
            parents.add(parent)

    for folder in folders:
        make(folder)
    _force_to_disk(parents)


class Folder:
    """An object is a file. It is written under another name, forced to disk, and renamed."""

    def __init__(self, root: Path) -> None:
        self.name = str(root)
        self._drafts: str | None = None
        """The folder of drafts, while the store is locked. Each holder has another."""

    def shared(self) -> "Folder | None":
        return copy.copy(self) if self._drafts else None

    def is_within_reach(self) -> bool:
        drafts = f"{self.name}/{self._drafts}"
        return os.access(drafts, os.W_OK) and os.stat(drafts).st_uid == os.geteuid()

    def get(self, wanted: Sequence[str | Piece]) -> list[bytes | None]:
        return [self._read(*((each, 0, -1) if isinstance(each, str) else each)) for each in wanted]

    def _read(self, key: str, start: int, size: int) -> bytes | None:
        try:
            with open(f"{self.name}/{key}", "rb") as file:
                file.seek(start)
                return file.read(size)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def draft(self, contents: Sequence[bytes]) -> list[Draft]:
        assert self._drafts, "only the holder of the lock, and its workers, may write"
        prefix = f"{self._drafts}/{os.urandom(8).hex()}"
        drafts = [Draft(f"{prefix}-{number}") for number in range(len(contents))]
        paths = [f"{self.name}/{each.key}" for each in drafts]
        mode = os.stat(f"{self.name}/{self._drafts}").st_mode & 0o666
        for path, content in zip(paths, contents, strict=True):
            with open(path, "xb") as file:
                file.write(content)
                if os.fstat(file.fileno()).st_mode & 0o666 != mode:  # a worker has another umask
                    os.fchmod(file.fileno(), mode)
        _force_to_disk(paths)
        return drafts

    def write(self, *steps: Objects) -> None:
        """All steps take their space first, so a full disk changes nothing."""
        contents = [each for step in steps for each in step.values() if isinstance(each, bytes)]
        drafted = iter(self.draft(contents))
        kept = (key for step in steps for key, content in step.items() if content is not None)
        _make_folders(
            f"{self.name}/{folder}" for folder in {key.rpartition("/")[0] for key in kept} - {""}
        )
        for step in steps:
            changed = set()
            for key, content in step.items():
                path = f"{self.name}/{key}"
                if content is not None:
                    draft = content if isinstance(content, Draft) else next(drafted)
                    os.replace(f"{self.name}/{draft.key}", path)
                elif os.path.lexists(path):
                    os.unlink(path)
                else:
                    continue
                changed.add(path.rpartition("/")[0])
            _force_to_disk(changed)

    def names(self, folder: str = "") -> list[str]:
        try:
            return [name for name in os.listdir(f"{self.name}/{folder}") if name != "lost+found"]
        except FileNotFoundError:
            return []
        except NotADirectoryError:
            return [os.path.basename(self.name)]  # noqa: PTH119

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The operating system frees the lock when the process dies."""
        _make_folders([f"{self.name}/{LEDGER}"])
        lock = filelock.FileLock(
            f"{self.name}/{_LOCK}", blocking=False, fallback_to_soft=False, preserve_lock_file=True
        )
        try:
            lock.acquire()
        except filelock.Timeout:
            raise busy(self.name, (self._read(_HOLDER, 0, -1) or b"").decode()) from None
        except (NotImplementedError, OSError) as error:
            if isinstance(error, OSError) and error.filename:
                raise
            raise ChdaskError(
                f"{self.name} is on a file system that gives no locks ({error}), so two runs could "
                "write at once. Mount it with flock enabled, or keep the store on a local disk or "
                "in a bucket."
            ) from None
        try:
            shutil.rmtree(f"{self.name}/{_DRAFTS}", ignore_errors=True)  # a killed run's
            Path(self.name, _HOLDER).write_text(this_writer())
            self._drafts = f"{_DRAFTS}/{os.urandom(8).hex()}"
            Path(self.name, self._drafts).mkdir(parents=True)
            _force_to_disk([f"{self.name}/{LEDGER}"])  # the lock's file marks a store as one
            yield
        finally:
            self._drafts = None
            shutil.rmtree(f"{self.name}/{_DRAFTS}", ignore_errors=True)
            lock.release()

    def zarr_store(self) -> Any:
        from zarr.storage import LocalStore

        return LocalStore(self.name, read_only=True)
