"""A stage is one declaration, and gets nothing that it did not declare."""

import ast
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

import chdask
from chdask import Scope, Stage, Variable
from chdask.engine import dispatch, tasks
from chdask.engine.stage import UndeclaredError
from chdask.stages import GRAPH
from tests.helpers import DAYS, ROOT, assert_same, computed, results


def shared_cells(given):
    holes = given["hole_mask"] == 1
    return {"shared_cells": [(holes & (opened != 0)).sum() for opened in given["model_open"]]}


SHARED = Stage(
    "shared",
    version=1,
    scope=Scope.MEMBER,
    function=shared_cells,
    needs=("hole_mask", "model_open"),
    makes=(Variable("shared_cells", ("time", "model"), "float32", "1", "open cells in holes"),),
)


def test_a_stage_from_outside_is_stored_redone_and_lazy(done):
    def expected(ds):
        return ((ds["hole_mask"] == 1) & (ds["model_open"] != 0)).sum(["lat", "lon"])

    assert computed(chdask.run(store=done, stages=[SHARED])) == {"shared": DAYS}
    assert (
        computed(chdask.run(store=done)) == computed(chdask.run(store=done, stages=[SHARED])) == {}
    )
    first = results(done)
    np.testing.assert_array_equal(first["shared_cells"], expected(first))
    assert chdask.run(store=done, stages=[SHARED], threshold=0.8).computed["shared"] == DAYS
    second = results(done)
    np.testing.assert_array_equal(second["shared_cells"], expected(second))
    assert (second["shared_cells"] < first["shared_cells"]).any()
    assert computed(chdask.run(store=done, stages=[replace(SHARED, version=2)])) == {"shared": DAYS}
    lazy = chdask.apply(chdask.open(done).drop_vars("shared_cells").chunk(model=5), SHARED)
    assert lazy["shared_cells"].chunks == ((1,) * DAYS, (5, 5, 2))
    xr.testing.assert_equal(lazy["shared_cells"].compute(), second["shared_cells"])
    chdask.run(store=done, threshold=0.5)
    assert results(done)["shared_cells"].isnull().all(), "what it depended on has changed"


@pytest.mark.parametrize(
    ("touch", "message"),
    [
        (lambda given: given["euv"], "'euv' in `needs`"),
        (lambda given: given.get("br"), "'br' in `may_use`"),
        (lambda given: given.setting("threshold"), "'threshold' in `settings`"),
        (lambda given: given.weights["gate"], "'gate' in `weights`"),
        (lambda given: given.inputs("euv"), "'euv' in `inputs`"),
        (lambda given: {"rank": 1}, "'rank' in `makes`"),
    ],
)
def test_touching_what_was_not_declared_raises(done, touch, message):
    stage = replace(SHARED, function=touch)
    with pytest.raises(UndeclaredError, match=message):
        chdask.run(store=done, stages=[stage])
    with pytest.raises(UndeclaredError, match=message):
        chdask.apply(results(done), stage)


def test_a_graph_that_cannot_run_is_refused(done):
    with pytest.raises(ValueError, match="reads 'dimming', which no earlier stage makes"):
        chdask.run(store=done, stages=[replace(SHARED, needs=("dimming",))])


def test_the_engine_names_no_stage():
    names = {name for stage in GRAPH for name in (stage.name, stage.group)}
    for path in ROOT.glob("chdask/engine/*.py"):
        texts = {
            node.value
            for node in ast.walk(ast.parse(path.read_text()))
            if isinstance(node, ast.Constant)
        }
        assert not texts & names, path


def ever_open(given):
    return {"ever_open": np.isin(given["model_open"], (-1, 1)).any(axis=0).sum()}


def doubled(given):
    return {"doubled": 2 * given["model_br"]}


LATER = [
    Stage(
        "ever",
        1,
        Scope.DATE,
        ever_open,
        (Variable("ever_open", ("time",), "float32", "1", "cells that any member opens"),),
        ("model_open",),
    ),
    Stage(
        "doubled",
        1,
        Scope.MEMBER,
        doubled,
        (Variable("doubled", ("time", "model", "field_lat", "field_lon"), "float32", "G", ""),),
        ("model_br",),
    ),
]


@pytest.mark.parametrize("stages", [[], LATER], ids=["chdask's", "and later ones on the maps"])
def test_members_spread_over_tasks_with_the_same_results(files, tmp_path, monkeypatch, stages):
    shares, advance_members = [], tasks.advance_members

    def counted(*arguments):
        shares.append(len(arguments[3]))
        return advance_members(*arguments)

    monkeypatch.setattr(tasks, "advance_members", counted)
    inputs, heights = sorted(files.glob("*/*20200301*")), [1.5 + n / 10 for n in range(14)]
    for options, expected in (
        ({"pfss": heights}, [12, 12, 2]),
        ({"threshold": 0.7}, [12, 12, 2]),
        ({"pfss": [*heights[:2], *heights[3:], *(each + 2 for each in heights[:11])]}, [12, 1]),
        ({"pfss": [heights[0], heights[2], 3.5, 4.5, 5]}, [2, 2]),
    ):
        shares.clear()
        for name, milliseconds in (("whole", 10**6), ("spread", 1)):
            monkeypatch.setattr(dispatch, "TASK_MILLISECONDS", milliseconds)
            assert chdask.run(inputs, tmp_path / name, stages=stages, **options).exit_code == 0
        assert shares == expected * (2 if stages and "pfss" in options else 1)
        assert_same(tmp_path / "spread", tmp_path / "whole")
        assert chdask.status(tmp_path / "spread", verify=True)["damaged"] == []
    chdask.run(inputs, tmp_path / "fresh", stages=stages, threshold=0.7, **options)
    assert_same(tmp_path / "spread", tmp_path / "fresh")


def test_a_file_is_read_once_and_a_late_member_alone_is_matched(
    inputs, store, tmp_path, monkeypatch
):
    from chdask import matching
    from chdask.readers import container

    late = (inputs / "models/model_20200302_01.fits").rename(tmp_path / "late.fits")
    opened, matched = [], []
    read, match = container.read_bytes, matching.match_ensemble
    monkeypatch.setattr(container, "read_bytes", lambda path: opened.append(path) or read(path))
    chdask.run(inputs, store)
    assert sorted(opened) == sorted(inputs.glob("*/*"))
    monkeypatch.setattr(
        matching, "match_ensemble", lambda *given: matched.extend(found := match(*given)) or found
    )
    chdask.run(late, store)
    assert len(matched) == 1


def test_rerunning_a_stage_on_a_dataset_drops_what_depended_on_it(reference):
    again = chdask.segment(chdask.open(reference, provenance=True), threshold=0.6)
    assert {"euv", "br", "model_open", "hole_mask"} <= set(again)
    assert not {"jaccard", "rank", "hole_area", "flags", "model_area", "provenance"} & set(again)
    assert not {"p_good", "rank"} & set(matched := chdask.match(chdask.open(reference)))
    assert "hole_area" in matched
