"""A run redoes only what is stale, and ends as a fresh run would."""

import json
import shutil

import numpy as np
import pytest
import xarray as xr

import chdask
from chdask import demo, weights
from chdask.errors import ChdaskError, UsageError
from chdask.readers import container
from chdask.sphere import grid
from chdask.variables import VARIABLES
from tests.helpers import (
    DAYS,
    assert_same,
    cap,
    cli,
    computed,
    edit_fits,
    results,
    snapshot,
    write_fits,
)

MODELS = ["match", "classify", "catalogue", "check"]
HOLES = ["segment", "refine", *MODELS]


def each(stages, count=1):
    return dict.fromkeys(stages, count)


def test_plain_xarray_reads_the_store(reference):
    plain, ds = xr.open_zarr(reference), chdask.open(reference)
    assert set(plain.variables) == set(VARIABLES)
    assert ds["hole_mask"].chunks[0] == (1,) * DAYS
    assert ds["carrington_rotation"].values.tolist() == [2228] * DAYS
    xr.testing.assert_equal(
        plain["model_open"].compute().drop_vars("family"),
        ds["model_open"].compute().drop_vars("family"),
    )
    assert all("long_name" in each.attrs for each in plain.variables.values())


def test_a_second_run_opens_no_file_and_changes_nothing(done, inputs, monkeypatch):
    monkeypatch.setattr(container, "read_bytes", None)
    before = snapshot(done)
    assert computed(chdask.run(inputs, done)) == {}
    assert [path.name for path, content in snapshot(done).items() if before[path] != content] in (
        [],
        ["chdask.holder"],
    )


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_arrival_gives_the_same_store(files, reference, tmp_path, store, seed):
    paths = np.random.default_rng(seed).permutation(sorted(files.glob("*/*")))
    (tmp_path / "in").mkdir()
    for part in np.array_split(paths, 4):
        for path in part:
            shutil.copy(path, tmp_path / "in")
        assert chdask.run(tmp_path / "in", store).exit_code == 0
    assert_same(store, reference)


def test_an_earlier_date_is_appended_and_an_open_reader_keeps_its_data(files, reference, store):
    chdask.run(files, store, start="2020-03-02")
    reader = chdask.open(store)
    assert computed(chdask.run(store=store)) == each(["read", *HOLES])
    assert xr.open_zarr(store)["time"].dt.day.values.tolist() == [2, 3, 1]
    xr.testing.assert_equal(reader.compute(), results(reference).isel(time=[1, 2]))


def test_a_late_member_costs_only_its_date_even_if_the_others_are_gone(
    inputs, store, reference, tmp_path
):
    late = (inputs / "models/model_20200302_01.fits").rename(tmp_path / "late.fits")
    chdask.run(inputs, store)
    assert (
        results(store)[["good", "p_good", "rank", "model_open"]]
        .isel(time=1, model=0)
        .isnull()
        .all()
        .to_dataarray()
        .all()
    )
    shutil.rmtree(inputs)
    assert computed(chdask.run(late, store)) == each(["read", *MODELS])
    assert_same(store, reference)


def test_members_beyond_one_chunk(done, inputs):
    for number in (13, 14):
        edit_fits(
            inputs / "models/model_20200302_01.fits",
            to=inputs / f"{number}.fits",
            OBSER="a",
            REALIZ=number,
        )
    chdask.run(inputs, done)
    ds = results(done)
    assert ds["realisation"].values.tolist() == [13, 14, *range(1, 13)]
    assert ds["rank"][1].values.tolist() == list(range(1, 15))
    assert ds["model_open"][0, :2].isnull().all()
    assert chdask.status(done, verify=True)["damaged"] == []


def test_a_replaced_file_redoes_its_date_and_a_touched_or_moved_one_nothing(done, inputs, tmp_path):
    (inputs / "euv/euv_20200301.fits").touch()
    edit_fits(inputs / "euv/euv_20200302.fits", np.fliplr, DATE__OBS="2020-03-02T12:00:30")
    assert computed(chdask.run(inputs, done)) == each(["read", *HOLES])
    moved = inputs.rename(tmp_path / "moved")
    assert computed(chdask.run(moved, done)) == {}
    assert cli("rank", done, "--best").out == f"{moved}/models/model_20200303_01.fits\n"
    chdask.run(moved, tmp_path / "fresh")
    assert_same(done, tmp_path / "fresh")


