"""What the report's pages say and show, as HTML and in a real browser."""

import base64
import html
import io
import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageColor

import chdask
from chdask.report import palette
from chdask.report.index_page import index_page
from chdask.sphere import grid
from chdask.store.opening import open_indexed
from tests.helpers import cli, edit_fits, polarity_map, results, write_fits

MARKUP = "=1+1<img src=x onerror=document.title=7>$^$[bold]"
FIRST, SECOND, THIRD = (f"dates/2020-03-0{day}T1200.html" for day in (1, 2, 3))


@pytest.fixture(scope="module")
def site(files, suns, tmp_path_factory):
    """A report, with its store beside it.

    The first date has a member whose name is markup and which misses a hole. The second has only
    a turned member and PFSS, and the third an outside mask. A last EUV map waits.
    """
    folder = tmp_path_factory.mktemp("site")
    cards = grid.carrington_header(180) | {"DATE-OBS": "2020-03-01T02:00"}
    opened = suns[0].holes * (polarity_map((22, 70, 30, 1)) == 0)
    awkward = write_fits(folder / f"{MARKUP}.fits", opened.astype(np.int16), **cards)
    cards["DATE-OBS"] = "2020-03-03T12:00"
    mask = write_fits(folder / "mask.fits", np.abs(suns[2].holes).astype(np.int16), **cards)
    hours = pd.date_range("2020-02-01", "2020-03-06", freq="h", inclusive="left")
    wind = pd.DataFrame({"time": hours, "speed": 300 + 10 * hours.day, "bx": -3.0, "by": 3.0})
    wind.to_csv(folder / "wind.csv", index=False)
    paths = [
        *files.glob("euv/*030[12].fits"),
        *files.glob("models/*0301_*"),
        files / "magnetograms",
        edit_fits(files / "models/model_20200302_11.fits", to=folder / "off.fits", CARRLONG=20.0),
        edit_fits(files / "euv/euv_20200303.fits", to=folder / "late.fits", DATE__OBS="2020-04-01"),
    ]
    options = ["--model", awkward, "--holes", mask, "--wind", folder / "wind.csv", "--pfss", "2.5"]
    result = cli("run", *paths, *options, "--store", folder / "store")
    assert result.code == 0, result.err + result.out
    assert cli("report", folder / "store", "--out", folder / "report").code == 0
    return folder / "report"


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def part(page, start, stop):
    return page[page.index(start) :].partition(stop)[0]


def rows_of(table):
    return [[text_of(f"<{c}") for c in row.split("<td")[1:]] for row in table.split("<tr")[2:]]


def picture(markup):
    """The first image as (lat, lon, colour), from the south."""
    content = base64.b64decode(re.search(r'base64,([^"]*)', markup)[1])
    return np.asarray(Image.open(io.BytesIO(content)).convert("RGB"))[::-1]


def painted(image, *classes):
    colours = [ImageColor.getrgb(palette.MATCH_CLASSES[name]) for name in classes]
    return np.any([(image == colour).all(axis=-1) for colour in colours], axis=0)


def named(caption, verb):
    clause = re.search(rf"{verb} holes? ([^;]*)", caption)
    return set(re.findall(r"\b(\d+|[a-f])\b(?! smaller)", clause[1])) if clause else set()


