"""Progress bars on standard error."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

_LOG_SECONDS = 60


def bar(title: str, unit: str, items: Iterable[Any] | int, show: bool = True) -> tqdm:
    """A bar over `items`, or to be updated up to a count. Into a log it writes once a minute."""
    what = {"total": items} if isinstance(items, int) else {"iterable": items}
    interval = 0.1 if sys.stderr.isatty() else _LOG_SECONDS
    return tqdm(desc=title, unit=unit, disable=not show, mininterval=interval, **what)
