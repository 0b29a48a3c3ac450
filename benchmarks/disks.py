"""Full-disk images on one core, beside sunpy."""

import statistics
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from astropy.io import fits

from benchmarks.measure import Bench, show
from chdask.imaging.merge import merge
from chdask.imaging.project import View, project
from chdask.readers.load import load_file


def cpu_ms(*calls: Callable[[], object], runs: int) -> list[float]:
    """The median processor time of each call. They take turns, after one turn to warm up."""
    taken: list[list[float]] = [[] for _ in calls]
    for _ in range(runs + 1):
        for call, found in zip(calls, taken, strict=True):
            start = time.process_time()
            call()
            found.append(time.process_time() - start)
    return [1e3 * statistics.median(found[1:]) for found in taken]


def load(path: Path) -> tuple[dict, np.ndarray]:
    with warnings.catch_warnings(action="ignore"), fits.open(path) as hdus:
        hdus[-1].verify("silentfix")
        return dict(hdus[-1].header), hdus[-1].data


def by_chdask(path: Path) -> View:
    return project(load_file(path).disk, 180)


def by_sunpy(path: Path) -> np.ndarray:
    import sunpy.map

    with warnings.catch_warnings(action="ignore"):
        image = sunpy.map.Map(path)
        target = sunpy.map.make_heliographic_header(
            image.date, image.observer_coordinate, (180, 360), frame="carrington"
        )
        return image.reproject_to(target).data


def enlarged(path: Path, to: Path) -> Path:
    """A 4096-pixel file like JSOC's level 1: 16-bit counts with photon noise, Rice-compressed."""
    header, data = load(path)
    counts = np.random.default_rng(0).poisson(data.clip(0).repeat(4, axis=0).repeat(4, axis=1))
    dropped = ("", "COMMENT", "HISTORY", "BLANK", "ZBLANK")
    cards = fits.Header({key: value for key, value in header.items() if key not in dropped})
    cards.update(CDELT1=0.6, CDELT2=0.6, CRPIX1=2048.5, CRPIX2=2048.5)
    fits.CompImageHDU(counts.astype(np.int16), cards).writeto(to, overwrite=True)
    return to


def disks(bench: Bench) -> None:
    """From a file to a 1 degree view, and from 28 views to a map."""
    paths = sorted((bench.data / "disks/aia").glob("*.fits"))
    large = enlarged(paths[0], bench.scratch / "aia_4096.fits")
    for size, path, runs in ((1024, paths[0], 31), (4096, large, 5)):
        ours, theirs, decoding = cpu_ms(
            lambda path=path: by_chdask(path),
            lambda path=path: by_sunpy(path),
            lambda path=path: load(path),
            runs=runs,
        )
        show(f"{size} pixels", ours, "ms", ("sunpy.map.Map and reproject_to", theirs))
        show("  of which astropy decodes the file", decoding, "ms")
    views = [by_chdask(path) for path in paths[27::-1]]
    for count in (28, 280):
        many = [view for view in views for _ in range(count // 28)]
        ages = list(np.arange(count) * 24 * 28 / count)
        (taken,) = cpu_ms(lambda many=many, ages=ages: merge(many, ages), runs=21)
        show(f"merging {count} views", taken, "ms")
