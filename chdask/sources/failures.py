"""The ways in which a data centre fails to give a file, and when to stop asking it."""

import threading

_GIVE_UP_AT = 12


class FetchError(Exception):
    """One URL could not be had. It spoils only the files that depend on it."""

    strikes = 1
    """How much this counts towards the verdict that the whole centre is down."""
    transient = True
    remedy = "Run again later, or use another mirror; the files that arrived are kept."

    def __init__(self, url: str, cause: str) -> None:
        super().__init__(cause)
        self.url = url


class SilenceError(FetchError):
    """The server cannot be reached, or has stopped answering."""

    strikes = 4
    remedy = f"Check the connection. {FetchError.remedy}"


class RefusalError(FetchError):
    """The server gave an answer that asking again will not change."""

    transient = False


class ErrorPageError(FetchError):
    """The server sent a web page in place of what was asked for."""


class DamageError(FetchError):
    """The server works, and its copy of a file is not whole."""

    strikes = 0
    remedy = "It was not kept. If this persists, tell the centre or use another mirror."


class HaltedError(Exception):
    """The work on a centre has been called off."""


class Health:
    """The failures of one centre in one call. Too many in a row set `halted`."""

    def __init__(self) -> None:
        self.halted = threading.Event()
        self._failures: dict[str, FetchError] = {}
        self._streak = 0
        self._lock = threading.Lock()

    def succeeded(self) -> None:
        with self._lock:
            self._streak = 0

    def failed(self, error: FetchError) -> None:
        with self._lock:
            if error.url not in self._failures:  # many steps may depend on one folder
                self._failures[error.url] = error
                self._streak += error.strikes
            if self._streak >= _GIVE_UP_AT:
                self.halted.set()

    def problems(self, source: str) -> list[dict[str, str]]:
        """One problem for each damaged file, and one for all the failures of the server."""
        with self._lock:
            errors = [error for _, error in sorted(self._failures.items())]
        reasons = {e.url: f"{e}. {e.remedy}" for e in errors if isinstance(e, DamageError)}
        if outages := [error for error in errors if error.url not in reasons]:
            first, *others = outages
            cause = str(first)
            if others:
                cause += f"; {len(outages)} URLs failed in all"
            if self.halted.is_set():
                cause += ", so the centre was not asked for more"
            reasons[first.url] = f"{cause}. {first.remedy}"
        return [{"source": source, "url": url, "reason": text} for url, text in reasons.items()]
