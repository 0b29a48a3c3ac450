"""The wind that each member gives at the Earth."""

from chdask import times
from chdask.engine.stage import Given, Results, Scope, Stage
from chdask.variables import OUTER_MAPS, named


def propagate(given: Given) -> Results:
    from chdask import wind

    date, part = times.from_seconds(int(given["time"])), given.weights["wind"]
    field, expansion, distance = (given[name] for name in OUTER_MAPS)
    winds = [
        wind.at_earth(
            (field[n], expansion[n], distance[n]), member.family, member.source_surface, date, part
        )
        for n, member in enumerate(given.members)
    ]
    speeds, polarities = zip(*winds, strict=True)
    return {"wind_speed": speeds, "wind_polarity": polarities}


PROPAGATE = Stage(
    "propagate",
    1,
    Scope.MEMBER,
    propagate,
    needs=("time", *OUTER_MAPS),
    weights=("wind",),
    makes=named("wind_speed", "wind_polarity"),
    milliseconds=0.5,
)
