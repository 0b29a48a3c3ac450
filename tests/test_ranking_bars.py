"""The ranking against the wind that came, on half a year that no coefficient was fitted on."""

import chdask
from chdask.study.ranking import ranking_figures


def test_the_first_member_beats_the_average_one(data, store):
    wind = [data / f"wind/omni/omni2_{year}.dat.gz" for year in (2016, 2017)]
    inputs = [data / "disks/half_year", *data.glob("wind/hmi/*21[89]?.fits"), *wind]
    assert chdask.run(inputs, store, pfss=[1.6, 2.0, 2.5, 3.0]).dates > 200
    found = ranking_figures(chdask.open(store))
    print(found)
    first, members = found["choices"]["first_by_score"], found["members"]
    assert first["rmse"] < found["choices"]["average_member"]["rmse"]
    assert first["polarity"] > members["pfss-hmi-ss2.50"]["polarity"] - 0.02
    assert members["pfss-hmi-ss1.60"]["first_by_hole_score"] <= 0.25
