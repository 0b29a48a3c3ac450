import os
import shutil
import subprocess

import pytest
from distributed import Client, get_task_stream

import chdask
from chdask.engine import dispatch
from chdask.engine.slurm import slurm_cluster
from chdask.errors import ChdaskError
from chdask.settings import configure
from tests.clusters import Processes, assert_closed, assert_turned_away, free_port
from tests.helpers import ROOT, assert_same, cli, finish, start, wait_for


@pytest.fixture
def processes():
    with Processes() as started:
        yield started


def connect(address, workers):
    client = Client(address, timeout=90, set_as_default=False)
    wait_for(lambda: len(client.nthreads()) == workers)
    return client


def test_segmentation_goes_to_the_worker_that_declares_a_gpu(processes, files, store, reference):
    address = processes.scheduler()
    processes.worker(address, "--name", "gpu", "--resources", "GPU=1")
    processes.worker(address, "--name", "cpu", "--nthreads", 2)
    with connect(address, 2) as client:
        with get_task_stream(client) as stream:
            chdask.run(files, store, client)
        names = {
            address: worker["name"]
            for address, worker in client.scheduler_info()["workers"].items()
        }
    placed = {(task["key"].partition("-")[0], names[task["worker"]]) for task in stream.data}
    assert {worker for task, worker in placed if task == "on_gpu"} == {"gpu"}
    assert "cpu" in {worker for _, worker in placed}
    assert_same(store, reference)


def test_an_absent_scheduler_or_worker_ends_the_run(processes, files, store):
    with pytest.raises(ChdaskError, match="No Dask scheduler answers"):
        chdask.run(files, store, scheduler=f"tcp://127.0.0.1:{free_port()}", timeout="1s")
    with (
        connect(processes.scheduler(), 0) as client,
        pytest.raises(ChdaskError, match="no worker for 2 s"),
    ):
        chdask.run(files, store, client, timeout="2s")


