"""A user's table of time, speed and field, as typed or as saved from a spreadsheet."""

import csv
import io
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from chdask.errors import InputError
from chdask.readers import wind_cells, wind_values
from chdask.wind.measured import Series, polarity_of

if TYPE_CHECKING:
    import pandas as pd

_HEAD_BYTES, _HEAD_LINES = 2**15, 200
"""The headings are looked for within this much of the start."""
_ROLES = {
    "date": r"(date|day)(utc?)?",
    "time": r"((date)?time(stamp|tag)?|epoch)(utc?)?|utc?",
    "speed": r"((solar)?wind|sw)?(proton|plasma)?(bulk)?(flow)?(speed|velocity)|v(sw|p|r)?",
    "polarity": r"(imf|field)?(polarity|sector)",
    "br": r"(imf)?br(rtn)?",
    "bt": r"(imf)?btrtn",  # a bare Bt is often the total field
    "bx": r"(imf)?bx(gse|gsm|gsegsm)?",
    "by": r"(imf)?by(gse)?",
    "by in another frame": r"(imf)?bygsm",
    "prediction": r"model|member|lead|rank",
}
_HINT = re.compile(r"(?i)time|date|day|epoch|\but")
_UNIT = re.compile(r"(?<![a-z])(k?m ?(/|per|_)? ?(s(ec)?|h)(\^?-1)?|kmps|mph|nt)(?![a-z])")
_BRACKETS = re.compile(r"[(\[](?![^)\]]*(gsm|rtn))[^)\]]*[)\]]")
_ZONE = re.compile(r"local|\b([ecmp][sd]t|ces?t|bst|jst|ist)\b|(utc|gmt) ?[-+] ?0?[1-9]")
_SPEED_RANGE = 100, 3000
_POLARITIES = dict.fromkeys(("+", "outward", "out", "away", "positive"), "1")
_POLARITIES |= dict.fromkeys(("inward", "in", "toward", "towards", "negative"), "-1")
_SHAPE = "Give columns `time` and `speed` and, for polarity, `Br`, or `Bx` and `By`, or `polarity`."


class _Header(NamedTuple):
    line: int
    """Counted from 1."""
    separator: str
    headings: list[str]
    roles: list[str | None]


def _role(heading: str) -> str | None:
    name = re.sub(r"[\W_]", "", _UNIT.sub("", _BRACKETS.sub("", heading.lower())))
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, name)), None)


def _find_header(content: bytes) -> _Header | None:
    """The first line that names a time and a speed, unless the table is of a model's results."""
    head = content[:_HEAD_BYTES]
    if b"\0" in head:
        return None
    lines = io.StringIO(head.decode("utf-8-sig", "replace"), newline=None)
    for number, line in zip(range(1, _HEAD_LINES), lines, strict=False):
        if not _HINT.search(line):
            continue
        for separator in ",;\t| ":
            headings = next(
                csv.reader([line.lstrip("# ")], delimiter=separator, skipinitialspace=True)
            )
            roles = [_role(heading) for heading in headings]
            # Split at spaces, a title such as "Wind speed against time" would pass for headings.
            named = separator != " " or None not in roles
            if "speed" in roles and {"time", "date"} & set(roles) and named:
                header = _Header(number, separator, [each.strip() for each in headings], roles)
                return None if "prediction" in roles else header
    return None


def recognises(content: bytes) -> bool:
    return _find_header(content) is not None


def _columns(content: bytes, header: _Header) -> dict[str, "pd.Series"]:
    """The text of each column that has a role, by line number. Its name is its heading."""
    import pandas as pd

    text = io.StringIO(content.decode("utf-8-sig", "replace"), newline=None)
    lines = (
        line if header.separator != " " else line.strip() for line in list(text)[header.line :]
    )
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
    width, rows = len(header.headings), {}
    try:
        for row in reader:
            cells, number = [cell.strip() for cell in row], header.line + reader.line_num
            if not any(cells) or cells[0].startswith("#") or cells[:width] == header.headings:
                continue
            if any(cells[width:]):
                raise InputError(
                    f"line {number} has {len(cells)} cells under {width} headings. If numbers have "
                    "decimal commas, separate the cells with semicolons."
                )
            rows[number] = cells[:width] + [""] * (width - len(cells))
    except csv.Error as error:
        raise InputError(f"it cannot be read ({error}). Save it again as CSV.") from None
    table = pd.DataFrame(list(rows.values()), list(rows), range(width), dtype=str)
    columns: dict[str, pd.Series] = {}
    for place, (heading, role) in enumerate(zip(header.headings, header.roles, strict=True)):
        if role in columns:
            raise InputError(
                f"line {header.line}: both {columns[role].name!r} and {heading!r} could be the "
                f"{role}. Remove or rename one."
            )
        if role:
            cells = table[place].str.replace(r"[\s\xa0]+", " ", regex=True).str.removeprefix("'")
            columns[role] = cells.rename(heading)
    return columns


