"""What a run computes (`Settings`), where it computes it (`Cluster`), and the TOML that says so."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
)

from chdask import times
from chdask.errors import UsageError


def absolute(path: str | Path) -> str:
    """A path as a store remembers it. Links keep their own names."""
    return os.path.abspath(Path(path).expanduser())  # noqa: PTH100


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | Path) else value


def _location(value: Any) -> Any:
    return str(value) if isinstance(value, os.PathLike) else value


def _duration(value: Any) -> str:
    times.parse_duration(str(value))
    return str(value)


def _at_least_a_minute(value: str) -> str:
    if times.parse_duration(value).total_seconds() < 60:
        raise ValueError("give a minute or more")
    return value


def _names(value: Any) -> Any:
    text = value if isinstance(value, str) else " ".join(map(str, value))
    return [name for name in re.findall(r"[^,;\s]+", text.lower()) if name != "none"]


def _span(value: Any) -> str:
    times.parse_span(str(value))
    return str(value)


Word = BeforeValidator(lambda value: str(value).strip().lower())
Paths = Annotated[tuple[Path, ...], BeforeValidator(_listed)]
Duration = Annotated[str, BeforeValidator(_duration)]
Moment = Annotated[str, BeforeValidator(_span)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Settings(_Section):
    """Everything that results depend on. A store remembers these."""

    method: Annotated[Literal["compact", "paper", "henney-harvey"], Word] = "compact"
    weights: Path | None = None
    """Its files take the place of the shipped ones; `shipped` returns to those."""
    resolution: float = 1.0
    pair_within: Duration = "12h"
    cadence: Annotated[Duration, AfterValidator(_at_least_a_minute)] = "1d"
    fill_within: Duration = "28d"
    pfss: tuple[Annotated[float, Field(ge=1.1, le=10)], ...] = ()
    threshold: Annotated[float | None, Field(gt=0, lt=1)] = None
    """The compact method's probability at a hole's edge; `auto` returns to that of the weights,
    which gives holes of true size."""
    level_set_steps: Annotated[int, Field(ge=0, le=1000)] = 12
    """The compact method's number of level-set steps."""

    @field_validator("weights", mode="before")
    @classmethod
    def _absolute(cls, value: Any) -> Path | None:
        return (
            None
            if value is None or str(value) == "shipped"
            else Path(str(value)).expanduser().absolute()
        )

    @field_validator("threshold", mode="before")
    @classmethod
    def _automatic(cls, value: Any) -> Any:
        return None if str(value).strip().lower() == "auto" else value

    @field_validator("resolution")
    @classmethod
    def _supported(cls, value: float) -> float:
        if value not in (1.0, 0.5):
            raise ValueError("the resolution is 1 or 0.5 degree")
        return value

    @field_validator("pfss", mode="before")
    @classmethod
    def _heights(cls, value: Any) -> Any:
        if isinstance(value, str):
            if re.fullmatch(r"\d,\d+", value.strip()):
                raise ValueError("this could be one height or two. Write each with a decimal point")
            return re.findall(r"[^,;\s]+", "" if value.strip().lower() == "none" else value)
        return [value] if isinstance(value, int | float) else value

    @field_validator("pfss")
    @classmethod
    def _distinct(cls, value: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted({round(height, 2) for height in value}))

    @property
    def rows(self) -> int:
        """The number of rows of the store's grid."""
        return round(180 / self.resolution)


class Slurm(_Section):
    """One worker job of dask-jobqueue's `SLURMCluster`, and how many to run."""

    cores: Annotated[int, Field(ge=1)] = 8
    memory: str = "16GB"
    walltime: str = "01:00:00"
    queue: str | None = None
    account: str | None = None
    interface: str | None = None
    host: str | None = None
    """The address that the scheduler listens on, if not that of `interface` or the host name."""
    min_jobs: Annotated[int, Field(ge=0)] = 1
    max_jobs: Annotated[int, Field(ge=1)] = 4
    directives: tuple[str, ...] = ()
    """More options of `sbatch`. Each GPU that they ask for gets one of the job's workers."""
    prologue: tuple[str, ...] = ()
    log_directory: str | None = None
    key_directory: str = "~"
    """Where the run's own key is kept while it lasts. The compute nodes must see this folder."""
    queue_timeout: Duration = "6h"


