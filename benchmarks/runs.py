"""`chdask run` as users call it, on real dates given new days."""

import time

from astropy.io import fits

import chdask
from benchmarks.archives import START, real_archive
from benchmarks.measure import Bench, command, seconds, show, watched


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


def disks_and_members(bench: Bench) -> None:
    """Wall time for each extra date from an AIA image, and for each extra PFSS member."""
    images = sorted((bench.data / "disks/aia").glob("*.fits"))
    charts = sorted(bench.data.glob("wind/hmi/*218[5-7].fits"))

    def run(count, workers, heights="none"):
        options = ("--workers", workers, "--pfss", heights)
        return lambda: command("run", *images[:count], *charts, "--store", bench.fresh(), *options)

    few, many, reading = seconds(
        run(3, 2), run(35, 2), lambda: [fits.getdata(path) for path in images], runs=5, warm=False
    )
    show("a date, two workers", 1e3 * (many - few) / 32, "ms", ("fits.getdata", 1e3 * reading / 35))
    heights = ",".join(f"{1.5 + step / 10:.1f}" for step in range(21))
    one, all_heights = seconds(run(10, 1, "1.5"), run(10, 1, heights), runs=2, warm=False)
    show("a PFSS member, one worker", 1e3 * (all_heights - one) / 200, "ms")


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
