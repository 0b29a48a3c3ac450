"""What workers run. Tasks leave their arguments unchanged, because Dask may run one twice."""

import contextlib
import functools
import logging
from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np

from chdask import pfss, stages, times, weights
from chdask.archive import chunks, inventory
from chdask.archive.inventory import Entry
from chdask.archive.plan import Member
from chdask.archive.records import MODEL_ROLE, Input
from chdask.archive.work import Work
from chdask.archive.writer import Result
from chdask.errors import ChdaskError, InputError, MissingCompanionError
from chdask.readers import standard
from chdask.readers.load import load_file
from chdask.readers.source import plain_name
from chdask.recipe import Recipe
from chdask.sphere import grid, regrid
from chdask.variables import VARIABLES

_NO_TIME = (
    "nothing in it says when the Sun was seen. Give --time 2010-07-13T20:00 or --time CR2099, or "
    "put the rotation in the name of the file or its folder, as in cr2099."
)


def _scan_one(path: str, entry: Entry, companions: Mapping[str, str]) -> Entry:
    try:
        source, sha256 = load_file(
            Path(path), entry.kind, entry.time, companions, own_output=bool(entry.kind)
        )
        if source.time is None:
            raise InputError(_NO_TIME)
    except InputError as error:
        return entry._replace(
            reason=str(error), needs_companion=isinstance(error, MissingCompanionError)
        )
    time = times.to_seconds(source.time)
    start, stop = map(times.to_seconds, source.span or (source.time, source.time))
    found = Input(
        *(path, sha256, str(source.kind), source.product, time, time - start, stop - time),
        len(source.data) if source.data.ndim == 3 else 1,
        astuple(source.member) if source.member else None,
        source.wavelength,
    )
    return entry._replace(source=found, reason=None, needs_companion=False)


def scan(files: Mapping[str, Entry], euv_files: Sequence[str]) -> dict[str, Entry | None]:
    """Read and check files. None stands for a file that this worker cannot see."""
    companions = {plain_name(path): path for path in euv_files}
    return {
        path: _scan_one(path, entry, companions) if inventory.stamp_of(path) else None
        for path, entry in files.items()
    }


def _places(work: Work, name: str) -> Sequence[int]:
    return range(work.job.record.realisations) if name == "br_realisations" else work.places


class _Arrays(dict[str, np.ndarray]):
    """A date's arrays; one that is not there yet is unpacked from the store's chunks, or blank."""

    def __init__(self, work: Work, rows: int) -> None:
        super().__init__(work.arrays)
        self._work, self._rows = work, rows

    def __missing__(self, name: str) -> np.ndarray:
        variable, places = VARIABLES[name], _places(self._work, name)
        if variable.is_cube:
            packed = self._work.stored.get(name, {})
            self[name] = chunks.unpack(variable, packed, places, self._rows)
        else:
            self[name] = variable.blank((len(places),) if "model" in variable.dims else ())
        return self[name]


def _set_members(
    date: _Arrays, members: Mapping[int, tuple[np.ndarray, np.ndarray | None]]
) -> None:
    for column, name in enumerate(("model_open", "model_br") if members else ()):
        variable, date[name] = VARIABLES[name], date[name].copy()
        for index, maps in members.items():
            date[name][index] = (
                variable.fill if maps[column] is None else variable.encode(maps[column])
            )


def _read(work: Work, date: _Arrays, rows: int) -> None:
    record, members = work.job.record, {}
    companions = {plain_name(record.anchor.file): record.anchor.file}
    for role in work.job.fresh:
        known = record.sources[role]
        try:
            source, sha256 = load_file(Path(known.file), known.kind, None, companions)
        except InputError as error:
            raise InputError(f"{known.file}: {error}") from None
        if sha256 != known.sha256:
            raise InputError(f"{known.file} changed during the run. Run again to take it in.")
        planes = standard.planes(source, rows)
        if known.kind == "model":
            index = record.members.index(role.removeprefix(MODEL_ROLE))
            members[index] = (planes, standard.model_field(source))
        elif planes.ndim == 3:
            date["br_realisations"], date["br"] = planes, planes.mean(axis=0)
        else:
            name = {"euv": "euv", "magnetogram": "br", "holes": "given_mask"}[known.kind]
            date[name] = VARIABLES[name].encode(planes)
    date["euv_wavelength"] = np.array(record.anchor.wavelength or np.nan)
    _set_members(date, members)


def _offsets(work: Work) -> dict[str, np.ndarray]:
    record = work.job.record
    hours = {role: (each.time - record.anchor.time) / 3600 for role, each in record.sources.items()}
    by_member = [hours.get(MODEL_ROLE + name, hours["magnetogram"]) for name in record.members]
    return {"br_offset": np.array(hours["magnetogram"]), "model_offset": np.array(by_member)}


