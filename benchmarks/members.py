"""Large ensembles through `chdask run`: twelve ADAPT realisations, at several heights."""

import functools
import gzip
import re
import timeit
import warnings
from pathlib import Path

import chdask
from benchmarks.measure import Bench, command, seconds, show, watched
from chdask.corona.boundary import boundary_field
from tests.test_corona import library_input

REALISATIONS = 12


def _adapt_file(bench: Bench) -> Path:
    return next(bench.data.glob("outside/adapt403*"))


def _inputs(bench: Bench, dates: int) -> list[Path]:
    """AIA images, each with the same ADAPT file given its day."""
    images = sorted((bench.data / "disks/aia").glob("*.fits"))[:dates]
    content, fields = gzip.decompress(_adapt_file(bench).read_bytes()), []
    for image in images:
        day = "-".join(re.match(r"AIA(....)(..)(..)", image.name).groups())
        fields.append(bench.scratch / f"adapt_{day}.fits")
        fields[-1].write_bytes(content.replace(b"2022-12-26T00", f"{day}T23".encode()))
    return images + fields


def _arguments(bench: Bench, inputs: list[Path], heights: int, workers: int) -> tuple[object, ...]:
    listed = ",".join(f"{1.5 + 2 * n / heights:.2f}" for n in range(heights))
    return "run", *inputs, "--store", bench.fresh(), "--workers", workers, "--pfss", listed


def members(bench: Bench) -> None:
    """Wall time for each extra member, solved, traced, matched, carried to the Earth and stored."""
    from sunkit_magex.pfss import pfss as by_library

    few, many = _inputs(bench, 2), _inputs(bench, 12)
    problem = library_input(boundary_field(chdask.read(_adapt_file(bench))["br"].values[0]), 2.5)

    def run(inputs, heights, workers):
        return lambda: command(*_arguments(bench, inputs, heights, workers))

    run(few, 4, 2)()
    with warnings.catch_warnings(action="ignore"):
        one, four, short, long, library = seconds(
            *(run(many, 1, 1), run(many, 4, 1), run(few, 4, 2), run(many, 4, 2)),
            functools.partial(timeit.timeit, lambda: by_library(problem), number=30),
            runs=3,
            warm=False,
        )
    each = 1e3 * (four - one) / (3 * REALISATIONS * 12)
    show("a member, one worker", each, "ms", ("sunkit-magex's pfss() alone", 1e3 * library / 30))
    show("a date of 12 realisations at 4 heights, two workers", (long - short) / 10, "s")
    found = {}
    for heights in (4, 40):
        wall, _, *memory = watched(*_arguments(bench, many, heights, 2))
        found[heights] = (1e3 * wall / (12 * REALISATIONS * heights), *memory)
    labels = (
        ("time a member, with start-up", "ms"),
        ("driver's peak", "MB"),
        ("worker's peak", "MB"),
    )
    for (label, unit), tenth, whole in zip(labels, *found.values(), strict=True):
        show(f"480 members, {label}", whole, unit, ("48 members", tenth))
