"""The plots of `chdask.plot`, and the upkeep of a report's folder."""

import numpy as np
import pytest
from matplotlib import pyplot

import chdask
from chdask import demo, plot
from tests.helpers import DAYS, cli, results, snapshot


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def ds(reference):
    """The demo's dates, late in the evening, with a wind for all members but the best."""
    ds = results(reference)
    ds = ds.assign_coords(time=ds["time"] + np.timedelta64(11, "h"))
    ds["wind_speed"][:, 1:] = 400 + 10 * np.arange(1, 12)[:, None]
    ds["wind_polarity"][:, 1:] = 1
    ds["measured_speed"][:] = 333
    return ds


def lines(ax):
    return {line.get_label(): line for line in ax.lines}


@pytest.mark.parametrize("name", sorted(set(plot.__all__) - {"draw_map", "ensemble"}))
def test_plots_draw_on_the_axes_given_and_label_them(ds, name):
    what = ds.isel(time=[0]) if name in ("holes", "matches", "wind") else ds
    ax = pyplot.subplots()[1]
    assert getattr(plot, name)(what, ax=ax) is ax
    assert ax.get_xlabel()
    assert ax.get_ylabel()
    ax.figure.canvas.draw()
    getattr(plot, name)(ds.isel(time=0, model=1))


def test_maps_show_the_catalogues_numbers_and_the_earth(ds):
    date = ds.isel(time=0)
    ax = plot.holes(date, "br")
    np.testing.assert_array_equal(ax.images[0].get_array(), date["br"])
    assert [text.get_text() for text in ax.texts] == list("123456789"[: int(date["hole_count"])])
    assert lines(ax)["below the Earth"].get_xdata() == date["central_longitude"].item()
    assert "a" not in [text.get_text() for text in plot.matches(date).texts]
    worst = plot.matches(date, ds["model"].values[-1])
    (invented,) = [text for text in worst.texts if text.get_text() == "a"]
    assert invented.get_position() == pytest.approx((25, -5), abs=5)


def test_the_ensemble_is_in_order_and_takes_markup_as_text(ds):
    names = [f"wcs-$^${n}" for n in range(3)]
    axes = plot.ensemble(ds.isel(time=0, model=[2, 0, 1]).assign_coords(model=names))
    axes[0, 0].figure.canvas.draw()
    tied = ds.assign(tier=ds["tier"] * 0 + 1).isel(time=0)
    assert "place 1=" in plot.matches(tied, ds["model"].values[3]).get_title()
    assert [ax.get_title().split()[0] for ax in axes.flat] == ["$^$1", "$^$2", "$^$0"]


def test_scales_are_fixed_and_dates_are_right(ds):
    ax = plot.heat_map(ds.assign(score=ds["score"] / 4), "score")
    assert ax.collections[0].get_clim() == (0, 1)
    ticks = {text.get_position()[0]: text.get_text() for text in ax.get_xticklabels()}
    assert ticks == {0: "2020-03-01", 1: "2020-03-02", 2: "2020-03-03"}
    assert ax.get_yticklabels()[0].get_text() == "r001"


@pytest.mark.parametrize(
    ("draw", "name", "unit"), [(plot.area, "hole_area", 1e9), (plot.flux, "open_flux", 1e20)]
)
def test_totals_have_their_uncertainty_and_a_closed_gap(ds, draw, name, unit):
    days = np.array([0, 1, 2, 200]).astype("m8[D]")
    later = ds.isel(time=[0, 1, 2, 0]).assign_coords(time=ds["time"].values[0] + days)
    ax = draw(later)
    x, y = lines(ax)["observed"].get_data()
    np.testing.assert_array_equal(x, [0, 1, 2, np.nan, 3])
    np.testing.assert_allclose(y[np.isfinite(y)] * unit, later[name], rtol=1e-6)
    (band,) = [each for each in ax.collections if each.get_label() == "uncertainty"]
    highest = max(path.vertices[:, 1].max() for path in band.get_paths())
    expected = (ds[name] + ds[f"{name}_uncertainty"]).max().item()
    assert highest * unit == pytest.approx(expected, rel=1e-5)


def test_tracks_join_each_hole_across_dates(reference):
    table = chdask.open_catalogue(reference)
    low = table[table["lat"].abs() < 60]
    for what in (table, chdask.open(reference)):
        drawn = {line.get_gid(): line.get_ydata() for line in plot.tracks(what).lines}
        assert set(drawn) == set(low["track"])
        for track, rows in low.groupby("track"):
            np.testing.assert_allclose(drawn[track][np.isfinite(drawn[track])], rows["lon"])


