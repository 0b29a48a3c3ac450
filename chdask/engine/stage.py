"""How a stage is declared, and what its function is given."""

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from chdask.settings import Settings
from chdask.store.manifest import Input
from chdask.variables import Member, Variable
from chdask.weights import Part

Results = Mapping[str, Any]
"""A value for each variable that the stage makes, or None where there is none. A member stage
gives a sequence with one for each of its members."""
Loaded = tuple[Input, Mapping[str, np.ndarray]]
"""An input with its arrays."""


class Scope(enum.Enum):
    """What one result of a stage belongs to."""

    FILE = "a file"
    DATE = "a date"
    MEMBER = "a member of a date"


class Resource(enum.Enum):
    """Where a stage runs best. A GPU stage runs on a worker that declares one, if any does."""

    CPU = "CPU"
    GPU = "GPU"


@dataclass(frozen=True)
class Uses:
    """A kind of input that a stage reads, and which of them a date takes.

    Attributes
    ----------
    within
        How far from the date an input may be: a duration, or the name of a setting.
    many
        Take all within reach. Otherwise a date takes the nearest of each series.
    side
        "past" takes none that starts after the date, and "future" none that ends before it.
    step
        The setting that cuts time into steps. Of each series, only the first in a step counts.
    essential
        A date waits until it has one.
    makes_dates
        Its inputs make dates, except near those that an earlier stage's inputs make.
    joins
        Dates that another kind made take it too.
    optional
        The stage applies also to a date that has none.
    called
        Its name, where stages take one kind in several ways.
    """

    kind: str
    within: str = "pair_within"
    many: bool = False
    side: Literal["either", "past", "future"] = "either"
    step: str | None = None
    essential: bool = False
    makes_dates: bool = False
    joins: bool = True
    optional: bool = False
    called: str | None = None

    @property
    def role(self) -> str:
        """What a stage asks for its inputs by."""
        return self.called or self.kind


def _always(settings: Settings) -> bool:
    return True


@dataclass(frozen=True)
class Stage:
    """A step of the flow: all that it depends on, all that it makes, and its function.

    A stage applies to a date that has its `inputs` and its `needs`, unless an earlier stage has
    made one of the same variables. So stages that make the same are alternatives.

    Attributes
    ----------
    name
        Stages that share the part before a dot are counted, and run on datasets, together.
    version
        Raise it whenever a change to the code changes results, and stores redo them.
    function
        From `Given` to `Results`, changing neither. That of a file gives a list of `Loaded`.
    needs, may_use
        The variables that it reads, and those that it reads if the date has them.
    settings, weights, may_use_weights
        The names of those that it reads.
    when
        Whether these settings call for it at all.
    members
        For a stage that brings members to a date: which, from the settings and its `inputs`.
    batched
        The function takes a list of dates, and gives a list.
    milliseconds
        About how long one date or member takes. This only sizes tasks.
    quotes
        What provenance repeats from the weights' own description.
    """

    name: str
    version: int
    scope: Scope
    function: Callable[[Any], Any]
    makes: tuple[Variable, ...] = ()
    needs: tuple[str, ...] = ()
    may_use: tuple[str, ...] = ()
    inputs: tuple[Uses, ...] = ()
    settings: tuple[str, ...] = ()
    weights: tuple[str, ...] = ()
    may_use_weights: tuple[str, ...] = ()
    when: Callable[[Settings], bool] = _always
    members: Callable[[Settings, Sequence[Input]], Sequence[Member]] | None = None
    resource: Resource = Resource.CPU
    batched: bool = False
    milliseconds: float = 1.0
    quotes: tuple[str, ...] = ()

    @property
    def group(self) -> str:
        """Its name as users see it."""
        return self.name.partition(".")[0]

    @property
    def reads(self) -> tuple[str, ...]:
        """Every variable that it may read."""
        return self.needs + self.may_use

    @property
    def made(self) -> list[str]:
        """The names of the variables that it makes."""
        return [variable.name for variable in self.makes]


class UndeclaredError(Exception):
    """A stage touched what it did not declare, so a change to that would not have redone it."""

    def __init__(self, stage: Stage, what: str, where: str) -> None:
        super().__init__(f"The stage {stage.name!r} must declare {what!r} in `{where}`.")

    def __reduce__(self) -> Any:
        return RuntimeError, self.args


@dataclass(frozen=True)
class Given:
    """What a stage receives for one date: what it declared, and nothing else.

    Arrays are in their stored form, without the `time` axis, and cannot be written to. Their
    `model` axis follows `members`.
    """

    stage: Stage
    members: Sequence[Member] = ()
    device: str = "auto"
    file: Any = None
    """For the stage of a file, the `ToRead`."""
    _arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    _inputs: Mapping[str, Sequence[Loaded]] = field(default_factory=dict)
    _settings: Mapping[str, Any] = field(default_factory=dict)
    _weights: Mapping[str, Part] = field(default_factory=dict)

    def __getitem__(self, name: str) -> np.ndarray:
        """A variable of `needs`."""
        if name not in self.stage.needs:
            raise UndeclaredError(self.stage, name, "needs")
        return self._arrays[name]

    def get(self, name: str) -> np.ndarray | None:
        """A variable of `may_use`, or None if the date has none."""
        if name not in self.stage.reads:
            raise UndeclaredError(self.stage, name, "may_use")
        return self._arrays.get(name)

    def inputs(self, role: str) -> Sequence[Loaded]:
        """The inputs that the date has taken for one `Uses`, by series and then by time."""
        if role not in (each.role for each in self.stage.inputs):
            raise UndeclaredError(self.stage, role, "inputs")
        return self._inputs[role]

    def setting(self, name: str) -> Any:
        """A setting's value."""
        if name not in self.stage.settings:
            raise UndeclaredError(self.stage, name, "settings")
        return self._settings[name]

    @property
    def weights(self) -> Mapping[str, Part]:
        """Its weights by name."""
        return self._weights
