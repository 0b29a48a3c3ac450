"""Dates, configurations and verdict tables as people type and save them."""

from datetime import datetime

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chdask import times
from chdask.errors import InputError, UsageError
from chdask.settings import configure
from chdask.study.verdicts import place_verdicts
from chdask.study.wind_data import read_icmes
from chdask.variables import Member
from tests.helpers import cli

DATES = [datetime(2010, 7, 13, 20), datetime(2010, 8, 2, 20)]
MEMBERS = {name: Member(name, "wsa", number) for number, name in enumerate(("a-r001", "a-r002"), 1)}
VERDICTS = {(0, "a-r001"): True, (0, "a-r002"): False, (1, "a-r002"): True}
FORMS = [
    "%Y-%m-%dT%H:%M:%S",
    "%Y/%m/%d_%H:%M:%S",
    "%Y:%m:%d_%Hh:%Mm:%Ss",
    "%Y%m%d %H%M%S",
    "%Y-%m-%d %H:%M:%S.250Z",
]


@given(st.datetimes(datetime(1950, 1, 1), datetime(2100, 1, 1)), st.sampled_from(FORMS))
def test_times_round_trip(time, form):
    assert times.parse_time(time.strftime(form)) == time.replace(microsecond=0)


def test_days_zones_and_rotations():
    assert (
        times.parse_span("20100713")
        == times.parse_span(" 2010-7-13")
        == (datetime(2010, 7, 13), datetime(2010, 7, 14))
    )
    assert {
        times.parse_span(text) for text in ("13.07.2010", "7/13/2010", "13 Jul 2010", "20100713")
    } == {times.parse_span("2010-07-13")}
    assert times.parse_time("2010-07-13T01:00-02:30") == datetime(2010, 7, 13, 3, 30)
    assert [f"{each:%Y-%m-%d}" for each in times.parse_span("cr 2099")] == [
        "2010-07-13",
        "2010-08-09",
    ]


@pytest.mark.parametrize("text", ["01/02/2010", "2010", "13/07/10", "2010-13-01", "yesterday", ""])
def test_doubtful_dates_are_refused(text):
    with pytest.raises(UsageError, match="Write"):
        times.parse_span(text)


def test_a_configuration_as_windows_saves_it(tmp_path):
    text = 'Method = "Henney-Harvey"\r\npair-within = "2 days"\r\n'
    text += 'start = 20100713\r\nend = 2010-08-01\r\npfss = "2.5, 2"\r\n'
    (tmp_path / "c.toml").write_text(text + "[Cluster]\r\nworkers = 2\r\n", encoding="utf-8-sig")
    config = configure(tmp_path / "c.toml", scheduler="tcp://127.0.0.1:1")
    assert (config.method, config.pfss, config.start, config.end) == (
        "henney-harvey",
        (2, 2.5),
        "20100713",
        "2010-08-01",
    )
    assert config.cluster.workers is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("metod = 'paper'", "unknown key 'metod'. Did you mean 'method'"),
        ("workers = 2", "under [cluster]"),
        ("[cluster.slurm]\ncore = 2", "'cluster.slurm.core'"),
        ("pair_within = 12", "Give a unit"),
        ("pfss = '2,5'", "decimal point"),
        ('store = "C:\\Users"', "single quotes"),
    ],
)
def test_a_wrong_configuration_is_named(tmp_path, text, message):
    (tmp_path / "c.toml").write_text(text)
    result = cli("run", "--config", tmp_path / "c.toml")
    assert (result.code, "c.toml" in result.err, message in result.err) == (2, True, True), (
        result.err
    )


@pytest.mark.parametrize(
    "text",
    [
        "date,model1,model2\n20100713,1,0\n20100802,,1\n",
        "\ufeffMy verdicts, 2010\r\n\r\n DATE ;Model 1;Model 2;Notes\r\n"
        "13.07.2010;Good;BAD;hard\r\n;;;\r\n02.08.2010;n/a;1,0;\r\n",
        "sep=,\nmodel,date,good\nA-R001,7/13/2010,TRUE\n2,7/13/2010,FALSE\nr002,8/2/2010,yes\n",
        'Date\tRealisation\tVerdict\n"July 13, 2010"\t1\t1\n'
        "13-Jul-10\t2\t0\n2010-08-02 20:00\t2\t1\n",
    ],
)
def test_verdict_tables_of_any_usual_form_agree(tmp_path, text):
    (tmp_path / "v.csv").write_text(text)
    assert place_verdicts(tmp_path / "v.csv", DATES, MEMBERS) == VERDICTS


def test_a_spreadsheet_with_real_dates(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Title"],
        [],
        ["Date", 1, 2],
        [datetime(2010, 7, 13), True, 0],
        [20100802, None, 1.0],
    ):
        book.active.append(row)
    book.save(tmp_path / "v.XLSX")
    assert place_verdicts(tmp_path / "v.XLSX", DATES, MEMBERS) == VERDICTS


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("02/08/2010,1,1", "row 2.*day or the month first"),
        ("20100713,1,maybe", "row 2.*no verdict"),
        ("20100713,9,1", "fits 0 members"),
        ("20100713,1,1\n2010-07-13T20:00,1,0", "row 3 contradicts"),
        (",1,1", "row 2.*not a date"),
        ("20150101,1,1", "none of its dates"),
    ],
)
def test_doubtful_verdicts_are_named(tmp_path, rows, message):
    (tmp_path / "v.csv").write_text(f"date,model,good\n{rows}\n")
    with pytest.raises(InputError, match=f"v.csv.*{message}"):
        place_verdicts(tmp_path / "v.csv", DATES, MEMBERS)


ICMES = "disturbance,end\n2017-03-21 06:00,2017-03-22 00:00\n2017-04-04 00:00,2017-04-25 12:30\n"


@pytest.mark.parametrize(
    "text",
    [
        ICMES.replace(",", ";").upper(),
        "\ufeffNear-Earth ICMEs\n\n" + ICMES.replace(",", "\t").replace("\n", "\r\n\r\n"),
        ICMES.replace("2017-0", "2017/0").replace("-", "/"),
        "End,Disturbance\n22.03.2017 00:00,21.03.2017 06:00\n25.04.2017 12:30,04.04.2017\n,\n",
    ],
)
def test_icmes_as_people_save_them(tmp_path, text):
    (tmp_path / "icmes.csv").write_text(text)
    expected = ["2017-03-21T06:00", "2017-03-22", "2017-04-04", "2017-04-25T12:30"]
    found = read_icmes(tmp_path / "icmes.csv").ravel().astype("M8[s]")
    assert found.tolist() == list(map(datetime.fromisoformat, expected))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ICMES.replace("end", "stop"), "no table of ICMEs"),
        (ICMES.replace("03-22", "03-02"), "row 2: it ends before"),
        (ICMES.replace(",2017-04-25 12:30", ""), "row 3: '' is not a date"),
        ("disturbance,end\n01/02/2017,03/02/2017", "the day or the month first"),
    ],
)
def test_doubtful_icmes_are_refused(tmp_path, text, cause):
    (tmp_path / "icmes.csv").write_text(text)
    with pytest.raises(InputError, match=f"icmes.csv: .*{cause}"):
        read_icmes(tmp_path / "icmes.csv")
