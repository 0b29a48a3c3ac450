from datetime import datetime, timedelta

import numpy as np
import pytest
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st

from chdask import times, weights, wind
from chdask.corona import pfss
from chdask.corona.boundary import boundary_field
from chdask.errors import InputError, UsageError
from chdask.readers.load import load
from chdask.sphere import grid, regrid
from chdask.study import wind_data, wind_fit, wind_scores
from chdask.wind import coefficients, earth, hux, measured
from chdask.wind.boundary import boundary

DATE = datetime(2016, 9, 7, 2)  # the Earth is 7.25 degrees north
LAT, LON = np.broadcast_arrays(grid.latitudes(72)[:, None], grid.longitudes(72))
GAIN = (1 + 0.15 * (1 - np.exp(-185.03 / 50))) / (1 + 0.15 * (1 - np.exp(8.5 / 50)))


def one_stream(lon):
    """Outer maps with an outward stream at `lon`, in slow inward wind."""
    inside = np.abs((LON - lon + 180) % 360 - 180) < 30
    return np.where(inside, 0.1, -0.1), np.where(inside, 3.0, 100), np.where(inside, 8, 0.3)


def hourly(date, speed, polarity):
    """A member's wind as if it had been measured."""
    leads = earth.lead_times(date)
    time = np.arange(leads[0], leads[-1], 3600) // 3600 * 3600
    signs = np.sign(np.interp(time + 1800, leads, polarity))
    return wind.Series(time, np.interp(time + 1800, leads, speed), signs)


def test_hux_delays_a_ripple_by_its_travel_time():
    ripple = np.cos(np.radians(LON[:1]))
    speed, field = hux.carry(400 + ripple, ripple)
    radii = np.linspace(21.5, 215.03, 1000)
    profile = 1 + 0.15 * (1 - np.exp(-(radii - 30) / 50))
    days = np.trapezoid(695_700 * profile[0] / (400 * profile), radii) / 86400
    assert speed.mean() == pytest.approx(400 * GAIN, abs=0.1)
    for carried in (speed, field):
        peak = np.angle(carried[0] @ np.exp(1j * np.radians(LON[0])), deg=True)
        assert peak == pytest.approx(-360 * days / 25.38, abs=0.3)


@given(st.integers(0, 1000))
def test_hux_makes_no_new_extremes(seed):
    speed, field = np.random.default_rng(seed).choice([hux.SLOWEST, 700.0], (2, 1, 144))
    far_speed, far_field = hux.carry(speed, field)
    for ratio in (far_speed / GAIN, far_field):
        assert hux.SLOWEST - 1e-6 < ratio.min() <= ratio.max() < 700 + 1e-6


@pytest.mark.parametrize("family", ["pfss", "wsa"])
def test_a_stream_that_faces_the_earth_arrives_some_days_later(family):
    facing = times.earth_view(np.array([DATE], "M8[s]"))[2][0]
    speed, polarity = wind.at_earth(one_stream(facing), family, 2.5, DATE)
    days = wind.LEADS / np.timedelta64(1, "D")
    assert (days[0], days[-1], speed.shape) == (-27, 7, (137,))
    assert 2 <= days[days > 0][speed[days > 0].argmax()] <= 4
    assert polarity[np.isin(days, [-10, 3])].tolist() == [-1, 1]


def test_polarity_follows_the_earths_latitude_and_speed_ignores_calibration():
    _, expansion, distance = one_stream(0)
    north = wind.at_earth((LAT - 6, expansion, distance), "pfss", 2.5, DATE)
    strong = wind.at_earth((9 * (LAT - 6), expansion, distance), "pfss", 2.5, DATE)
    np.testing.assert_array_equal(north, strong)
    assert (north[1] == 1).all()
    # The Earth sinks through 6 degrees north on about 12 October.
    _, polarity = wind.at_earth((LAT - 6, expansion, distance), "pfss", 2.5, datetime(2016, 10, 22))
    assert polarity[:60].min() == 1
    assert polarity[80:].max() == -1


def test_coefficients_between_heights_and_of_an_unknown_family():
    low, middle, high = (coefficients.find("pfss", height) for height in (2.0, 2.125, 2.25))
    assert low != high
    assert middle == pytest.approx(np.add(low, high) / 2)
    with pytest.raises(UsageError, match="pfss or wsa"):
        coefficients.find("mas", 2.5)


def test_the_huxt_file_holds_the_boundary_that_was_carried(tmp_path):
    wind.write_huxt(tmp_path / "b.fits", one_stream(100), "pfss", 2.5, DATE)
    (field, speed), header = fits.getdata(tmp_path / "b.fits", header=True)
    assert (header["CARROT"], header["CARRLONG"], header["GRID"]) == (2181, 0, 2.5)
    assert abs(LON[0, speed[36].argmax()] - 100) < 2
    assert field.min() == pytest.approx(-1e4 * (2.5 / 21.5) ** 2, rel=1e-4)
    ring = hux.carry(speed[36:37].astype(float), field[36:37].astype(float))[0][0]
    lon = times.earth_view(np.datetime64(DATE) + wind.LEADS)[2]
    carried = wind.at_earth(one_stream(100), "pfss", 2.5, DATE)[0]
    np.testing.assert_allclose(np.interp(lon, LON[0], ring, period=360), carried, atol=0.01)


