"""The Python entry points to a store."""

import contextlib
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from chdask.engine import forgetting, runner, session
from chdask.engine import status as store_status
from chdask.engine.stage import Stage
from chdask.errors import ChdaskError, UsageError
from chdask.settings import configure
from chdask.stages import GRAPH
from chdask.store import backend
from chdask.weights import Part

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


def run(
    inputs: "str | Path | Iterable[str | Path] | xr.Dataset | None" = None,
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
        Files, folders or globs. Without any, those that the store was given before. Or a dataset
        with a `time` and any of `euv`, `br`, `model_open` and `hole_mask`, as `chdask.read` takes.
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

    Returns
    -------
    Summary
        What `chdask run --json` prints, and the `exit_code`.

    Examples
    --------
    >>> summary = chdask.run(ds[["euv", "br"]].isel(time=[0, 1]), "two_dates.zarr")
    >>> summary.dates, summary.computed["segment"]
    (2, 2)
    """
    if not all(isinstance(stage, Stage) for stage in stages):
        raise UsageError("`stages` must be a list of chdask.Stage.")
    graph = (*GRAPH, *stages)
    if not hasattr(inputs, "data_vars"):
        paths = (
            list(inputs) if isinstance(inputs, Iterable) and not isinstance(inputs, str) else inputs
        )
        return runner.run(
            graph,
            configure(config, inputs=paths, store=store, **options),
            client,
            dry_run,
            progress,
        )
    from chdask.sources.datasets import write_maps

    with tempfile.TemporaryDirectory(prefix="chdask-dataset-") as folder:
        settings = configure(config, store=store, **options)
        write_maps(cast("xr.Dataset", inputs), Path(folder))
        return runner.run(graph, settings, client, dry_run, progress, passing=[folder])


def status(path: str | Path, verify: bool = False) -> dict[str, Any]:
    """Describe a store without opening any input file.

    Parameters
    ----------
    path
        A path, or s3://bucket/path.
    verify
        Also check every chunk, and have the next run repair what is damaged.

    Returns
    -------
    dict
        What `chdask status --json` prints.

    Examples
    --------
    >>> found = chdask.status("chdask-demo/store.zarr", verify=True)
    >>> found["dates"], found["damaged"]
    (6, [])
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

    Returns
    -------
    Forgetting
        `what` is forgotten, and the `dates` that this changes.

    Examples
    --------
    >>> chdask.forget("chdask-demo/store.zarr", date="2020-03-02", dry_run=True).dates
    [{'time': '2020-03-02T12:00', 'stages': [], 'reason': 'withdrawn'}]
    """
    return forgetting.forget(GRAPH, store, date, member, input, undo, dry_run, progress)


def weights_of(store: str | Path, name: str) -> Part:
    """One part of the weights that a store is computed with."""
    return session.recipe_for(session.load(backend.at(store), writable=False), GRAPH, {}).parts[
        name
    ]


def open_catalogue(store: "str | Path | xr.Dataset", tracks: bool = True) -> "pd.DataFrame":
    """One row for each hole of each date.

    Parameters
    ----------
    store
        A store, or a dataset from `chdask.open` or `chdask.describe`.
    tracks
        Also follow the holes from date to date, which reads every date's label map. A selection
        from a store gets the names that its holes have in the whole store.

    Returns
    -------
    pandas.DataFrame
        Its `attrs["units"]` has the columns' units.

    Examples
    --------
    >>> holes = chdask.open_catalogue(ds.isel(time=-1))
    >>> holes["track"][0][:10], holes.attrs["units"]["area"]
    ('CH20200301', 'km2')
    """
    import xarray as xr

    from chdask.catalogue.table import hole_table
    from chdask.store.opening import open_indexed

    if not isinstance(store, xr.Dataset):
        return hole_table(open_indexed(store), tracks)
    source = store["hole_table"].encoding.get("source") if "hole_table" in store else None
    if not (tracks and source and "time" in store and store["time"].size):
        return hole_table(store, tracks)
    own = hole_table(store, tracks=False)
    with contextlib.suppress(ChdaskError):  # the store may have gone or changed since it was opened
        whole = hole_table(open_indexed(source).sel(time=slice(None, store["time"].values.max())))
        chosen = whole[whole["time"].isin(own["time"])].reset_index(drop=True)
        if chosen[own.columns].equals(own):
            return chosen
    return hole_table(store)
