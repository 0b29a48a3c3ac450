"""Other inputs and other ways in, to catch any that is out of proportion."""

import numpy as np
from astropy.io import fits

import chdask
from benchmarks.archives import synthetic_archive
from benchmarks.measure import Bench, command, seconds, show


def other_inputs(bench: Bench) -> None:
    """One core's time for a date, by `chdask.run` in this process."""
    speckled = synthetic_archive(bench.fresh("speckled"), 4, small_holes=150)
    for label, inputs, dates, options in (
        ("12 members", bench.archive(16), 16, {}),
        ("100 members", bench.archive(2, members=100), 2, {}),
        ("many small holes", speckled, 4, {}),
        ("0.5 degree store", bench.archive(16), 16, {"resolution": 0.5}),
        ("Henney-Harvey", bench.archive(16), 16, {"method": "henney-harvey"}),
        ("3 PFSS members more", bench.archive(8), 8, {"pfss": "1.8,2.0,2.5"}),
    ):
        taken = seconds(lambda i=inputs, o=options: in_process(i, bench.fresh(), **o), runs=3)[0]
        show(label, 1e3 * taken / dates, "ms")
    small, header = fits.getdata(
        bench.data / "outside/hmi.Synoptic_Mr_small.2254.fits", header=True
    )
    header.update(CRPIX1=1800.0, CRPIX2=720.5, CDELT1=-0.1, CDELT2=1 / 720)
    full = small.repeat(4, axis=0).repeat(5, axis=1).astype(np.float32)
    fits.CompImageHDU(full, header).writeto(bench.scratch / "hmi.fits", "silentfix", overwrite=True)
    ours, plain = seconds(
        lambda: chdask.read(bench.scratch / "hmi.fits"),
        lambda: fits.getdata(bench.scratch / "hmi.fits"),
    )
    show(
        "reading a full-size, tile-compressed HMI map",
        1e3 * ours,
        "ms",
        ("astropy alone", 1e3 * plain),
    )


def in_process(inputs, store, **options) -> None:
    from unittest import mock

    from chdask.engine.clusters import Workers
    from chdask.engine.pools import Here

    with mock.patch.object(Workers, "pool", return_value=Here()):
        chdask.run(inputs, store, **options)


def other_uses(bench: Bench) -> None:
    """The xarray functions on Dask's threads, and the commands around the study."""
    in_process(bench.archive(16), store := bench.fresh())
    ds = chdask.open(store)[["euv", "br", "model_open"]]
    for label, source in (("lazy", ds), ("eager", ds.compute())):
        taken = seconds(
            lambda s=source: chdask.classify(chdask.match(chdask.segment(s)))["rank"].values, runs=3
        )[0]
        show(f"{label} segment, match and classify", 1e3 * taken / 16, "ms a date")
    study = ("--study", bench.data / "study")
    for label, arguments in {
        "demo": ("demo", bench.fresh("demo")),
        "evaluate": ("evaluate", *study, "--out", bench.fresh("evaluation")),
        "train --effort 0.02": ("train", *study, "--out", bench.fresh("weights"), "--effort", 0.02),
    }.items():
        show(label, seconds(lambda a=arguments: command(*a), runs=1, warm=False)[0], "s")