def assert_captions_agree(page, date):
    """Each caption against the pixels and labels of its map, both tables, and the store."""
    numbers = date["hole_label"].values[grid.band(180)]
    table = {row[0]: row for row in rows_of(part(page, 'id="holes"', "</table>"))}
    for hole, row in table.items():
        area = date["hole_table"].sel(property="area").values[int(hole) - 1]
        assert float(row[3].split()[0]) == pytest.approx(area / 1e9, abs=0.051)
    figures = re.findall(r'<figure id="rank-.*?</figure>', page, re.S)
    ranking, misses = rows_of(part(page, 'id="ranking"', "</table>")), []
    members = date["rank"].dropna("model").sortby(date["rank"].dropna("model"))["model"].values
    for figure, ranked, name in zip(figures, ranking, members, strict=True):
        caption, image = text_of(part(figure, "<figcaption", "</figure")).lower(), picture(figure)
        pairs = date["observed_pair"].sel(model=name).values[grid.band(180)]
        is_missed = painted(image, "missed", "missed, under an invented hole")
        shown, lost, found = (
            {f"{hole:.0f}" for hole in np.unique(numbers[cells & (numbers > 0)])}
            for cells in (is_missed, pairs < 0, pairs > 0)
        )
        assert (numbers[is_missed] > 0).all()
        assert shown == lost
        assert named(caption, "misses") == lost - found
        assert named(caption, "misses part of") == lost & found
        assert named(caption, "finds") == found - lost
        assert lost | found <= set(table)
        invents = painted(image, "invented", "missed, under an invented hole").any()
        assert invents == ("invents none" not in caption) == (ranked[-1] != "0")
        assert int(ranked[-2]) == len(lost)
        labels = re.findall(r'<b class="(\w+)"[^>]*>(\w+)</b>', figure)
        assert {text for kind, text in labels if kind == "missed"} == lost
        assert {text for kind, text in labels if kind == "invented"} == named(caption, "invents")
        assert f"score {ranked[2]}" in text_of(figure)
        misses += lost - found
    for hole, row in table.items():
        assert int(row[-1].replace("not compared", "0").split()[0]) == misses.count(hole)
    return len(figures), len(misses)


def test_every_caption_agrees_with_its_map_and_table(site):
    ds = results(site.parent / "store")
    counts = [
        assert_captions_agree((site / name).read_text(), ds.isel(time=n))
        for n, name in enumerate((FIRST, SECOND, THIRD))
    ]
    assert [figures for figures, _ in counts] == [14, 2, 1]
    assert counts[0][1] > 0


def test_the_planted_miss_is_named_and_labelled_where_it_is(site):
    page, date = (site / FIRST).read_text(), results(site.parent / "store").isel(time=0)
    hole = f"{date['hole_label'].sel(lat=22.5, lon=70.5).item():.0f}"
    figures = re.findall(r'<figure id="rank-.*?</figure>', page, re.S)
    (figure,) = [each for each in figures if MARKUP.lower() in text_of(each)]
    assert f"misses hole {hole};" in text_of(figure)
    left, bottom = re.search(r'"missed" style="left:([\d.]+)%;bottom:([\d.]+)%', figure).groups()
    assert (3.6 * float(left), 1.2 * float(bottom) - 60) == pytest.approx((70, 22), abs=4)


def test_a_page_opens_with_the_answer_and_explains_its_terms(site):
    page = (site / FIRST).read_text()
    found = cli("rank", site.parent / "store", "--date", "2020-03-01", "--json").json["dates"][0]
    opening = text_of(part(page, "<main>", "</section>"))
    assert opening.startswith(found["answer"])
    assert all(each in opening for each in (found["why"], found["members"][0]["file"]))
    assert f"How sure {found['how_sure']}" in opening
    headings = re.findall(r"<th[^>]*>(\w+)", part(page, 'id="ranking"', "</table>"))
    terms = " ".join(re.findall(r"<dt>([^<]*)", part(page, 'class="terms"', "</dl>"))).lower()
    assert [each for each in headings if each.lower() not in terms] == ["Member"]
    ranking = rows_of(part(page, 'id="ranking"', "</table>"))
    assert [row[0] for row in ranking] == [member["place"] for member in found["members"]]
    scores = [float(row[2]) for row in ranking]
    assert scores == sorted(scores, reverse=True)
    maps = page.count("<img")
    assert page.count("Carrington longitude (°)") == page.count("Latitude (°)") == maps
    longitude = results(site.parent / "store")["central_longitude"].values[0]
    earths = [float(x) for x in re.findall(r'"earth" style="left:([\d.]+)%', page)]
    assert earths == pytest.approx([longitude / 3.6] * maps, abs=0.01)
    assert page.count('class="bar"') == 2