def _time_text(columns: Mapping[str, "pd.Series"], header: _Header) -> "pd.Series":
    """The time, or the date and the time of day put together."""
    parts = [columns[role] for role in ("date", "time") if role in columns]
    for part in parts:
        if _ZONE.search(str(part.name).lower()):
            raise InputError(
                f"line {header.line}: {part.name!r} is not in UTC. Convert the times, or end each "
                "with its offset, as in 2017-03-21T06:00+01:00."
            )
    if len(parts) == 1 and (hour := re.search(r"(?i)\bh(ou)?r\b", " ".join(header.headings))):
        raise InputError(
            f"line {header.line}: {hour[0]!r} stands apart from the date. Give one `time` column, "
            "as in 2017-03-21T06:00."
        )
    return parts[0] if len(parts) == 1 else (parts[0] + " " + parts[1]).str.strip()


def _speed(cells: "pd.Series", header: _Header) -> np.ndarray:
    if re.search(r"mph|m ?(/|per|_)? ?h|knots?|mi/s|cm/s", str(cells.name).lower()):
        raise InputError(f"line {header.line}: {cells.name!r} is not in km/s or m/s. Convert it.")
    in_metres = re.search(r"(?<![a-z])m ?(/|per|_)? ?s", str(cells.name).lower())
    speed = wind_values.speeds(wind_cells.numbers(cells)) / (1000 if in_metres else 1)
    low, high = _SPEED_RANGE
    wind_cells.require(
        ~((speed < low) | (speed > high)),
        cells,
        f"is not a wind speed of {low} to {high} km/s. Head the column `speed (km/s)` or "
        "`speed (m/s)`, write no thousands separators, and leave a missing value empty.",
    )
    return speed


def _polarity(columns: Mapping[str, "pd.Series"], header: _Header) -> np.ndarray:
    if "polarity" in columns:
        cells = columns["polarity"]
        words = _POLARITIES | ({"-": "-1"} if (cells == "+").any() else {})
        signs = wind_values.without_fills(wind_cells.numbers(cells.str.lower().replace(words)))
        wind_cells.require(
            ~(np.abs(signs) > 1), cells, "is no polarity. Write +1 for outward, or -1."
        )
        return polarity_of(signs)
    field = {
        role: wind_cells.numbers(columns[role])
        for role in ("br", "bt", "bx", "by")
        if role in columns
    }
    if "bx" in field and "by" in field:
        return wind_values.polarity_gse(field["bx"], field["by"])
    if "br" in field:
        return wind_values.polarity_rtn(field["br"], field.get("bt", np.zeros(len(field["br"]))))
    if field or "by in another frame" in columns:
        raise InputError(
            f"line {header.line}: polarity needs both `Bx` and `By` in GSE, or `Br`. Add what is "
            "missing, or remove the field's columns to use the speed alone."
        )
    return np.full(len(columns["speed"]), np.nan)


def read(content: bytes) -> Series:
    """Rows that hold no time and no speed, and a row of units under the headings, are skipped."""
    header = _find_header(content)
    if header is None:
        raise InputError(
            f"it is no OMNI2, CDF or SWPC file, nor a UTF-8 table of measured wind. {_SHAPE}"
        )
    columns = _columns(content, header)
    time, speed = _time_text(columns, header), columns["speed"]
    kept = ~(time.str.lower().isin(wind_cells.BLANK) & speed.str.lower().isin(wind_cells.BLANK))
    if len(speed) and _UNIT.fullmatch(speed.iloc[0].lower().strip("()[]")):
        columns["speed"], kept.iloc[0] = speed.rename(speed.iloc[0]), False
    if not kept.any():
        raise InputError(f"it has no records under the headings on line {header.line}. Add some.")
    columns = {role: cells[kept] for role, cells in columns.items()}
    return Series(
        wind_cells.seconds(time[kept]), _speed(columns["speed"], header), _polarity(columns, header)
    )
