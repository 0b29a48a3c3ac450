import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import chdask
from chdask.catalogue import properties
from chdask.catalogue.tracking import Tracker, drift
from chdask.segmentation.refine import outlines
from chdask.sphere import grid
from chdask.study.uncertainty import errors_in_uncertainties
from tests.helpers import DAYS, cap, cli, results

RADIUS_KM = 695_700


def describe(mask, unobserved=None):
    euv, field = np.where(mask, 50.0, 150.0), np.full(mask.shape, -4.0, np.float32)
    unobserved = np.zeros_like(mask) if unobserved is None else unobserved
    bounds = outlines(mask.astype(np.float32))
    return properties.describe_holes(mask, bounds, euv, field, None, {}, unobserved)


@pytest.mark.parametrize(
    ("lat", "lon", "radius"),
    [(25, 240, 12), (-10, 358, 15), (82, 100, 20)],
    ids=["plain", "seam", "pole"],
)
def test_analytic_caps(lat, lon, radius):
    hole = {name: column.item() for name, column in describe(cap(lat, lon, radius))[1].items()}
    area = 2 * np.pi * (1 - np.cos(np.radians(radius))) * RADIUS_KM**2
    assert hole["area"] == pytest.approx(area, rel=0.015)
    assert (hole["lat"], hole["lon"]) == pytest.approx((lat, lon), abs=0.2)
    assert (hole["lat_min"], hole["lat_max"]) == pytest.approx(
        (lat - radius, min(lat + radius, 90)), abs=1
    )
    if lat + radius > 90:
        assert hole["lon_extent"] == 360
    else:
        half = np.degrees(np.arcsin(np.sin(np.radians(radius)) / np.cos(np.radians(lat))))
        assert (hole["lon_start"], hole["lon_extent"]) == pytest.approx(
            (lon - half, 2 * half), abs=1.2
        )
    assert (hole["signed_flux"], hole["unsigned_flux"]) == pytest.approx(
        (-4e10 * area, 4e10 * area), rel=0.015
    )
    assert (
        hole["polarity"],
        hole["unipolarity"],
        hole["mean_intensity"],
        hole["touches_gap"],
    ) == pytest.approx((-1, 1, 50, 0))
    band = hole["area_uncertainty"] / properties.AREA_FACTOR
    assert 1 < band / (area * 2 / radius) < 2.4, "a sharp edge is good to a degree either way"


def test_a_gap_beside_a_hole_is_noticed():
    gap = np.zeros((180, 360), bool)
    gap[:, 60] = True
    holes = describe(cap(0, 50, 10) | cap(0, 150, 5), gap)[1]
    assert holes["touches_gap"].tolist() == [True, False]


def test_areas_are_those_of_the_mask(reference):
    ds = results(reference)
    areas = [grid.area(mask == 1) * RADIUS_KM**2 for mask in ds["hole_mask"].values]
    np.testing.assert_allclose(ds["hole_area"], areas, rtol=1e-5)


def test_a_date_without_holes():
    labels, columns = describe(np.zeros((180, 360), bool))
    assert not labels.any()
    assert {len(column) for column in columns.values()} == {0}


def follow(*dates):
    """Links for (day, mask) or (day, mask, unobserved) tuples."""
    tracker, links = Tracker(), []
    for day, mask, *gap in dates:
        labels, holes = describe(mask)
        labels[gap[0] if gap else False] = -1
        time = np.datetime64("2020-01-01T00:00") + np.timedelta64(day, "D")
        links.append(tracker.step(time, labels, holes["polarity"], holes["lat"], holes["lon"]))
    return links


def test_holes_keep_their_names_as_they_drift_over_the_seam_and_a_rotation():
    def sun(day):
        return cap(55, 10 + day * drift(np.array(55)), 6) | cap(0, 120, 4)

    links = follow(*((day, sun(day)) for day in (0, 3, 9, 36)))
    assert {tuple(link.track for link in date) for date in links} == {
        ("CH20200101T0000-1", "CH20200101T0000-2")
    }
    assert [date[0].event for date in links] == ["birth", "continued", "continued", "continued"]


def test_splits_and_merges():
    apart = cap(0, 100, 10) | cap(0, 120, 6)
    joined = apart | cap(0, 112, 4)
    first, split, merged = follow((0, joined), (1, apart), (2, joined))
    parent = first[0].track
    assert split == [(parent, "continued", ()), ("CH20200102T0000-2", "split", (parent,))]
    assert merged == [(parent, "merge", ("CH20200102T0000-2",))]


def test_a_track_outlasts_a_gap_but_not_an_absence():
    hole, none, gap = cap(0, 100, 8), np.zeros((180, 360), bool), cap(0, 100, 30)
    hidden = follow((0, hole), *((day, none, gap) for day in range(1, 12)), (12, hole))
    absent = follow((0, hole), *((day, none) for day in range(1, 12)), (12, hole))
    assert (hidden[-1][0].event, absent[-1][0].event) == ("continued", "birth")


