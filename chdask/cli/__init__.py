"""The command line: arguments and printing. Commands import what they need when they run."""

import atexit
import gc
import logging
import os
import signal
import sys
from typing import Annotated

import typer

from chdask.cli import (
    comparing,
    fetching,
    inspecting,
    ranking,
    reporting,
    results,
    running,
    study,
    upkeep,
)
from chdask.cli.common import print_json
from chdask.errors import ChdaskError
from chdask.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(running.demo, running.run, upkeep.status, upkeep.forget, inspecting.inspect),
    *(ranking.rank, comparing.compare, reporting.report, results.export),
    *(fetching.fetch, study.train, study.evaluate),
):
    app.command()(command)


def _version(asked: bool) -> None:
    if asked:
        print(f"chdask {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    """Find coronal holes, match them to coronal models, and say which models to trust.

    Exit codes: 0 done, 1 failed, 2 wrong usage, 3 done but some inputs were rejected, 4 the store
    is busy.
    """


class _Stopped(BaseException):
    """Ctrl-C or SIGTERM. Not KeyboardInterrupt, which typer would swallow without a word."""


def _stop(number: int, frame: object) -> None:
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, signal.SIG_DFL)  # a second one ends the process at once
    raise _Stopped


def main() -> None:
    """Run a command. A user's mistake ends in a message and an exit code, never a traceback."""
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, _stop)
    # Imports and a large index make many objects that stay; collecting among them costs seconds.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    log = logging.getLogger("chdask")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    logging.getLogger("distributed.client").disabled = True  # its errors reach us as exceptions
    try:
        app(prog_name="chdask")
    except BrokenPipeError:  # as in `chdask rank STORE | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except _Stopped:
        _fail("Stopped. What was finished is kept; run the same command to go on.", 1)
    except ChdaskError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:
        _fail(f"{error}. Check the path, its permissions and the free space.", 1)


def _fail(message: str, code: int) -> None:
    print(f"chdask: {message}", file=sys.stderr)
    if "--json" in sys.argv:
        print_json({"error": message})
    sys.exit(code)
