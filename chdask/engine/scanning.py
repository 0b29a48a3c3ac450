"""Having the workers read the files that are new or have changed, and keeping what they give."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from chdask import progress
from chdask.engine.accept import Acceptance
from chdask.engine.clusters import Workers
from chdask.engine.pools import Pool, WorkerDiedError
from chdask.engine.recipe import Recipe
from chdask.errors import ChdaskError, InputError, MissingCompanionError, NoInputError
from chdask.sources.folders import stamp_of
from chdask.store import commit, packs
from chdask.store.backend import SharedDisk
from chdask.store.manifest import File, Input
from chdask.store.reading import Store

FILES_PER_TASK = 256
FEW_FILES = 100
TASK_BYTES = 96 * 2**20
PACK_BYTES = 32 * 2**20
_SAVE_SECONDS = 20
Reading = tuple[File, list[Input]]
"""A file as it was found, and the inputs that it gave."""


@dataclass
class ToRead:
    """What the stage of a file is given. It notes the last three here, as `File` has them."""

    path: str
    kind: str | None = None
    time: str | None = None
    others: Sequence[str] = field(default_factory=list)
    """The paths of the other inputs, for a file that cannot be read without one of them."""
    sha256: str = ""
    pixels: int | None = None
    undated: bool = False


def read_files(
    recipe: Recipe, files: Mapping[str, File], others: Sequence[str], disk: SharedDisk | None
) -> tuple[list[Reading | None], packs.Pack]:
    """The task that reads files. None stands for a file that this worker cannot see."""
    contents: dict[str, bytes] = {}
    readings = [
        _read(recipe, path, file, others, contents) if stamp_of(path) else None
        for path, file in files.items()
    ]
    return readings, packs.Pack.of(contents, disk)


def _read(
    recipe: Recipe, path: str, file: File, others: Sequence[str], contents: dict[str, bytes]
) -> Reading:
    """Read one file, and add its packed arrays to `contents`."""
    asked, gave = ToRead(path, file.kind, file.time, others), []
    try:
        loaded = recipe.reader.function(recipe.given(recipe.reader, {}, file=asked))
    except InputError as error:
        lacks = isinstance(error, MissingCompanionError)
        loaded, file = (
            [],
            file._replace(
                reason=str(error),
                needs_companion=lacks,
                passed_over=isinstance(error, NoInputError),
            ),
        )
    except MemoryError:
        return file._replace(
            stamp="", reason="memory ran out. Bin it down, or use fewer workers."
        ), []
    for each, arrays in loaded:
        packed, content = packs.packed(arrays)
        modified = int(file.stamp.split()[1])
        found = each._replace(
            sha256=each.sha256 or asked.sha256, modified=modified, content=content
        )
        gave.append(found)
        contents[content] = packed
    time = file.time if asked.undated else None
    return file._replace(
        time=time, sha256=asked.sha256, pixels=asked.pixels, undated=asked.undated
    ), gave


class Scanner:
    """Reads files into a store's manifest. A dry one leaves the store itself as it is."""

    def __init__(self, store: Store, recipe: Recipe, gone: Collection[str], dry: bool) -> None:
        self._store, self._recipe, self._dry = store, recipe, dry
        self._acceptance = Acceptance(store.manifest, gone)
        self._kept = {
            each.content: each.kept for each in store.manifest.inputs.values() if each.kept
        }
        self._readings: list[tuple[str, Reading]] = []
        self._packs: list[packs.Pack] = []
        self._saved = time.monotonic()

    def scan(self, due: Mapping[str, File], workers: Workers, show_progress: bool) -> None:
        """Read the files `due`, and then once more those that lacked a companion."""
        manifest, pool = self._store.manifest, workers.pool(small=len(due) <= FEW_FILES)
        try:
            with progress.bar("Reading", "file", len(due), show_progress) as bar:
                self._read(due, [], pool, bar)
                self._enter()
                again = {
                    path: File(*file[:3])
                    for path, file in manifest.files.items()
                    if file.needs_companion and stamp_of(path) == file.stamp
                }
                bar.total += len(again)
                others = sorted({each.file for each in manifest.inputs.values() if not each.series})
                self._read(again, others, pool, bar)
        finally:  # an interrupted scan is not repeated
            self._enter()
            self._save()

    def _read(
        self,
        files: Mapping[str, File],
        others: list[str],
        pool: Pool,
        bar: Any,
        alone: bool = False,
    ) -> None:
        disk = self._store.backend.shared()
        tasks = (
            (batch, pool.submit(read_files, self._recipe, batch, others, disk))
            for batch in _batches(files, pool.threads)
        )
        suspects: dict[str, File] = {}
        for batch, result in pool.drain(tasks):
            if not isinstance(result, WorkerDiedError):
                readings, pack = result
                self._packs.append(pack)
            elif alone:
                readings = [(file._replace(reason=str(result)), []) for file in batch.values()]
            else:
                suspects |= batch
                continue
            for path, reading in zip(batch, readings, strict=True):
                if reading:
                    self._readings.append((path, reading))
                elif stamp_of(path):
                    raise ChdaskError(
                        f"A worker cannot see {path}. Put the inputs on a disk that the driver and "
                        "all workers mount at the same path."
                    )
            bar.update(len(batch))
            if sum(pack.size for pack in self._packs) > PACK_BYTES:
                self._enter()
                # The manifest is written whole, so the larger it is, the less often.
                if time.monotonic() - self._saved > _SAVE_SECONDS + len(self._kept) / 1000:
                    self._save()
        for path, file in suspects.items():  # by itself, a file can be blamed for a worker's death
            self._read({path: file}, others, pool, bar, alone=True)

    def _enter(self) -> None:
        """Keep the new arrays, and only then name them in the manifest."""
        readings, self._readings = self._readings, []
        arrived, self._packs = self._packs, []
        if not self._dry:
            self._kept |= packs.keep(self._store.backend, arrived, self._kept)
        for path, (file, gave) in readings:
            inputs = [each._replace(file=path, kept=self._kept.get(each.content)) for each in gave]
            self._acceptance.enter(path, file, inputs)

    def _save(self) -> None:
        if not self._dry:
            commit.save_manifest(self._store)
        self._saved = time.monotonic()


def _batches(files: Mapping[str, File], threads: int) -> Iterator[dict[str, File]]:
    batch, size, most = dict[str, File](), 0, 0
    for number, path in enumerate(sorted(files)):
        if batch and (len(batch) >= most or size > TASK_BYTES):
            yield batch
            batch, size = {}, 0
        if not batch:  # they shrink towards the end, so that all workers finish together
            most = min(FILES_PER_TASK, (len(files) - number) // (2 * threads))
        batch[path] = files[path]
        size += int(files[path].stamp.split()[0])
    if batch:
        yield batch