class Cluster(_Section):
    """Where to compute. A store does not remember these.

    No result depends on them, but for rounding: a GPU sums float32 in another order than a CPU,
    which may move a cell whose probability lies at the threshold.
    """

    workers: Annotated[int, Field(ge=1, le=1024)] | None = None
    scheduler: str | None = None
    device: Annotated[Literal["auto", "cpu", "cuda"], Word] = "auto"
    timeout: Duration = "60s"
    """How long to wait for a scheduler, or while there is no worker."""
    slurm: Slurm | None = None


class Request(_Section):
    """Which files and dates one run is about."""

    store: Annotated[str, BeforeValidator(_location)] | None = None
    inputs: Paths = ()
    euv: Paths = ()
    magnetogram: Paths = ()
    model: Paths = ()
    holes: Paths = ()
    wind: Paths = ()
    time: Moment | None = None
    fetch: Annotated[tuple[str, ...], BeforeValidator(_names)] | None = None
    mirror: str | None = None
    cache: Path | None = None
    """Where downloads are kept."""
    start: Moment | None = None
    end: Moment | None = None
    rotation: Annotated[Moment, BeforeValidator(times.as_rotation)] | None = None

    def paths(self) -> dict[str, str | None]:
        """Each absolute path to look at, with its declared kind."""
        groups = {None: self.inputs} | {
            k: getattr(self, k) for k in ("euv", "magnetogram", "model", "holes", "wind")
        }
        return {absolute(path): kind for kind in groups for path in groups[kind]}


class Config(Request, Settings):
    """A TOML file, or the options of one run."""

    cluster: Cluster = Cluster()

    def given(self, section: type[BaseModel]) -> dict[str, Any]:
        """The values of `section` that were set, and not left to their defaults."""
        return {
            key: getattr(self, key) for key in self.model_fields_set & set(section.model_fields)
        }


Model = TypeVar("Model", bound=BaseModel)
_KEYS = [key for section in (Config, Cluster, Slurm) for key in section.model_fields]


def validated(model: type[Model], values: Mapping[str, Any], origin: str = "") -> Model:
    """Build `model`, or raise an error that names each wrong key and what would be right."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = []
        for each in error.errors():
            key = ".".join(part for part in each["loc"] if isinstance(part, str))
            if each["type"] != "extra_forbidden":
                message = each["msg"].removeprefix("Value error, ").rstrip(".")
                problems.append(f"{key} = {each['input']!r}: {message}.")
            elif close := difflib.get_close_matches(str(each["loc"][-1]), _KEYS, 1):
                section = "cluster" if close[0] in Cluster.model_fields else "cluster.slurm"
                place = "at the top" if close[0] in Config.model_fields else f"under [{section}]"
                problems.append(f"unknown key '{key}'. Did you mean '{close[0]}', {place}?")
            else:
                problems.append(f"unknown key '{key}'. The keys are: {', '.join(_KEYS)}.")
        raise UsageError(origin + " ".join(problems)) from None


def _normalised(table: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key.strip().lower().replace("-", "_"): _normalised(value)
        if isinstance(value, dict)
        else value
        for key, value in table.items()
    }


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return _normalised(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}. Check the path given to --config.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}. Put text in straight quotes, and a path with "
            "backslashes in single quotes."
        ) from None


def configure(file: Path | str | None = None, **options: Any) -> Config:
    """Options over a TOML file's values. An option that is None, or an empty list, is not given."""
    values = _read_toml(Path(file).expanduser()) if file else {}
    validated(Config, values, f"{file}: ")
    given = {key: value for key, value in options.items() if value is not None}
    given = {
        k: v
        for k, v in given.items()
        if k in ("pfss", "fetch") or not (isinstance(v, list | tuple) and not v)
    }
    cluster = {key: given.pop(key) for key in list(given) if key in Cluster.model_fields}
    places = {"workers", "scheduler", "slurm"}
    kept = values.get("cluster", {})
    if places & set(cluster):  # one way to get workers replaces the file's
        kept = {key: value for key, value in kept.items() if key not in places}
    if len(clash := sorted(places & {*kept, *cluster})) > 1:
        raise UsageError(f"{' and '.join(clash)} exclude each other. Give one of them.")
    return validated(Config, values | given | {"cluster": kept | cluster})