def test_settings_and_weights_redo_only_their_stages_without_the_files(
    done, inputs, files, tmp_path
):
    shutil.rmtree(inputs)
    assert computed(chdask.run(inputs, done)) == {}
    assert computed(chdask.run(store=done, threshold=0.4)) == each(HOLES[1:], DAYS)
    shipped = weights.find("classifier")
    weights.save(
        tmp_path / "w", "classifier", shipped.arrays(), **shipped.about() | {"confidence": 0.3}
    )
    assert computed(chdask.run(store=done, weights=tmp_path / "w")) == {"classify": DAYS}
    assert computed(chdask.run(store=done)) == {}, "the store remembers its settings"
    chdask.run(files, tmp_path / "fresh", threshold=0.4, weights=tmp_path / "w")
    assert_same(done, tmp_path / "fresh")
    assert computed(chdask.run(store=done, method="henney-harvey", weights="shipped")) == each(
        HOLES, DAYS
    )


def test_a_dry_run_says_what_and_why_and_writes_nothing(done, inputs, tmp_path):
    demo.write_sun(demo.synthetic_sun(5), inputs)
    before = snapshot(done)
    found = cli("run", "--store", done, "--method", "henney-harvey", "--dry-run", "--json").json
    assert [job["reason"] for job in found["planned"]] == ["method changed"] * DAYS + ["new date"]
    assert snapshot(done) == before
    assert chdask.run(inputs, tmp_path / "new", dry_run=True).computed["read"] == DAYS + 1
    assert not (tmp_path / "new").exists()


def test_a_selection_leaves_the_rest_stale(done):
    assert chdask.run(store=done, threshold=0.3, rotation=2227).deferred == DAYS
    assert chdask.run(store=done, start="20200302", end="20200302").computed["refine"] == 1
    assert [each["reason"] for each in chdask.status(done)["stale"]] == ["threshold changed"] * 2


def test_files_wait_for_partners(files, store):
    paths = [files / "euv/euv_20200301.fits", files / "magnetograms/br_20200303.fits"]
    first = cli("run", *paths, "--store", store)
    assert first.code == 0
    assert "1 euv file for a magnetogram; the nearest is 2d away" in first.out
    assert chdask.open(store).sizes["time"] == 0
    assert computed(chdask.run(store=store, pair_within="3d")) == each(
        ["read", "segment", "refine", "match", "catalogue", "check"]
    )
    assert results(store)["br_offset"].item() == 48
    chdask.run(files / "magnetograms", store)
    assert results(store)["br_offset"].item() == 0


def test_a_narrower_window_unpairs(inputs, store, tmp_path):
    for name in ("models/model_20200302_01.fits", "magnetograms/br_20200303.fits"):
        (inputs / name).unlink()
    assert chdask.run(inputs, store, pair_within="2d").dates == DAYS
    assert chdask.run(inputs, store, pair_within="12h").dates == DAYS - 1
    chdask.run(inputs, tmp_path / "fresh")
    assert_same(store, tmp_path / "fresh")


def test_a_whole_rotation_map_pairs_by_its_span(inputs, store):
    chart = edit_fits(
        inputs / "magnetograms/br_20200301.fits",
        DATE__OBS="2020-03-13",
        T_START="2020-02-29",
        T_STOP="2020-03-27",
    )
    assert chdask.run([inputs / "euv", chart], store).dates == DAYS


def test_the_later_of_two_files_wins_and_stays_when_removed(done, inputs):
    first = inputs / "euv/euv_20200301.fits"
    second = edit_fits(first, np.flipud, to=inputs / "a_reissue.fits")
    summary = chdask.run(inputs, done)
    assert (summary.exit_code, summary.superseded) == (0, [{"file": str(first), "by": str(second)}])
    expected = chdask.read(second)["euv"]
    second.unlink()
    assert computed(chdask.run(inputs, done)) == {}
    np.testing.assert_array_equal(results(done)["euv"][0], expected)


