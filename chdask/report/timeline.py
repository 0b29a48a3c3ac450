"""A time axis with its gaps closed up: date `n` is the column from `n - 0.5` to `n + 0.5`."""

import numpy as np
import xarray as xr

from chdask.report import words

TITLE = "Date (UTC)"
_DATES_PER_READ = 128


def breaks(times: np.ndarray) -> np.ndarray:
    """The dates that follow a gap: over three usual steps, and over a hundredth of the span."""
    steps = np.diff(times) / np.timedelta64(1, "h")
    if not steps.size:
        return np.array([], int)
    return np.flatnonzero(steps > max(3 * np.median(steps), steps.sum() / 100)) + 1


def title(times: np.ndarray) -> str:
    """The axis's title, which explains any breaks."""
    return f"{TITLE}; dashes mark a gap in time" if breaks(times).size else TITLE


def ticks(times: np.ndarray, most: int) -> dict[int, str]:
    """Evenly spread columns, each with its own date."""
    count = min(most, len(times))
    places = ((np.arange(count) + 0.5) * len(times) / count).astype(int).tolist()
    texts = [words.time_text(times[n]) for n in places]
    one_a_day = len({text[:10] for text in texts}) == count
    return {n: text[:10] if one_a_day else text[5:] for n, text in zip(places, texts, strict=True)}


def latitude_shares(ds: xr.Dataset) -> np.ndarray:
    """The share of each latitude's observed cells that are in holes; (time, lat)."""
    shares = []
    for start in range(0, ds.sizes["time"], _DATES_PER_READ):
        mask = ds["hole_mask"].isel(time=slice(start, start + _DATES_PER_READ)).values
        seen = np.isfinite(mask).sum(axis=-1)
        shares.append((mask == 1).sum(axis=-1) / np.where(seen, seen, np.nan))
    return np.concatenate(shares)


def broken(values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """A series by date with NaN at each of the `breaks`, so that no line is drawn across one."""
    return np.insert(values.astype(float), breaks(times), np.nan)
