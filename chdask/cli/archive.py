"""Commands that make and look after a store."""

import shlex
import sys
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from chdask.cli import common, ranking, reporting
from chdask.cli.common import print_json, print_list, printable
from chdask.errors import ChdaskError

if TYPE_CHECKING:
    from chdask.engine.runner import Summary

_DEMO_DAYS = 6


def _declared(kind: str) -> Any:
    return Option(metavar="PATH", help=f"{kind}, where no header tells. May be repeated.")


def run(
    inputs: Annotated[
        list[Path] | None, Argument(metavar="[INPUT]...", help="Files, folders or globs.")
    ] = None,
    store: Annotated[
        str | None,
        Option(
            "--store",
            metavar="STORE",
            help="The Zarr store to make or update: a path or s3://bucket/path.",
        ),
    ] = None,
    euv: Annotated[list[Path] | None, _declared("EUV maps")] = None,
    magnetogram: Annotated[list[Path] | None, _declared("Magnetograms")] = None,
    model: Annotated[list[Path] | None, _declared("Open-field maps")] = None,
    holes: Annotated[list[Path] | None, _declared("Masks to use in place of segmentation")] = None,
    wind: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="Measured wind: OMNI2, OMNI CDF or CSV. May be repeated."),
    ] = None,
    time: common.Time = None,
    fetch: Annotated[
        str | None,
        Option(
            metavar="SOURCES", help="Download, now and at each run, as in aia,gong,omni; or `none`."
        ),
    ] = None,
    mirror: common.Mirror = None,
    cadence: common.Cadence = None,
    fill_within: Annotated[
        str | None,
        Option(metavar="DURATION", help="Fill the far side from images this old. [default: 28d]"),
    ] = None,
    method: Annotated[
        str | None,
        Option(metavar="compact|paper|henney-harvey", help="The method. [default: compact]"),
    ] = None,
    weights: common.Weights = None,
    pfss: Annotated[
        str | None, Option(metavar="HEIGHTS", help="Make PFSS members, as in 2.0,2.5, or `none`.")
    ] = None,
    pair_within: Annotated[
        str | None, Option(metavar="DURATION", help="Pair maps this close in time. [default: 12h]")
    ] = None,
    resolution: Annotated[
        float | None, Option(metavar="1|0.5", help="A new store's grid in degrees. [default: 1]")
    ] = None,
    start: common.Start = None,
    end: common.End = None,
    rotation: common.Rotation = None,
    config: Annotated[
        Path | None, Option(metavar="FILE.toml", help="Options from a file; those given here win.")
    ] = None,
    workers: Annotated[
        int | None, Option(metavar="N", help="Local worker processes. [default: one a core]")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A running Dask scheduler.")
    ] = None,
    device: common.Device = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Say what would be done and why; change nothing.")
    ] = False,
    as_json: common.Json = False,
) -> None:
    """Read new or changed files and compute what is stale.

    A store remembers its inputs and settings, so later runs need only --store.
    """
    options = dict(locals())
    from dataclasses import asdict

    from chdask import api

    del options["as_json"]
    summary = api.run(**options, progress=True)
    if as_json:
        print_json(asdict(summary))
    else:
        _print_summary(summary)
    if summary.error:
        print(f"chdask: {printable(summary.error)}", file=sys.stderr)
    raise typer.Exit(summary.exit_code)


def _waiting_lines(waiting: list[dict[str, Any]]) -> list[str]:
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


def _print_stale(title: str, dates: list[dict[str, Any]]) -> None:
    print_list(
        title,
        [f"{d['time']}  {d['reason']}: {', '.join(d['stages']) or 'no stage'}" for d in dates],
    )


def _print_rejected(rejected: list[dict[str, Any]]) -> None:
    print_list("Rejected files", [f"{each['file']}: {each['reason']}" for each in rejected])


def _print_summary(summary: "Summary") -> None:
    if summary.fetched:
        print(f"Fetched: {summary.fetched} files")
    counts = ", ".join(f"{stage} {count}" for stage, count in summary.computed.items() if count)
    print(f"{'Would compute' if summary.dry_run else 'Computed'} (dates): {counts or 'nothing'}")
    _print_stale("Dates to redo", summary.planned)
    _print_rejected(summary.rejected)
    print_list(
        "Superseded files", [f"{each['file']} by {each['by']}" for each in summary.superseded]
    )
    _print_failed(summary.failed)
    common.print_unfetched(summary.unfetched)
    print_list("Paths that do not exist", summary.missing)
    lines = _waiting_lines(summary.waiting)
    if summary.withdrawn:
        lines.append(f"Dates withdrawn: {summary.withdrawn}")
    if summary.still_rejected:
        lines.append(f"Rejected by earlier runs: {summary.still_rejected}; see `chdask status`")
    if summary.passed_over:
        lines.append(f"Files that are not input: {summary.passed_over}; see `chdask status`")
    if summary.deferred:
        lines.append(f"Stale dates outside the selection: {summary.deferred}")
    print(*lines, f"Finished dates in {printable(summary.store)}: {summary.dates}", sep="\n")


def _print_failed(failed: list[dict[str, Any]]) -> None:
    print_list("Failed dates", [f"{each['time']}: {each['reason']}" for each in failed])


