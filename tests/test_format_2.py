"""A store that chdask 0.2.0 wrote opens whole, and goes on without its files.

It has one synthetic date, measured wind, a PFSS member, and three models of which one is forgotten.
"""

import json

import numpy as np
import pytest

import chdask
from tests.helpers import DAYS, ROOT, golden_store, results

READ = ["euv", "br", "measured_speed", "measured_polarity"]


@pytest.fixture
def golden(tmp_path):
    return golden_store(2, tmp_path / "golden")


def test_it_opens_whole(golden):
    ds, expected = results(golden), json.loads((ROOT / "tests/golden/store-2.json").read_text())
    sums = {name: float(ds[name].sum(dtype=float)) for name in expected}
    assert sums == pytest.approx(expected, rel=1e-6)
    found = chdask.status(golden, verify=True)
    assert (found["dates"], found["damaged"], len(found["forgotten"])) == (1, [], 1)


def test_its_date_can_be_made_again_from_the_kept_inputs(golden, files):
    before = results(golden)
    (golden / "euv/c.0.0.0").unlink()
    assert chdask.status(golden, verify=True)["damaged"]
    assert chdask.run(store=golden).computed["segment"] == 1
    after = results(golden)
    for name in (*READ, "model"):
        np.testing.assert_array_equal(after[name], before[name])
    assert after["rank"].notnull().all()
    assert chdask.forget(golden, member="demo-synthetic-2.5deg-ss2.50-r003", undo=True).dates
    assert chdask.open(golden).sizes["model"] == before.sizes["model"] + 1
    assert chdask.run(files, golden).dates == DAYS + 1
