import csv
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import chdask
from tests.helpers import cli, results

MARKUP = "=1+1<img src=x onerror=document.title=7>$^$[bold]"


def test_masks_round_trip_through_sunpy_and_chdask(reference, tmp_path):
    import astropy.units as u
    import sunpy.map

    path = cli(
        "export", reference, "--out", tmp_path / "masks", "--date", "20200302", "--json"
    ).json["files"][0]
    expected = results(reference).isel(time=1)
    solar = sunpy.map.Map(path)
    place = solar.pixel_to_world(70 * u.pix, 112 * u.pix)
    assert place.frame.name == "heliographic_carrington"
    assert (place.lon.deg, place.lat.deg) == pytest.approx((70.5, 22.5))
    assert solar.date.isot.startswith("2020-03-02T12:00")
    np.testing.assert_array_equal(solar.data, expected["hole_mask"])
    np.testing.assert_array_equal(chdask.read(path)["hole_mask"], expected["hole_mask"])


@pytest.mark.parametrize("variables", ["", "euv,model_open,hole_table,provenance"])
def test_netcdf_round_trips(reference, tmp_path, variables):
    assert (
        cli(
            "export",
            reference,
            "--out",
            tmp_path / "a.nc",
            "--start",
            "2020-03-02",
            "--variables",
            variables,
        ).code
        == 0
    )
    with xr.open_dataset(tmp_path / "a.nc") as found:
        expected = chdask.open(reference, provenance=True)[list(found.data_vars)].isel(time=[1, 2])
        assert len(found.data_vars) >= 4
        xr.testing.assert_equal(found.load(), expected.compute())


@pytest.mark.parametrize(
    ("table", "column"), [("scores", "p_good"), ("holes", "area"), ("dates", "hole_area")]
)
def test_tables_round_trip(reference, tmp_path, table, column):
    for name in ("t.csv", "t.parquet"):
        assert cli("export", reference, "--out", tmp_path / name, "--table", table).code == 0
    text, exact = (
        pd.read_csv(tmp_path / "t.csv", parse_dates=["time"]),
        pd.read_parquet(tmp_path / "t.parquet"),
    )
    stored = chdask.open_catalogue(reference) if table == "holes" else results(reference)
    np.testing.assert_array_equal(exact[column], np.ravel(stored[column]))
    np.testing.assert_allclose(text[column], exact[column], rtol=1e-6)
    assert (text["time"] == exact["time"]).all()
    assert cli("export", reference, "--out", tmp_path / "t.csv").code == 2, "nothing is overwritten"


def test_a_formula_stays_text_in_csv(tmp_path):
    from chdask.report.export import write_table

    write_table(
        pd.DataFrame({"model": [MARKUP, "@a;=1", " -2", "wsa"], "score": -1.0}),
        tmp_path / "t.csv",
        parquet=False,
    )
    rows = list(csv.reader((tmp_path / "t.csv").read_text().splitlines()))[1:]
    assert rows == [[text, "-1.0"] for text in (f"'{MARKUP}", "'@a;=1", "' -2", "wsa")]


@pytest.mark.parametrize("everything", [False, True])
def test_netcdf_passes_a_cf_checker(files, tmp_path, everything):
    """The lenient criteria let `model` follow `time`; CF only recommends the other order."""
    if not shutil.which("compliance-checker"):
        pytest.skip("the IOOS `compliance-checker` is not on the PATH")
    chdask.run(sorted(files.glob("*/*20200302*")), tmp_path / "s.zarr", pfss=[2.5])
    names = ",".join(chdask.open(tmp_path / "s.zarr", provenance=True)) if everything else ""
    cli("export", tmp_path / "s.zarr", "--out", tmp_path / "a.nc", "--variables", names)
    check = ["compliance-checker", "--test=cf:1.11", "--criteria=lenient", tmp_path / "a.nc"]
    report = subprocess.run(check, capture_output=True, text=True)
    assert report.returncode == 0, report.stdout + report.stderr
    assert "All tests passed" in report.stdout


@pytest.mark.parametrize(
    ("table", "column", "unit"),
    [("scores", "new_area", "sr"), ("holes", "signed_flux", "Mx"), ("dates", "hole_area", "km2")],
)
def test_tables_carry_their_units(reference, tmp_path, table, column, unit):
    for name, load in (("t.csv", pd.read_csv), ("t.parquet", pd.read_parquet)):
        cli("export", reference, "--out", tmp_path / name, "--table", table)
        assert set(load(tmp_path / name)[f"{column}_unit"]) == {unit}