def test_six_hour_means():
    time = np.array([0, 60, 120, 3600, 18000, 21600, 25200, 86400])
    speed = np.array([300, 300, 300, 500, np.nan, np.nan, np.nan, 600])
    series = wind.Series(time, speed, np.array([1, 1, 1, -1, -1, 1, -1, np.nan]))
    expected = [10800, 32400, 97200], [400, np.nan, 600], [-1, np.nan, np.nan]
    np.testing.assert_array_equal(wind.six_hour_means(series), expected)
    np.testing.assert_array_equal(wind.six_hour_means(wind.hourly_means(series)), expected)
    left = measured.without(series, np.array([[3600, 21600], [60, 18000]]))
    assert left.time.tolist() == [0, 25200, 86400]


@given(st.integers(0, 24 * 60))
def test_errors_before_the_date_see_nothing_after_it(minutes):
    date = DATE + timedelta(minutes=minutes)
    speed, polarity = np.full(137, 400.0), np.ones(137)
    series = hourly(date, speed + 30, polarity)
    assert wind.errors(date, speed, polarity, series) == pytest.approx((30, 1, 30, 1, 30, 1))
    later = series.time + 3600 > times.to_seconds(date)
    series.speed[later], series.polarity[later] = 900, -1
    assert wind.errors(date, speed, polarity, series) == pytest.approx((30, 1, 500, 0, 30, 1))


def test_errors_are_aligned_in_time_and_need_enough_points():
    speed, polarity = wind.at_earth(one_stream(100), "pfss", 2.5, DATE)
    series = hourly(DATE, speed, polarity)
    found = wind.errors(DATE, speed, polarity, series)
    assert found.speed_before < 1
    assert found.polarity_before == 1
    assert wind.errors(DATE, np.roll(speed, 1), polarity, series).speed_before > 5
    for days in (0, 5):
        few = wind.Series(*(column[: 24 * days] for column in series))
        assert np.isnan(wind.errors(DATE, speed, polarity, few)).all()


def test_fitting_finds_planted_coefficients_and_keeps_the_others(tmp_path):
    shipped = coefficients.load(weights.find("wind"))
    planted = shipped["pfss"][2.5]._replace(boost=300, edge_width=2)
    part = coefficients.save(tmp_path, {"pfss": {2.5: planted}})
    series = hourly(DATE, *wind.at_earth(one_stream(100), "pfss", 2.5, DATE, part))
    icme = series.time[[100, 140]]
    series.speed[100:141] = 1200
    samples = [wind_fit.Sample(one_stream(100), "pfss", 2.5, DATE)]
    table, report = wind_fit.fit(samples, series, icme, shipped)
    assert table["pfss"][2.5] == pytest.approx(planted, rel=0.03)
    assert (table["wsa"], table["pfss"][3.0]) == (shipped["wsa"], shipped["pfss"][3.0])
    assert report[0]["rmse_in_sample"] < 1 < report[0]["rmse_at_start"]
    with pytest.raises(InputError, match="100 six-hour means"):
        wind_fit.fit(samples, wind.Series(*(column[:200] for column in series)))


def test_a_held_out_year_does_not_reach_its_own_prediction():
    samples = [wind_fit.Sample(one_stream(100), "pfss", 2.5, DATE.replace(y)) for y in (2015, 2016)]
    truth = wind_fit.truth_from(
        wind.join(hourly(each.date, *wind.at_earth(*each[:4])) for each in samples)
    )
    first = wind_scores.held_out(samples, truth).speed
    later = truth.means.time > times.to_seconds(datetime(2016, 1, 1))
    truth.means.speed[later] += 50
    second = wind_scores.held_out(samples, truth).speed
    np.testing.assert_array_equal(first[later], second[later])
    assert np.nanmean((second - first)[~later]) > 20


def test_wsa_fills_and_regridding():
    field, expansion, distance = np.full((3, 72, 144), 10.0)
    field[0, 0], expansion[0, 1], distance[0, 2], expansion[5, 0] = -9999, np.nan, -9999, 1000
    outer = wind.clean_wsa((field, expansion, distance), 5, 2.5)
    expected = [0, 4e-4, 4e-4], [10, 1e4, 10], [10, 0, 0]
    np.testing.assert_allclose(np.array(outer)[:, 0, :3], expected)
    moved = wind.regrid_outer(outer, regrid.Geometry.regular((72, 144), left=11.25))
    np.testing.assert_allclose(moved[1][5, 3:7], [10, 100, 100, 10], rtol=1e-5)
    assert wind.clean_wsa((field, 0 * distance, distance), 5, 2.5) is None


def test_wsas_outer_maps_resemble_those_of_pfss_above_its_photosphere(data):
    whole, zeroed = (next(data.glob(f"study/Data/WSA/*201007{day}*R001*")) for day in (15, 16))
    (sample,) = wind_data.wsa_samples([whole, zeroed])
    source = load(whole)
    field = boundary_field(regrid.to_standard(source.model_field, source.geometry, 180))
    ours, theirs = pfss.extrapolate(field, 2.51, 180).outer, sample.outer
    assert grid.area(np.sign(ours[0]) == np.sign(theirs[0])) / (4 * np.pi) > 0.9
    assert grid.area(np.abs(ours[0])) == pytest.approx(grid.area(np.abs(theirs[0])), rel=0.3)
    assert np.corrcoef(ours[2].ravel(), theirs[2].ravel())[0, 1] > 0.8
    assert boundary(theirs, 2.51, coefficients.find("wsa", 2.51))[0][[0, -1]].min() > 500


def test_the_hindcast_of_2010_to_2018(data):
    scores = wind_scores.score_charts(data / "wind/hmi", data / "wind/omni", data / "wind/icme.csv")
    print(f"figure: PFSS wind, each year held out: {scores}")
    assert scores["pfss"].points > 10_000
    assert scores["pfss"].rmse <= 81 < scores["persistence"].rmse
    assert scores["pfss"].polarity >= 0.77
