"""A graph of stages with one run's settings and weights, and how a stage is called under them."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from chdask import weights
from chdask.engine.stage import Given, Loaded, Results, Scope, Stage, UndeclaredError, Uses
from chdask.settings import Settings
from chdask.store.manifest import digest
from chdask.variables import LAYOUT, Member, Variable

Graph = Sequence[Stage]
"""Stages in an order in which each comes after those that make what it reads."""
Arrays = dict[str, np.ndarray]


def variables_of(graph: Graph) -> dict[str, Variable]:
    """Every variable that the stages make. Also check that they can run in their order."""
    made: dict[str, Variable] = {}
    for stage in graph:
        for name in stage.reads:
            if name not in made and name != "time":
                raise ValueError(f"{stage.name!r} reads {name!r}, which no earlier stage makes.")
        for variable in stage.makes:
            if made.setdefault(variable.name, variable) != variable or variable in LAYOUT:
                raise ValueError(f"{stage.name!r} gives {variable.name!r} another definition.")
            if variable.dims[0] != "time" or (
                stage.scope is Scope.MEMBER and not variable.by_member
            ):
                raise ValueError(f"{stage.name!r} cannot make a variable on {variable.dims}.")
    if len({stage.name for stage in graph}) < len(graph):
        raise ValueError("Two stages have one name.")
    return made


@dataclass(frozen=True)
class Recipe:
    """The stages that `settings` call for, with the weights that they read."""

    graph: Graph
    settings: Settings
    parts: Mapping[str, weights.Part]
    device: str = "auto"

    @classmethod
    def of(
        cls,
        graph: Graph,
        settings: Settings,
        device: str = "auto",
        groups: Collection[str] | None = None,
        kept: Mapping[str, weights.Part] | None = None,
    ) -> "Recipe":
        """Find the weights of the stages, or only of some `groups`, or say how to get them.

        `kept` stands in for the folder of weights that the settings name.
        """
        folder, parts = None if kept else settings.weights, dict[str, weights.Part]()
        for stage in graph:
            if stage.when(settings) and (groups is None or stage.group in groups):
                for name in stage.weights + stage.may_use_weights:
                    look = weights.find if name in stage.weights else weights.present
                    if part := (kept or {}).get(name) or look(name, folder):
                        parts[name] = part
        return cls(graph, settings, parts, device)

    @functools.cached_property
    def stages(self) -> dict[str, Stage]:
        """The stages of dates and members that the settings call for, by name and in order."""
        return {
            s.name: s for s in self.graph if s.scope is not Scope.FILE and s.when(self.settings)
        }

    @property
    def reader(self) -> Stage:
        """The stage that turns a file into inputs."""
        return next(stage for stage in self.graph if stage.scope is Scope.FILE)

    @functools.cached_property
    def variables(self) -> dict[str, Variable]:
        """What the graph can make under any settings."""
        return variables_of(self.graph)

    @property
    def uses(self) -> list[Uses]:
        """Each kind of input that the stages read, in their order."""
        found = {each.role: each for stage in self.stages.values() for each in stage.inputs}
        return list(found.values())

    def _parts_of(self, stage: Stage) -> dict[str, weights.Part]:
        names = stage.weights + stage.may_use_weights
        return {name: self.parts[name] for name in names if name in self.parts}

    def ingredients(self, stage: Stage) -> dict[str, Any]:
        """The settings, weights and version that a stage's results depend on."""
        used = self.settings.model_dump(mode="json", include=set(stage.settings))
        used |= {f"{name} weights": part.sha256 for name, part in self._parts_of(stage).items()}
        return used | {"algorithm": stage.version}

    def fingerprint(self, stage: Stage) -> str:
        """A hash of a stage's name and `ingredients`."""
        return digest(stage.name, sorted(self.ingredients(stage).items()))

    def given(
        self,
        stage: Stage,
        arrays: Mapping[str, Any],
        members: Sequence[Member] = (),
        inputs: Mapping[str, Sequence[Loaded]] | None = None,
        file: Any = None,
    ) -> Given:
        """What `stage` may have of a date."""
        declared = {name: np.asarray(arrays[name]).view() for name in stage.reads if name in arrays}
        for array in declared.values():
            array.flags.writeable = False
        settings = {name: getattr(self.settings, name) for name in stage.settings}
        parts = _DeclaredWeights(stage, self._parts_of(stage))
        return Given(stage, members, self.device, file, declared, inputs or {}, settings, parts)

    def apply(self, group: str, arrays: Mapping[str, Any]) -> Arrays:
        """What the stages of one group make of one date's arrays, all in their stored form."""
        known, made = dict(arrays), Arrays()
        for stage in self.stages.values():
            if stage.group == group and applies(stage, known.__contains__, made):
                (found,) = call(stage, [self.given(stage, known)])
                for variable in stage.makes:
                    if found[variable.name] is not None:
                        made[variable.name] = stacked(variable, found[variable.name])
                known |= made
        return made


class _DeclaredWeights(dict[str, weights.Part]):
    def __init__(self, stage: Stage, parts: Mapping[str, weights.Part]) -> None:
        super().__init__(parts)
        self._stage = stage

    def __missing__(self, name: str) -> weights.Part:
        raise UndeclaredError(self._stage, name, "weights")


def applies(stage: Stage, has: Callable[[str], bool], made: Collection[str]) -> bool:
    """Whether a date has the variables that `stage` needs, and no alternative has been `made`."""
    return all(map(has, stage.needs)) and not any(name in made for name in stage.made)


def call(stage: Stage, dates: Sequence[Given]) -> list[dict[str, Any]]:
    """Run a stage on some dates, and give its results in their stored form.

    A variable with a `model` axis comes as a list, with None for a member that has no value.
    """
    results = stage.function(list(dates)) if stage.batched else map(stage.function, dates)
    return [_encoded(stage, each) for each in results]


def _encoded(stage: Stage, results: Results) -> dict[str, Any]:
    if undeclared := set(results) - set(stage.made):
        raise UndeclaredError(stage, min(undeclared), "makes")
    if lacking := set(stage.made) - set(results):
        raise RuntimeError(
            f"The stage {stage.name!r} declares {min(lacking)!r}, but did not make it."
        )
    encoded: dict[str, Any] = {}
    for variable in stage.makes:
        value = results[variable.name]
        if value is not None and variable.by_member:
            value = [None if row is None else variable.encode(row) for row in value]
        elif value is not None:
            value = variable.encode(value)
        encoded[variable.name] = value
    return encoded


def stacked(variable: Variable, value: Any) -> np.ndarray:
    """One of `call`'s results as an array, blank for the members that have no value."""
    if not variable.by_member:
        return np.asarray(value)
    shape = next((row.shape for row in value if row is not None), ())
    return np.array(
        [variable.blank(shape) if row is None else row for row in value], variable.dtype
    )