def test_a_bad_file_is_rejected_once_and_the_rest_goes_on(inputs, store, reference):
    path = inputs / "models/model_20200302_03.fits"
    whole = path.read_bytes()
    path.write_bytes(whole[:9000])
    first, second = (cli("run", inputs, "--store", store, "--json") for _ in range(2))
    assert (first.code, second.code) == (3, 0)
    assert [each["file"] for each in first.json["rejected"]] == [str(path)]
    assert results(store)["good"][1, 2].isnull()
    assert "truncated" in cli("status", store).out
    path.write_bytes(whole)
    chdask.run(inputs, store)
    path.write_bytes(b"")
    assert chdask.run(inputs, store).exit_code == 3
    assert_same(store, reference)


def test_outside_masks_replace_segmentation_with_or_without_euv(inputs, store, suns, tmp_path):
    cards = grid.carrington_header(360) | {"DATE-OBS": "2020-03-01T09:00"}
    mask = write_fits(tmp_path / "mask.fits", cap(22, 70, 15, 360).astype(np.uint8), **cards)
    chdask.run([inputs / "magnetograms", inputs / "models"], store, holes=mask)
    alone = results(store)
    assert alone["time"].dt.hour.item() == 9
    assert alone["hole_count"].item() == 1
    assert alone["rank"].notnull().all()
    chdask.run(inputs, store)
    ds = results(store)
    assert ds["time"].dt.hour.values.tolist() == [12] * DAYS
    np.testing.assert_array_equal(ds["hole_mask"][0], alone["hole_mask"][0])
    assert chdask.run(store=store, method="henney-harvey").computed["segment"] == DAYS - 1


def test_a_half_degree_store(files, store, reference):
    chdask.run(files, store, resolution=0.5, end="2020-03-01")
    fine, coarse = results(store), results(reference)
    assert fine.sizes["lon"] == 720
    np.testing.assert_allclose(fine["jaccard"][0], coarse["jaccard"][0], atol=0.04)
    with pytest.raises(UsageError, match="cannot change"):
        chdask.run(store=store, resolution=1)


def test_odd_dates_are_flagged(inputs, store, reference):
    edit_fits(inputs / "models/model_20200301_05.fits", CARRLONG=20.0)
    edit_fits(inputs / "euv/euv_20200302.fits", lambda euv: euv * (np.arange(360) < 200))
    chdask.run(inputs, store)
    assert results(store)["model_shift"][0, 4] == pytest.approx(20, abs=0.5)
    assert chdask.status(reference)["flagged"] == []
    flagged = chdask.status(store)["flagged"]
    assert flagged[0]["flags"] == ["longitude_shift"]
    assert "low_coverage" in flagged[1]["flags"]
    assert "another longitude" in cli("rank", store, "--date", "20200301").out


def test_provenance(reference, files):
    import hashlib

    record = json.loads(chdask.open(reference, provenance=True)["provenance"].values[0])
    source = files / "euv/euv_20200301.fits"
    assert record["sources"]["euv"]["sha256"] == hashlib.sha256(source.read_bytes()).hexdigest()
    assert (
        record["stages"]["segment.compact"]["used"]["compact weights"]
        == weights.find("compact").sha256
    )
    assert record["stages"]["refine.compact"]["version"] == chdask.__version__


@pytest.mark.parametrize("name", ["notes.txt", "zarr.json", "ledger/accounts.csv"])
def test_a_folder_that_is_no_store_is_left_alone(files, store, name):
    (store / name).parent.mkdir(parents=True)
    (store / name).write_text("{}")
    result = cli("run", files, "--store", store)
    assert result.code == 2
    assert "not a chdask store" in result.err
    assert list(snapshot(store)) == [store / name]


def test_a_newer_store_is_refused(done):
    metadata = json.loads((done / "zarr.json").read_text())
    metadata["attributes"]["chdask_format"] += 1
    (done / "zarr.json").write_text(json.dumps(metadata))
    for use in (chdask.open, chdask.status, lambda store: chdask.run(store=store)):
        with pytest.raises(ChdaskError, match="Upgrade chdask"):
            use(done)
