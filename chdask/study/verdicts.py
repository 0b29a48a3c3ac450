"""Tables of good and bad verdicts, and the maps that they are on."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from chdask import times
from chdask.errors import InputError
from chdask.study import tables
from chdask.variables import Member

_DATE = ("date", "dates", "time", "day")
_MEMBER = ("model", "member", "realisation", "realization")
_VERDICT = ("good", "verdict", "class", "label")
_WORDS = dict.fromkeys(("1", "good", "yes", "y", "true"), True)
_WORDS |= dict.fromkeys(("0", "bad", "no", "n", "false"), False)
_BLANK = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\N{EN DASH}", "\N{EM DASH}")
_REMARKS = ("comment", "note", "remark")
_SHAPES = "Give a `date` column and either a column for each model, or `model` and `good` columns."


class Verdict(NamedTuple):
    """One cell of the table."""

    span: times.Span
    member: str
    """A member's name, or a realisation number such as `model3`, as it was typed."""
    good: bool
    row: int


def _parse(rows: list[list[str]]) -> list[Verdict]:
    if (top := tables.header_row(rows, _DATE)) is None:
        raise InputError(f"no row holds the headings. {_SHAPES}")
    headings, lower = rows[top], [cell.lower() for cell in rows[top]]
    date, member, verdict = (
        next((lower.index(name) for name in names if name in lower), None)
        for names in (_DATE, _MEMBER, _VERDICT)
    )
    if date is None or (member is None) != (verdict is None):
        raise InputError(f"the headings are {headings}. {_SHAPES}")
    cells, dates = [], {}
    for number, row in enumerate(rows[top + 1 :], top + 2):
        row = row + [""] * (len(headings) - len(row))
        if row[: len(headings)] == headings or row[0].startswith("#"):
            continue
        if member is not None and verdict is not None:
            pairs = [(row[member], row[verdict])]
        else:
            pairs = [
                (heading, row[column])
                for column, heading in enumerate(headings)
                if heading and column != date and not heading.lower().startswith(_REMARKS)
            ]
        for name, text in pairs:
            word = re.sub(r"(?<=\d)([.,]0+)?(e\+?0+)?$", "", text.lower())
            if word in _WORDS:
                cells.append((number, name, _WORDS[word]))
                dates[number] = row[date]
            elif word not in _BLANK:
                raise InputError(
                    f"row {number}: {text!r} is no verdict. Write 1 or good, 0 or bad."
                )
    if not cells:
        raise InputError(f"it holds no verdicts. {_SHAPES}")
    spans = tables.spans(dates)
    return [Verdict(spans[row], name, good, row) for row, name, good in cells]


def read_verdicts(path: Path) -> list[Verdict]:
    """The verdicts in a CSV file, or in a spreadsheet's first sheet."""
    try:
        return _parse(tables.read_rows(path, _DATE))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def place_verdicts(
    path: Path,
    dates: Sequence[datetime],
    members: Mapping[str, Member],
    has_map: Callable[[int, str], bool] = lambda index, name: True,
) -> dict[tuple[int, str], bool]:
    """A table's verdicts by (index into `dates`, member name). Rows that fit no map are logged."""
    placed: dict[tuple[int, str], bool] = {}
    unplaced: set[int] = set()
    indices: dict[times.Span, list[int]] = {}
    for verdict in read_verdicts(path):
        number = re.fullmatch(
            r"(?:model|member|reali[sz]ation|r)?[ _-]?(\d+)(?:\.0)?", verdict.member.lower()
        )
        names = [name for name in members if name.lower() == verdict.member.lower()]
        names = names or [
            name for name, m in members.items() if number and m.realisation == int(number[1])
        ]
        if len(names) != 1:
            raise InputError(
                f"{path}: row {verdict.row}: {verdict.member!r} fits {len(names)} members. Use one "
                f"of these names: {', '.join(names or members)}."
            )
        start, stop = verdict.span
        if verdict.span not in indices:
            indices[verdict.span] = [n for n, date in enumerate(dates) if start <= date < stop]
        if not any(has_map(index, names[0]) for index in indices[verdict.span]):
            unplaced.add(verdict.row)
        if len({dates[index].date() for index in indices[verdict.span]}) > 1:
            raise InputError(
                f"{path}: row {verdict.row} covers {len(indices[verdict.span])} dates, from "
                f"{start:%Y-%m-%d}. A verdict is on one map, so give its day."
            )
        for index in indices[verdict.span]:
            if placed.setdefault((index, names[0]), verdict.good) != verdict.good:
                raise InputError(
                    f"{path}: row {verdict.row} contradicts an earlier verdict on {names[0]} for "
                    f"{dates[index]:%Y-%m-%d}. Keep one of them."
                )
    if not placed:
        raise InputError(f"{path}: none of its dates is among the maps'. Check the dates.")
    if unplaced:
        rows = ", ".join(map(str, sorted(unplaced)[:20])) + (" ..." if len(unplaced) > 20 else "")
        logging.getLogger("chdask").warning(
            "%s: verdicts in %d rows match no map, and are not used: rows %s. Check their dates.",
            *(path, len(unplaced), rows),
        )
    return placed
