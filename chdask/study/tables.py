"""Small tables with dates, as people save them from a spreadsheet or type them."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from chdask import times
from chdask.errors import InputError, UsageError

MAX_BYTES = 32 * 2**20
_SPREADSHEETS = (".xls", ".xlsx", ".xlsm", ".xlsb", ".ods")


def _text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return re.sub(r"\s+", " ", str(cell).removesuffix(" 00:00:00")).strip().removeprefix("'")


def header_row(rows: Sequence[Sequence[str]], headings: Collection[str]) -> int | None:
    """The index of the first row of several cells that has one of `headings`, in any case."""
    for number, row in enumerate(rows):
        if any(cell.lower() in headings for cell in row) and sum(map(bool, row)) > 1:
            return number
    return None


def read_rows(path: Path, headings: Collection[str]) -> list[list[str]]:
    """The cells of a first sheet, or of a CSV file by the separator that shows a `header_row`."""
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
            rows = [[_text(cell) for cell in row] for row in cells]
            if header_row(rows, headings) is not None:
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


def spans(dates: dict[int, str]) -> dict[int, times.Span]:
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
