"""Who may use a GPU. There is none in these tests: they check the choices, not CUDA."""

import os
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from distributed import Client

import chdask
from chdask import weights
from chdask.engine import gpus, pools
from chdask.engine.clusters import Workers
from chdask.engine.recipe import Recipe
from chdask.engine.slurm import slurm_cluster
from chdask.errors import ChdaskError
from chdask.segmentation import inference
from chdask.settings import Cluster, Settings, Slurm
from tests.clusters import Processes

VISIBLE = "CUDA_VISIBLE_DEVICES"


@pytest.fixture
def two_gpus(tmp_path, monkeypatch):
    """New processes find two GPUs with nvidia-smi, and a torch that can use any."""
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a; echo GPU-b")
    (tmp_path / "nvidia-smi").chmod(0o755)
    (tmp_path / "torch.py").write_text("class cuda:\n    is_available = lambda: True")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv(VISIBLE, "")  # so that it is restored
    monkeypatch.delenv(VISIBLE)


def shares(client):
    """What each worker sees, and declares to the scheduler."""
    workers = client.scheduler_info()["workers"]
    seen = client.run(os.getenv, VISIBLE)
    return sorted((seen[each], workers[each]["resources"].get("GPU", 0)) for each in workers)


def test_a_local_cluster_has_one_worker_for_each_gpu(two_gpus):
    with Workers(Cluster(workers=3)) as workers:
        pool = workers.pool(small=False)
        assert shares(pool.client) == [("", 0), ("GPU-a", 1), ("GPU-b", 1)]
        assert [pool.uses_gpu(each) for each in ("auto", "cuda", "cpu")] == [True, True, False]
        pool.client.submit(int, resources={"GPU": 1}).result(timeout=60)


def test_a_job_takes_only_the_gpu_that_slurm_gave_it(two_gpus, tmp_path):
    slurm = Slurm(cores=2, interface="lo", key_directory=str(tmp_path))
    with slurm_cluster(slurm) as cluster, Processes() as processes:
        for job, given in (("1", {VISIBLE: "3"}), ("2", {})):
            processes.start("bash", "-c", cluster.job_script(), env={"SLURM_JOB_ID": job} | given)
        with Client(cluster, set_as_default=False) as client:
            client.wait_for_workers(4, timeout=120)
            assert shares(client) == [("", 0), ("", 0), ("", 0), ("3", 1)]


@pytest.mark.parametrize(("usable", "declared"), [(True, {"GPU": 1}), (False, {})])
def test_a_gpu_is_declared_only_if_torch_can_use_it(two_gpus, monkeypatch, usable, declared):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: usable)
    state = SimpleNamespace(total_resources={}, available_resources={})
    gpus.dask_setup(SimpleNamespace(name="job17", state=state))
    assert (state.total_resources, os.environ[VISIBLE]) == (declared, "GPU-a")


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_only_a_task_for_a_gpus_worker_may_open_a_context(device, monkeypatch):
    monkeypatch.setattr(pools, "_use_one_thread", lambda: None)
    recipe = pickle.dumps(Recipe((), Settings(), {}, device))
    given = [pools.run_task(chdask.__version__, lambda r: r.device, recipe, gpu) for gpu in (0, 1)]
    assert list(map(pickle.loads, given)) == ["cpu", device]


def test_cuda_on_a_local_cluster_without_a_gpu_is_an_error(files, store, monkeypatch):
    monkeypatch.setenv(VISIBLE, "")
    with pytest.raises(ChdaskError, match="workers see no GPU"):
        chdask.run(files, store, workers=1, device="cuda")


@pytest.mark.parametrize("step", [(inference, "_network"), (torch.Tensor, "pin_memory")])
@pytest.mark.parametrize(
    ("error", "raised"),
    [
        (torch.OutOfMemoryError(), ChdaskError),
        (RuntimeError("CUDA error: out of memory"), ChdaskError),
        (RuntimeError("CUDA error: another"), RuntimeError),
    ],
)
def test_no_memory_for_loading_or_pinning_is_explained(monkeypatch, step, error, raised):
    def fail(*_):
        raise error

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(inference, "_network", lambda *_: None)
    monkeypatch.setattr(*step, fail)
    with pytest.raises(raised, match=r"no room for one map|another"):
        inference.logits(weights.find("compact", None), [np.zeros((2, 4, 4), "f4")] * 2)


def test_a_gpu_gets_single_maps_in_full_float32(monkeypatch):
    def network(maps):
        calls.append((len(maps), maps.dtype, torch.backends.cudnn.allow_tf32))
        return maps + 1

    calls = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(inference, "_network", lambda *_: network)
    for name in ("pin_memory", "to"):
        monkeypatch.setattr(torch.Tensor, name, lambda self, *_, **__: self)
    maps = np.arange(3, dtype="f4").reshape(3, 1, 1, 1)
    assert inference.logits(None, list(maps)).ravel().tolist() == [1, 2, 3]
    assert calls == [(1, torch.float32, False)] * 3
