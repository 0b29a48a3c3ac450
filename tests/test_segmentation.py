import numpy as np
import pytest
import torch

import chdask
from chdask import weights
from chdask.errors import ChdaskError
from chdask.segmentation import inference, inputs, paper_networks
from chdask.segmentation.compact import CompactNet
from chdask.segmentation.layers import for_inference
from tests.helpers import iou, results


@pytest.fixture(scope="module")
def date(reference):
    return results(reference).isel(time=0)[["euv", "br", "hole_mask"]]


def holes(ds, **settings):
    return chdask.segment(ds, **settings)["hole_mask"].values == 1


def test_the_demo_finds_the_planted_holes_and_no_filament(reference, suns):
    for mask, sun in zip(results(reference)["hole_mask"].values, suns, strict=True):
        assert (np.isnan(mask) == (sun.euv == 0)).all()
        assert iou(mask == 1, (sun.holes != 0) & (sun.euv > 0)) > 0.85
        assert (mask[sun.filament] == 1).mean() < 0.02


def test_the_demos_ranks_follow_the_planted_quality(reference):
    ds = results(reference)
    assert (ds["rank"] == np.arange(1, 13)).all()
    assert ds["good"][:, 0].all()
    assert not ds["good"][:, -1].any()


@pytest.mark.parametrize(
    "calibrate",
    [lambda x: 7 * x, lambda x: x / 80 - 2, lambda x: 3 * np.exp(x / 25), lambda x: x**4],
)
def test_calibration_does_not_matter(date, calibrate):
    other = date.assign(euv=calibrate(date["euv"]), br=-1.85 * date["br"])
    assert iou(holes(other), date["hole_mask"].values == 1) > 0.95


@pytest.mark.parametrize(
    ("method", "shift", "least"),
    [("compact", 96, 0.999), ("compact", 13, 0.97), ("henney-harvey", 13, 0.999)],
)
def test_segmentation_is_periodic(date, method, shift, least):
    rolled = holes(date.roll(lon=shift), method=method)
    assert iou(np.roll(rolled, -shift, 1), holes(date, method=method)) > least


def test_the_level_set_is_a_real_stage(date):
    assert 0.9 < iou(holes(date), holes(date, level_set_steps=0)) < 1


def test_folding_batch_norms_changes_nothing():
    torch.manual_seed(0)
    network, maps = CompactNet(), torch.randn(2, len(inputs.CHANNELS), 20, 40)
    network(maps)
    expected = network.eval()(maps)
    torch.testing.assert_close(for_inference(network, "cpu")(maps), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "millions"), [("segnet", 0.52), ("unet", 7.7), ("fcn_magnetic", 134.2)]
)
def test_the_papers_networks_have_its_sizes(name, millions):
    with torch.device("meta"):
        network = paper_networks.build(name)
    assert sum(each.numel() for each in network.parameters()) == pytest.approx(
        millions * 1e6, rel=0.005
    )


def test_the_papers_method_names_the_command_that_trains_it(date):
    with pytest.raises(ChdaskError, match="chdask train --method paper"):
        holes(date, method="paper")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_the_gpu_agrees_with_the_cpu(date):
    assert iou(holes(date, device="cuda"), holes(date, device="cpu")) >= 0.995


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_an_error(date):
    with pytest.raises(ChdaskError, match="no GPU"):
        holes(date, device="cuda")


def test_a_batch_is_halved_until_it_fits():
    def small_memory(batch):
        if len(batch) > 2:
            raise torch.OutOfMemoryError
        return batch + 1

    assert inference.in_parts(small_memory, torch.arange(7)).tolist() == list(range(1, 8))


def test_weights_of_a_newer_format_or_none_are_refused(date, tmp_path):
    with pytest.raises(ChdaskError, match="holds no weights"):
        holes(date, weights=tmp_path)
    with pytest.raises(ChdaskError, match=r"weights format 2.*Upgrade"):
        weights.save(tmp_path, "compact", {"x": np.zeros(1)}, format=2)
    weights.location(tmp_path, "compact").write_bytes(b"not safetensors")
    with pytest.raises(ChdaskError, match="damaged"):
        holes(date, weights=tmp_path)
