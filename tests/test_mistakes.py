"""Corrections withdraw what they replace, and forgetting is remembered."""

import io
import os
import shutil

import numpy as np
import pytest

import chdask
from chdask import weights
from tests.helpers import (
    DAYS,
    assert_same,
    cli,
    computed,
    edit_fits,
    polarity_map,
    results,
    write_fits,
)
from tests.test_readers import CAR


def assert_as_fresh(store, inputs, **options):
    chdask.run(inputs, fresh := store.with_name("fresh"), **options)
    assert_same(store, fresh)
    shutil.rmtree(fresh)


@pytest.mark.parametrize(
    ("name", "cards"),
    [
        ("euv/euv_20200301.fits", {"DATE__OBS": "2020-03-01T15:00"}),
        ("models/model_20200302_03.fits", {"RADSS": 25.0}),
        ("models/model_20200302_03.fits", {"OBSTIME": "2020:03:03_12h:00m:00s"}),
    ],
)
def test_a_mended_header_withdraws_what_it_gave(inputs, files, store, reference, name, cards):
    edit_fits(inputs / name, **cards)
    chdask.run(inputs, store)
    shutil.copy(files / name, inputs / name)
    chdask.run(inputs, store)
    assert_same(store, reference)


def test_a_mended_time_or_kind_withdraws_what_it_gave(inputs, store, tmp_path):
    undated = edit_fits(inputs / "euv/euv_20200301.fits", DATE__OBS="")
    for time in ("2020-03-01T03:00", "2020-03-01T12:00"):
        chdask.run(inputs, store, time=time)
    assert_as_fresh(store, inputs, time="2020-03-01T12:00")
    edit_fits(undated, DATE__OBS="2020-03-01T12:00", WAVELNTH=304)
    summary = chdask.run(inputs, store)
    assert (summary.exit_code, summary.withdrawn, summary.dates) == (3, 1, DAYS - 1)


def test_a_refused_declaration_loses_nothing(done, inputs, reference):
    assert len(chdask.run(store=done, euv=inputs / "magnetograms").rejected) == DAYS
    assert_same(done, reference)


def test_new_pixels_at_one_path_are_a_new_observation(files, store, reference, tmp_path):
    for path in sorted(files.glob("euv/*")):
        shutil.copy(path, tmp_path / "latest.fits")
        chdask.run([tmp_path / "latest.fits", files / "magnetograms", files / "models"], store)
    assert_same(store, reference)


def test_what_is_superseded_never_returns_by_itself(inputs, store, reference, tmp_path):
    first = inputs / "euv/euv_20200301.fits"
    second = shutil.copy(first, inputs / "v2.fits")
    os.utime(edit_fits(first, np.flipud), (0, 0))
    chdask.run(inputs, store)
    second.unlink()
    away = inputs.rename(tmp_path / "away")
    result = cli("run", "--store", store)
    assert (result.code, f"nothing was done: {inputs}" in result.err) == (1, True)
    shutil.copytree(away, inputs, copy_function=shutil.copy)  # with new times
    assert computed(chdask.run(store=store)) == computed(chdask.run(away, store)) == {}
    assert_same(store, reference)


def test_folders_with_files_of_one_name_are_two_members(files, store, tmp_path):
    def write(folder, day, lon):
        opened = polarity_map((22, lon, 12, 1), (-24, 165, 14, -1)).astype(np.float32)
        cards = CAR | {"DATE-OBS": f"2020-03-0{day}T12:00"}
        write_fits(tmp_path / folder / f"open_2020030{day}.fits", opened, **cards)

    write("a/2020/0301", 1, 70)
    write("a/2020/0302", 2, 70)
    chdask.run([files / "euv", files / "magnetograms"], store, model=tmp_path / "a")
    assert results(store)["model"].values.tolist() == ["wcs-open"]
    write("b", 1, 90)
    assert chdask.run(store=store, model=tmp_path / "b").superseded == []
    ranks = results(store)["rank"].to_pandas()
    assert ranks.fillna(0).to_dict("list") == {"wcs-open-a": [1, 1, 0], "wcs-open-b": [2, 0, 0]}