def test_the_coming_wind_is_set_against_the_measured(site):
    wind = part((site / FIRST).read_text(), 'id="wind"', "</section>")
    date = results(site.parent / "store").isel(time=0).sel(model="pfss-wcs-ss2.50")
    speed = date["wind_speed"].assign_coords(lead=date["time"].values + date["lead"].values)
    days = rows_of(wind)
    assert [row[0][-2:] for row in days] == ["02", "03", "04", "05", "06", "07"]
    for day, forecast, *_ in days:
        assert float(forecast) == pytest.approx(speed.sel(lead=day).mean().item(), abs=0.51)
    assert [row[3] for row in days] == ["320", "330", "340", "350", "-", "-"]
    assert f"off by {date['speed_error_after'].item():.0f} km/s" in wind
    assert '<path class="measured"' in wind


def test_the_age_and_origin_of_every_input(site):
    first, third = (
        text_of(part((site / n).read_text(), 'id="inputs"', "</dl>")) for n in (FIRST, THIRD)
    )
    assert f"10 h before. {site.parent}/{MARKUP}.fits" in first
    assert all(name in first for name in ("euv_20200301", "br_20200301", "0301_12", "wind.csv"))
    assert "Measured wind From 27 days before to 102 h after." in first
    assert re.search(r"Outside hole mask \w+ At the date\. \S+/mask\.fits", third)
    assert "The holes are those of an outside mask." in (site / THIRD).read_text()


def test_an_old_model_is_pointed_out_in_the_answer(files, store, tmp_path):
    old = edit_fits(
        files / "models/model_20200301_01.fits",
        to=tmp_path / "old.fits",
        OBSTIME="2020:02:26_12h:00m:00s",
    )
    chdask.run([*files.glob("[em][ua]*/*0301.fits"), old], store, pair_within="5d")
    cli("report", store, "--out", tmp_path / "report")
    opening = part((tmp_path / "report" / FIRST).read_text(), 'id="answer"', "</section>")
    assert "r001 is from 96 h before the date" in opening


def test_the_index_has_the_answer_the_doubts_what_waits_and_the_comparison(site):
    page = (site / "index.html").read_text()
    assert "Use pfss-wcs-ss2.50" in part(page, 'id="answer"', "</section>")
    doubts = part(page, 'id="doubts"', "</section>")
    assert SECOND in doubts
    assert re.search(r"another longitude: demo r011 by [-+]20 degrees", text_of(doubts))
    waiting = text_of(part(page, 'id="waiting"', "</section>"))
    assert "1 EUV map without its magnetogram 2020-04-01" in waiting
    assert "late.fits" in waiting
    expected = chdask.compare(results(site.parent / "store"), "family")["holes"]
    rows = rows_of(part(page, 'id="comparison"', "</table>"))
    assert [(row[0], row[2]) for row in rows] == [(r["name"], f"{r['mean']:.3f}") for r in expected]


def test_a_sun_without_holes_or_models(files, store, tmp_path):
    cards = grid.carrington_header(180) | {"DATE-OBS": "2020-03-01T12:00"}
    mask = write_fits(tmp_path / "mask.fits", np.zeros((180, 360), np.int16), **cards)
    chdask.run(files / "magnetograms/br_20200301.fits", store, holes=mask)
    assert "No model for this date" in cli("rank", store).out
    assert cli("report", store, "--out", tmp_path / "report").code == 0
    for name in ("index.html", FIRST):
        assert "No model for this date" in (tmp_path / "report" / name).read_text()
    assert "0 holes, with an area of 0" in text_of((tmp_path / "report" / FIRST).read_text())


def spread(reference, times, members):
    """The demo's first date, repeated at `times` and with so many members."""
    ds = open_indexed(reference).isel(time=[0]).compute()
    maps = [name for name in ds if "lat" in ds[name].dims]
    ds = ds.drop_vars([name for name in ds if "field_lat" in ds[name].dims]).chunk()
    ds = ds.assign(ds.drop_vars(maps).drop_dims("hole").compute().data_vars)
    ds = ds.isel(model=np.arange(members) % 12).drop_dims(["lead", "br_realisation"])
    ds = ds.assign(rank=ds["rank"].copy(data=[np.arange(members) + 1.0]))
    ds = ds.isel(time=np.zeros(len(times), int))
    rotations = 2228 + (times - times[0]).days.to_numpy() // 27
    names = np.array([f"demo-r{n:03}" for n in range(members)], object)
    return ds.assign_coords(time=times, model=names, carrington_rotation=("time", rotations))


