import numpy as np
import pandas as pd
import pytest

import chdask
from chdask.catalogue import properties
from chdask.catalogue.tracking import Tracker, drift
from chdask.segmentation.refine import outlines
from chdask.sphere import grid
from tests.helpers import DAYS, cap

RADIUS_KM = 695_700


def describe(mask, probability=None, br=-4.0):
    probability = mask.astype(np.float32) if probability is None else probability
    euv, field = np.where(mask, 50.0, 150.0), np.full(mask.shape, br, np.float32)
    return properties.describe_holes(mask, probability, outlines(probability), euv, field)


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
    assert 0.5 < hole["area_uncertainty"] / (area * 2 / radius) < 1.2  # an edge good to a degree


def test_areas_are_weighted_by_probability_and_gaps_are_noticed():
    probability = np.where(cap(0, 50, 10), 0.8, np.where(cap(0, 50, 12), 0.1, 0)).astype(np.float32)
    probability[:, 60] = np.nan
    hole = describe(probability > 0.2, probability)[1]
    assert hole["area"] == pytest.approx(
        grid.area(np.nan_to_num(probability)) * RADIUS_KM**2, rel=3e-3
    )
    assert hole["touches_gap"]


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
    np.testing.assert_allclose(holes.groupby("time")["area"].sum(), ds["hole_area"], rtol=0.02)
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
