import functools
import hashlib
import http.server
import json
import threading

import numpy as np
import pytest
import torch
import xarray as xr
from torch import nn

import chdask
from chdask import demo, weights
from chdask.errors import ChdaskError
from chdask.segmentation.layers import Unit
from chdask.sphere import grid
from chdask.study import fetch, fit_network, networks, paper_method, pipeline, protocols
from chdask.study.fit_network import Schedule
from chdask.study.ranking import ranking_figures
from chdask.study.scores import mask_scores
from chdask.variables import OUTER_MAPS
from chdask.wind import coefficients, earth
from tests.helpers import cli, computed, results, write_fits

CLEAR_CASES = dict.fromkeys(
    ("recall", "precision", "found_share", "hole_agreement"), np.array([0.9, 0.1])
) | {"missing_count": np.array([0, 5])}


def test_scores_of_a_known_mask():
    truth, mask = np.zeros((4, 8)), np.zeros((2, 4), bool)
    truth[:2, :4], truth[3], mask[0, 1:] = 1, np.nan, True
    expected = {
        "d_pixel": np.hypot(0.5, 8 / 24),
        "d_area": np.hypot(0.5, 1 / 3),
        "iou": 0.25,
        "area_ratio": 1.5,
    }
    assert mask_scores(mask, truth) == pytest.approx(expected)


def test_an_interrupted_training_ends_as_an_undisturbed_one(tmp_path, monkeypatch):
    monkeypatch.setattr(fit_network, "CHECKPOINT_SECONDS", 0)

    def train(name, draws):
        left = iter(range(draws))

        def draw(random):
            next(left)
            return random.random((2, 8, 8), np.float32), random.random((3, 8, 8), np.float32)

        torch.manual_seed(0)
        schedule = Schedule(10, 1, (8, 8), 0.01, average=0.3)
        return fit_network.fit_network(
            nn.Sequential(Unit(2, 3), nn.Dropout()),
            draw,
            nn.functional.mse_loss,
            schedule,
            tmp_path / name,
        )

    whole = train("whole", 10)
    with pytest.raises(RuntimeError):
        train("broken", 6)
    np.testing.assert_equal(train("broken", 4), whole)


def test_pattern_search_finds_a_minimum_within_its_bounds():
    found = paper_method.pattern_search(lambda alpha, sigma: abs(alpha + 1.4) + abs(sigma - 5))
    assert found == pytest.approx((-1.4, 1), abs=0.07)


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A user's store with masks on its first dates, and verdicts on all."""
    folder, rows = tmp_path_factory.mktemp("own"), ["date;1;2;11;12"]
    for day in range(0, 24, 3):
        sun = demo.synthetic_sun(day)
        demo.write_sun(sun, folder / "in")
        rows.append(f"{sun.time:%Y-%m-%d};good;good;bad;bad")
        if day < 12:
            cards = grid.carrington_header(180) | {"DATE-OBS": sun.time.isoformat()}
            write_fits(folder / f"masks/{day}.fits", np.abs(sun.holes).astype(np.uint8), **cards)
    (folder / "verdicts.csv").write_text("\n".join(rows))
    chdask.run(folder / "in", folder / "store", holes=folder / "masks")
    return folder


def test_training_and_evaluating_on_a_users_labels(own, tmp_path, files, store):
    labels, out = ["--store", own / "store", "--verdicts", own / "verdicts.csv"], tmp_path / "a"
    shipped = weights.find("compact")
    weights.save(out, "compact_twin", shipped.arrays())
    quick = ["--effort", 0.0003, "--json"]
    trained = cli("train", *labels, "--out", out, "--start", "shipped", "--seed", 1, *quick).json
    assert trained.keys() == {"compact", "classifier"}
    assert trained["compact"]["dates"] == ["2020-03-01", "2020-03-04", "2020-03-07"]
    assert trained["compact"]["seed"] != shipped.about()["seed"]
    assert not weights.present("compact_twin", out)
    more = ["--weights", out, "--out", tmp_path / "e", "--ablations", tmp_path / "x"]
    found = cli("evaluate", *labels, *more, *quick).json
    assert [each["date"] for each in found["segmentation"]["default"]["dates"]] == ["2020-03-10"]
    assert {"one_network", "default_without_field", "default_for_d"} < found["segmentation"].keys()
    assert found["segmentation"]["default"]["iou"] > 0.75
    held_out = found["classification"]["held_out_dates"]
    assert held_out["accuracy"] == 1
    assert (held_out["network_saw"]["maps"], held_out["network_did_not_see"]["maps"]) == (12, 20)
    as_trained = found["classification"]["as_trained"]
    assert as_trained["weights"]["own_dates"]["accuracy"] == 1
    assert as_trained["shipped"]["other_dates"]["maps"] == 32
    assert chdask.run(files, store, weights=out).dates == 3


