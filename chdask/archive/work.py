"""A date on its way through the workers, and how the driver packs one for the journey."""

from dataclasses import dataclass, field

import numpy as np

from chdask.archive.plan import INPUT_VARIABLES, Job
from chdask.archive.records import Record
from chdask.archive.store import Store
from chdask.recipe import STAGES
from chdask.variables import VARIABLES, written_by


@dataclass
class Work:
    """Workers never touch the store: what they need of it travels here, still compressed."""

    job: Job
    places: list[int]
    """Where the date's members lie along the store's `model`."""
    outputs: dict[str, set[int]]
    """The variables to write, each cube with its blocks."""
    stored: dict[str, dict[int, bytes]] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    failure: str | None = None


def _outputs(job: Job, old: Record) -> set[str]:
    names = {v.name for stage in job.stages if stage != "read" for v in written_by(stage)}
    kinds = {job.record.sources[role].kind for role in job.fresh}
    kinds |= {source.kind for role, source in old.sources.items() if role not in job.record.sources}
    if "pfss" in job.stages:
        kinds.add("model")
    if {"read", "pfss"}.intersection(job.stages):
        names |= {
            "br_offset",
            "model_offset",
            *(["euv_wavelength"] if "read" in job.stages else []),
        }
    return names.union(*(INPUT_VARIABLES[kind] for kind in kinds))


def gather(store: Store, job: Job) -> Work | None:
    """Collect what `job` needs from the store, or None if some of that is damaged."""
    old, new = store.record(job.slot), job.record
    outputs = {
        name: store.blocks_of(VARIABLES[name], old) | store.blocks_of(VARIABLES[name], new)
        if VARIABLES[name].is_cube
        else set()
        for name in _outputs(job, old)
    }
    work = Work(job, [store.places[name] for name in new.members], outputs)
    needed = {name for stage in job.stages for name in STAGES[stage].reads} - set(outputs)
    renewed = {role.partition(":")[2] for role in job.fresh} | {member[0] for member in job.pfss}
    kept = Record(old.sources, [name for name in new.members if name not in renewed], old.stages)
    if kept.members:  # these chunks are rewritten with the members that stay
        needed |= set(outputs).intersection(INPUT_VARIABLES["model"])
    for name in needed:
        variable = VARIABLES[name]
        if variable.is_cube:
            blocks = store.blocks_of(variable, kept)
            found = {block: store.chunk(variable, job.slot, block) for block in blocks}
            work.stored[name] = {block: content for block, content in found.items() if content}
            if len(work.stored[name]) < len(found):
                return None
        else:
            value = store.value(name, job.slot)
            work.arrays[name] = value[work.places] if "model" in variable.dims else value
    return work
