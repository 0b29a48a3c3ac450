"""What a run did, and what it left, in words."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from chdask.cli import common
from chdask.cli.common import print_list, printable

if TYPE_CHECKING:
    from chdask.engine.runner import Summary


def waiting_lines(waiting: list[dict[str, Any]]) -> list[str]:
    """A line for each kind of file that waits, and what for."""
    from chdask.times import describe_duration

    groups, lines = defaultdict(list), []
    for each in waiting:
        groups[each["kind"], each["needs"]].append(each["nearest_hours"])
    for (kind, needs), hours in groups.items():
        needs = {"euv": "an EUV map", "magnetogram": "a magnetogram"}[needs]
        nearest = (
            "there is none"
            if None in hours
            else f"the nearest is {describe_duration(min(hours) * 3600)} away (see --pair-within)"
        )
        lines.append(
            f"Waiting: {len(hours)} {kind} file{'s' * (len(hours) > 1)} for {needs}; {nearest}"
        )
    return lines


def print_stale(title: str, dates: list[dict[str, Any]]) -> None:
    """Print dates with their stages and reasons."""
    print_list(
        title,
        [f"{d['time']}  {d['reason']}: {', '.join(d['stages']) or 'no stage'}" for d in dates],
    )


def print_rejected(rejected: list[dict[str, Any]]) -> None:
    """Print files with their reasons."""
    print_list("Rejected files", [f"{each['file']}: {each['reason']}" for each in rejected])


def print_failed(failed: list[dict[str, Any]]) -> None:
    """Print dates with their reasons."""
    print_list("Failed dates", [f"{each['time']}: {each['reason']}" for each in failed])


def print_summary(summary: "Summary") -> None:
    """Print all that there is to say of a run."""
    if summary.fetched:
        print(f"Fetched: {summary.fetched} files")
    counts = ", ".join(f"{stage} {count}" for stage, count in summary.computed.items() if count)
    print(f"{'Would compute' if summary.dry_run else 'Computed'} (dates): {counts or 'nothing'}")
    print_stale("Dates to redo", summary.planned)
    print_rejected(summary.rejected)
    print_list(
        "Superseded files", [f"{each['file']} by {each['by']}" for each in summary.superseded]
    )
    print_failed(summary.failed)
    common.print_unfetched(summary.unfetched)
    print_list("Paths that do not exist", summary.missing)
    lines = waiting_lines(summary.waiting)
    if summary.withdrawn:
        lines.append(f"Dates withdrawn: {summary.withdrawn}")
    if summary.still_rejected:
        lines.append(f"Rejected by earlier runs: {summary.still_rejected}; see `chdask status`")
    if summary.passed_over:
        lines.append(f"Files that are not input: {summary.passed_over}; see `chdask status`")
    if summary.deferred:
        lines.append(f"Stale dates outside the selection: {summary.deferred}")
    print(*lines, f"Finished dates in {printable(summary.store)}: {summary.dates}", sep="\n")