def test_the_index_has_fixed_scales_right_dates_and_closed_gaps(reference):
    times = pd.DatetimeIndex([f"2011-{day} 23:00" for day in ("02-05", "02-06", "02-07", "09-01")])
    ds = spread(reference, times, 2)
    ds["score"] = ds["score"] * 0 + [0.25, 1.0]
    ds["hole_score"] = ds["hole_score"] * 0 + np.array([[0.2], [0.2], [0.9], [0.2]])
    page = index_page(ds, [])
    chart = part(page, 'class="chart timeline members"', "</figure>")
    image, ramp = picture(chart), [ImageColor.getrgb(each) for each in palette.RAMPS["score"]]
    np.testing.assert_allclose(image[:, 0], [ramp[-1], ramp[1]], atol=3)
    assert image.shape[1] == 4
    ticks = re.findall(r'<span style="left:([\d.]+)%">([^<]*)', chart)
    assert ticks == [(f"{12.5 + 25 * n}", f"{time:%Y-%m-%d}") for n, time in enumerate(times)]
    assert re.findall(r'"gap" d="M([\d.]+)', chart) == ["750.0"]
    periods = part(page, 'id="doubts"', "</section>").split("<li>")[1:]
    assert [re.findall(r">(2011[-\d]+)<", each) for each in periods] == [
        ["2011-09-01"],
        ["2011-02-05", "2011-02-06"],
    ]


def test_the_index_of_4000_dates_and_100_members_stays_small(reference):
    page = index_page(spread(reference, pd.date_range("2010-01-01", periods=4000), 100), [])
    assert len(set(re.findall(r'href="(dates/[^"]*)', page))) == 4000
    anchors = set(re.findall(r'href="#(cr\d+)', page))
    assert anchors == set(re.findall(r'id="(cr\d+)', page))
    assert len(anchors) == 149
    assert len(page) < 1.5e6


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromedriver"):
        pytest.skip("Chromium and its driver are not installed")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = [
        *("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"),
        *("disable-background-networking", "disable-component-update"),
    ]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as found:
        yield found


_OUTSIDE = """
document.querySelectorAll("details").forEach(each => each.open = true);
return [...document.querySelectorAll("body *:not(path)")].filter(each => {
    const box = each.getBoundingClientRect();
    return box.width && (box.left < 0 || box.right > arguments[0]);
}).map(each => each.outerHTML.slice(0, 80));
"""
_OVERLAPPING_TICKS = """
return [...document.querySelectorAll(".x")].filter(axis => {
    const boxes = [...axis.children].map(each => each.getBoundingClientRect()).filter(b => b.width);
    return boxes.some((box, n) => n && box.left < boxes[n - 1].right);
}).length;
"""


@pytest.mark.parametrize("width", [1280, 390])
def test_the_report_in_a_browser(browser, site, width):
    metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})
    browser.get((site / "index.html").as_uri())
    for link, page, images in (
        (".timeline .field a", FIRST, 16),
        ("a[rel=next]", SECOND, 4),
        ("a[rel=next]", THIRD, 3),
        ("nav a", "index.html", 2),
    ):
        browser.find_element("css selector", link).click()
        assert browser.current_url.endswith(page)
        sizes = browser.execute_script("return [...document.images].map(each => each.naturalWidth)")
        assert (len(sizes), all(sizes)) == (images, True)
        assert browser.execute_script(_OUTSIDE, width) == []
        assert browser.execute_script(_OVERLAPPING_TICKS) == 0
        assert browser.find_element("id", "answer").location["y"] < 250
        assert "://" not in browser.page_source
        assert browser.title.endswith("chdask")
        text = browser.execute_script("return document.body.innerText")
        assert (MARKUP.lower() in text) == (page in (FIRST, "index.html"))
        assert not re.search(r"\b(nan|None)\b", text)
