"""A mirror with small stand-ins for the centres' files, and a cache to fill from it."""

import gzip
import io
import sys
from datetime import datetime, timedelta

import numpy as np
from astropy.io import fits

from chdask.sources import download
from tests.mirror import Mirror, path_for

T0 = datetime(2017, 1, 3)
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


def image(size=64, **cards):
    buffer = io.BytesIO()
    pixels = np.random.default_rng(0).random((size, size), np.float32)
    fits.PrimaryHDU(pixels, fits.Header(cards)).writeto(buffer)
    return buffer.getvalue()


def omni(hours):
    return b"".join(b"2017   1 %2d" % hour + b" 999.9" * 52 + b"\n" for hour in range(hours))


IMAGE = image(WAVELNTH=195, QUALITY=0)
CONTENT = {"gong": gzip.compress(IMAGE), "adapt": gzip.compress(IMAGE), "omni": omni(3)}


def good_quality(path):
    return fits.getval(path, "QUALITY") == 0


class Site(Mirror):
    """A mirror, and a cache to fill from it."""

    def __init__(self, folder):
        super().__init__(folder / "mirror")
        self.cache = folder / "cache"

    def add(self, name, time, content=None, **layout):
        content = CONTENT.get(name, IMAGE) if content is None else content
        return self.put(path_for(name, time, **layout), content)

    def fetch(self, names, start=T0, span=DAY, cadence=DAY, **options):
        return download.fetch(
            names.split(), self.cache, start, start + span, cadence, self.url, **options
        )

    def visible(self):
        return sorted(path for path in self.cache.rglob("[!.]*") if path.is_file())

    def command(self, days):
        script = (
            "import sys, signal, datetime as d; from chdask.sources.download import fetch;"
            "signal.signal(signal.SIGINT, signal.default_int_handler);"
            f"start, day = d.datetime.fromisoformat('{T0}'), d.timedelta(1);"
            f"got = fetch(['aia'], sys.argv[1], start, start + {days} * day, day, '{self.url}');"
            "print(len(got.files), len(got.new), len(got.problems))"
        )
        return [sys.executable, "-c", script, str(self.cache)]


def names(paths):
    return [path.name for path in paths]
