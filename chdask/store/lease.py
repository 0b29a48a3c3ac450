"""The lock of a store in a bucket: an object that its holder must keep rewriting.

A lease is taken and renewed only by conditional puts. No two clocks are compared: a newcomer
takes over once it has seen the object stay the same for a whole term, and a holder writes only
in the first half of a term.
"""

import contextlib
import json
import os
import threading
import time
import uuid
from pathlib import Path
from typing import Any

import psutil
from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError

from chdask.errors import ChdaskError
from chdask.store.backend import LEDGER, busy, this_writer

KEY = f"{LEDGER}/lease.json"
TERM_SECONDS = 40.0
_RENEWALS_A_TERM = 20


def _process_space() -> str | None:
    """What two processes share if each can tell by its number whether the other lives."""
    with contextlib.suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').stat().st_ino} {os.getuid()}"
    return None


def lost(name: str) -> ChdaskError:
    """The error of a writer that can no longer be sure that it is the only one."""
    return ChdaskError(
        f"This run has lost its lease on {name}, and has stopped so that another can write. "
        "Finished dates are kept. Check the connection, and run again."
    )


def put_if_unchanged(objects: Any, key: str, content: bytes, tag: str | None) -> str:
    """Replace the object that has `tag`, or create one if that is None. Give the new tag."""
    try:
        return objects.put(key, content, mode={"e_tag": tag} if tag else "create")["e_tag"]
    except (AlreadyExistsError, PreconditionError):
        # A put whose answer was lost is sent again, and then stumbles over itself.
        found = objects.get(key)
        found_tag = found.meta["e_tag"]
        if bytes(found.bytes()) != content:
            raise
        return found_tag


class Lease:
    """Holds the lease while it is entered."""

    def __init__(self, objects: Any, name: str) -> None:
        self._objects, self._name, self._term = objects, name, TERM_SECONDS
        self._holder = {"holder": this_writer(), "pid": os.getpid(), "space": _process_space()}
        self._tag: str | None = None
        self._renewed = 0.0
        self._stop = threading.Event()
        self._renewer = threading.Thread(target=self._keep, daemon=True)

    def __enter__(self) -> "Lease":
        self._tag, holder = self._wait_for_vacancy()
        try:
            self._put(held=True)
            if time.time() - self._renewed > self._term / 4:  # a server that has only just woken
                self._put(held=True)
        except (AlreadyExistsError, PreconditionError):
            raise busy(self._name, holder) from None
        self._renewer.start()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._stop.set()
        self._renewer.join()
        with contextlib.suppress(BaseError, FileNotFoundError):  # taken over, or it will run out
            self._put(held=False)

    def require_held(self) -> None:
        """Fail unless there is time to finish a request before anyone could take over."""
        if time.time() - self._renewed > self._term / 2:  # this clock also runs in a suspend
            raise lost(self._name)

    def _read(self) -> tuple[str | None, dict[str, Any]]:
        try:
            found = self._objects.get(KEY)
        except FileNotFoundError:
            return None, {}
        tag, content = found.meta["e_tag"], bytes(found.bytes())
        try:
            return tag, json.loads(content)
        except ValueError:
            return tag, {"term": self._term}

    def _wait_for_vacancy(self) -> tuple[str | None, str]:
        """The tag of a lease that was given up or has run out, and who held it."""
        tag, lease = self._read()
        holder = lease.get("holder", "")
        is_neighbour = self._holder["space"] and lease.get("space") == self._holder["space"]
        if is_neighbour and not psutil.pid_exists(lease["pid"]):
            return tag, holder
        deadline = time.monotonic() + lease.get("term", 0)
        while time.monotonic() < deadline:
            time.sleep(lease["term"] / _RENEWALS_A_TERM / 4)
            now, renewed = self._read()
            if now != tag and renewed.get("term"):
                raise busy(self._name, renewed.get("holder", ""))
            if now != tag:
                return now, holder
        return tag, holder

    def _put(self, held: bool) -> None:
        lease = self._holder | {"term": self._term if held else 0, "mark": uuid.uuid4().hex}
        asked = time.time()
        self._tag = put_if_unchanged(self._objects, KEY, json.dumps(lease).encode(), self._tag)
        self._renewed = asked

    def _keep(self) -> None:
        while not self._stop.wait(self._term / _RENEWALS_A_TERM):
            try:
                self._put(held=True)
            except (PreconditionError, FileNotFoundError):
                self._renewed = 0.0
                return
            except BaseError:
                continue  # the next try may come in time
