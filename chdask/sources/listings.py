"""What an archive's folders hold, from their HTML indexes."""

import contextlib
import re
import threading
from collections import OrderedDict
from collections.abc import Iterator
from concurrent.futures import Future
from datetime import datetime
from html.parser import HTMLParser
from typing import NamedTuple
from urllib.parse import unquote

from chdask.sources.centres import Archive, mirrored
from chdask.sources.failures import ErrorPageError, FetchError
from chdask.sources.transfer import Client

_REMEMBERED = 64
_INDEX = re.compile(r"""index of|directory listing|parent directory|href=["']?\.\./["'>]""", re.I)


class Entry(NamedTuple):
    """A file at a centre."""

    time: datetime
    name: str
    url: str


class _Folder(NamedTuple):
    names: frozenset[str]
    entries: list[Entry]


_ABSENT = _Folder(frozenset(), [])


class _Links(HTMLParser):
    """The last part of each link. The rest is dropped, so no link can lead anywhere else."""

    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (target := dict(attrs).get("href")):
            self.names.add(_split(unquote(target))[1])


def _split(url: str) -> tuple[str, str]:
    """The folder above, and the name within it."""
    above, _, name = url.rstrip("/").rpartition("/")
    return above + "/", name


class Listings:
    """The folders of one archive. Threads that need the same folder share one request."""

    def __init__(self, archive: Archive, mirror: str | None, client: Client) -> None:
        self._archive, self._mirror, self._client = archive, mirror, client
        self._root = mirrored(archive.folder.partition("%")[0], mirror)
        self._folders: OrderedDict[str, Future[_Folder]] = OrderedDict()
        self._lock = threading.Lock()

    def entries(self, start: datetime, stop: datetime) -> Iterator[Entry]:
        """The files of a span by time, newest version first. Folders are listed as needed."""
        for url in self._archive.folders(start, stop):
            folder = self._folder(mirrored(url, self._mirror))
            yield from (entry for entry in folder.entries if start <= entry.time < stop)

    def _folder(self, url: str) -> _Folder:
        with self._lock:
            if self._ruled_out(url):
                return _ABSENT
            ours = url not in self._folders
            future = self._folders.setdefault(url, Future())
            if len(self._folders) > _REMEMBERED:
                self._folders.popitem(last=False)
        if ours:
            try:
                future.set_result(self._client.read(url, self._parse) or _ABSENT)
            except Exception as error:
                future.set_exception(error)
        folder = future.result()
        if folder is _ABSENT and url != self._root:
            # The index above tells which neighbours are absent too. It only saves requests.
            with contextlib.suppress(FetchError):
                self._folder(_split(url)[0])
        return folder

    def _ruled_out(self, url: str) -> bool:
        """Whether an index that we have read, of a folder further up, shows `url` to be absent."""
        while url != self._root:
            url, name = _split(url)
            if known := self._folders.get(url):
                self._folders.move_to_end(url)
                if known.done() and not known.exception() and name not in known.result().names:
                    return True
        return False

    def _parse(self, url: str, page: bytes) -> _Folder:
        text = page.decode(errors="replace")
        links = _Links()
        links.feed(text)
        newest_first = sorted(sorted(links.names), key=self._archive.version_of, reverse=True)
        entries = [
            Entry(time, name, url + name)
            for name in newest_first
            if (time := self._archive.time_of(name))
        ]
        if not entries and not _INDEX.search(text):  # or an outage would be taken for a gap
            raise ErrorPageError(url, "the server sent a page that is not the index of a folder")
        return _Folder(frozenset(links.names), sorted(entries, key=lambda entry: entry.time))
