"""A date's results as what is to be written: compressed chunks, rows, provenance and checksums."""

import json
from typing import Any

from chdask.engine import cubes, plan
from chdask.engine.recipe import Recipe, stacked
from chdask.engine.stage import Stage
from chdask.engine.work import Work, rewritten
from chdask.store.commit import Update, row_checksum
from chdask.version import __version__


def update(recipe: Recipe, work: Work) -> Update:
    """What is to be written for a date whose due stages have run."""
    job, known = work.job, {stage.name for stage in recipe.graph}
    done = Update(job.slot, job.fingerprint, changes_results=bool(job.reason), ran=work.ran)
    stages = {
        name: _described(recipe, recipe.stages[name], fingerprint)
        if name in job.due
        else work.provenance["stages"][name]
        for name, fingerprint in job.stages.items()
    }
    if job.reason:
        _add_results(done, recipe, work)
    else:  # the results of a user's own stages outlive runs without them, until the date changes
        stages |= {n: each for n, each in work.provenance["stages"].items() if n not in known}
    provenance = {
        "sources": plan.sources(job.inputs),
        "members": [member.name for member in job.members],
        "member_fingerprints": {member.name: each for member, each in job.members.items()},
        "stages": stages,
    }
    done.values["provenance"] = json.dumps(provenance)
    return done


def _described(recipe: Recipe, stage: Stage, fingerprint: str) -> dict[str, Any]:
    quoted = {
        name: {key: recipe.parts[name].about()[key] for key in stage.quotes}
        for name in (stage.weights if stage.quotes else ())
    }
    used = recipe.ingredients(stage)
    return {"fingerprint": fingerprint, "version": __version__, "used": used} | quoted


def _add_results(done: Update, recipe: Recipe, work: Work) -> None:
    """Put in the variables that changed, blanks for those no longer made, and checksums."""
    job = work.job
    written = rewritten(job, recipe, work.provenance.get("members", []))
    stays = {name for stage in job.stages for name in recipe.stages[stage].made} - set(written)
    large = {
        key: each
        for key, each in work.checksums.get("chunks", {}).items()
        if key.partition("/")[0] in stays
    }
    small = {name: each for name, each in work.checksums.get("rows", {}).items() if name in stays}
    done.cubes = dict.fromkeys(work.checksums.get("chunks", {}).keys() - large.keys())
    done.values = dict.fromkeys(work.checksums.get("rows", {}).keys() - small.keys())
    for name in dict.fromkeys(written):
        variable = recipe.variables[name]
        if variable.is_cube:
            cubes.compress(work, recipe, variable, job.members)
        elif variable.by_member:
            values = [work.rows.get(name, {}).get(member.name) for member in job.members]
            if rows := {p: v for p, v in zip(work.places, values, strict=True) if v is not None}:
                # The driver unpickles plain numbers much sooner than arrays.
                done.values[name] = {p: v if v.ndim else v.item() for p, v in rows.items()}
                small[name] = row_checksum(stacked(variable, values))
        elif name in work.arrays:
            done.values[name], small[name] = work.arrays[name], row_checksum(work.arrays[name])
    for key, chunk in sorted(work.compressed.items()):
        if chunk:
            done.cubes[key], large[key] = chunk
    done.values["time"] = job.time
    done.values["checksums"] = json.dumps({"places": work.places, "chunks": large, "rows": small})
