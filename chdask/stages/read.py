"""A date takes its inputs: the EUV map, the magnetogram, any outside mask, and the models."""

from collections.abc import Sequence

import numpy as np

from chdask import times
from chdask.engine.stage import Given, Results, Scope, Stage, Uses
from chdask.settings import Settings
from chdask.store.manifest import Input
from chdask.variables import OUTER_MAPS, Member, named

MEMBER_MAPS = ("model_open", "model_br", *OUTER_MAPS)


def _hours_after(each: Input, given: Given) -> float:
    return (each.time - int(given["time"])) / 3600


def earth(given: Given) -> Results:
    rotation, lat, lon = times.earth_view(given["time"].astype("M8[s]"))
    return {"carrington_rotation": rotation, "central_latitude": lat, "central_longitude": lon}


def euv(given: Given) -> Results:
    ((found, arrays),) = given.inputs("euv")
    return {"euv": arrays["euv"], "euv_wavelength": found.facts.get("wavelength")}


def field(given: Given) -> Results:
    ((found, arrays),) = given.inputs("magnetogram")
    br = arrays["br"]
    return {
        "br": br.mean(axis=0) if br.ndim == 3 else br,
        "br_realisations": br if br.ndim == 3 else None,
        "br_offset": _hours_after(found, given),
    }


def mask(given: Given) -> Results:
    ((_, arrays),) = given.inputs("holes")
    return {"given_mask": arrays["given_mask"]}


def members_of_files(settings: Settings, inputs: Sequence[Input]) -> list[Member]:
    return [Member(each.series, *each.facts["member"]) for each in inputs]


def models(given: Given) -> Results:
    by_name = {each.series: (each, arrays) for each, arrays in given.inputs("model")}
    found = [by_name[member.name] for member in given.members]
    maps = {name: [arrays.get(name) for _, arrays in found] for name in MEMBER_MAPS}
    return maps | {"model_offset": np.array([_hours_after(each, given) for each, _ in found])}


EARTH = Stage(
    "read.earth",
    1,
    Scope.DATE,
    earth,
    needs=("time",),
    makes=named("carrington_rotation", "central_latitude", "central_longitude"),
)
EUV = Stage(
    "read.euv",
    1,
    Scope.DATE,
    euv,
    inputs=(Uses("euv", makes_dates=True, joins=False),),
    makes=named("euv", "euv_wavelength"),
)
FIELD = Stage(
    "read.field",
    1,
    Scope.DATE,
    field,
    inputs=(Uses("magnetogram", essential=True),),
    needs=("time",),
    makes=named("br", "br_realisations", "br_offset"),
)
MASK = Stage(
    "read.mask",
    1,
    Scope.DATE,
    mask,
    inputs=(Uses("holes", makes_dates=True),),
    makes=named("given_mask"),
)
MODELS = Stage(
    "read.models",
    1,
    Scope.MEMBER,
    models,
    inputs=(Uses("model"),),
    needs=("time",),
    members=members_of_files,
    makes=named(*MEMBER_MAPS, "model_offset"),
    milliseconds=0.3,
)
