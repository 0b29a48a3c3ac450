"""Members made from the magnetogram: one for each source-surface height and realisation."""

from collections.abc import Sequence
from typing import Any

from chdask.engine.stage import Given, Results, Scope, Stage, Uses
from chdask.errors import InputError
from chdask.settings import Settings
from chdask.store.manifest import Input
from chdask.variables import OUTER_MAPS, Member, named

MAX_GAP_SHARE = 0.1
"""Every field line depends on the whole Sun, so a magnetogram with wider gaps gives no member."""


def members_for(product: str, realisations: int, heights: Sequence[float]) -> list[Member]:
    """The members of a magnetogram. `realisations` is 0 if it is a single map."""
    endings = {n: f"-r{n:03}" for n in range(1, realisations + 1)} or {0: ""}
    return [
        Member(f"pfss-{product}-ss{height:.2f}{ending}", "pfss", number, height)
        for height in heights
        for number, ending in endings.items()
    ]


def members(settings: Settings, inputs: Sequence[Input]) -> list[Member]:
    facts = inputs[0].facts
    if facts.get("gap_share", 0) > MAX_GAP_SHARE:
        return []
    return members_for(facts["product"], facts.get("realisations", 0), settings.pfss)


def extrapolate(given: Given) -> Results:
    from chdask.corona import boundary, pfss
    from chdask.sphere import grid, poles, regrid

    br, realisations = given["br"], given.get("br_realisations")
    made: dict[Member, tuple[Any, ...]] = {}
    for number in {member.realisation for member in given.members}:
        siblings = [member for member in given.members if member.realisation == number]
        field = br if realisations is None else realisations[number - 1]
        if round(poles.gap_share(field), 3) > MAX_GAP_SHARE:
            raise InputError(
                f"over {MAX_GAP_SHARE:.0%} of the field is unknown. PFSS needs the whole Sun's."
            )
        field = boundary.boundary_field(field)
        coarse = regrid.resize(field, grid.MODEL_FIELD_ROWS)
        coronas = pfss.extrapolate_heights(
            field, [each.source_surface for each in siblings], len(br)
        )
        for member, corona in zip(siblings, coronas, strict=True):
            made[member] = corona.open, coarse, given.get("br_offset"), *corona.outer
    by_variable = zip(*(made[member] for member in given.members), strict=True)
    return dict(zip(given.stage.made, by_variable, strict=True))


PFSS = Stage(
    "pfss",
    1,
    Scope.MEMBER,
    extrapolate,
    inputs=(Uses("magnetogram", essential=True),),
    members=members,
    needs=("br",),
    may_use=("br_realisations", "br_offset"),
    makes=named("model_open", "model_br", "model_offset", *OUTER_MAPS),
    milliseconds=20,
)