def test_a_classifier_that_is_worse_than_chance_is_set_aside(own, tmp_path):
    text = (own / "verdicts.csv").read_text().replace("good;good;bad;bad", "bad;bad;good;good")
    (tmp_path / "upside_down.csv").write_text(text)
    labels = ["--store", own / "store", "--verdicts", tmp_path / "upside_down.csv"]
    said = cli("train", *labels, "--hold-out", 1, "--out", tmp_path / "w").out
    assert "no better than chance" in said
    assert "--weights" not in said
    assert not weights.is_in(tmp_path / "w")
    maps = pipeline.Judged([], np.arange(2), np.array([True, False]), CLEAR_CASES)
    own_part, shipped = (
        weights.find("classifier", tmp_path / "w/rejected"),
        weights.find("classifier"),
    )
    assert protocols.as_trained(maps, shipped)["other_dates"]["auc"] == 1
    assert protocols.as_trained(maps, own_part)["other_dates"]["auc"] <= 0.5


def test_the_wind_is_refitted_and_the_ranking_scored_without_labels(files, tmp_path, store):
    """The measured wind is that of the member at 2.5 radii, with other coefficients."""
    sources = [files / "euv", files / "magnetograms"]
    chdask.run(sources, store, pfss=[1.6, 2.5])
    for command in ("train", "evaluate"):
        refused = cli(command, "--store", store, "--out", tmp_path / "none")
        assert (refused.code, "--wind" in refused.err, "--holes" in refused.err) == (1, True, True)
    date = chdask.open(store).isel(time=0, model=1)
    shipped = coefficients.find("pfss", 2.5)
    true = shipped._replace(boost=0.7 * shipped.boost)
    hours = date["time"].values.astype("M8[h]") + np.arange(-27 * 24, 9 * 24)
    outer = tuple(date[name].values for name in OUTER_MAPS)
    winds = earth.along(earth.track(hours.astype("M8[s]").astype(int)), outer, 2.5, true)
    rows = [
        f"{hour}:00,{speed:.1f},{sign}" for hour, speed, sign in zip(hours, *winds, strict=True)
    ]
    rows[240:264] = [f"{hour}:00,1500,1" for hour in hours[240:264]]
    (tmp_path / "wind.csv").write_text("\n".join(["time,speed,polarity", *rows]))
    (tmp_path / "icmes.csv").write_text(f"disturbance,end\n{hours[234]}:00,{hours[270]}:00")
    chdask.run(sources, store, wind=tmp_path / "wind.csv")
    said = cli(
        "train", "--store", store, "--icmes", tmp_path / "icmes.csv", "--out", tmp_path / "w"
    )
    assert "Use wind with" in said.out
    part = weights.find("wind", tmp_path / "w")
    assert coefficients.find("pfss", 2.5, part).boost == pytest.approx(true.boost, rel=0.05)
    assert coefficients.find("pfss", 3.0, part) == coefficients.find("pfss", 3.0)
    said = cli("evaluate", "--store", store, "--out", tmp_path / "e")
    assert "always pfss-" in said.out
    assert json.loads((tmp_path / "e/evaluation.json").read_text())["ranking"]["dates"] == 3


