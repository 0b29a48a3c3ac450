"""Finding the files under some paths, and which of them a manifest has not seen as they are."""

# A Path object for each of 50,000 files would cost more than listing them.
# ruff: noqa: PTH112, PTH116, PTH207

import glob
import os
import re
from collections.abc import Iterator, Mapping

from chdask.store.manifest import File, Manifest

_MAP_NAME = re.compile(r"[^.].*\.(fits?|fts|h5|hdf5|nc|jp2)(\.gz|\.fz)?", re.IGNORECASE | re.DOTALL)
_TABLE_NAME = re.compile(
    r"[^.].*\.(dat|cdf|csv|tsv|txt|asc|lst|json)(\.gz)?", re.IGNORECASE | re.DOTALL
)


def is_named_like_a_table(path: str) -> bool:
    """Whether a file could hold measured wind."""
    return _TABLE_NAME.fullmatch(path.rpartition("/")[2]) is not None


def stamp_of(path: str) -> str | None:
    """Size, time of modification and time of change; None if there is no such file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _inputs_in(folder: str, visited: set[str]) -> Iterator[str]:
    """Files with an input's extension, at any depth, but not in hidden folders or Zarr stores."""
    if (real := os.path.realpath(folder)) in visited:
        return
    visited.add(real)
    try:
        with os.scandir(folder) as listing:
            found = {entry.name: entry for entry in listing}
    except OSError:
        yield folder  # reading it then says why it cannot be listed
        return
    for name, entry in () if "zarr.json" in found else found.items():
        if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
            if not name.startswith(".") and name != "lost+found":
                yield from _inputs_in(entry.path, visited)
        elif _MAP_NAME.fullmatch(name) or _TABLE_NAME.fullmatch(name):
            yield entry.path


def expand(pattern: str) -> list[str]:
    """The files and folders that an absolute path or glob names."""
    return [pattern] if os.path.lexists(pattern) else glob.glob(pattern, recursive=True)


def discover(paths: Mapping[str, str | None]) -> dict[str, str | None]:
    """Every file of `paths` with its declared kind; the most specific declaration wins."""
    files: dict[str, str | None] = {}
    for pattern in sorted(paths, key=lambda name: (paths[name] is not None, len(name))):
        for match in expand(pattern):
            for path in _inputs_in(match, set()) if os.path.isdir(match) else [match]:
                files[path] = paths[pattern]
    return files


def _declarations(
    paths: Mapping[str, str | None], watched: Mapping[str, str | None]
) -> dict[str, str | None]:
    """`discover`, with what was declared earlier of a folder above or below one of `paths`."""
    found = discover(paths)
    earlier = {path: kind for path, kind in watched.items() if kind and path not in paths}
    declared = discover(earlier) if None in found.values() else {}
    return {path: kind or declared.get(path) for path, kind in found.items()}


def survey(
    manifest: Manifest, paths: Mapping[str, str | None], time: str | None
) -> tuple[dict[str, File], set[str]]:
    """The files that are due to be read, with their declarations, and the known ones that are gone.

    A file is due if it is new, has changed or is newly declared. `time` is declared of the files
    under `paths` that state none.
    """
    found, due, gone = _declarations(paths, manifest.watched), {}, set()
    for path in dict.fromkeys([*found, *manifest.files]):
        known, stamp = manifest.files.get(path), stamp_of(path)
        if stamp is None:
            gone |= {path} if known else set()
            continue
        if known and known.stamp == stamp and not time and found.get(path) in (None, known.kind):
            continue
        known = known or File("")
        # A time was declared of one observation, and does not pass to the next at that path.
        is_same = known.stamp.split()[:2] == stamp.split()[:2] or not known.stamp
        declared = time if path in found and known.undated else None
        file = File(
            stamp, found.get(path) or known.kind, declared or (known.time if is_same else None)
        )
        if file[:3] != known[:3]:
            due[path] = file._replace(time=time) if time and path in found else file
    return due, gone
