"""`python -m tests.soak 200 200 50`: so many kills, power cuts, and kills on S3."""

import itertools
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests import buckets
from tests.kills import SCENES, Scene


def soak(kills, cuts, kills_on_s3, folder):
    scenes = [Scene(name, folder / name) for name in SCENES]
    for seed, scene in zip(range(kills), itertools.cycle(scenes), strict=False):
        scene.kill_and_check(seed, workers=2 if seed % 25 == 24 else None)
    print(f"{kills} kills: no date was wrong, and each rerun ended equal", flush=True)
    for seed, scene in zip(range(cuts), itertools.cycle(scenes), strict=False):
        random = np.random.default_rng(seed)
        moments = scene.disk.steps() if random.random() < 0.5 else range(len(scene.disk.log))
        scene.cut_and_check(random.choice(moments), seed)
    print(f"{cuts} power cuts: the same", flush=True)
    with buckets.server(folder) as environment:
        os.environ.update(environment)
        for seed, scene in zip(range(kills_on_s3), itertools.cycle(scenes), strict=False):
            scene.kill_and_check(seed, on_s3=True)
    print(f"{kills_on_s3} kills on S3: the same")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        soak(*map(int, sys.argv[1:]), Path(scratch))
