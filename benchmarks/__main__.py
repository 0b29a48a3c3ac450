"""Run the benchmarks on the real data in a folder with study/, published/ and outside/."""

import argparse
import os
import tempfile
from pathlib import Path

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"):
    os.environ[variable] = "1"  # peers and kernels are compared on one core

from benchmarks import corona, disks, driver, kernels, members, runs, uses  # noqa: E402
from benchmarks.measure import Bench  # noqa: E402

BENCHMARKS = {
    function.__name__: function
    for function in (
        *(
            kernels.level_set,
            kernels.matching,
            corona.corona,
            kernels.stages,
            kernels.chunks,
            kernels.networks,
        ),
        *(disks.disks, runs.throughput, runs.images, members.members, runs.scale, driver.driver),
        *(runs.bucket, uses.other_inputs, uses.other_uses),
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(BENCHMARKS)}; all by default")
    parser.add_argument("--dates", type=int, default=4000, help="the large archive; 5 MB a date")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.data.absolute(), Path(folder), options.dates)
        for name in options.names or BENCHMARKS:
            print(f"\n{name}: {BENCHMARKS[name].__doc__}", flush=True)
            BENCHMARKS[name](bench)