def forget(
    store: common.Store,
    date: common.Date = None,
    member: Annotated[
        str | None, Option(metavar="NAME", help="A member, on all dates or on --date.")
    ] = None,
    path: Annotated[
        Path | None,
        Option("--input", metavar="PATH", help="A file or folder, and so all that it gave."),
    ] = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
    undo: Annotated[bool, Option("--undo", help="Let it in again.")] = False,
) -> None:
    """Take dates, a member or an input out of a store, until --undo."""
    from chdask import api

    what: dict[str, Any] = {"date": date, "member": member, "input": path, "undo": undo}
    planned = api.forget(store, **what, dry_run=True)
    print_list("To remember again" if undo else "To forget", planned.what)
    _print_stale("Dates that change", planned.dates)
    if not (yes or _is_confirmed()):
        raise ChdaskError("Nothing was changed. Answer y, or give --yes.")
    done = api.forget(store, **what, progress=True)
    _print_failed(done.failed)
    print("Done." if undo else "Done. The same command with --undo reverses it.")
    raise typer.Exit(1 if done.failed else 0)


def _is_confirmed() -> bool:
    try:
        return typer.confirm("Go on?")
    except typer.Abort:  # there is nobody to ask
        return False


def status(
    store: common.Store,
    verify: Annotated[
        bool, Option("--verify", help="Check every chunk; the next run repairs damage.")
    ] = False,
    as_json: common.Json = False,
) -> None:
    """Show coverage, gaps, and what is waiting, stale, flagged or rejected."""
    from chdask.api import status

    found = status(store, verify)
    if as_json:
        print_json(found)
    else:
        _print_status(found)
    raise typer.Exit(1 if found.get("damaged") else 0)


def _print_status(found: dict[str, Any]) -> None:
    print(f"Store: {printable(found['store'])}")
    print("Settings:", printable(", ".join(f"{k} {v}" for k, v in found["settings"].items() if v)))
    if fetching := found["fetching"]:
        sources, until = ", ".join(fetching["sources"]), fetching["stop"] or "the present"
        print(f"Fetching: {sources or 'nothing'}, from {fetching['start']} until {until}")
    span = f", {found['first']} to {found['last']}, in {len(found['rotations'])} rotations" * bool(
        found["dates"]
    )
    print(f"Dates: {found['dates']}{span}")
    print(
        f"Members: {len(found['members'])}; ranked maps: {found['ranked_maps']}; "
        f"dates without models: {found['dates_without_models']}"
    )
    print_list(
        "Gaps", [f"{g['after']} to {g['before']} ({g['days']:g} days)" for g in found["gaps"]]
    )
    print_list("Flagged dates", [f"{d['time']}  {', '.join(d['flags'])}" for d in found["flagged"]])
    _print_stale("Stale dates", found["stale"])
    print_list("New or changed files, not yet read", found["unread"])
    print_list("Superseded files", found["superseded"])
    print_list("Forgotten", found["forgotten"])
    _print_rejected(found["rejected"])
    print_list("Not input", [f"{each['file']}: {each['reason']}" for each in found["passed_over"]])
    for line in (*_waiting_lines(found["waiting"]), *filter(None, [found.get("problem")])):
        print(line)
    if damaged := found.get("damaged"):
        print_list(
            "Damaged", [f"{d['time'] or 'layout'}  {', '.join(d['variables'])}" for d in damaged]
        )
        print(f"Repair it with: chdask run --store {shlex.quote(found['store'])}")
    elif damaged is not None:
        print("Verified: no chunk is missing or damaged")


def inspect(
    file: Annotated[Path, Argument(metavar="FILE", help="A map or a disk image.")],
    kind: Annotated[
        str | None, Option(metavar="euv|magnetogram|model|holes", help="Where no header tells.")
    ] = None,
    time: common.Time = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE.png", help="Also draw the map as it was read.")
    ] = None,
    overwrite: common.Overwrite = False,
    as_json: common.Json = False,
) -> None:
    """Say what a file is read as."""
    from chdask import inspection
    from chdask.report.files import refuse_existing

    refuse_existing([plot] if plot else [], overwrite)
    found = inspection.describe(file, kind, time, plot)
    if as_json:
        print_json(found)
    else:
        for key, value in found.items():
            if value is not None:
                print(f"{key.replace('_', ' ') + ':':18}{printable(str(value))}")


def demo(
    folder: Annotated[
        Path, Argument(metavar="[DIR]", help="Where to put files, store and report.")
    ] = Path("chdask-demo"),
) -> None:
    """Run a synthetic Sun through the whole pipeline: store, ranking, report."""
    from chdask import api, demo

    store = str(folder / "store.zarr")
    _print_summary(api.run(demo.write_days(folder, _DEMO_DAYS), store, progress=True))
    print()
    ranking.rank(store, date=f"{demo.START:%Y-%m-%d}")
    print()
    disks = str(folder / "disks.zarr")
    print("The same Sun from disk images:")
    _print_summary(api.run(demo.write_disk_days(folder, _DEMO_DAYS), disks, progress=True))
    reporting.report(disks, folder / "disks-report")
    print()
    reporting.report(store, folder / "report")