def test_a_scheduler_that_dies_ends_the_run(processes, files, store, tmp_path):
    address = processes.scheduler()
    (tmp_path / "c.toml").write_text("[cluster]\ntimeout = '10s'")
    with connect(address, 0) as client:
        run = start(
            "run", files, "--store", store, "--scheduler", address, "--config", tmp_path / "c.toml"
        )
        wait_for(lambda: client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
    processes.scheduler_process.kill()
    result = finish(run)
    assert (result.code, "was lost" in result.err, "Traceback" in result.err) == (1, True, False), (
        result.err
    )


def test_a_worker_of_another_version_is_named(processes, files, store, tmp_path):
    other = shutil.copytree(ROOT / "chdask", tmp_path / "other/chdask")
    (other / "version.py").write_text("__version__ = '0.0.1'")
    address = processes.scheduler()
    processes.worker(address, env={"PYTHONPATH": str(other.parent)}, cwd=other.parent)
    with connect(address, 1) as client, pytest.raises(ChdaskError, match=r"runs chdask 0\.0\.1"):
        chdask.run(files, store, client)


def hiding(folder):
    """The start of a command that sees `folder` as empty."""
    hide = ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs tmpfs {folder} && exec "$@"', "sh"]
    if (
        not shutil.which("unshare")
        or subprocess.run([*hide, "true"], capture_output=True).returncode
    ):
        pytest.skip("hiding a folder from one process needs root")
    return hide


def test_workers_need_not_see_the_store(processes, files, store, tmp_path, monkeypatch):
    chdask.run(files, tmp_path / "here", pfss=2.5)
    monkeypatch.setattr(dispatch, "TASK_MILLISECONDS", 1)  # the 13 members spread over two tasks
    store.mkdir()
    address = processes.scheduler()
    processes.worker(address, prefix=hiding(store))
    processes.worker(address)
    with connect(address, 2) as client:
        assert chdask.run(files, store, client, pfss=2.5, threshold=0.9).exit_code == 0
        assert chdask.run(files, store, client, threshold="auto").exit_code == 0
    assert_same(store, tmp_path / "here")
    assert chdask.status(store, verify=True)["damaged"] == []


def test_a_worker_gives_its_files_the_permissions_of_the_driver(processes, files, store):
    address = processes.scheduler()
    processes.worker(address, umask=0o077)
    with connect(address, 1) as client:
        assert chdask.run(files, store, client).exit_code == 0
    written = [*store.glob("hole_mask/c.*"), *store.glob("ledger/inputs/*")]
    assert {path.stat().st_mode for path in written} == {(store / "zarr.json").stat().st_mode}
    assert not (store / "ledger/drafts").exists()


def test_a_worker_that_cannot_see_the_inputs_rejects_nothing(processes, inputs, store):
    address = processes.scheduler()
    processes.worker(address, prefix=hiding(inputs))
    with connect(address, 1) as client, pytest.raises(ChdaskError, match="A worker cannot see"):
        chdask.run(inputs, store, client)
    assert chdask.run(inputs, store).exit_code == 0


def test_the_documented_scheduler_is_closed(processes, files, store, reference, tmp_path):
    subprocess.run([ROOT / "deploy/dask/make-keys", tmp_path / "keys"], check=True)
    env = {"DASK_CONFIG": str(tmp_path / "keys/tls.yaml")}
    address = processes.scheduler(protocol="tls", env=env)
    worker = processes.worker(address, env=env)
    result = finish(
        start("run", files, "--store", store, "--scheduler", address, env=os.environ | env)
    )
    assert result.code == 0, result.err
    assert_same(store, reference)
    assert_closed(processes.scheduler_process.pid, worker.pid, ports=3)
    assert (tmp_path / "keys/key.pem").stat().st_mode & 0o077 == 0


def on_one_node(tmp_path):
    text = (ROOT / "deploy/slurm/slurm.toml").read_text()
    text = (
        text.replace("cores = 8", "cores = 1")
        .replace('"16GB"', '"2GB"')
        .replace("max_jobs = 10", "max_jobs = 2")
    )
    (tmp_path / "slurm.toml").write_text(
        f'{text}\ninterface = "lo"\nkey_directory = "{tmp_path}"\n'
    )
    return tmp_path / "slurm.toml"


def test_the_generated_slurm_job_script_runs(
    processes, files, store, reference, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with slurm_cluster(configure(on_one_node(tmp_path)).cluster.slurm) as cluster:
        assert "#SBATCH --cpus-per-task=1" in cluster.job_script()
        job = processes.start("bash", "-c", cluster.job_script())
        with Client(cluster, set_as_default=False) as client:
            assert chdask.run(files, store, client).exit_code == 0
        assert_closed(job.pid, ports=2)
        assert_turned_away(int(cluster.scheduler_address.rpartition(":")[2]))
        assert [each.fileno() for each in cluster.scheduler.http_server._sockets.values()] == [-1]
        (folder,) = tmp_path.glob(".chdask-cluster-*")
        assert {each.stat().st_mode & 0o077 for each in (folder, *folder.glob("*.pem"))} == {0}
    assert not folder.exists()
    assert_same(store, reference)


@pytest.mark.skipif(not os.environ.get("CHDASK_TEST_SLURM"), reason="CHDASK_TEST_SLURM is not set")
def test_on_a_real_one_node_slurm(files, store, reference, tmp_path):
    result = finish(
        start("run", files, "--store", store, "--config", on_one_node(tmp_path), cwd=tmp_path)
    )
    assert result.code == 0, result.err
    assert_same(store, reference)
    wait_for(lambda: not subprocess.check_output(["squeue", "--noheader"]), 60)


def test_slurm_without_sbatch_is_named(files, store, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "sbatch" in cli("run", files, "--store", store, "--config", on_one_node(tmp_path)).err
