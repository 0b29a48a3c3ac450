"""The Python entry points to a store."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chdask.engine import forgetting, runner, session
from chdask.engine import status as store_status
from chdask.engine.stage import Stage
from chdask.settings import configure
from chdask.stages import GRAPH
from chdask.store import backend
from chdask.weights import Part

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


def run(
    inputs: str | Path | Iterable[str | Path] | None = None,
    store: str | Path | None = None,
    client: Any = None,
    *,
    config: str | Path | None = None,
    dry_run: bool = False,
    progress: bool = False,
    stages: Sequence[Stage] = (),
    **options: Any,
) -> runner.Summary:
    """Read new or changed files into `store`, and compute what is stale, as `chdask run` does.

    Parameters
    ----------
    inputs
        Files, folders or globs. Without any, those that the store was given before.
    store
        A path, or s3://bucket/path.
    client
        A `distributed.Client` to compute on. By default a local cluster is started and stopped.
    config
        A TOML file; `options` take precedence over it.
    stages
        Stages of your own, to run after chdask's.
    **options
        Any key of the configuration, such as `method`, `pfss`, `euv`, `start` or `workers`.
    """
    paths = inputs if inputs is None or isinstance(inputs, str | Path) else list(inputs)
    settings = configure(config, inputs=paths, store=store, **options)
    return runner.run((*GRAPH, *stages), settings, client, dry_run, progress)


def status(path: str | Path, verify: bool = False) -> dict[str, Any]:
    """Describe a store without opening any input file.

    With `verify`, also check every chunk, and have the next run repair what is damaged.
    """
    return store_status.status(GRAPH, path, verify)


def forget(
    store: str | Path,
    *,
    date: str | None = None,
    member: str | None = None,
    input: str | Path | None = None,
    undo: bool = False,
    dry_run: bool = False,
    progress: bool = False,
) -> forgetting.Forgetting:
    """Take dates, a member or an input out of a store until `undo`, as `chdask forget` does.

    Parameters
    ----------
    date
        A day, a time or a rotation. With `member` or `input`, it limits those.
    input
        A file or folder. Its content stays out, wherever it turns up again.
    dry_run
        Only say what would change.
    """
    return forgetting.forget(GRAPH, store, date, member, input, undo, dry_run, progress)


def weights_of(store: str | Path, name: str) -> Part:
    """One part of the weights that a store is computed with."""
    return session.recipe_for(session.load(backend.at(store), writable=False), GRAPH, {}).parts[
        name
    ]


def open_catalogue(store: "str | Path | xr.Dataset", tracks: bool = True) -> "pd.DataFrame":
    """One row for each hole of each date, from a store or from a dataset that `chdask.open` gave.

    With `tracks`, holes are also followed from date to date, which reads every date's label map.
    Tracks start at the dataset's first date, so select rows afterwards to keep their names.
    """
    from chdask.catalogue.table import hole_table
    from chdask.store.opening import open_indexed

    return hole_table(open_indexed(store) if isinstance(store, str | Path) else store, tracks)
