"""Which files make up each date."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from chdask.archive.inventory import Inventory
from chdask.archive.records import Input, stamp


def settle_duplicates(entries: Inventory) -> list[dict[str, str]]:
    """Of files for one place and minute, mark all but the last modified as superseded.

    Give those that lost just now to a file of other content. The mark stays, so that removing the
    winner does not bring back what it replaced.
    """
    winners: dict[tuple[str, int], str] = {}
    lost = []
    live = [path for path, entry in entries.items() if entry.source and not entry.superseded]
    standing = {p: (entries[p].source.preference, entries[p].modified, p) for p in live}  # type: ignore[union-attr]
    for path in sorted(live, key=standing.__getitem__, reverse=True):
        source = entries[path].source
        assert source
        winner = winners.setdefault((source.role, source.minute), path)
        if winner != path:
            entries[path] = entries[path]._replace(superseded=True)
            if (kept := entries[winner].source) and kept.sha256 != source.sha256:
                lost.append({"file": path, "by": winner})
    return lost


class Timeline:
    """The inputs of one role, in the order of time."""

    def __init__(self, inputs: Iterable[Input]) -> None:
        self.inputs = sorted(inputs, key=lambda each: (each.time, each.file))
        self._times = [each.time for each in self.inputs]
        self._reach = max((max(each.before, each.after) for each in self.inputs), default=0)

    def within(self, anchor: Input, window: float) -> list[Input]:
        """Those whose span is at most `window` seconds from that of `anchor`."""
        margin = window + self._reach
        first = bisect.bisect_left(self._times, anchor.time - anchor.before - margin)
        last = bisect.bisect_right(self._times, anchor.time + anchor.after + margin)
        return [each for each in self.inputs[first:last] if anchor.gap(each) <= window]

    def distance(self, anchor: Input) -> int | None:
        """Seconds to the nearest, if there is any."""
        at = bisect.bisect(self._times, anchor.time)
        return min(map(anchor.gap, self.inputs[max(at - 1, 0) : at + 1]), default=None)


class Pairing:
    """Pairs by time among the files that exist and the inputs that a date has already stored."""

    def __init__(self, entries: Inventory, window: float) -> None:
        self._entries, self._window = entries, window
        by_role = defaultdict(list)
        for entry in entries.values():
            if entry.source:
                by_role[entry.source.role].append(entry.source)
        self._timelines: dict[str, Timeline] = defaultdict(lambda: Timeline([]))
        self._timelines.update({role: Timeline(inputs) for role, inputs in by_role.items()})
        self._partners = sorted({*by_role, "holes"} - {"euv"})
        self.anchors: dict[int, list[Input]] = defaultdict(list)
        for each in [*self._timelines["euv"].inputs, *self._timelines["holes"].inputs]:
            self.anchors[each.minute].append(each)

    def is_live(self, source: Input) -> bool:
        """Whether the file is still there as it was read."""
        entry = self._entries.get(source.file)
        return entry is not None and entry.source == source

    def _nearest(self, time: int, live: list[Input], stored: Input | None) -> Input | None:
        """For one minute, a current file beats what is stored, which beats a superseded file."""

        def order(each: Input) -> tuple[int, ...]:
            if each is stored:
                return abs(each.minute - time // 60), each.minute, -each.preference, 1, 0
            entry = self._entries[each.file]
            standing = 2 if entry.superseded else 0
            return (
                abs(each.minute - time // 60),
                each.minute,
                -each.preference,
                standing,
                -entry.modified,
            )

        choices = [*live, stored] if stored else live
        return choices[0] if len(choices) == 1 else min(choices, key=order, default=None)

    def sources(self, minute: int, stored: Mapping[str, Input]) -> dict[str, Input]:
        """A date's inputs by role, or none if it cannot be formed.

        A date is an EUV map or, where none is near, an outside mask; it needs a magnetogram. A
        stored input whose file has gone stays, whatever the window, since it cannot be read again.
        """
        role, anchor = "euv", None
        for role in ("euv", "holes"):
            live = [each for each in self.anchors.get(minute, []) if each.role == role]
            if anchor := self._nearest(minute * 60, live, stored.get(role)):
                break
        if anchor is None or (role == "holes" and self.has_euv(anchor)):
            return {}
        found = {role: anchor}
        for partner in sorted({*self._partners, *stored} - {"euv", role}):
            kept = stored.get(partner)
            if kept and anchor.gap(kept) > self._window and self.is_live(kept):
                kept = None
            live = self._timelines[partner].within(anchor, self._window)
            if nearest := self._nearest(anchor.time, live, kept):
                found[partner] = nearest
        return found if "magnetogram" in found else {}

    def keep_euv(self, stored: Iterable[Input]) -> None:
        """Count stored EUV maps, whose files may be gone, when masks look for a date to join."""
        self._timelines["euv"] = Timeline({*self._timelines["euv"].inputs, *stored})

    def has_euv(self, mask: Input) -> bool:
        """Whether an outside mask joins an EUV map's date, instead of making its own."""
        return bool(self._timelines["euv"].within(mask, self._window))

    def waiting(self, formed: Iterable[Input]) -> list[dict[str, Any]]:
        """The files near no date, what each lacks, and how far off the nearest such map is."""
        dates, waiting = Timeline(formed), []
        minutes = {each.minute for each in dates.inputs}
        for entry in self._entries.values():
            source = entry.source
            if source is None or entry.superseded or source.minute in minutes:
                continue
            if source.kind != "euv" and dates.within(source, self._window):
                continue
            anchored = source.kind in ("euv", "holes") or self.has_euv(source)
            lacks = "magnetogram" if anchored and source.kind != "magnetogram" else "euv"
            distance = self._timelines[lacks].distance(source)
            waiting.append(
                {"file": source.file, "kind": source.kind, "time": stamp(source.time)}
                | {"needs": lacks, "nearest_hours": distance and round(distance / 3600, 2)}
            )
        return sorted(waiting, key=lambda each: (each["time"], each["file"]))
