"""Dask's own commands as separate processes on loopback."""

import contextlib
import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil

DASK = str(Path(sys.executable).with_name("dask"))
QUIET = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Processes(contextlib.ExitStack):
    """Everything started here is killed on leaving."""

    def start(self, *command, env=None, **options):
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | (env or {}),
            **options,
        )
        self.callback(self._kill, process)
        return process

    @staticmethod
    def _kill(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            for child in psutil.Process(process.pid).children(recursive=True):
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
            "--protocol",
            protocol,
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
