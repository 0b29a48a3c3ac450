"""A loopback stand-in for the data centres, which serves a folder and fails on request.

with Mirror(root) as mirror:
    mirror.put(path_for("aia", time), content)
    mirror.fail("/aia/", 503, times=2)
    fetch(["aia"], cache, start, stop, cadence, mirror.url)
"""

import contextlib
import html
import re
import threading
from dataclasses import dataclass
from datetime import timedelta
from email.utils import formatdate, parsedate_to_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import numpy as np

from chdask.times import earth_view

ERROR_PAGE = b'<!DOCTYPE html>\n<html><body>Back soon. <a href="/help">Help</a></body></html>'


def path_for(name, time, *, spacecraft="a", goes=16, frame=0, version="044", rotation=None):
    """Where a centre keeps its file of a time, relative to the mirror's root.

    `spacecraft` is for euvi, `goes` for suvi, `frame` and `version` for adapt, and `rotation` for
    hmi and gong.
    """
    if rotation is None and name in ("hmi", "gong"):
        rotation = earth_view(np.array([time], "M8[s]"))[0][0]
    end = time + timedelta(minutes=4)
    layouts = {
        "aia": "data/aia/synoptic/%Y/%m/%d/H%H00/AIA%Y%m%d_%H%M_0193.fits",
        "euvi": f"data/ins_data/secchi/L0/{spacecraft}/img/euvi/%Y%m%d/"
        f"%Y%m%d_%H%M%S_n4eu{spacecraft.upper()}.fts",
        "suvi": f"platforms/solar-space-observing-satellites/goes/goes{goes}/l2/data/"
        f"suvi-l2-ci195/%Y/%m/%d/dr_suvi-l2-ci195_g{goes}_s%Y%m%dT%H%M%SZ_"
        f"e{end:%Y%m%dT%H%M%S}Z_v1-0-2.fits",
        "gong": f"oQR/zqs/%Y%m/mrzqs%y%m%d/mrzqs%y%m%dt%H%Mc{rotation}_181.fits.gz",
        "adapt": f"adapt/maps/gong/%Y/adapt4{frame}311_{version}012_%Y%m%d%H%M_i00005600n1.fts.gz",
        "hmi": f"data/hmi/synoptic/hmi.Synoptic_Mr_small.{rotation}.fits",
        "omni": "pub/data/omni/low_res_omni/omni2_%Y.dat",
    }
    return time.strftime(layouts[name])


@dataclass
class Request:
    path: str
    headers: dict
    status: int = 0
    sent: int = 0


class Mirror:
    """Serves `root` at `url`, and logs to `requests`. Set `ranges` False to ignore Range."""

    def __init__(self, root):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)
        self.requests = []
        self.ranges = True
        self.closing = threading.Event()
        self._faults = []
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.mirror = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def put(self, path, content):
        """Publish `content` at `path`, and give the file."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        return file

    def fail(self, pattern, how, times=float("inf")):
        """Spoil the next `times` requests whose path has a match of the regular expression.

        `how` is an HTTP status, or:

        - "html": an error page with status 200
        - "empty": status 200 and no content
        - "cut": the right Content-Length, and half of the content
        - "short": half of the content, and no Content-Length
        - "stall": as "cut", but the connection stays open
        - "drop": no answer, and the connection closes
        - "hang": no answer, and the connection stays open
        - a URL, to redirect to
        - a function, to call before a normal answer
        """
        self._faults.append({"pattern": pattern, "how": how, "times": times})

    def mend(self):
        """Stop failing, and forget the requests so far."""
        self._faults.clear()
        self.requests.clear()

    def asked(self, pattern):
        """The requests whose path has a match of the regular expression."""
        return [request for request in self.requests if re.search(pattern, request.path)]

    def fault_for(self, path):
        with self._lock:
            for fault in self._faults:
                if fault["times"] > 0 and re.search(fault["pattern"], path):
                    fault["times"] -= 1
                    return fault["how"]
        return None


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):  # a client may stop reading early
            super().handle()

    def do_GET(self):
        mirror = self.server.mirror
        path = unquote(urlsplit(self.path).path)
        request = Request(path, dict(self.headers))
        mirror.requests.append(request)
        fault = mirror.fault_for(path)
        if callable(fault):
            fault()
        if fault not in ("drop", "hang"):
            self._send(request, fault, *self._answer(mirror, path, fault))
        if fault in ("hang", "stall"):
            mirror.closing.wait()
        if fault in ("drop", "hang", "cut", "short", "stall"):
            self.close_connection = True

    def _send(self, request, fault, status, headers, body):
        if fault != "short":
            headers["Content-Length"] = len(body)
        if fault in ("cut", "short", "stall"):
            body = body[: len(body) // 2]
        request.status, request.sent = status, len(body)
        self.send_response(status)
        for key, value in headers.items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(body)

    def _answer(self, mirror, path, fault):
        file = mirror.root / path.lstrip("/")
        if isinstance(fault, int):
            return fault, {}, ERROR_PAGE
        if fault in ("html", "empty"):
            return 200, {}, ERROR_PAGE if fault == "html" else b""
        if isinstance(fault, str) and "/" in fault:
            return 302, {"Location": fault}, b""
        if ".." in file.parts[len(mirror.root.parts) :] or not file.exists():
            return 404, {}, ERROR_PAGE
        if file.is_dir():
            return 200, {"Content-Type": "text/html"}, _index(path, file)
        return self._file(file, mirror.ranges)

    def _file(self, file, ranges):
        body, modified = file.read_bytes(), int(file.stat().st_mtime)
        headers = {"Last-Modified": formatdate(modified, usegmt=True)}
        since = self.headers["If-Modified-Since"]
        if since and modified <= parsedate_to_datetime(since).timestamp():
            return 304, headers, b""
        if ranges:
            headers["Accept-Ranges"] = "bytes"
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")
        if not (ranges and wanted and self.headers["If-Range"] in (None, headers["Last-Modified"])):
            return 200, headers, body
        first, last = int(wanted[1]), min(int(wanted[2] or len(body)), len(body) - 1)
        if first > last:
            return 416, {"Content-Range": f"bytes */{len(body)}"}, b""
        headers["Content-Range"] = f"bytes {first}-{last}/{len(body)}"
        return 206, headers, body[first : last + 1]


def _index(path, folder):
    """The folder's own index.html, or one like Apache's, which shortens the names that it shows."""
    if (folder / "index.html").exists():
        return (folder / "index.html").read_bytes()
    names = sorted(child.name + "/" * child.is_dir() for child in folder.iterdir())
    rows = "".join(f'<a href="{quote(name)}">{html.escape(name[:20])}</a>\n' for name in names)
    return (
        f"<html><head><title>Index of {html.escape(path)}</title></head><body><pre>"
        f'<a href="?C=N;O=D">Name</a><hr><a href="{quote(str(Path(path).parent))}/">'
        f"Parent Directory</a>\n{rows}</pre></body></html>"
    ).encode()
