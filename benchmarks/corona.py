"""PFSS and its wind on one core, beside sunkit-magex."""

import functools
import gzip
import timeit
import warnings
from datetime import datetime

import chdask
from benchmarks.disks import cpu_ms
from benchmarks.measure import Bench, show
from chdask import wind
from chdask.corona import pfss, potential
from chdask.corona.boundary import boundary_field
from chdask.readers import wind_series
from tests.test_corona import library_input


def corona(bench: Bench) -> None:
    """PFSS members and the measured wind"""
    from sunkit_magex.pfss import pfss as by_library

    chart = chdask.read(bench.data / "outside/hmi.Synoptic_Mr_small.2218.fits")
    field, date = boundary_field(chart["br"].values.squeeze()), datetime(2019, 6, 15)
    problem, outer = library_input(field, 2.5), pfss.extrapolate(field, 2.5, 180).outer
    omni = gzip.decompress((bench.data / "wind/omni/omni2_2016.dat.gz").read_bytes())

    def members(*heights: float) -> None:
        for height, each in zip(
            heights, pfss.extrapolate_heights(field, heights, 180), strict=True
        ):
            wind.at_earth(each.outer, "pfss", height, date)

    with warnings.catch_warnings(action="ignore"):
        calls = (
            lambda: by_library(problem),
            lambda: potential.solve(potential.decompose(field), 2.5),
            lambda: members(2.5),
            lambda: members(1.6, 2.0, 2.5, 3.0),
            lambda: wind.at_earth(outer, "pfss", 2.5, date),
            lambda: wind_series.read(omni, "omni2_2016.dat"),
        )
        # Each runs several times in a row, as on a worker, and then the next takes its turn.
        turns = [functools.partial(timeit.timeit, call, number=5) for call in calls]
        library, solve, one, four, carry, read = (ms / 5 for ms in cpu_ms(*turns, runs=7))
    peer = "sunkit-magex's pfss()", library
    show("the solve", solve, "ms", peer)
    show("a member solved, traced both ways and carried to the Earth", one, "ms", peer)
    show("each of four heights", four / 4, "ms", peer)
    show("carrying alone", carry, "ms")
    show("reading a year of OMNI2", read, "ms")
