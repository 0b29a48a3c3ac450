"""HTTP with timeouts, retries and resumption, on requests.

parfive deletes a cut download and takes over SIGINT, and sunpy's scraper has no timeout.
"""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from email.utils import formatdate, parsedate_to_datetime
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urljoin, urlsplit

import requests
import urllib3

from chdask.sources import payloads
from chdask.sources.failures import FetchError, HaltedError, RefusalError, SilenceError
from chdask.version import __version__

TIMEOUT_SECONDS = 15.0
"""The longest silence of a server."""
PAUSES_SECONDS = (0.5, 1.0, 2.0)
"""The wait before each retry."""
LONGEST_SECONDS = 600.0
"""The time for one URL, however steadily its bytes trickle in."""
_LONGEST_RETRY_AFTER_SECONDS = 30
_MOST_BYTES = 256 * 2**20
_CHUNK_BYTES = 2**16
_ABSENT = (HTTPStatus.NOT_FOUND, HTTPStatus.GONE)
_WORTH_RETRYING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)

T = TypeVar("T")


class Client:
    """Requests to one centre, from any number of threads. Failures raise `FetchError`.

    Setting `halted` ends each transfer with `HaltedError`. With `one_host`, a redirection to
    another host is refused.
    """

    def __init__(self, halted: threading.Event, one_host: bool) -> None:
        self._halted = halted
        self._session = requests.Session()
        # Byte ranges and lengths must count the file's own bytes.
        self._session.headers["Accept-Encoding"] = "identity"
        self._session.headers["User-Agent"] = f"chdask/{__version__}"
        if one_host:
            self._session.hooks["response"].append(_refuse_other_hosts)

    def close(self) -> None:
        self._session.close()

    def read(self, url: str, parse: Callable[[str, bytes], T], limit: int = 0) -> T | None:
        """`parse(url, content)`, of only the first `limit` bytes if given; None if it is absent."""

        def attempt() -> T | None:
            with self._get(url, {"Range": f"bytes=0-{limit - 1}"} if limit else {}) as response:
                if response.status_code in _ABSENT:
                    return None
                content = bytearray()
                if response.status_code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                    for chunk in self._chunks(url, response):
                        content += chunk
                        if limit and len(content) > limit:  # the server ignores Range
                            break
                if not limit:
                    _require_end(url, response, bytes(content))
            return parse(url, bytes(content))

        return self._retrying(attempt)

    def download(self, url: str, part: Path, unless_as_old_as: Path) -> bool:
        """Complete and check the file `part`. False if it is absent at the centre, or no newer.

        A file's modification time is set to the server's. That lets a later call tell whether
        a part can be resumed, and whether a whole file has been revised.
        """

        def attempt() -> bool:
            if not self._receive(url, part, unless_as_old_as):
                part.unlink(missing_ok=True)
                return False
            try:
                payloads.require_whole(url, part.read_bytes())
            except FetchError:
                part.unlink()
                raise
            return True

        return self._retrying(attempt, lambda: _size(part))

    def _receive(self, url: str, part: Path, old: Path) -> bool:
        headers = {"If-Modified-Since": _http_time(old)} if old.exists() else {}
        if offset := _size(part):
            headers |= {"Range": f"bytes={offset}-", "If-Range": _http_time(part)}
        with self._get(url, headers) as response:
            status, modified = response.status_code, _last_modified(response)
            if status in (*_ABSENT, HTTPStatus.NOT_MODIFIED):
                return False
            resumed = status != HTTPStatus.OK
            if resumed and not (
                offset
                and response.headers.get("Content-Range", "").startswith(f"bytes {offset}-")
                and modified in (None, part.stat().st_mtime)
            ):
                part.unlink(missing_ok=True)
                raise FetchError(url, "the server sent another part of the file than was asked for")
            part.parent.mkdir(parents=True, exist_ok=True)
            with part.open("ab" if resumed else "wb") as file:
                try:
                    file.writelines(self._chunks(url, response))
                finally:
                    file.flush()
                    os.fsync(file.fileno())
                    if modified is not None:
                        os.utime(part, (modified, modified))
        return True

    def _retrying(self, attempt: Callable[[], T], progress: Callable[[], int] = lambda: 0) -> T:
        """Back off between attempts. One that gets further than any before starts afresh."""
        began = time.monotonic()
        pauses, furthest, silences = list(PAUSES_SECONDS), progress(), 0
        while not self._halted.is_set():
            attempted = time.monotonic()
            try:
                return attempt()
            except FetchError as error:
                if progress() > furthest:
                    pauses, furthest, silences = list(PAUSES_SECONDS), progress(), 0
                now = time.monotonic()
                silences += isinstance(error, SilenceError) and now - attempted >= TIMEOUT_SECONDS
                if (
                    not (error.transient and pauses)
                    or silences > 1
                    or now - began > LONGEST_SECONDS
                ):
                    raise
                asked = error.seconds if isinstance(error, _BusyError) else 0
                self._halted.wait(max(pauses.pop(0), asked))
        raise HaltedError

    @contextlib.contextmanager
    def _get(self, url: str, headers: dict[str, str]) -> Iterator[requests.Response]:
        try:
            with self._session.get(
                url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS
            ) as response:
                _require_answer(url, response)
                yield response
        except (requests.Timeout, urllib3.exceptions.TimeoutError):
            raise SilenceError(url, f"the server was silent for {TIMEOUT_SECONDS:g} s") from None
        except requests.ConnectionError as error:
            raise SilenceError(url, f"the server cannot be reached ({_root(error)})") from None
        except urllib3.exceptions.HTTPError as error:
            raise FetchError(url, f"the download was cut off ({_root(error)})") from None
        except requests.RequestException as error:
            raise RefusalError(url, f"the request failed ({_root(error)})") from None

    def _chunks(self, url: str, response: requests.Response) -> Iterator[bytes]:
        """The body as it arrives. urllib3 raises if it falls short of Content-Length."""
        deadline, received = time.monotonic() + LONGEST_SECONDS, 0
        while chunk := response.raw.read1(_CHUNK_BYTES, decode_content=False):
            yield chunk
            received += len(chunk)
            if self._halted.is_set():
                raise HaltedError
            if time.monotonic() > deadline:
                raise SilenceError(url, f"the download took over {LONGEST_SECONDS:g} s")
            if received > _MOST_BYTES:
                raise RefusalError(url, f"the server sent over {_MOST_BYTES // 2**20} MiB")