def test_stale_dates_show_it_and_commands_say_so(done, tmp_path):
    chdask.run(store=done, method="henney-harvey", start="2020-03-03")
    assert results(done)["stale"].values.tolist() == [1, 1, 0]
    for command in (
        ["rank"],
        ["export", "--out", tmp_path / "s.csv"],
        ["report", "--out", tmp_path / "r"],
    ):
        assert "2 of 3 dates are stale" in cli(command[0], done, *command[1:]).err
    assert cli("rank", done, "--date", "20200303").err == ""
    chdask.run(store=done, method="compact")
    assert not results(done)["stale"].any()


def test_the_store_keeps_the_users_weights(inputs, store, tmp_path):
    shipped = weights.find("classifier")
    weights.save(
        tmp_path / "w", "classifier", shipped.arrays(), **shipped.about() | {"confidence": 0.3}
    )
    chdask.run(inputs, store, weights=tmp_path / "w", end="20200301")
    moved = (tmp_path / "w").rename(tmp_path / "moved")
    assert chdask.run(store=store, workers=1).computed["classify"] == DAYS - 1
    assert computed(chdask.run(store=store, weights=moved)) == {}
    assert_as_fresh(store, inputs, weights=moved)


def test_the_best_file_exists_or_is_an_error(done, inputs, tmp_path):
    inputs.rename(tmp_path / "moved")
    result = cli("rank", done, "--best")
    assert (result.code, result.out, "which is gone" in result.err) == (1, "", True)


@pytest.mark.parametrize(
    ("options", "without"),
    [
        ("--date 2020-03-02", "*/*0302*"),
        ("--member demo-synthetic-2.5deg-ss2.50-r001", "models/*_01.fits"),
        ("--member demo-synthetic-2.5deg-ss2.50-r001 --date 20200303", "models/*0303_01.fits"),
        ("--input inputs/models", "models/*"),
        ("--input inputs/euv/euv_20200301.fits", "euv/*0301*"),
    ],
)
def test_forgetting_lasts_until_it_is_undone(
    done, inputs, reference, tmp_path, monkeypatch, options, without
):
    monkeypatch.chdir(tmp_path)
    assert cli("forget", done, *options.split(), "--yes").code == 0
    copy = shutil.copytree(inputs, tmp_path / "copy")
    assert computed(chdask.run(copy, done)) == {}
    assert chdask.status(done)["forgotten"]
    assert_as_fresh(done, sorted(set(inputs.glob("*/*")) - set(inputs.glob(without))))
    for folder in (inputs, copy):
        shutil.rmtree(folder)
    assert cli("forget", done, *options.split(), "--undo", "--yes").code == 0
    assert_same(done, reference)


def test_a_wrong_declared_folder_is_forgotten_with_its_future_files(done, reference, tmp_path):
    def write(day):
        mask = (polarity_map((22, 70, 12, 1))).astype(np.uint8)
        write_fits(
            tmp_path / f"masks/{day}.fits", mask, **CAR | {"DATE-OBS": f"2020-03-0{day}T12:00"}
        )

    write(1)
    chdask.run(store=done, holes=tmp_path / "masks")
    assert chdask.forget(done, input=tmp_path / "masks").dates[0]["reason"] == "holes unpaired"
    write(2)
    chdask.run(store=done)
    assert_same(done, reference)


@pytest.mark.parametrize(("answer", "dates"), [("", DAYS), ("n\n", DAYS), ("y\n", DAYS - 1)])
def test_forget_shows_what_it_will_do_and_asks(done, monkeypatch, answer, dates):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    result = cli("forget", done, "--date", "20200302")
    assert "2020-03-02T12:00  withdrawn" in result.out
    assert (result.code, chdask.open(done).sizes["time"]) == (dates - DAYS + 1, dates)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "Give --date"),
        ("--member nobody", "no member 'nobody'"),
        ("--date 20100101", "no date in that selection"),
        ("--input nowhere", "no input from"),
        ("--date 20200301 --undo", "not forgotten"),
    ],
)
def test_forgetting_what_is_not_there(reference, options, message):
    result = cli("forget", reference, *options.split(), "--yes")
    assert (result.code, message in result.err) == (2, True)
