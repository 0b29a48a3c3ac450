"""What `chdask rank` says: ties, reasons, doubts, and summaries of like with like."""

import re

import numpy as np
import pytest
import xarray as xr

import chdask
from chdask.report import accounts, doubts, summary, words
from chdask.report.day import columns, row
from chdask.variables import FLAGS
from tests.helpers import cli, edit_fits, golden_store, polarity_map, results

PREFIX = "demo-synthetic-2.5deg-ss2.50-"


@pytest.fixture(scope="module")
def uneven(files, tmp_path_factory):
    """Twins and a worse member; then only a hopeless one, turned by 90 degrees; then none."""
    folder = tmp_path_factory.mktemp("uneven")
    first = files / "models/model_20200301_01.fits"
    models = [
        first,
        edit_fits(first, to=folder / "twin.fits", REALIZ=13),
        files / "models/model_20200301_11.fits",
        edit_fits(files / "models/model_20200302_11.fits", to=folder / "off.fits", CARRLONG=90.0),
    ]
    chdask.run([files / "euv", files / "magnetograms", *models], folder / "store")
    return folder / "store"


def test_twins_are_shown_as_tied(uneven):
    found = cli("rank", uneven, "--date", "2020-03-01", "--json").json["dates"][0]
    assert found["answer"] == "Tied for first: r001 and r013"
    assert found["tied"] == [f"{PREFIX}r001", f"{PREFIX}r013"]
    assert [(m["rank"], m["place"], m["tier"], m["group"]) for m in found["members"]] == [
        (1, "1=", 1, "A"),
        (2, "1=", 1, "A"),
        (3, "3", 2, "B"),
    ]
    text = cli("rank", uneven, "--date", "2020-03-01").out
    assert re.findall(r"^(\d=?) +(r\d+) ", text, re.M) == [
        ("1=", "r001"),
        ("1=", "r013"),
        ("3", "r011"),
    ]
    assert text.count(PREFIX) == 1, "the common part of the names is said once"
    headings = re.search(r"^place .*", text, re.M)[0].split()
    assert all(f"\n{heading}: " in text for heading in headings if heading != "member")


def test_another_order_shows_its_measure_and_no_ties(uneven):
    result = cli("rank", uneven, "--date", "2020-03-01", "--by", "jaccard")
    assert re.search(r"^place +member +overlap ", result.out, re.M)
    assert "has the highest overlap" in result.out
    assert "1=" not in result.out


def test_json_keeps_the_keys_of_the_first_release(reference, files):
    found = cli("rank", reference, "--json").json
    date, member = found["dates"][0], found["dates"][0]["members"][0]
    assert set(date) >= {
        *("time", "carrington_rotation", "members", "flags", "warnings", "notes", "sources")
    }
    assert set(member) >= {
        *("rank", "model", "good", "group", "p_good", "jaccard", "recall", "precision", "family"),
        *("earth_jaccard", "global_jaccard", "rank_range", "reason", "file"),
    }
    assert set(found["summary"][0]) >= {
        *("carrington_rotation", "model", "dates", "best", "good", "mean_rank", "p_good", "jaccard")
    }
    assert date["answer"] == "Use r001"
    assert member["file"] == str(files / "models/model_20200303_01.fits")
    assert (member["realisation"], member["source_surface"]) == (1, 2.5)
    assert all(m["rank_range"][0] <= m["rank"] <= m["rank_range"][1] for m in date["members"])
    assert "On held-out dates the classifier is right for" in date["notes"][1]


@pytest.mark.parametrize("options", [["--best"], ["--json"], []])
def test_standard_error_says_when_the_best_is_poor_or_flagged(uneven, options):
    assert cli("rank", uneven, "--date", "2020-03-01", *options).err == ""
    result = cli("rank", uneven, "--date", "2020-03-02", *options)
    score = results(uneven)["hole_score"].isel(time=1).max().item()
    assert result.code == 0
    assert f"even the best member is poor: its hole score is {score:.3f}" in result.err
    assert re.search(r"flagged: .* r011 by [-+]90 degrees", result.err)
    if options == ["--best"]:
        assert result.out == f"{uneven.parent}/off.fits\n"


def test_dates_without_a_good_member_or_any(uneven):
    found = cli("rank", uneven, "--each", "--json").json["dates"]
    assert [date["notes"][0] for date in found[1:]] == [
        "No member is good.",
        "No model was paired with this date.",
    ]
    assert found[1]["answer"] == "Use r011, with care"
    assert "by rotation and member" in cli("rank", uneven, "--each").out
    assert "The nearest: 2020-03-03T12:00" in cli("rank", uneven, "--date", "2021-01-01").err


