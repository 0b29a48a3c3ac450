"""The files in deploy/ and pipelines/ are valid, and their commands run."""

import asyncio
import contextlib
import http.client
import importlib.metadata
import logging
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import dask
import jsonschema
import kubernetes_validate
import pytest
import yaml

import chdask
from tests.clusters import Processes, assert_closed, assert_turned_away, free_port, listeners
from tests.helpers import DAYS, ROOT, assert_same, cli

BIN = Path(sys.executable).parent
MANIFESTS = {
    each["kind"]: each
    for path in ROOT.glob("deploy/kubernetes/*")
    for each in yaml.safe_load_all(path.read_text())
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_manifests_fit_their_schemas():
    cluster = MANIFESTS["DaskCluster"]
    parts = [("Pod", cluster["spec"][name]["spec"]) for name in ("scheduler", "worker")]
    parts.append(("Service", cluster["spec"]["scheduler"]["service"]))
    inner = [
        {"apiVersion": "v1", "kind": kind, "metadata": {"name": "x"}, "spec": spec}
        for kind, spec in parts
    ]
    for manifest in [*inner, *(each for each in MANIFESTS.values() if each is not cluster)]:
        kubernetes_validate.validate(
            manifest, kubernetes_validate.utils.latest_version(), strict=True
        )
    definitions = importlib.metadata.files("dask-kubernetes")
    definition = next(path for path in definitions if path.match("crds/daskcluster.yaml"))
    schema = yaml.safe_load(definition.read_text())["spec"]["versions"][0]["schema"][
        "openAPIV3Schema"
    ]
    jsonschema.Draft4Validator(schema).validate(cluster)
    assert MANIFESTS["CronJob"]["spec"]["concurrencyPolicy"] == "Forbid"


def test_a_mount_leaves_the_inputs_as_they_are():
    """Without the policy, `fsGroup` changes each file's ctime, and every night all are read."""
    pods = [
        MANIFESTS["DaskCluster"]["spec"]["worker"]["spec"],
        MANIFESTS["CronJob"]["spec"]["jobTemplate"]["spec"]["template"]["spec"],
    ]
    assert {pod["securityContext"]["fsGroupChangePolicy"] for pod in pods} == {"OnRootMismatch"}


def retired_by_the_operator(ports):
    """The operator's own choice of one of two workers, with the service's `ports` on loopback."""
    from dask_kubernetes.operator.controller import controller

    async def address(*_, port_name="tcp-comm", **__):
        return f"tcp://127.0.0.1:{ports[port_name]}"

    async def deployments(*_, **__):
        for name in ("older", "newer"):
            yield SimpleNamespace(name=name)

    with (
        mock.patch.object(controller, "get_scheduler_address", address),
        mock.patch.object(controller.kr8s.asyncio, "get", deployments),
        dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}),
    ):
        return asyncio.run(controller.retire_workers(1, "s", "g", "n", logging.getLogger("test")))


def status(port, method, path):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=20)) as browser:
        browser.request(method, path)
        return browser.getresponse().status


def test_the_manifests_commands_run_on_loopback(files, reference, bucket, tmp_path):
    roles, moved = MANIFESTS["DaskCluster"]["spec"], {8786: free_port(), 8787: free_port()}
    opened = roles["scheduler"]["spec"]["containers"][0]["ports"]
    opened = {each["name"]: moved[each["containerPort"]] for each in opened}
    ports = {e["name"]: opened[e["targetPort"]] for e in roles["scheduler"]["service"]["ports"]}
    changes = {
        ":8787": f"127.0.0.1:{moved[8787]}",
        "8786": str(moved[8786]),
        "chdask-scheduler": "127.0.0.1",
        "s3://solar/archive.zarr": bucket,
        "/data": str(tmp_path),
        "$(DASK_WORKER_NAME)": "w",
    }

    def command(pod):
        text = shlex.join(pod["containers"][0]["args"])
        for old, new in changes.items():
            text = text.replace(old, new)
        return shlex.split(f"{BIN}/{text}")

    (tmp_path / "incoming").symlink_to(files)
    subprocess.run([ROOT / "deploy/dask/make-keys", tmp_path / "keys"], check=True)
    job = MANIFESTS["CronJob"]["spec"]["jobTemplate"]["spec"]["template"]["spec"]

    def environment(pod):
        (secret,) = (each["name"] for each in pod["volumes"] if "secret" in each)
        container = pod["containers"][0]
        (mount,) = (m["mountPath"] for m in container["volumeMounts"] if m["name"] == secret)
        return {e["name"]: e["value"].replace(mount, f"{tmp_path}/keys") for e in container["env"]}

    loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
    with Processes() as processes:
        scheduler, worker = (
            processes.start(*command(pod), *options, env=environment(pod))
            for pod, options in (
                (roles["scheduler"]["spec"], loopback[:2]),
                (roles["worker"]["spec"], loopback),
            )
        )
        subprocess.run(command(job), check=True, timeout=180, env=os.environ | environment(job))
        assert_closed(worker.pid, ports=2)
        assert {each.port for each in listeners(scheduler.pid)} == set(ports.values())
        assert_turned_away(ports["tcp-comm"])
        pages = ["/health", "/metrics", "/info/main/workers.html", "/json/identity.json", "/status"]
        asked = [*(("GET", page) for page in pages), ("POST", "/api/v1/retire_workers")]
        assert {status(ports["http-dashboard"], *each) for each in asked} == {404}
        assert retired_by_the_operator(ports) == ["newer"]
    assert_same(bucket, reference)


def unit(name):
    return (
        (ROOT / "deploy/systemd" / name)
        .read_text()
        .replace("/opt/chdask/.venv/bin", str(BIN))
        .replace("/opt/chdask", str(ROOT))
    )


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_units(tmp_path):
    for name in ("chdask.service", "chdask.timer"):
        (tmp_path / name).write_text(unit(name))
    result = subprocess.run(
        ["systemd-analyze", "verify", *tmp_path.iterdir()], capture_output=True, text=True
    )
    assert (result.returncode, "chdask" in result.stderr) == (0, False), result.stderr


def test_the_nightly_update_and_the_reprocessing(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inputs.rename("incoming")
    commands = [
        line.split()[1:]
        for line in unit("chdask.service").splitlines()
        if line.startswith("ExecStart=")
    ]
    assert [cli(*command).code for command in commands] == [0, 0]
    assert Path("report/index.html").exists()
    shutil.rmtree("incoming")
    redone = cli("run", "--config", ROOT / "pipelines/reprocess.toml", "--json").json["computed"]
    assert (redone["segment"], redone["refine"]) == (0, DAYS)
    assert chdask.status("archive.zarr")["stale"] == []


def test_the_example_script(files, store):
    printed = subprocess.check_output(
        [sys.executable, ROOT / "pipelines/best_members.py", files, store], text=True
    )
    assert printed.count("r001") == DAYS