class _BusyError(FetchError):
    """An HTTP status that may pass, and the seconds that the server asks us to wait."""

    seconds = 0


def _require_answer(url: str, response: requests.Response) -> None:
    status = response.status_code
    cause = f"the server answered {status} {response.reason}"
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in _WORTH_RETRYING:
        error = _BusyError(url, cause)
        with contextlib.suppress(ValueError):
            asked = int(response.headers.get("Retry-After", ""))
            error.seconds = min(asked, _LONGEST_RETRY_AFTER_SECONDS)
        raise error
    if status not in (
        HTTPStatus.OK,
        HTTPStatus.PARTIAL_CONTENT,
        HTTPStatus.NOT_MODIFIED,
        HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE,
        *_ABSENT,
    ):
        raise RefusalError(url, cause)


def _require_end(url: str, response: requests.Response, page: bytes) -> None:
    """Where the server gives no length, only the markup can show that a page was cut off."""
    framed = "Content-Length" in response.headers or "Transfer-Encoding" in response.headers
    if not framed and b"<html" in page.lower() and b"</html" not in page.lower():
        raise FetchError(url, "the page was cut off")


def _refuse_other_hosts(response: requests.Response, **_: Any) -> None:
    if response.is_redirect:
        target = urljoin(response.url, response.headers["Location"])
        if urlsplit(target).hostname != urlsplit(response.url).hostname:
            response.close()
            raise RefusalError(response.url, f"the mirror redirects to another host, {target}")


def _root(error: BaseException) -> BaseException:
    """The error at the bottom of the wrappers of requests and urllib3."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return error


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _http_time(path: Path) -> str:
    return formatdate(path.stat().st_mtime, usegmt=True)


def _last_modified(response: requests.Response) -> float | None:
    try:
        return parsedate_to_datetime(response.headers.get("Last-Modified", "")).timestamp()
    except ValueError:
        return None
