"""A store in a folder of a local or shared POSIX disk."""

# Making Path objects took a third of the driver's time.
# ruff: noqa: PTH102, PTH105, PTH108, PTH112, PTH120, PTH123, PTH208

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import filelock

from chdask.errors import ChdaskError
from chdask.store.backend import LEDGER, Objects, Piece, busy, this_writer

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
    with ThreadPoolExecutor(_SYNC_THREADS) as threads:
        list(
            threads.map(
                force, filter(None, (paths[n::_SYNC_THREADS] for n in range(_SYNC_THREADS)))
            )
        )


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

    def get(self, wanted: Sequence[str | Piece]) -> list[bytes | None]:
        return [self._read(*((each, 0, -1) if isinstance(each, str) else each)) for each in wanted]

    def _read(self, key: str, start: int, size: int) -> bytes | None:
        try:
            with open(f"{self.name}/{key}", "rb") as file:
                file.seek(start)
                return file.read(size)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, *steps: Objects) -> None:
        """All steps take their space first, so a full disk changes nothing."""
        drafts = f"{self.name}/{_DRAFTS}"
        shutil.rmtree(drafts, ignore_errors=True)
        os.mkdir(drafts)
        try:
            renames = [self._draft(step, f"{drafts}/{n}-") for n, step in enumerate(steps)]
            new = {path: draft for step in renames for path, draft in step.items() if draft}
            _force_to_disk(draft for step in renames for draft in step.values() if draft)
            _make_folders({os.path.dirname(path) for path in new})
            for step in renames:
                changed = set()
                for path, draft in step.items():
                    if draft:
                        os.replace(draft, path)
                    elif os.path.lexists(path):
                        os.unlink(path)
                    else:
                        continue
                    changed.add(os.path.dirname(path))
                _force_to_disk(changed)
        finally:
            shutil.rmtree(drafts, ignore_errors=True)

    def _draft(self, objects: Objects, prefix: str) -> dict[str, str | None]:
        """Each object's path, with the file that is to take its place."""
        drafts: dict[str, str | None] = {}
        for number, (key, content) in enumerate(objects.items()):
            drafts[f"{self.name}/{key}"] = None if content is None else f"{prefix}{number}"
            if content is not None:
                with open(f"{prefix}{number}", "wb") as file:
                    file.write(content)
        return drafts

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
            Path(self.name, _HOLDER).write_text(this_writer())
            _force_to_disk([f"{self.name}/{LEDGER}"])  # the lock's file marks a store as one
            yield
        finally:
            lock.release()

    def zarr_store(self) -> Any:
        from zarr.storage import LocalStore

        return LocalStore(self.name, read_only=True)
