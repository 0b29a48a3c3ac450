"""The command that ranks the members."""

import shutil
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from chdask.cli import common
from chdask.cli.common import print_json, print_table, printable
from chdask.errors import ChdaskError

if TYPE_CHECKING:
    import xarray as xr

    from chdask.report.day import Day

_WIDEST = 100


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
    from chdask.report import day, explain, ordering, summary
    from chdask.store.opening import open_indexed, select

    ds = select(open_indexed(store), start, end, date, rotation)
    common.note_stale(ds, store)
    ds = ordering.ordered_by(ds, by.lower().replace("-", "_"))
    days = day.days(ds if each else ds.isel(time=[-1]))
    if not (best or as_json):
        _print_ranking(ds, days)
        return
    dates = [explain.with_groups(one) for one in days]
    files = [_best_file(found, store) for found in dates] if best else []
    for found in dates:
        note_cautions(found)
    if not best:
        print_json({"dates": dates, "summary": summary.summary(ds)})
    elif as_json:
        shared = ("time", "tied", "cautions")
        print_json(
            {"best": [{k: found[k] for k in shared} | found["members"][0] for found in dates]}
        )
    else:
        print(*files, sep="\n")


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


def _say(text: str) -> None:
    """Print a paragraph, folded to a terminal's width."""
    text = printable(text)
    if sys.stdout.isatty():
        width = min(shutil.get_terminal_size().columns, _WIDEST)
        text = textwrap.fill(
            text, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )
    print(text)


def _print_ranking(ds: "xr.Dataset", days: "Iterable[Day]") -> None:
    from chdask.report import explain, words

    names, terms = words.shortened(tuple(ds["model"].values.tolist())), dict[str, str]()
    if names.key:
        _say(names.key)
        print()
    if ds.sizes["time"] > 1:
        _print_summary(ds, names.short)
    for day in days:
        found = explain.described(day)
        _print_answer(found)
        if day.order:
            _print_members(day, found)
            _print_holes(found)
            _say(" ".join(found["notes"]))
            terms |= explain.terms(day)
        print()
        if not sys.stdout.isatty():  # on a terminal, they have just been shown
            note_cautions(found)
    for term, meaning in terms.items():
        _say(f"{term}: {meaning}")


def _print_summary(ds: "xr.Dataset", short: dict[str, str]) -> None:
    from chdask.report import day, summary
    from chdask.report.words import number

    score = "score" if day.ordering_measure(ds) == "score" else "p_good"
    print(f"{ds.sizes['time']} dates, by rotation and member\n")
    print_table(
        ["rotation", "member", "dates", "common", "mean rank", "first or tied", score, "overlap"],
        [
            (
                row["carrington_rotation"],
                short[row["model"]],
                row["dates"],
                row["common_dates"],
                number(row["mean_rank"], ".1f"),
                number(row["best_or_tied"], "d"),
                number(row[score], ".3f"),
                number(row["jaccard"], ".3f"),
            )
            for row in summary.summary(ds)
        ],
    )
    _say(summary.NOTE)
    print()


def _print_answer(found: dict[str, Any]) -> None:
    from chdask.report.words import sentence

    print(f"{found['time']}, rotation {found['carrington_rotation']}")
    _say(f"{found['answer']}.")
    if found["stale"]:
        _say("Stale: these results are from earlier settings or inputs.")
    for caution in found["cautions"]:
        _say(sentence(caution))
    if found["members"]:
        _say(f"Why: {found['why']}")
        _say(f"How sure: {found['how_sure']}")
        print(f"Best member's file: {printable(found['members'][0]['file'])}\n")
    else:
        _say(found["notes"][0])


def _print_members(day: "Day", found: dict[str, Any]) -> None:
    from chdask.report import explain, words

    scores = explain.shown_scores(day)
    print_table(
        ["place", "member", *(words.HEADINGS[name] for name in scores)],
        [
            (m["place"], m["short_name"], *(words.number(day[name][n], ".3f") for name in scores))
            for n, m in zip(day.order, found["members"], strict=True)
        ],
    )
    print()
    for member in found["members"]:
        _say(f"{member['short_name']}: {member['reason']}")
    print()


def _print_holes(found: dict[str, Any]) -> None:
    """The holes that the reasons name."""
    from chdask.report import words

    rows = [
        (
            hole["hole"],
            words.position_text(hole["lat"], hole["lon"]),
            words.polarity_text(hole["polarity"]),
            f"{hole['area'] / words.AREA_UNIT_KM2:.1f}",
            hole["missed_by"],
            hole["partly_missed_by"],
        )
        for hole in found["holes"]
        if hole["compared"]
    ]
    if rows:
        print_table(
            ["hole", "centre", "polarity", "area, 1e9 km2", "missed by", "in part by"], rows
        )
        print()


def note_cautions(found: dict[str, Any]) -> None:
    """A script that takes only the file still gets to hear of doubts, on standard error."""
    for caution in found["cautions"]:
        print(f"chdask: {found['time']}: {printable(caution)}", file=sys.stderr)
