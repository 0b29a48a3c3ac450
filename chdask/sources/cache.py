"""One source's folder of downloads, which several processes may share."""

import bisect
import json
import zlib
from datetime import datetime
from pathlib import Path

from filelock import FileLock

from chdask.times import Span

_LOCKS = 64
_LOCK_SECONDS = 1800


class Cache:
    """Files by year, and the spans in which the centre is known to have nothing."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._gap_file = folder / ".gaps.json"
        self._gaps = self._read_gaps()

    def path(self, time: datetime, name: str) -> Path:
        return self._folder / str(time.year) / name

    def names(self, year: int) -> list[str]:
        folder = self._folder / str(year)
        return [path.name for path in folder.iterdir()] if folder.is_dir() else []

    def lock(self, name: str) -> FileLock:
        """The lock to hold while writing a file. Names share a fixed set, so none pile up."""
        locks = self._folder / ".locks"
        locks.mkdir(parents=True, exist_ok=True)
        return FileLock(locks / f".{zlib.crc32(name.encode()) % _LOCKS}", timeout=_LOCK_SECONDS)

    def is_gap(self, key: str, start: datetime, stop: datetime) -> bool:
        """Whether an earlier call found nothing for `key` in all of this span."""
        spans = self._gaps.get(key, [])
        index = bisect.bisect_right(spans, (start, datetime.max))
        return index > 0 and spans[index - 1][1] >= stop

    def add_gaps(self, found: list[tuple[str, Span]]) -> None:
        """Remember these gaps, with any that another process has found meanwhile."""
        if not found:
            return
        with self.lock(self._gap_file.name):
            gaps = self._read_gaps()
            for key, span in found:
                gaps.setdefault(key, []).append(span)
            self._gaps = {key: _merged(spans) for key, spans in gaps.items()}
            part = part_of(self._gap_file)
            part.write_text(json.dumps(self._gaps, default=datetime.isoformat, indent=1))
            part.replace(self._gap_file)

    def _read_gaps(self) -> dict[str, list[Span]]:
        """A file that is lost or garbled only costs the requests that it would have saved."""
        parse = datetime.fromisoformat
        try:
            stored = json.loads(self._gap_file.read_text())
            return {
                key: [(parse(start), parse(stop)) for start, stop in spans]
                for key, spans in stored.items()
            }
        except (FileNotFoundError, ValueError, TypeError, AttributeError):
            return {}


def part_of(path: Path) -> Path:
    """The hidden name of a file until it is whole."""
    return path.with_name(f".{path.name.lstrip('.')}.part")


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, stop in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(stop, merged[-1][1]))
        else:
            merged.append((start, stop))
    return merged