def test_a_wind_no_better_than_ignorance_is_poor(reference):
    date = row(columns(results(reference)), 0)
    assert doubts.poor(date | {"wind_score": np.full(12, 0.51)}) == ""
    assert "its wind score is 0.490" in doubts.poor(date | {"wind_score": np.full(12, 0.49)})


def test_every_flag_says_how_much(reference):
    date = row(columns(results(reference)), 0) | {
        "flags": 2 ** len(FLAGS) - 1,
        **{"coverage": 0.5, "contrast": 7.7, "alignment": 0.04, "euv_wavelength": 171.0},
        **{"hole_area": 0.3 * 0.5 * 6.082e12, "flux_coverage": 0.62},
        "model_shift": np.array([1.0, -8.0, np.nan, 20.0]),
    }
    texts = doubts.flags(date, ["a", "b", "c", "d"])
    amounts = {
        "low_coverage": "50%",
        "odd_contrast": "7.7",
        "odd_hole_area": "30.0%",
        "longitude_shift": "d by +20 degrees and b by -8 degrees,",
        "maps_disagree": "0.04",
        "odd_channel": "171",
        "field_gaps": "62%",
    }
    for flag, meaning in FLAGS.items():
        assert texts[flag].startswith(meaning)
        assert amounts[flag] in texts[flag].removeprefix(meaning)


def test_summaries_compare_on_common_dates():
    """`late` misses the hard date, which would flatter it, and `once` would leave one date."""
    score = np.array([[0.1, np.nan, np.nan], [0.6, 0.5, np.nan], [0.8, 0.7, 0.9]])
    rank = np.array([[1, np.nan, np.nan], [1, 2, np.nan], [2, 3, 1]])
    ds = xr.Dataset(
        {"score": (("time", "model"), score), "rank": (("time", "model"), rank)},
        {"model": ["always", "late", "once"], "carrington_rotation": ("time", [2228] * 3)},
    )
    rows = [(r["model"], r["dates"], r["common_dates"], r["score"]) for r in summary.summary(ds)]
    assert rows == [
        ("always", 3, 2, pytest.approx(0.7)),
        ("late", 2, 2, pytest.approx(0.6)),
        ("once", 1, 0, None),
    ]


@pytest.mark.parametrize(
    ("names", "short"),
    [
        ("wsa-ans-r001 wsa-ans-r002", "r001|r002"),
        ("pfss-g-ss2.0 pfss-g-ss2.5 wsa-a-r1 wsa-a-r2", "pfss ss2.0|pfss ss2.5|wsa r1|wsa r2"),
        ("wcs-run_a wcs-run_a_b psi-mas", "wcs a|wcs a_b|psi-mas"),
        ("wcs-x- wcs-x-y", "x-|x-y"),
        ("wsa-ans-r001", "wsa-ans-r001"),
    ],
)
def test_short_names(names, short):
    assert list(words.shortened(tuple(names.split())).short.values()) == short.split("|")


def test_an_account_of_whole_partial_uncompared_and_unnamed_holes():
    numbers = np.zeros((180, 360))
    for hole, lon in ((1, 40), (2, 120), (3, 200), (accounts.MOST_NUMBERED + 1, 280)):
        numbers[polarity_map((0, lon, 10, 1)) == 1] = hole
    numbers[170:] = 4
    polarity = np.sign(numbers)
    polarity[150:] = polarity[:, 120] = np.nan  # cuts hole 2 in two
    polarity[40, 10] = 1  # a gap that was closed
    observed = np.where(polarity == 1, np.where(np.arange(360) < 120, 1, -1), 0)
    observed[40, 10] = -1
    model = -polarity_map((40, 330, 12, 1), (-40, 330, 1, 1))
    account = accounts.Observed(numbers, polarity).account(observed, model)
    assert account.caption() == (
        "finds hole 1; misses hole 3, plus 1 smaller; misses part of hole 2; "
        "invents hole a, plus 1 smaller"
    )
    assert account.classes[40, 10] == 0, "what is in no hole is not painted as missed"
    assert {label.text: label.lon > 120 for label in account.labels} == {
        **{"1": False, "2": True, "3": True, "a": True}
    }


def test_a_store_of_format_1_keeps_its_own_order(tmp_path):
    golden_store(1, tmp_path / "old")
    found = cli("rank", tmp_path / "old", "--json").json["dates"][0]
    assert found["ranked_by"] == "p_good"
    ranks = results(tmp_path / "old")["rank"].isel(time=0)
    assert [m["model"] for m in found["members"]] == list(ranks.sortby(ranks)["model"].values)
    assert cli("report", tmp_path / "old", "--out", tmp_path / "report").code == 0
    page = next(tmp_path.glob("report/dates/*.html")).read_text()
    assert "has the highest p_good" in page
    assert not re.search(r"\bnan\b", re.sub(r"data:[^\"]*", "", page))
