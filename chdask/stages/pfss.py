"""Members made from the magnetogram: one for each source-surface height and realisation."""

from collections.abc import Sequence

from chdask.engine.stage import Given, Results, Scope, Stage, Uses
from chdask.settings import Settings
from chdask.store.manifest import Input
from chdask.variables import Member, named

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
    from chdask import pfss
    from chdask.sphere import grid, regrid

    br, realisations = given["br"], given.get("br_realisations")
    opened, fields = [], []
    for member in given.members:
        field = pfss.boundary_field(
            br if realisations is None else realisations[member.realisation - 1]
        )
        opened.append(pfss.open_field(pfss.solve(field, member.source_surface), len(br)))
        fields.append(regrid.resize(field, grid.MODEL_FIELD_ROWS))
    offsets = [given.get("br_offset")] * len(opened)
    return {"model_open": opened, "model_br": fields, "model_offset": offsets}


PFSS = Stage(
    "pfss",
    1,
    Scope.MEMBER,
    extrapolate,
    inputs=(Uses("magnetogram", essential=True),),
    members=members,
    needs=("br",),
    may_use=("br_realisations", "br_offset"),
    makes=named("model_open", "model_br", "model_offset"),
    milliseconds=150,
)
