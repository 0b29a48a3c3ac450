"""Which dates there are, and which inputs each one takes, by what the stages declare."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

from chdask import times
from chdask.engine.stage import Uses
from chdask.settings import Settings
from chdask.store.manifest import Forgotten, Input

Inputs = dict[str, list[Input]]
"""A date's inputs by the role in which it takes them."""


class Timeline:
    """Inputs in the order of time."""

    def __init__(self, inputs: Iterable[Input]) -> None:
        self.inputs = sorted(inputs, key=attrgetter("time"))
        self._times = [each.time for each in self.inputs]
        self._reach = max(map(max, map(attrgetter("before", "after"), self.inputs)), default=0)

    def within(self, anchor: Input, window: float) -> list[Input]:
        """Those whose span is at most `window` seconds from that of `anchor`."""
        margin = window + self._reach
        first = bisect.bisect_left(self._times, anchor.time - anchor.before - margin)
        last = bisect.bisect_right(self._times, anchor.time + anchor.after + margin)
        near = self.inputs[first:last]
        return [each for each in near if anchor.gap(each) <= window] if self._reach else near

    def distance(self, anchor: Input) -> int | None:
        """Seconds to the nearest, if there is any."""
        at = bisect.bisect(self._times, anchor.time)
        return min(map(anchor.gap, self.inputs[max(at - 1, 0) : at + 1]), default=None)


def reach(duration: str, settings: Settings) -> float:
    """The seconds of a duration, or of the setting that it names."""
    return times.parse_duration(getattr(settings, duration, duration)).total_seconds()


def is_on_side(use: Uses, each: Input, anchor: Input) -> bool:
    """Whether an input lies on that side of the date from which `use` takes them."""
    if use.side == "past":
        return each.time <= anchor.time
    return use.side == "either" or each.time + each.after >= anchor.time


def _first_in_each_step(inputs: Iterable[Input], step: float) -> list[Input]:
    """A later arrival then changes no date. The preferred channel comes before the time."""
    first: dict[tuple[str, float], Input] = {}
    for each in sorted(inputs, key=lambda each: (-each.preference, each.time)):
        first.setdefault((each.series, each.time // step), each)
    return list(first.values())


class Pairing:
    """`dates` holds, by minute, the input that makes each date and all that the date takes."""

    def __init__(
        self,
        inputs: Iterable[Input],
        uses: Sequence[Uses],
        settings: Settings,
        forgotten: Sequence[Forgotten] = (),
    ) -> None:
        self._uses = uses
        durations = {"pair_within", *(n for each in uses for n in (each.within, each.step) if n)}
        self._seconds = {name: reach(name, settings) for name in durations}
        self._forgotten = [rule for rule in forgotten if not rule.file]
        by_kind = defaultdict(list)
        for each in inputs:
            by_kind[each.kind].append(each)
        self._timelines: dict[str, Timeline] = {}
        for use in uses:
            found = by_kind[use.kind]
            if use.step:
                found = _first_in_each_step(found, self._seconds[use.step])
            self._timelines[use.kind] = Timeline(found)
        self._anchors = self._find_anchors()
        self.dates: dict[int, tuple[Input, Inputs]] = {}
        for anchor in self._anchors.inputs:
            if not self._is_forgotten(anchor.time):
                taken = {use.role: self._taken(use, anchor) for use in uses}
                if all(taken[use.role] for use in uses if use.essential):
                    self.dates[anchor.minute] = anchor, {k: v for k, v in taken.items() if v}

    def _find_anchors(self) -> Timeline:
        anchors = Timeline([])
        for use in self._uses:
            if use.makes_dates:
                step = self._seconds[use.step] if use.step else 60
                last = {each.time // step: each for each in self._timelines[use.kind].inputs}
                window = max(self._seconds["pair_within"], 60)
                clear = [each for each in last.values() if not anchors.within(each, window)]
                anchors = Timeline([*anchors.inputs, *clear])
        return anchors

    def _is_forgotten(self, time: int, member: str | None = None) -> bool:
        return any(rule.member == member and rule.covers(time) for rule in self._forgotten)

    def forgotten_members(self, time: int) -> list[str]:
        """The members that a date must do without."""
        return sorted(rule.member for rule in self._forgotten if rule.member and rule.covers(time))

    def _taken(self, use: Uses, anchor: Input) -> list[Input]:
        if not self._timelines[use.kind].inputs or (use.kind != anchor.kind and not use.joins):
            return []
        if use.kind == anchor.kind and not use.many:
            return [anchor]
        near = self._timelines[use.kind].within(anchor, self._seconds[use.within])
        if use.side != "either":
            near = [each for each in near if is_on_side(use, each, anchor)]
        if use.makes_dates:  # what made a forgotten date is forgotten with it
            near = [each for each in near if not self._is_forgotten(each.time)]
        if not use.many and len({each.series for each in near}) < len(near):
            minute = anchor.minute
            near = sorted(near, key=lambda e: (abs(e.time // 60 - minute), e.time), reverse=True)
            near = list({each.series: each for each in near}.values())
        return sorted(near, key=attrgetter("series", "time"))

    def waiting(self) -> list[dict[str, Any]]:
        """The inputs near no date, what each lacks, and how far off the nearest such input is."""
        settled = [
            e for e in self._anchors.inputs if e.minute in self.dates or self._is_forgotten(e.time)
        ]
        dates, minutes, rows = Timeline(settled), {each.minute for each in settled}, []
        maker = next(use.kind for use in self._uses if use.makes_dates)
        essentials = [use.kind for use in self._uses if use.essential]
        for use in [use for use in self._uses if use.makes_dates or not use.many]:
            window = self._seconds["pair_within" if use.many else use.within]
            taken = {id(e) for _, inputs in self.dates.values() for e in inputs.get(use.role, ())}
            for each in self._timelines[use.kind].inputs:
                if id(each) in taken and not use.many:
                    continue
                if each.minute in minutes or (use.kind != maker and dates.within(each, window)):
                    continue
                if use.essential or not self._anchors.within(each, window):
                    needs, distance = maker, self._anchors.distance(each)
                else:
                    needs = next(
                        k for k in essentials if not self._has_near(k, each) or k == essentials[-1]
                    )
                    distance = self._timelines[needs].distance(each)
                rows.append(
                    {"file": each.file, "kind": each.kind, "time": times.stamp(each.time)}
                    | {"needs": needs, "nearest_hours": distance and round(distance / 3600, 2)}
                )
        return sorted(rows, key=lambda row: (row["time"], row["file"]))

    def _has_near(self, kind: str, each: Input) -> bool:
        return bool(self._timelines[kind].within(each, self._seconds["pair_within"]))
