"""Archives of any length, as uncompressed FITS files."""

import gzip
import re
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from chdask import demo

START = datetime(2001, 1, 1)


def real_archive(study: Path, folder: Path, dates: int, first: int = 0, members: int = 12) -> Path:
    """The study's dates over and over, each with a new day and new longitudes in its header."""
    days = sorted(path.name[-13:-5] for path in study.glob("Data/synoptic/*.fits"))
    for offset, day in enumerate(days):
        numbers = [n for n in range(first, first + dates) if n % len(days) == offset]
        paths = [
            path for kind in ("synoptic", "photomap") for path in study.glob(f"Data/{kind}/*{day}*")
        ]
        models = sorted(study.glob(f"Data/WSA/*{day}*"))
        for index, path in enumerate(
            paths + [models[n % 12] for n in range(members)] if numbers else []
        ):
            content = path.read_bytes()
            content = gzip.decompress(content) if path.suffix == ".gz" else content
            content = re.sub(rb"(?<=REALIZ  = ) *\d+", b"%20d" % (index - 1), content, count=1)
            for number in numbers:
                date = START + timedelta(days=number)
                target = folder / f"{date:%Y/%m%d}_{index:03}.fits"
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(_moved(content, date, 2.5 * (number // len(days))))
    return folder


def _moved(content: bytes, date: datetime, degrees: float) -> bytes:
    """A map of another day, turned so that no two dates of an archive have the same arrays."""
    header = re.sub(rb"(?<=OBSTIME = ').{10}", f"{date:%Y/%m/%d}".encode(), content[:5760], count=1)
    header = re.sub(
        rb"(?:(?<=OBSLON  = )|(?<=CARRLONG= )).{20}",
        lambda old: b"%20.4f" % ((float(old[0]) + degrees) % 360),
        header,
    )
    return header + content[5760:]


def synthetic_archive(folder: Path, dates: int, members: int = 12, small_holes: int = 0) -> Path:
    """The demo's Sun; `small_holes` more are planted in the EUV, the field and every model."""
    suns = [demo.synthetic_sun(day) for day in range(min(dates, 5))]
    suns = [_speckled(sun, small_holes, seed) for seed, sun in enumerate(suns)]
    for day in range(dates):
        sun = suns[day % len(suns)]
        demo.write_sun(
            replace(sun, time=START + timedelta(days=day), models=sun.models[:members]), folder
        )
    return folder


def _speckled(sun: demo.Sun, count: int, seed: int) -> demo.Sun:
    import numpy as np

    random = np.random.default_rng(seed)
    for row, column in random.integers([14, 0], [57, 142], (count, 2)):
        cells = np.s_[
            int(2.5 * row) : int(2.5 * row) + 5, int(2.5 * column) : int(2.5 * column) + 5
        ]
        sun.euv[cells], sun.br[cells] = 110, 25 * random.choice([-1, 1])
        for model in sun.models:
            model[row + random.integers(-1, 3), column + random.integers(-1, 3)] = True
    return sun
