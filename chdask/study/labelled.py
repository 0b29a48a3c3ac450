"""Labelled dates, from the paper's study or from a user's store."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np
import xarray as xr

from chdask.errors import InputError
from chdask.readers import standard
from chdask.readers.load import load
from chdask.sphere import grid
from chdask.study.verdicts import place_verdicts
from chdask.variables import VARIABLES, Member

STUDY_CREDIT = (
    "Jatla, Pattichis and Arge, github.com/VJatla/HeliosTransaction; masks, matches and verdicts "
    "by the paper's authors and their readers"
)
CONSENSUS_ROWS = 360


@dataclass(frozen=True)
class Example:
    """One date. `holes` is 1, 0 or NaN at any resolution, and all NaN if nobody drew it."""

    time: datetime
    euv: np.ndarray
    br: np.ndarray
    holes: np.ndarray
    models: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def date(self) -> str:
        """The day, as YYYY-MM-DD."""
        return f"{self.time:%Y-%m-%d}"


@dataclass(frozen=True)
class Labelled:
    """Dates in order, and what people said of them."""

    credit: str
    examples: list[Example]
    train: list[Example]
    test: list[Example]
    """The dates with masks, split for segmentation and matching."""
    members: dict[str, Member]
    verdicts: dict[tuple[int, str], bool]
    """By (index into `examples`, member)."""
    paper_test_maps: set[tuple[int, str]] = field(default_factory=set)
    expert_files: dict[str, list[Path]] = field(default_factory=dict)
    """The experts' matches by date."""


NO_LABELS = Labelled("none", [], [], [], {}, {})


def _by_day(folder: Path) -> dict[str, list[Path]]:
    files = defaultdict(list)
    for path in sorted(folder.glob("*.fits*")):
        if day := re.search(r"(\d{4})(\d\d)(\d\d)", path.name):
            files["-".join(day.groups())].append(path)
    return files


def _split(folder: Path, part: str) -> set[str]:
    text = "".join(path.read_text() for path in folder.glob(f"TrainTest_split/*_{part}.csv"))
    return {"-".join(day) for day in re.findall(r"(\d{4})(\d\d)(\d\d)", text)}


def from_study(folder: Path, models: bool = True) -> Labelled:
    """The paper's data, in the layout of its repository. The experts' matches are optional."""
    files = {
        name: _by_day(folder / "Data" / name) for name in ("synoptic", "photomap", "R8", "WSA")
    }
    train, test = _split(folder, "train"), _split(folder, "test")
    lacking = [name for name, days in files.items() if not train | test <= set(days)]
    if lacking or not (train and test):
        raise InputError(
            f"{folder} lacks files of the study, in {', '.join(lacking) or 'TrainTest_split'}. "
            f"Get them with `chdask fetch study {folder}`."
        )
    examples, members = [], {}
    for day in sorted(train | test):
        euv, br, holes = (load(files[name][day][0]) for name in ("synoptic", "photomap", "R8"))
        opened = {}
        for model in map(load, files["WSA"][day] if models else ()):
            assert model.member
            opened[model.member.name] = standard.planes(model, grid.STANDARD_ROWS).astype(np.int8)
            members[model.member.name] = model.member
        assert euv.time
        maps = [standard.planes(each, grid.STANDARD_ROWS) for each in (euv, br)]
        examples.append(
            Example(euv.time, maps[0], maps[1], standard.planes(holes, CONSENSUS_ROWS), opened)
        )
    verdicts, paper_test = (
        place_verdicts(folder / "Classifiation" / name, [each.time for each in examples], members)
        if models
        else {}
        for name in ("manualClassification.xls", "trainTest_xl/test.csv")
    )
    return Labelled(
        STUDY_CREDIT,
        examples,
        [each for each in examples if each.date in train],
        [each for each in examples if each.date in test],
        members,
        verdicts,
        set(paper_test),
        _by_day(folder / "matching/GenRem/expert_Matched"),
    )


def from_store(ds: xr.Dataset, table: Path | None, hold_out: float = 0.3) -> Labelled:
    """An opened store's dates that have an outside mask or a verdict in `table`; maybe none.

    The last `hold_out` of the dates with masks are the test dates: neighbouring days look alike,
    so a random choice would flatter.
    """
    moments = ds["time"].values.astype("M8[s]").tolist()
    columns = (ds[name].values.tolist() for name in ("model", "family", "realisation"))
    members = {row[0]: Member(*row) for row in zip(*columns, strict=True)}
    present = ds["model_offset"].notnull().to_pandas()
    placed = {}
    if table:
        placed = place_verdicts(table, moments, members, lambda n, name: present[name].iloc[n])
    examples: list[Example] = []
    verdicts: dict[tuple[int, str], bool] = {}
    for index, time in enumerate(moments):
        date = ds.isel(time=index)
        holes, judged = (
            date["given_mask"].values,
            [name for name in members if (index, name) in placed],
        )
        if (not judged and np.isnan(holes).all()) or np.isnan(euv := date["euv"].values).all():
            continue
        opened = dict(zip(judged, date["model_open"].sel(model=judged).values, strict=True))
        models = {
            n: VARIABLES["model_open"].encode(m) for n, m in opened.items() if not np.isnan(m).all()
        }
        verdicts |= {(len(examples), name): placed[index, name] for name in models}
        examples.append(Example(time, euv, date["br"].values, holes, models))
    if table and not verdicts:
        raise InputError(f"No verdict in {table} is on a date with an EUV map. Check its dates.")
    drawn = [each for each in examples if not np.isnan(each.holes).all()]
    split = len(drawn) - int(hold_out * len(drawn))
    return Labelled(
        "the user's own labels", examples, drawn[:split], drawn[split:], members, verdicts
    )