def test_the_rankings_figures_of_a_known_case():
    """On each of two dates one member is exact, and the other 30 or 40 km/s off and reversed."""
    leads = xr.DataArray(earth.LEADS.astype("m8[ns]"), dims="lead")
    scored = (leads >= np.timedelta64(2, "D")) & (leads <= np.timedelta64(5, "D"))
    off = xr.DataArray([[0.0, 30], [40, 0]], dims=("time", "model"))
    speed = xr.where(leads < np.timedelta64(0), 450.0, 400.0).expand_dims(time=2)
    ds = xr.Dataset(
        {
            "score": -off,
            "hole_score": off,
            "measured_speed": speed,
            "measured_polarity": speed * 0 + 1,
        }
        | {"wind_speed": 400 + off.where(scored, 999), "wind_polarity": 1 - 2 * (off > 0) * scored},
        {
            "time": np.array(["2020-01-01", "2020-02-01"], "M8[ns]"),
            "model": ["a", "b"],
            "lead": leads,
        },
    )
    found = ranking_figures(ds)
    assert {name: tuple(row.values()) for name, row in found["choices"].items()} == {
        "first_by_score": (0, 1, 26),
        "first_by_hole_score": (pytest.approx(50 / 2**0.5), 0, 26),
        "average_member": (pytest.approx(35 / 2**0.5), 0.5, 26),
        "best_in_hindsight": (0, 1, 26),
        "persistence": (50, 1, 26),
    }
    assert found["members"]["a"]["first_by_score"] == 0.5
    storm = np.array([["2020-02-01", "2020-02-09"]], "M8[s]").astype(int)
    left = ranking_figures(ds, storm)
    assert (left["dates"], left["members"]["b"]["rmse"]) == (1, 30)


def test_the_papers_method_trains_and_runs(own, tmp_path, files, store):
    """Every part for real, on one date and for a few steps, from a local stand-in for VGG-16."""
    from safetensors.torch import save_file

    from chdask.segmentation.paper_networks import FCN
    from chdask.study.labelled import from_store

    with torch.device("meta"):
        layers = [each for each in FCN(3).modules() if isinstance(each, nn.Conv2d)][:15]
    names = [f"features.{n}" for n in range(13)] + ["pre_logits.fc1", "pre_logits.fc2"]
    vgg = {
        f"{name}.{key}": torch.full(value.shape, 1e-4, dtype=torch.half)
        for name, layer in zip(names, layers, strict=True)
        for key, value in layer.named_parameters()
    }
    save_file(vgg, tmp_path / "vgg.safetensors")
    out, examples = tmp_path / "w", from_store(chdask.open(own / "store"), None).train[:1]
    parts = {
        n: networks.train_network(
            n, examples, out, "test", effort=0.003, vgg=tmp_path / "vgg.safetensors"
        )
        for n in ("segnet", "fcn")
    }
    for name in ("henney_harvey", "segnet", "fcn"):
        parts[f"selector_{name}"] = paper_method.train_selector(name, examples, parts, out, "cpu")
    assert -3 <= paper_method.train_level_set(examples, parts, out, "cpu").about()["alpha"] <= 3
    shipped = weights.find("classifier")
    weights.save(out, "paper_classifier", shipped.arrays(), **shipped.about())
    summary = chdask.run(files, store, method="paper", weights=out, end="2020-03-01", workers=1)
    assert computed(summary)["refine"] == 1
    assert results(store)["hole_mask"].sel(lat=22.5, lon=70.5).item() == 1


def test_fetching_checks_and_resumes(tmp_path):
    served = {"Data/a.fits": b"a", "Data/b.fits": b"b", "matching/c.fits": b"c"}
    for name, content in served.items():
        (tmp_path / "server" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "server" / name).write_bytes(content)
    (tmp_path / "sums").write_text(
        "".join(f"{hashlib.sha256(c).hexdigest()}  {n}\n" for n, c in served.items())
    )
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *arguments):
            asked.append(self.path)

    with http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path / "server")
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        get = functools.partial(
            fetch.fetch_study,
            tmp_path / "study",
            url=f"http://127.0.0.1:{server.server_port}/",
            checksums=tmp_path / "sums",
        )
        (tmp_path / "server/Data/b.fits").write_bytes(b"tampered")
        with pytest.raises(ChdaskError, match=r"Could not fetch Data/b\.fits"):
            get()
        assert not (tmp_path / "study/Data/b.fits").exists()
        (tmp_path / "server/Data/b.fits").write_bytes(b"b")
        asked.clear()
        assert (get(), get(matches=True)) == ((2, 1), (3, 1))
        server.shutdown()
    assert asked == ["/Data/b.fits", "/matching/c.fits"]


def test_the_shipped_checksums_fit_the_study(data):
    sums = dict(line.split()[::-1] for line in fetch.CHECKSUMS.read_text().splitlines())
    plain = [name for name in sums if (data / "study" / name).exists()]
    assert len(plain) > 50
    assert all(
        hashlib.sha256((data / "study" / name).read_bytes()).hexdigest() == sums[name]
        for name in plain
    )
