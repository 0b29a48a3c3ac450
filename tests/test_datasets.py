import dask
import numpy as np
import pytest
import xarray as xr

import chdask
from chdask.errors import InputError
from tests.helpers import results


def chain(ds):
    return chdask.classify(chdask.match(chdask.segment(ds)))


def refuse(*arguments, **options):
    raise AssertionError("something was computed")


def test_lazy_eager_and_batch_runs_agree(reference):
    stored, source = results(reference), chdask.open(reference)[["euv", "br", "model_open"]]
    with dask.config.set(scheduler=refuse):
        lazy = chain(source.chunk(time=2, model=5, lon=100))
    assert lazy["p_good"].chunks
    eager = chain(source.compute())
    assert set(source.data_vars) == {"euv", "br", "model_open"}
    for found in (lazy.compute(), eager):
        xr.testing.assert_equal(found, stored[list(found.data_vars)])
    assert eager["jaccard"].attrs["units"] == "1"
    assert eager.attrs["history"].endswith("classify")


def test_from_files_without_a_store(files, reference):
    found = chain(chdask.combine(*map(chdask.read, sorted(files.glob("*/*20200302*")))))
    for name in ("hole_mask", "p_good", "rank", "new_area", "earth_jaccard"):
        np.testing.assert_array_equal(found[name], results(reference)[name][1])


def test_a_missing_member_or_date_is_nan_and_never_bad(reference):
    source = results(reference)[["euv", "br", "model_open"]]
    source["model_open"][0, 0] = source["euv"][1] = np.nan
    found = chain(source.isel(model=slice(None, None, -1))).sortby("model")
    np.testing.assert_array_equal(found["rank"][0], [np.nan, *range(1, 12)])
    assert found["good"][1].isnull().all()
    assert found["good"][0, 0].isnull()


def test_wrong_datasets_are_named(reference):
    ds = results(reference)
    with pytest.raises(InputError, match="needs 'br'"):
        chdask.segment(ds[["euv"]])
    with pytest.raises(InputError, match="standard grid"):
        chdask.segment(ds.isel(lat=slice(None, None, -1)))
