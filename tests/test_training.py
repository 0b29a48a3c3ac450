import functools
import hashlib
import http.server
import threading

import numpy as np
import pytest
import torch
from torch import nn

import chdask
from chdask import demo, weights
from chdask.errors import ChdaskError
from chdask.segmentation.layers import Unit
from chdask.sphere import grid
from chdask.study import fetch, fit_network, networks, paper_method
from chdask.study.fit_network import Schedule
from chdask.study.scores import mask_scores
from tests.helpers import cli, computed, results, write_fits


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
    labels = ["--store", own / "store", "--verdicts", own / "verdicts.csv"]
    trained = cli("train", *labels, "--out", tmp_path / "a", "--effort", 0.012, "--json").json
    assert trained.keys() == {"compact", "compact_twin", "classifier"}
    assert trained["compact"]["dates"] == ["2020-03-01", "2020-03-04", "2020-03-07"]
    found = cli(
        "evaluate",
        *labels,
        "--weights",
        tmp_path / "a",
        "--out",
        tmp_path / "e",
        "--ablations",
        tmp_path / "x",
        "--effort",
        0.0005,
        "--json",
    ).json
    assert [each["date"] for each in found["segmentation"]["default"]["dates"]] == ["2020-03-10"]
    assert {"one_network", "default_without_field"} < found["segmentation"].keys()
    assert found["segmentation"]["default"]["iou"] > 0.75
    assert found["classification"]["held_out_dates"]["accuracy"] == 1
    assert chdask.run(files, store, weights=tmp_path / "a").dates == 3


def test_training_is_reproducible(own, tmp_path):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        cli(
            "train",
            "--store",
            own / "store",
            "--out",
            tmp_path / name,
            "--effort",
            0.0005,
            "--seed",
            seed,
        )
    a, b, c = (weights.find("compact", tmp_path / name) for name in "abc")
    assert a.sha256 == b.sha256
    assert not np.array_equal(a.arrays()["head.0.weight"], c.arrays()["head.0.weight"])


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
    out, examples = tmp_path / "w", from_store(own / "store", None).train[:1]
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