def test_the_wind_is_of_the_first_member_that_has_one(ds):
    date = ds.isel(time=0)
    drawn = lines(plot.wind(date))
    assert (set(drawn["this member"].get_ydata()), set(drawn["measured"].get_ydata())) == (
        {410},
        {333},
    )
    assert set(lines(plot.wind(date, ds["model"].values[5]))["this member"].get_ydata()) == {450}


@pytest.mark.parametrize(
    ("argument", "call"),
    [
        ("ds", lambda ds: plot.holes(ds)),
        ("ds", lambda ds: plot.holes("store.zarr")),
        ("ds", lambda ds: plot.area(ds["hole_area"])),
        ("ds", lambda ds: plot.flux(ds.drop_vars("open_flux"))),
        ("ds", lambda ds: plot.hole_area(ds.isel(time=[]))),
        ("ds", lambda ds: plot.heat_map(ds.isel(model=[]))),
        ("ds", lambda ds: plot.tracks(ds[["hole_area"]].to_dataframe())),
        ("ds", lambda ds: plot.wind(ds.isel(time=0, model=[0]))),
        ("over", lambda ds: plot.holes(ds.isel(time=0), over="aia")),
        ("model", lambda ds: plot.matches(ds.isel(time=0), "nobody")),
        ("model", lambda ds: plot.wind(ds.isel(time=0), 3)),
        ("score", lambda ds: plot.heat_map(ds, "jacard")),
        ("score", lambda ds: plot.heat_map(ds, "euv")),
        ("ax", lambda ds: plot.area(ds, ax=pyplot.figure())),
        ("axes", lambda ds: plot.ensemble(ds.isel(time=0), axes=3)),
        ("kind", lambda ds: plot.draw_map(None, ds["br"][0], "field", "")),
        ("values", lambda ds: plot.draw_map(None, ds["br"], "magnetogram", "")),
    ],
)
def test_a_wrong_argument_is_named(ds, argument, call):
    with pytest.raises(chdask.ChdaskError, match=f"`{argument}`"):
        call(ds)


def report(store, out, *options):
    return cli("report", store, "--out", out, "--json", *options).json


def test_the_report_follows_the_store(done, inputs, tmp_path):
    out = tmp_path / "report"
    assert [report(done, out, "--workers", 2)["drawn"], report(done, out)["drawn"]] == [DAYS, 0]
    demo.write_sun(demo.synthetic_sun(DAYS), inputs)
    chdask.run(store=done)
    assert report(done, out)["drawn"] == 2  # the new date, and the one that now links to it

    chdask.run(store=done, method="henney-harvey", start="2020-03-04")
    report(done, out)
    pages = sorted(out.glob("dates/*.html"))
    assert ["Stale:" in page.read_text() for page in pages] == [True, True, True, False]
    assert '<span class="tag">stale</span>' in (out / "index.html").read_text()

    (mine := out / "dates/1999-01-01T0000.html").write_text("mine")
    assert cli("forget", done, "--date", "2020-03-04", "--yes").code == 0
    assert "Removed 1 date that the store no longer has" in cli("report", done, "--out", out).out
    assert sorted(out.glob("dates/*.html")) == [mine, *pages[:3]]
    assert cli("report", done, "--out", inputs).code == 2


def test_a_selection_adds_pages_and_keeps_the_others(reference, tmp_path):
    report(reference, tmp_path, "--end", "2020-03-01")
    assert len(list(tmp_path.glob("dates/*.html"))) == 1
    assert "2020-03-03" not in (tmp_path / "index.html").read_text()
    text = cli("report", reference, "--out", tmp_path, "--start", "2020-03-03").out
    assert "Kept 1 date from outside the selection" in text
    pages = [f"dates/{page.name}" for page in sorted(tmp_path.glob("dates/*.html"))]
    assert pages == ["dates/2020-03-01T1200.html", "dates/2020-03-03T1200.html"]
    assert all(page in (tmp_path / "index.html").read_text() for page in pages)
    assert pages[1] in (tmp_path / pages[0]).read_text()


def test_a_damaged_report_is_repaired(reference, tmp_path):
    report(reference, tmp_path, "--end", "2020-03-01")
    whole = snapshot(tmp_path)
    for name, content in [
        ("style.css", None),
        ("index.html", ""),
        ("dates/2020-03-01T1200.html", "<!doctype html>"),
        ("chdask-report.json", ""),
        ("chdask-report.json", "[3]"),
        ("chdask-report.json", None),
    ]:
        (tmp_path / name).unlink()
        if content is not None:
            (tmp_path / name).write_text(content)
        report(reference, tmp_path, "--end", "2020-03-01")
        assert snapshot(tmp_path) == whole, (name, content)
