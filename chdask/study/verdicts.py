"""Tables of good and bad verdicts, as people save them from a spreadsheet or type them."""

import csv
import io
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from python_calamine import CalamineError, CalamineWorkbook

from chdask import times
from chdask.errors import InputError, UsageError
from chdask.variables import Member

MAX_BYTES = 32 * 2**20
_SPREADSHEETS = (".xls", ".xlsx", ".xlsm", ".xlsb", ".ods")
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


def _text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return re.sub(r"\s+", " ", str(cell).removesuffix(" 00:00:00")).strip().removeprefix("'")


def _header_row(rows: Sequence[Sequence[str]]) -> int | None:
    for number, row in enumerate(rows):
        if any(cell.lower() in _DATE for cell in row) and sum(map(bool, row)) > 1:
            return number
    return None


def _rows(path: Path) -> list[list[str]]:
    if not path.is_file():
        raise InputError("there is no such file. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB. Split it.")
    try:
        if path.suffix.lower() in _SPREADSHEETS:
            sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
            return [[_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
        text = path.read_text(encoding="utf-8-sig")
        for separator in ",;\t|":
            cells = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            if _header_row(rows := [[_text(cell) for cell in row] for row in cells]) is not None:
                return rows
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text. Save it as CSV UTF-8, or as .xlsx.") from None
    except (CalamineError, csv.Error) as error:
        raise InputError(f"it cannot be read ({error}). Save it again as CSV or .xlsx.") from None
    return []


def _readings(text: str) -> tuple[times.Span | None, times.Span | None]:
    text = text.removesuffix(".0")
    if re.fullmatch(r"[2-7]\d{4}", text):  # a spreadsheet's count of days
        text = f"{datetime(1899, 12, 30) + timedelta(days=int(text)):%Y-%m-%d}"
    try:
        return times.readings(text)
    except UsageError:
        return None, None


def _spans(dates: dict[int, str]) -> dict[int, times.Span]:
    """Each row's span. Day and month must come in one order, which some row must make plain."""
    readings = {row: _readings(text) for row, text in dates.items()}
    orders = [n for n in (0, 1) if all(both[n] for both in readings.values())]
    for row, both in sorted(readings.items(), key=lambda item: any(item[1])):
        if not orders and not all(both):
            problem = "is not a date like the others"
        elif len(orders) == 2 and both[0] != both[1]:
            problem = "could have the day or the month first"
        else:
            continue
        raise InputError(f"row {row}: {dates[row]!r} {problem}. Write dates as 2010-07-13.")
    return {row: span for row, both in readings.items() if (span := both[orders[0]])}


def _parse(rows: list[list[str]]) -> list[Verdict]:
    if (top := _header_row(rows)) is None:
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
    spans = _spans(dates)
    return [Verdict(spans[row], name, good, row) for row, name, good in cells]


def read_verdicts(path: Path) -> list[Verdict]:
    """The verdicts in a CSV file, or in a spreadsheet's first sheet."""
    try:
        return _parse(_rows(path))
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
