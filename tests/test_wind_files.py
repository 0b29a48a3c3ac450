import gzip
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chdask.errors import InputError
from chdask.readers import wind_series

MARCH_13 = 1489363200
TWO_RECORDS = [MARCH_13 + 21600, MARCH_13 + 64800], [450.5, 1020], [1, -1]


def read(content):
    content = content.encode() if isinstance(content, str) else content
    assert wind_series.recognises(content, "wind")
    return wind_series.read(content, "wind")


def omni_line(hour, speed, bx, by):
    cells = ["2017", "72", str(hour), *["1.0"] * 52]
    cells[12], cells[13], cells[24] = str(bx), str(by), str(speed)
    return "  ".join(cells) + "\n"


OMNI = omni_line(6, 450.5, -2, 3) + omni_line(18, 1020, 2, 1)


@given(st.integers(0, 200))
def test_a_growing_omni_file_drops_its_cut_line(length):
    np.testing.assert_array_equal(read(OMNI + omni_line(19, 400, 1, 2)[:length]), TWO_RECORDS)


def test_omni_fills_and_damage():
    _, speed, polarity = read(omni_line(0, "9999.", 1, 2) + omni_line(1, 400, 999.9, 999.9).strip())
    np.testing.assert_array_equal([speed, polarity], [[np.nan, 400], [1, np.nan]])
    with pytest.raises(InputError, match="line 3 is not OMNI2's"):
        read(OMNI + OMNI[:150] + "\n" + OMNI)


def test_real_omni(data):
    content = gzip.decompress((data / "wind/omni/omni2_2016.dat.gz").read_bytes())
    time, speed, polarity = read(content)
    np.testing.assert_array_equal(time, 1451606400 + 3600 * np.arange(8784))
    bx, by, plain = np.array([line.split() for line in content.splitlines()], float).T[[12, 13, 24]]
    np.testing.assert_array_equal(speed, np.where(plain == 9999, np.nan, plain))
    np.testing.assert_array_equal(polarity == 1, by > bx)


def test_real_cdf(data):
    import cdflib

    path = next(data.glob("wind/other/*.cdf"))
    time, speed, polarity = read(path.read_bytes())
    np.testing.assert_array_equal(time, 1725148800 + 3600 * np.arange(720))
    assert 250 < np.nanmin(speed) < np.nanmax(speed) < 900
    assert np.mean(polarity == np.sign(cdflib.CDF(path).varget("BR"))) > 0.8
    with pytest.raises(InputError, match="damaged"):
        read(path.read_bytes()[:60_000])


def test_real_swpc_feed_keeps_the_active_spacecraft(data):
    content = (data / "wind/other/rtsw_wind_1m.excerpt.json").read_bytes()
    active = [row["proton_speed"] for row in json.loads(content) if row["active"]]
    time, speed, polarity = read(content)
    assert (np.diff(time).tolist(), speed.tolist()) == ([60], active[::-1])
    assert np.isnan(polarity).all()
    with pytest.raises(InputError, match="Download it again"):
        read(content[:-50])


def test_swpc_field_feed():
    feed = [{"time_tag": "2017-03-13T00:00:00", "active": True, "bx_gse": 2.0, "by_gse": -1.0}]
    np.testing.assert_array_equal(read(json.dumps(feed)), [[MARCH_13], [np.nan], [-1]])


@pytest.mark.parametrize(
    "text",
    [
        "time,speed,Br\n2017-03-13T18:00Z,1020,-2\n2017-03-13T07:00+01:00,450.5,3",
        "\ufeffWind speed by time\r\n\r\nTIME (UTC);V [km/s];Bx_GSE (nT);By_GSE (nT)\r\n"
        "13.03.2017 06:00;450,5;-2;3\r\n;;;\r\n13.03.2017 18:00;1.020,0;2,5;1\r\n",
        "Date\tTime\tFlow speed\tPolarity\n3/13/2017\t6:00 AM\t450.5\taway\n"
        "3/13/2017\t6:00 PM\t1020\tToward\n",
        'timestamp,speed_m_s,sector\n1489384800,450500,+\n1489428000,"1,020,000.0",-\n',
        "time,speed,br\nUTC,m/s,nT\n42807.25,450500,1\n42807.75,1.02e6,\N{MINUS SIGN}1\n",
        "# time  speed  br\n2017-03-13T06:00  450.5  1\n  2017-03-13T18:00  1020  -1 \n",
        'time,speed,br\n"March 13, 2017 06:00",450.5,1\n13 Mar 2017 18:00:00,1020,-1\n',
    ],
)
def test_tables_as_people_write_them(text):
    np.testing.assert_array_equal(read(text), TWO_RECORDS)


@pytest.mark.parametrize("fill", ["", "NaN", "9999", "99999.9", "-999.9", "-1e31", "999.9"])
def test_fill_values_in_tables(fill):
    assert np.isnan(read(f"time,speed,br\n2017-03-13,{fill},{fill}\n")[1:]).all()


def test_speed_alone():
    np.testing.assert_array_equal(read("date,speed\n2017-03-13,400"), [[MARCH_13], [400], [np.nan]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,speed\n01/02/2017 06:00,400\n", "line 2: .* the day or the month first"),
        ("time,speed\n13/02/2017,400\n02/14/2017,400\n", "line 3: .* another order"),
        ("time,speed\n2017-03-13,400\n\n2017-02-30,400\n", "line 4: .* not a time"),
        ("time,speed\n57825.5,400\n", "line 2: .* not a time"),
        ("time,speed\n2017-03-13,fast\n", "line 2: 'fast' is not a number"),
        ("time,speed\n2017-03-13,450500\n", r"line 2: .*\(m/s\)"),
        ("time,speed (km/h)\n2017-03-13,400\n", "line 1: .* km/s"),
        ("time,speed\n2017-03-13,450,5\n", "line 2 has 3 cells"),
        ("time,speed,V\n2017-03-13,400,410\n", "line 1: both 'speed' and 'V'"),
        ("time (CET),speed\n2017-03-13,400\n", "line 1: .* not in UTC"),
        ("date,hour,speed\n2017-03-13,6,400\n", "line 1: 'hour' stands apart"),
        ("time,speed,Bx,By (GSM)\n2017-03-13,400,1,2\n", "line 1: .* in GSE"),
        ("time,speed,polarity\n2017-03-13,400,2\n", "line 2: '2' is no polarity"),
        ("time,speed\n", "no records"),
    ],
)
def test_ambiguous_tables_are_refused_with_their_line(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_other_files_are_not_wind(files):
    columns = {"time": ["2017-03-13"], "model": ["pfss"], "rank": [1], "wind_speed": [400]}
    for content in (
        pd.DataFrame(columns).to_csv(index=False).encode(),
        b'"time","hole_count","hole_area","flags"\n"2017-03-13",3,0.4,0\n',
        b"disturbance,start,end\n2017-03-13 00:00:00,2017-03-13 06:00:00,2017-03-14 00:00:00\n",
        b"The wind speed at that time\n",
        next(files.rglob("*.fits")).read_bytes(),
        b"",
    ):
        assert not wind_series.recognises(content, "wind.csv")
        with pytest.raises(InputError, match="Give columns"):
            wind_series.read(content, "wind.csv")


def test_the_size_limit(monkeypatch):
    monkeypatch.setattr(wind_series, "MAX_BYTES", len(OMNI) - 1)
    with pytest.raises(InputError, match="limit"):
        read(OMNI)
