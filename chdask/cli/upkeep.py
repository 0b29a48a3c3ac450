"""The commands that look after a store."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from chdask.cli import common
from chdask.cli.common import print_json, print_list, printable
from chdask.cli.summaries import print_failed, print_rejected, print_stale, waiting_lines
from chdask.errors import ChdaskError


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
    print_stale("Stale dates", found["stale"])
    print_list("New or changed files, not yet read", found["unread"])
    print_list("Superseded files", found["superseded"])
    print_list("Forgotten", found["forgotten"])
    print_rejected(found["rejected"])
    print_list("Not input", [f"{each['file']}: {each['reason']}" for each in found["passed_over"]])
    for line in (*waiting_lines(found["waiting"]), *filter(None, [found.get("problem")])):
        print(line)
    if damaged := found.get("damaged"):
        print_list(
            "Damaged", [f"{d['time'] or 'layout'}  {', '.join(d['variables'])}" for d in damaged]
        )
        print(f"Repair it with: chdask run --store {shlex.quote(found['store'])}")
    elif damaged is not None:
        print("Verified: no chunk is missing or damaged")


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
    print_stale("Dates that change", planned.dates)
    if not (yes or _is_confirmed()):
        raise ChdaskError("Nothing was changed. Answer y, or give --yes.")
    done = api.forget(store, **what, progress=True)
    print_failed(done.failed)
    print("Done." if undo else "Done. The same command with --undo reverses it.")
    raise typer.Exit(1 if done.failed else 0)


def _is_confirmed() -> bool:
    try:
        return typer.confirm("Go on?")
    except typer.Abort:  # there is nobody to ask
        return False
