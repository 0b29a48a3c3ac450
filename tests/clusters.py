"""Dask's own commands as separate processes on loopback."""

import asyncio
import contextlib
import http.client
import os
import socket
import ssl
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

DASK = str(Path(sys.executable).with_name("dask"))
QUIET = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listeners(*pids):
    """The addresses that some processes and their children listen on."""
    parents = [psutil.Process(pid) for pid in pids]
    family = [*parents, *(child for each in parents for child in each.children(recursive=True))]
    return {c.laddr for each in family for c in each.net_connections() if c.status == "LISTEN"}


def assert_turned_away(port):
    """A Dask client with no key, one with a key of its own and a browser all get no answer."""
    from distributed import Security
    from distributed.core import rpc

    async def ask(scheme, security):
        address, arguments = f"{scheme}://127.0.0.1:{port}", security.get_connection_args("client")
        if scheme == "tls":  # a stranger need not believe the server
            arguments["ssl_context"].verify_mode = ssl.CERT_NONE
        async with rpc(address, connection_args=arguments, timeout=0.3) as server:
            await server.identity()

    for scheme, security in (("tcp", Security()), ("tls", Security.temporary())):
        with pytest.raises(OSError):  # noqa: PT011
            asyncio.run(ask(scheme, security))
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=20)) as browser:
        browser.request("GET", "/health")
        with pytest.raises((ConnectionError, http.client.HTTPException)):
            browser.getresponse()


def assert_closed(*pids, ports):
    """The processes listen on just this many ports, all of which turn a stranger away."""
    found = listeners(*pids)
    assert [each.ip for each in found] == ["127.0.0.1"] * ports
    for each in found:
        assert_turned_away(each.port)


class Processes(contextlib.ExitStack):
    """Everything started here is killed on leaving."""

    def start(self, *command, env=None, log=None, **options):
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=subprocess.DEVNULL,
            stderr=self.enter_context(log.open("w")) if log else subprocess.DEVNULL,
            env=os.environ | (env or {}),
            **options,
        )
        self.callback(self._kill, process)
        return process

    @staticmethod
    def _kill(process):
        if process.poll() is None:  # else its id may be another's by now
            parent = psutil.Process(process.pid)
            parent.suspend()  # or it might replace them
            for child in parent.children(recursive=True):
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.kill()
        process.kill()
        process.wait()

    def scheduler(self, *options, protocol="tcp", env=None):
        port = free_port()
        self.scheduler_process = self.start(
            DASK,
            "scheduler",
            "--host",
            "127.0.0.1",
            "--port",
            port,
            *QUIET,
            *options,
            env=env,
        )
        return f"{protocol}://127.0.0.1:{port}"

    def worker(self, address, *options, prefix=(), **settings):
        return self.start(
            *prefix,
            DASK,
            "worker",
            address,
            "--host",
            "127.0.0.1",
            "--nthreads",
            1,
            *QUIET,
            *options,
            **settings,
        )