def test_the_catalogue_of_a_store(reference):
    holes, ds = chdask.open_catalogue(reference), chdask.open(reference)
    np.testing.assert_allclose(holes.groupby("time")["area"].sum(), ds["hole_area"], rtol=1e-5)
    planted = holes[(holes["lat"].sub(22).abs() < 3) & (holes["lon"].sub(70).abs() < 3)]
    assert (len(planted), planted["track"].nunique(), set(planted["polarity"])) == (DAYS, 1, {1})
    pd.testing.assert_frame_equal(
        chdask.open_catalogue(ds.isel(time=[0, 1])), holes[holes["time"] < "2020-03-03"]
    )
    _, _, lon = chdask.times.earth_view(planted["next_passage"].values)
    np.testing.assert_allclose(lon, planted["lon"], atol=0.5)
    assert (
        (planted["next_passage"] - planted["time"])
        .between(pd.Timedelta(0), pd.Timedelta("28D"))
        .all()
    )


def test_an_absorbed_hole_comes_back_as_a_split():
    apart = cap(0, 100, 10) | cap(0, 120, 6)
    first, merged, again = follow((0, apart), (1, apart | cap(0, 112, 4)), (2, apart))
    assert merged == [(first[0].track, "merge", (first[1].track,))]
    assert again[1] == ("CH20200103T0000-2", "split", (first[0].track,))


def assert_consistent(holes):
    """A track starts once, and is never heard of after another has taken it in."""
    starts = holes["event"].isin(["birth", "split"])
    assert (starts == ~holes["track"].duplicated()).all()
    assert not holes.duplicated(["time", "track"]).any()
    merges = holes[holes["event"] == "merge"]
    absorbed = merges.assign(gone=merges["parents"].str.split()).explode("gone")
    assert absorbed["gone"].is_unique
    last = holes.groupby("track")["time"].max()
    assert (last[absorbed["gone"]].values < absorbed["time"].values).all()
    return len(absorbed)


@given(st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=6), min_size=2, max_size=6))
def test_events_are_consistent_whatever_the_holes_do(places):
    masks = [np.any([cap(0, 100 + 9 * n, 6) for n in date], axis=0) for date in places]
    rows = [
        (day, link.track, link.event, " ".join(link.parents))
        for day, links in enumerate(follow(*enumerate(masks)))
        for link in links
    ]
    assert_consistent(pd.DataFrame(rows, columns=["time", "track", "event", "parents"]))


def test_names_do_not_depend_on_the_selection(reference, tmp_path):
    whole = chdask.open_catalogue(reference)
    last = whole[whole["time"] > "2020-03-03"].reset_index(drop=True)
    assert last["track"].str.startswith("CH20200301").any()
    pd.testing.assert_frame_equal(chdask.open_catalogue(chdask.open(reference).isel(time=-1)), last)
    cli(
        "export", reference, "--table", "holes", "--date", "2020-03-03", "--out", tmp_path / "h.csv"
    )
    assert pd.read_csv(tmp_path / "h.csv")["track"].tolist() == last["track"].tolist()


@pytest.mark.parametrize(
    ("age", "mu", "doubt"), [(0, 0.9, ""), (0, 0.3, "limb"), (100, 0.9, "old data")]
)
def test_a_change_where_the_view_is_poor_is_marked(age, mu, doubt):
    shrinking, steady = [cap(0, 100, 12), cap(0, 100, 5)], cap(0, 250, 8)
    maps = {
        "hole_mask": [each | steady for each in shrinking],
        "br": np.full((2, 180, 360), 3.0),
        "euv_age": np.full((2, 180, 360), age),
        "euv_mu": np.full((2, 180, 360), mu),
    }
    ds = xr.Dataset(
        {name: (("time", "lat", "lon"), np.float32(each)) for name, each in maps.items()},
        {
            "time": pd.date_range("2020-01-01", periods=2),
            "lat": grid.latitudes(180),
            "lon": grid.longitudes(180),
        },
    )
    later = chdask.open_catalogue(chdask.describe(ds)).iloc[2:].sort_values("lon")
    assert later["doubt"].tolist() == [doubt, ""]


@pytest.fixture(scope="module")
def study_store(data, tmp_path_factory):
    store = tmp_path_factory.mktemp("catalogue") / "study.zarr"
    chdask.run([data / "study/Data/synoptic", data / "study/Data/photomap"], store)
    return store


def test_the_studys_events_are_consistent_and_its_seams_marked(study_store):
    holes = chdask.open_catalogue(study_store)
    assert assert_consistent(holes) > 10
    track = holes[holes["track"] == "CH20110120T1959-2"].set_index("time")
    assert track.loc["2011-02-14", "area"].item() < track.loc["2011-02-12", "area"].item() / 5
    assert track.loc["2011-02-14", "doubt"].item() == "seam"
    assert (holes["doubt"] != "").mean() < 0.15


def test_two_thirds_of_the_experts_values_lie_within_the_uncertainties(study_store, study):
    errors = errors_in_uncertainties(chdask.open(study_store), study.test)
    shares = {name: (each <= 1).mean() for name, each in errors.items()}
    print(shares)
    assert len(shares) == 4
    assert all(0.55 < share < 0.8 for share in shares.values())
