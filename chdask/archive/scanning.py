"""Having the workers read and check the files that are new or have changed."""

from collections.abc import Sequence

from tqdm import tqdm

from chdask import progress
from chdask.archive import inventory
from chdask.archive.clusters import Pool, WorkerDiedError, Workers
from chdask.archive.inventory import Inventory
from chdask.archive.records import shared
from chdask.errors import ChdaskError

FILES_PER_TASK = 128
FEW_FILES = 100


def scan(entries: Inventory, workers: Workers, show_progress: bool) -> None:
    """Fill in the entries that await their scan, in place."""
    pending = inventory.unscanned(entries)
    if not pending:
        return
    pool = workers.pool(small=len(pending) <= FEW_FILES)
    with progress.bar("Reading", "file", len(pending), show_progress) as bar:
        _scan(pending, entries, pool, bar, [])
        again = [path for path, entry in entries.items() if entry.needs_companion]
        euv = [
            path for path, entry in entries.items() if entry.source and entry.source.kind == "euv"
        ]
        bar.total += len(again)
        _scan(again, entries, pool, bar, euv)


def _scan(
    paths: Sequence[str],
    entries: Inventory,
    pool: Pool,
    bar: tqdm,
    euv: list[str],
    most: int = FILES_PER_TASK,
) -> None:
    size = max(1, min(most, len(paths) // (4 * pool.threads)))
    batches = (paths[start : start + size] for start in range(0, len(paths), size))
    tasks = ((b, pool.submit("scan", {path: entries[path] for path in b}, euv)) for b in batches)
    suspects: list[str] = []
    for batch, found in pool.drain(tasks):
        if isinstance(found, WorkerDiedError):
            if len(batch) > 1:
                suspects += batch
                continue
            found = {batch[0]: entries[batch[0]]._replace(reason=str(found))}
        for path in batch:
            entry = found[path]
            if entry is None and inventory.stamp_of(path):
                raise ChdaskError(
                    f"A worker cannot see {path}. Put the inputs on a disk that the driver and "
                    "all workers mount at the same path."
                )
            if entry is None:
                del entries[path]
            else:
                source = entry.source and shared(entry.source._replace(file=path))
                entries[path] = entry._replace(source=source)
        bar.update(len(batch))
    if suspects:
        _scan(suspects, entries, pool, bar, euv, most=1)
