"""The command that ranks the members."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from chdask.cli import common
from chdask.cli.common import print_json, print_table, printable
from chdask.errors import ChdaskError


def rank(
    store: common.Store,
    date: common.Date = None,
    start: common.Start = None,
    end: common.End = None,
    rotation: common.Rotation = None,
    each: Annotated[
        bool, Option("--each", help="Explain every selected date, not only the last.")
    ] = False,
    best: Annotated[
        bool, Option("--best", help="Print only the best member's file, for a script.")
    ] = False,
    by: Annotated[
        str, Option(metavar="score|jaccard|p_good|wind", help="What to order by.")
    ] = "score",
    as_json: common.Json = False,
) -> None:
    """Rank the members, with reasons.

    For several dates, summarise by rotation and member, and explain the last.
    """
    from chdask.report import explain, ordering
    from chdask.store.opening import open_indexed, select

    ds = select(open_indexed(store), start, end, date, rotation)
    common.note_stale(ds, store)
    ds, count = ordering.ordered_by(ds, by.lower().replace("-", "_")), ds.sizes["time"]
    dates = [explain.explain(ds.isel(time=n)) for n in range(0 if each else count - 1, count)]
    if best:
        files = [_best_file(found, store) for found in dates]
        for found in dates:
            note_cautions(found)
        if as_json:
            print_json({"best": [{"time": found["time"]} | found["members"][0] for found in dates]})
        else:
            print(*files, sep="\n")
        return
    summary = explain.summary(ds)
    if as_json:
        print_json({"dates": dates, "summary": summary.to_dict("records")})
        return
    if count > 1:
        print(f"{count} dates, by rotation and member\n")
        print_table(["rotation", *summary.columns[1:]], summary.itertuples(index=False))
    for number, found in enumerate(dates):
        print("\n" * bool(number or count > 1), end="")
        _print_date(found)


def _best_file(found: dict[str, Any], store: str) -> str:
    if not found["members"]:
        raise ChdaskError(f"{found['time']} has no ranked member. Add models, or --pfss.")
    file: str = found["members"][0]["file"]
    if not Path(file).exists():
        raise ChdaskError(
            f"The best member of {found['time']} comes from {file}, which is gone. Give its new "
            f"folder to `chdask run --store {store}`, or use `chdask export --format magnetogram`."
        )
    return file


def _print_date(found: dict[str, Any]) -> None:
    print(f"{found['time']}, rotation {found['carrington_rotation']}")
    for warning in found["warnings"]:
        print(f"Flagged: {warning}.")
    members = found["members"]
    if members:
        print_table(
            ["rank", "range", "model", "p_good", "verdict", "group", "jaccard", "earth", "whole"],
            [
                (
                    m["rank"],
                    "-".join(map(str, sorted(set(m["rank_range"])))),
                    m["model"],
                    m["p_good"],
                    "good" if m["good"] else "bad",
                    m["group"],
                    m["jaccard"],
                    m["earth_jaccard"],
                    m["global_jaccard"],
                )
                for m in members
            ],
        )
        print(
            "(Jaccard within 60 degrees of the equator, on the Earth's side, and on the whole Sun)"
        )
        for member in members:
            print(f"{member['rank']:>3}: {member['reason']}")
    print(*found["notes"], sep="\n")
    if members and members[0]["file"]:
        print(f"Best member's file: {printable(members[0]['file'])}")


def note_cautions(found: dict[str, Any]) -> None:
    """A script that takes only the file still gets to hear of doubts, on standard error."""
    for caution in found["cautions"]:
        print(f"chdask: {found['time']}: {printable(caution)}", file=sys.stderr)
