"""`chdask run` as users call it, on real dates given new days."""

import os
import time
from unittest import mock

from astropy.io import fits

import chdask
from benchmarks.archives import START, real_archive
from benchmarks.disks import enlarged
from benchmarks.measure import Bench, command, seconds, show, watched
from tests import buckets


def throughput(bench: Bench) -> None:
    """Wall time for each extra date, from archives of 30 and 230 dates."""
    small, large = bench.archive(30), bench.archive(230)
    files = sorted(small.rglob("*.fits"))

    def run(inputs, workers):
        return lambda: command("run", inputs, "--store", bench.fresh(), "--workers", workers)

    run(small, 2)()
    calls = [run(inputs, workers) for workers in (2, 1) for inputs in (small, large)]
    *taken, reading = seconds(
        *calls, lambda: [fits.getdata(p)[-3:].sum() for p in files], runs=3, warm=False
    )
    two, one = (1e3 * (taken[n + 1] - taken[n]) / 200 for n in (0, 2))
    show("two workers", two, "ms", ("astropy reading the date's 14 files", 1e3 * reading / 30))
    show("two workers", two, "ms", ("one worker", one))
    study = [bench.data / "study/Data" / name for name in ("synoptic", "photomap", "WSA")]
    show(
        "the study's 50 dates, with start-up",
        seconds(lambda: command("run", *study, "--store", bench.fresh()), runs=3, warm=False)[0],
        "s",
    )
    show("chdask --help", seconds(lambda: command("--help"))[0], "s")


def images(bench: Bench) -> None:
    """Wall time for each extra date from an AIA image, without members."""
    small = sorted((bench.data / "disks/aia").glob("*.fits"))
    charts = sorted(bench.data.glob("wind/hmi/*218[5-7].fits"))
    large = [enlarged(path, bench.scratch / path.name) for path in small[:15]]
    for size, paths in ((1024, small), (4096, large)):

        def run(some):
            return lambda: command("run", *some, *charts, "--store", bench.fresh(), "--workers", 2)

        few, many, reading = seconds(
            run(paths[:3]),
            run(paths),
            lambda paths=paths: [fits.getdata(path).shape for path in paths],
            runs=7,
        )
        peer = "fits.getdata", 1e3 * reading / len(paths)
        show(f"{size} pixels, two workers", 1e3 * (many - few) / (len(paths) - 3), "ms", peer)


def bucket(bench: Bench) -> None:
    """A store in SeaweedFS, which shares the cores, against one on the disk."""
    archive, taken = bench.archive(230), {}
    bench.fresh("server").mkdir()
    with (
        buckets.server(bench.scratch / "server") as environment,
        mock.patch.dict(os.environ, environment),
    ):
        for store in (buckets.new_url(), bench.fresh()):
            for label, arguments in {
                "a first run of 230 dates": ("run", archive, "--store", store),
                "a run with nothing to do": ("run", "--store", store),
                "redoing them with a PFSS member": ("run", "--store", store, "--pfss", 2.5),
                "rank": ("rank", store),
                "status --verify": ("status", store, "--verify"),
                "report": ("report", store, "--out", bench.fresh("report")),
            }.items():
                start = time.perf_counter()
                command(*arguments)
                taken.setdefault(label, []).append(time.perf_counter() - start)
    for label, (in_bucket, on_disk) in taken.items():
        show(label, in_bucket, "s", ("on the disk", on_disk))


def scale(bench: Bench) -> None:
    """A large archive against a tenth of it, once each; then the uses of the large one."""
    found = {}
    for dates in (bench.dates // 10, bench.dates):
        wall, cpu, *memory = watched(
            "run", bench.archive(dates), "--store", store := bench.fresh("large"), "--workers", 2
        )
        found[dates] = (1e3 * wall / dates, 1e3 * cpu / dates, *memory)
    show(f"{bench.dates} dates", wall, "s")
    labels = (
        ("time a date", "ms"),
        ("driver and scheduler CPU a date", "ms"),
        ("driver's peak", "MB"),
        ("worker's peak", "MB"),
    )
    for (label, unit), tenth, whole in zip(labels, *found.values(), strict=True):
        show(label, whole, unit, (f"{bench.dates // 10} dates", tenth))
    show(
        "store",
        sum(path.stat().st_size for path in store.rglob("*")) / bench.dates / 1e6,
        "MB a date",
    )
    show(
        "a run with nothing to do",
        seconds(lambda: command("run", "--store", store), runs=3, warm=False)[0],
        "s",
    )
    days = iter(range(bench.dates, bench.dates + 3))

    def add_a_date() -> None:
        real_archive(bench.data / "study", bench.archive(bench.dates), 1, next(days))
        command("run", "--store", store)

    show("one new date", seconds(add_a_date, runs=3, warm=False)[0], "s")
    show(
        "chdask.open and a score's time series",
        seconds(lambda: chdask.open(store)["jaccard"].isel(model=0).values)[0],
        "s",
    )
    report = bench.fresh("report")
    for label, arguments in {
        "status --verify": ("status", store, "--verify"),
        "rank": ("rank", store),
        "compare": ("compare", store),
        "export of scores": ("export", store, "--out", bench.scratch / "scores.parquet"),
        "export of holes, with tracking": (
            "export",
            store,
            "--out",
            bench.scratch / "holes.parquet",
            "--table",
            "holes",
        ),
        "export of FITS masks": ("export", store, "--out", bench.fresh("masks")),
        "report": ("report", store, "--out", report),
        "report, unchanged": ("report", store, "--out", report),
        "forget a date": ("forget", store, "--date", f"{START:%Y-%m-%d}", "--yes"),
    }.items():
        start = time.perf_counter()
        command(*arguments)
        show(label, time.perf_counter() - start, "s")
    show("index.html", (report / "index.html").stat().st_size / 1e6, "MB")
