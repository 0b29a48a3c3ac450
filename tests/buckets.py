"""A real S3 server on loopback: SeaweedFS, whose `weed` must be on the PATH."""

import contextlib
import json
import os
import socket
import uuid
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.clusters import Processes
from tests.helpers import wait_for

KEYS = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_REGION": "us-east-1"}
BUCKET = "chdask"


def _free_ports(count):
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


@contextlib.contextmanager
def server(folder: Path):
    """Serve one bucket, and give the environment that leads there."""
    credentials = [{"accessKey": "dummy", "secretKey": "dummy"}]
    identity = {
        "name": "tests",
        "credentials": credentials,
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "keys.json").write_text(json.dumps({"identities": [identity]}))
    names = [
        f"{part}.port{kind}"
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, _free_ports(len(names)), strict=True))
    environment = KEYS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}"}
    with Processes() as processes:
        processes.start(
            *("weed", "server", "-s3", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *("-master.telemetry=false", "-s3.port.iceberg=0", f"-s3.config={folder}/keys.json"),
            *("-master.raftHashicorp", "-volume.max=64", "-master.volumeSizeLimitMB=256"),
            *(f"-{name}={port}" for name, port in ports.items()),
            cwd=folder,
        )
        wait_for(lambda: _make_bucket(environment))
        yield environment


def _make_bucket(environment):
    """SeaweedFS makes a bucket when an administrator first writes to it."""
    settings = {key.lower(): value for key, value in environment.items()}
    store = S3Store(
        BUCKET, client_options={"allow_http": True}, retry_config={"max_retries": 0}, **settings
    )
    with contextlib.suppress(BaseError, FileNotFoundError):
        return store.put(uuid.uuid4().hex, bytes(9999), mode="create")  # slow, the first time
    return None


def new_url():
    return f"s3://{BUCKET}/{uuid.uuid4().hex}/sun.zarr"


def objects(url):
    assert os.environ["AWS_ENDPOINT_URL"].startswith("http://127.0.0.1:")
    return S3Store.from_url(url, client_options={"allow_http": True})


def upload(folder, url):
    target = objects(url)
    for path in filter(Path.is_file, folder.rglob("*")):
        target.put(str(path.relative_to(folder)), path.read_bytes())
    return url
