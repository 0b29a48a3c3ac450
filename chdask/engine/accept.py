"""What a file that has been read changes in the manifest, and which inputs then count.

Removing or moving a file changes nothing. The same path with the same pixels, under another header
or declaration, is a correction, and withdraws what the path gave before. With new pixels it is a
new observation.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import PurePath
from typing import Any

from chdask.store.manifest import File, Input, Manifest


class Acceptance:
    """Enters one run's files in `manifest`. `gone` are the known paths that no longer exist."""

    def __init__(self, manifest: Manifest, gone: Collection[str]) -> None:
        self._files, self._inputs = manifest.files, manifest.inputs
        self._givers = Counter(key for file in self._files.values() for key in file.inputs)
        self._first_seen = {each.sha256: each.modified for each in self._inputs.values()}
        self._facts: dict[str, dict[str, Any]] = {}
        self._gone: dict[str, list[str]] = defaultdict(list)
        for path in sorted(gone):
            if self._files[path].inputs and self._files[path].sha256:
                self._gone[self._files[path].sha256].append(path)

    def enter(self, path: str, file: File, gave: Sequence[Input]) -> None:
        """Record that `path` was read as `file`, and `gave` these inputs unless it was rejected."""
        old, was_at = self._files.get(path), self._moved_from(path, file)
        if was_at:
            self._unlink(path, withdraw=False)
            old = self._files[path] = self._files.pop(was_at)
            self._relocate(old.inputs, path)
            if file.reason or (old.kind and not file.kind) or (old.time and not file.time):
                self._files[path] = old._replace(stamp=file.stamp)  # with its declarations
                return
        before = [self._inputs[key] for key in old.inputs] if old else []
        corrects = old is not None and _is_correction(old, before, file, gave)
        if file.reason and old and not corrects:  # the path's last sound reading still stands
            self._files[path] = file._replace(
                sha256=old.sha256, pixels=old.pixels, inputs=old.inputs
            )
            return
        replaced = {_place(each): each for each in before}
        if was_at and before:
            gave = [each._replace(folder=each.folder and before[0].folder) for each in gave]
        gave = [self._dated(each, replaced.get(_place(each))) for each in gave]
        keys = tuple(each.key for each in gave)
        self._givers.update(keys)
        self._unlink(path, corrects, again=set(keys))
        self._files[path] = file._replace(inputs=keys)
        for key, each in zip(keys, gave, strict=True):
            known = self._inputs.get(key)
            if known and known.file in self._files and self._givers[key] > 1:
                each = each._replace(file=min(each.file, known.file))
            self._inputs[key] = each._replace(folder=known.folder) if known else each

    def _moved_from(self, path: str, file: File) -> str | None:
        """The vanished path that had this content, if `path` itself had not."""
        candidates = self._gone.get(file.sha256)
        if not candidates or (path in self._files and self._files[path].sha256 == file.sha256):
            return None
        best = max(candidates, key=lambda each: PurePath(each).name == PurePath(path).name)
        candidates.remove(best)
        return best

    def _relocate(self, keys: Iterable[str], path: str) -> None:
        for key in keys:
            self._inputs[key] = self._inputs[key]._replace(file=path)

    def _dated(self, new: Input, replaced: Input | None) -> Input:
        """Copying or touching known content never lets it supersede anything.

        Writing it over another version of the same observation does, for that is meant.
        """
        modified = self._first_seen.setdefault(new.sha256, new.modified)
        if replaced and replaced.sha256 != new.sha256:
            modified = max(new.modified, replaced.modified + 1)
        elif replaced:
            modified = replaced.modified
        facts = self._facts.setdefault(repr(new.facts), new.facts)  # one for thousands of inputs
        return new._replace(modified=modified, facts=facts, series=sys.intern(new.series))

    def _unlink(self, path: str, withdraw: bool, again: Collection[str] = ()) -> None:
        """`path` no longer gives what it gave. Withdraw that, unless another path gives it too."""
        for key in self._files.pop(path).inputs if path in self._files else ():
            self._givers[key] -= 1
            if self._givers[key] and self._inputs[key].file == path and key not in again:
                others = (other for other, file in self._files.items() if key in file.inputs)
                self._relocate([key], min(others, default=path))
            elif withdraw and not self._givers[key]:
                del self._inputs[key]


def _is_correction(old: File, before: Sequence[Input], new: File, gave: Sequence[Input]) -> bool:
    if new.pixels is None:
        return False
    if new.reason and (new.needs_companion or new.kind != old.kind):
        return False  # a declaration that is refused corrects nothing
    if new.sha256 == old.sha256 or new.pixels == old.pixels:
        return True
    return old.pixels is None and [e.content for e in before] == [e.content for e in gave]


def _place(each: Input) -> tuple[str, str, int, str]:
    return each.kind, each.series, each.minute, each.folder


def _told_apart(inputs: list[Input]) -> list[Input]:
    """Files of one name are one series, unless two folders have one for the same minute."""
    if not any(each.folder for each in inputs):
        return inputs
    folders: dict[tuple[str, str, int], set[str]] = defaultdict(set)
    for each in inputs:
        if each.folder:
            folders[each.kind, each.series, each.minute].add(each.folder)
    rivals: dict[tuple[str, str], set[str]] = defaultdict(set)
    for (kind, series, _), found in folders.items():
        if len(found) > 1:
            rivals[kind, series] |= found
    labels = {key: _labels(found) for key, found in rivals.items()}
    return [
        each._replace(series=f"{each.series}-{label}")
        if (label := labels.get((each.kind, each.series), {}).get(each.folder))
        else each
        for each in inputs
    ]


def _labels(folders: Collection[str]) -> dict[str, str]:
    """The parts of each folder's path that not all of them have."""
    parts = {folder: PurePath(folder).parts for folder in folders}
    shared = set.intersection(*map(set, parts.values()))
    labels = {f: "-".join(part for part in parts[f] if part not in shared) for f in folders}
    return (
        labels
        if len(set(labels.values())) == len(labels)
        else {f: "-".join(parts[f][1:]) for f in folders}
    )


def _claim(each: Input) -> tuple[int, int, str]:
    """Of the inputs for one place and minute, the one with the highest counts."""
    return each.preference, each.modified, each.sha256


def counted(manifest: Manifest) -> tuple[list[Input], list[tuple[Input, Input]]]:
    """The inputs that count, and each superseded one with the one that counts in its place."""
    forgotten = {rule.sha256 for rule in manifest.forgotten}
    inputs = _told_apart([e for e in manifest.inputs.values() if e.sha256 not in forgotten])
    winners: dict[tuple[str, str, int], Input] = {}
    losers = []
    for each in inputs:
        place = each.kind, each.series, each.minute
        if (rival := winners.setdefault(place, each)) is not each:
            winners[place], loser = sorted((rival, each), key=_claim, reverse=True)
            losers.append((loser, place))
    losers.sort(key=lambda pair: _claim(pair[0]), reverse=True)
    return list(winners.values()), [(loser, winners[place]) for loser, place in losers]
