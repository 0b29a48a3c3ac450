"""What keeps other users of the machine out of a cluster that chdask starts.

Whoever can talk to a Dask scheduler or worker can run code as its owner. So every connection needs
a certificate that is made for the one run, and the web servers, which cannot ask for one, are
closed. Dask loads this module into the scheduler and each worker as a preload.
"""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_NO_WEB_PAGES: dict[str, Any] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
"""Dask's settings for the moment between opening a web server and `dask_setup`."""
LOOPBACK = "127.0.0.1:0"


def dask_setup(server: Any) -> None:
    """Close the web server that Dask opens beside each scheduler and worker."""
    server.http_server.stop()


@contextlib.contextmanager
def credentials(parent: Path | None = None) -> Iterator[Any]:
    """A `distributed.Security` for one run, kept in a folder that is its owner's alone."""
    import dask
    from distributed import Security

    made = Security.temporary()
    with tempfile.TemporaryDirectory(
        prefix=".chdask-cluster-", dir=parent, ignore_cleanup_errors=True
    ) as name:
        certificate, key = Path(name, "certificate.pem"), Path(name, "key.pem")
        for path, text in ((certificate, made.tls_ca_file), (key, made.tls_client_key)):
            path.touch(mode=0o600)
            path.write_text(text)
        files = {"tls_ca_file": str(certificate)}
        for role in ("client", "scheduler", "worker"):
            files |= {f"tls_{role}_cert": str(certificate), f"tls_{role}_key": str(key)}
        # Dask imports from its scratch folder, which by default anyone could have made first.
        with dask.config.set({"temporary-directory": name} | _NO_WEB_PAGES):
            yield Security(require_encryption=True, **files)
