import os
import shutil

import numpy as np
import pytest
from matplotlib import pyplot

import chdask
from chdask import demo
from chdask.errors import UsageError
from chdask.sphere import grid
from tests.helpers import DAYS, cli, edit_fits, polarity_map, write_fits

MARKUP = "=1+1<img src=x onerror=document.title=7>$^$[bold]"


@pytest.fixture(scope="module")
def awkward(files, suns, tmp_path_factory):
    """A store with a member whose file name is markup and a formula, and which misses a hole."""
    folder = tmp_path_factory.mktemp("awkward")
    cards = grid.carrington_header(180) | {"DATE-OBS": "2020-03-01T12:00"}
    opened = suns[0].holes * (polarity_map((22, 70, 30, 1)) == 0)
    chdask.run(
        files,
        folder / "store",
        model=write_fits(folder / f"{MARKUP}.fits", opened.astype(np.int16), **cards),
    )
    return folder / "store"


def test_rank_gives_reasons_groups_and_firmness(awkward, files):
    found = cli("rank", awkward, "--date", "2020-03-01", "--json").json["dates"][0]
    members = {member["model"]: member for member in found["members"]}
    reason = members[f"wcs-{MARKUP.lower()}"]["reason"]
    assert "misses a positive hole of " in reason
    assert any(f"km2 at {lat} N, {lon}" in reason for lat in (21, 22, 23) for lon in (69, 70, 71))
    assert [member["rank"] for member in found["members"]] == list(range(1, 14))
    assert all(m["rank_range"][0] <= m["rank"] <= m["rank_range"][1] for m in found["members"])
    assert found["members"][0]["file"] == str(files / "models/model_20200301_01.fits")
    assert found["members"][0]["group"] != found["members"][5]["group"]
    text = cli("rank", awkward, "--each").out
    assert MARKUP.lower() in text
    assert "by rotation and member" in text
    assert "On held-out dates the classifier is right for" in text


def test_rank_says_when_none_is_good_and_groups_twins(inputs, store):
    twin = edit_fits(inputs / "models/model_20200301_11.fits", to=inputs / "twin.fits", REALIZ=13)
    chdask.run(
        [inputs / "euv", inputs / "magnetograms", inputs / "models/model_20200301_11.fits", twin],
        store,
    )
    found = cli("rank", store, "--each", "--json").json["dates"]
    assert [member["group"] for member in found[0]["members"]] == ["A", "A"]
    assert [date["notes"][0] for date in found[:2]] == [
        "No member is good.",
        "No model was paired with this date.",
    ]
    assert cli("report", store, "--out", inputs / "report").code == 0
    assert "The nearest: 2020-03-03T12:00" in cli("rank", store, "--date", "2021-01-01").err


def test_plots_draw_on_the_axes_given_and_label_them(awkward):
    ds = chdask.open(awkward)
    date = ds.sel(time="2020-03-01")
    for draw, what in [
        (chdask.plot.holes, date),
        (chdask.plot.matches, date),
        (chdask.plot.heat_map, ds),
        (chdask.plot.hole_area, ds),
    ]:
        ax = pyplot.subplots()[1]
        assert draw(what, ax=ax) is ax
        assert ax.get_xlabel()
        assert ax.get_ylabel()
        ax.figure.canvas.draw()
    axes = chdask.plot.ensemble(date)
    axes[0, 0].figure.canvas.draw()
    assert sum(ax.get_visible() for ax in axes.flat) == 13
    np.testing.assert_array_equal(
        chdask.plot.holes(date, "br").images[0].get_array(), date["br"][0]
    )
    with pytest.raises(UsageError, match="one date"):
        chdask.plot.holes(ds)
    pyplot.close("all")


def test_the_report_redraws_only_what_changed(done, inputs, tmp_path):
    def drawn(*options):
        return cli("report", done, "--out", tmp_path / "report", "--json", *options).json["drawn"]

    assert (drawn("--workers", 2), drawn()) == (DAYS, 0)
    demo.write_sun(demo.synthetic_sun(DAYS), inputs)
    chdask.run(store=done)
    assert drawn() == 2  # the new date, and the one that now links to it
    assert cli("report", done, "--out", inputs).code == 2


@pytest.mark.skipif(
    not shutil.which("chromedriver"), reason="Chromium and its driver are not installed"
)
@pytest.mark.parametrize("width", [1280, 375])
def test_the_report_in_a_browser(awkward, tmp_path, width):
    from selenium import webdriver

    cli("report", awkward, "--out", tmp_path)
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = [
        "headless",
        "disable-gpu",
        "disable-quic",
        "no-first-run",
        "disable-background-networking",
        "disable-component-update",
        "disable-sync",
    ]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.add_experimental_option(
        "mobileEmulation", {"deviceMetrics": {"width": width, "height": 800}}
    )
    with webdriver.Chrome(
        options, webdriver.ChromeService(shutil.which("chromedriver"))
    ) as browser:
        browser.get((tmp_path / "index.html").as_uri())
        for link, images in (
            (None, 2),
            ("2020-03-01 12:00", 15),
            ("2020-03-02 →", 14),
            ("Overview", 2),
        ):
            if link:
                browser.find_element("link text", link).click()
            sizes = browser.execute_script(
                "return [...document.images].map(each => each.naturalWidth)"
            )
            assert (len(sizes), all(sizes)) == (images, True)
            assert browser.execute_script("return document.documentElement.scrollWidth") <= width
            assert "://" not in browser.page_source
            assert browser.title.endswith("chdask")
            assert (MARKUP.lower() in browser.find_element("tag name", "main").text) == (
                images != 14
            )
