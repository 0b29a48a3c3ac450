"""The Python entry points to a store."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chdask.archive import runner
from chdask.settings import configure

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
    **options: Any,
) -> runner.Summary:
    """Read new or changed files into `store`, and compute what is stale, as `chdask run` does.

    Parameters
    ----------
    inputs
        Files, folders or globs. Without any, those that the store was given before.
    client
        A `distributed.Client` to compute on. By default a local cluster is started and stopped.
    config
        A TOML file; `options` take precedence over it.
    **options
        Any key of the configuration, such as `method`, `pfss`, `euv`, `start` or `workers`.
    """
    paths = inputs if inputs is None or isinstance(inputs, str | Path) else list(inputs)
    return runner.run(
        configure(config, inputs=paths, store=store, **options), client, dry_run, progress
    )


def open_catalogue(store: "str | Path | xr.Dataset", tracks: bool = True) -> "pd.DataFrame":
    """One row for each hole of each date, from a store or from a dataset that `chdask.open` gave.

    With `tracks`, holes are also followed from date to date, which reads every date's label map.
    Tracks start at the dataset's first date, so select rows afterwards to keep their names.
    """
    from chdask.archive.opening import open_indexed
    from chdask.catalogue.table import hole_table

    return hole_table(open_indexed(store) if isinstance(store, str | Path) else store, tracks)