@functools.cache
def _require_weights(part: weights.Part) -> None:
    here = weights.present(part.path.stem, part.path.parent) if part.path.exists() else None
    if here != part:
        raise ChdaskError(
            f"A worker does not see the driver's {part.path}. Put the weights on a disk that all "
            "workers share, and do not change them during a run."
        )


def advance(
    works: Sequence[Work],
    names: Sequence[str],
    recipe: Recipe,
    models: Sequence[Sequence[tuple[int, str, np.ndarray, np.ndarray]]] = (),
) -> list[Work]:
    """Run those of the stages `names` that each date needs, after putting in any PFSS `models`.

    A date that fails is marked and passed over, so that it cannot hold up an archive.
    """
    recipe = replace(recipe, parts={name: part.here() for name, part in recipe.parts.items()})
    for part in recipe.parts.values():
        _require_weights(part)
    rows, works = recipe.settings.rows, [replace(work) for work in works]
    dates = [_Arrays(work, rows) for work in works]
    for made in models:
        for index, name, *maps in made:
            if not maps:
                works[index].failure = name
                continue
            place = works[index].job.record.members.index(name)
            _set_members(dates[index], {place: (maps[0], maps[1])})
    for name in names:
        due = [
            (work, date)
            for work, date in zip(works, dates, strict=True)
            if name in work.job.stages and name in work.job.record.stages and not work.failure
        ]
        for batch in [due] if name == "segment" else [[each] for each in due]:
            _run_stage(name, batch, recipe)
    return [replace(work, arrays=dict(date)) for work, date in zip(works, dates, strict=True)]


def _run_stage(name: str, batch: Sequence[tuple[Work, _Arrays]], recipe: Recipe) -> None:
    if len(batch) > 1:
        with contextlib.suppress(Exception):  # one date at a time shows which is at fault
            results = stages.compute(name, [date for _, date in batch], recipe)
            for (_, date), result in zip(batch, results, strict=True):
                date.update(result)
            return
        for each in batch:
            _run_stage(name, [each], recipe)
        return
    try:
        if name == "read":
            _read(*batch[0], recipe.settings.rows)
            return
        results = stages.compute(name, [date for _, date in batch], recipe)
        for (_, date), result in zip(batch, results, strict=True):
            date.update(result)
    except Exception as error:
        if type(error) is ChdaskError:
            raise  # the set-up is at fault, and every date would fail alike
        if not isinstance(error, InputError | MemoryError):
            logging.getLogger("chdask").exception("The %s stage failed", name)
        for work, _ in batch:
            work.failure = _failure(name, error)


def _failure(stage: str, error: Exception) -> str:
    if isinstance(error, InputError):
        return f"{stage}: {error}"
    remedy = "Use fewer workers" if isinstance(error, MemoryError) else "Check the date's inputs"
    return f"{stage}: {type(error).__name__}: {error}. {remedy}, and run again."


def make_models(
    works: Sequence[Work], index: int, members: Sequence[Member], rows: int
) -> list[tuple[int, str, np.ndarray, np.ndarray]]:
    """PFSS members of the date `works[index]`: each one's open field and boundary field."""
    date, made = _Arrays(works[index], rows), []
    for name, _, realisation, height in () if works[index].failure else members:
        br = date["br_realisations"][realisation - 1] if realisation else date["br"]
        try:
            if not pfss.is_complete(br):
                raise InputError(
                    f"over {pfss.MAX_GAP_SHARE:.0%} of the field is unknown, so no model can be "
                    "made of it. Give a whole-Sun magnetogram, or --pfss none."
                )
            field = pfss.boundary_field(br)
            opened = pfss.open_field(pfss.solve(field, height), rows)
        except Exception as error:
            return [(index, _failure("pfss", error))]  # type: ignore[list-item]
        made.append((index, name, opened, regrid.resize(field, grid.MODEL_FIELD_ROWS)))
    return made


def finish(
    works: Sequence[Work],
    names: Sequence[str],
    recipe: Recipe,
    models: Sequence[Sequence[tuple[int, str, np.ndarray, np.ndarray]]] = (),
) -> list[Result | str]:
    """`advance`, then compress what changed. A date that failed gives the reason instead."""
    rows, results = recipe.settings.rows, list[Result | str]()
    for work in advance(works, names, recipe, models):
        date, result = _Arrays(work, rows), Result(work.job.slot, work.job.record)
        date.update(_offsets(work))
        for name, blocks in () if work.failure else work.outputs.items():
            variable = VARIABLES[name]
            if not variable.is_cube:
                result.values[name] = date[name]
            elif blocks:
                places = _places(work, name)
                result.cubes[name] = chunks.pack(variable, date[name], places, blocks, rows)
        results.append(work.failure or result)
    return results
