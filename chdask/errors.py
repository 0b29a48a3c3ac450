"""The errors that a user can cause and mend. Each message names the cause and the remedy."""

import importlib.util


class ChdaskError(Exception):
    """Work could not be done; the command line prints the message and exits with `exit_code`."""

    exit_code = 1


class UsageError(ChdaskError, ValueError):
    """An option, setting or argument is wrong."""

    exit_code = 2


class InputError(ChdaskError, ValueError):
    """A map or table cannot be used."""


class MissingCompanionError(InputError):
    """A file can only be read together with another one, which may yet arrive."""


class NoInputError(InputError):
    """A file is sound, but not meant as input: a run passes over it unless it is declared."""


class StoreBusyError(ChdaskError):
    """Another process is writing to the store."""

    exit_code = 4


def require_extra(module: str, feature: str, extra: str) -> None:
    """Fail, with the install command, if the optional `module` that `feature` needs is missing."""
    if importlib.util.find_spec(module) is None:
        raise ChdaskError(
            f"{feature} needs the '{extra}' extra. In the chdask checkout, run: "
            f"pip install '.[{extra}]'"
        )


def require_dataset(ds: object) -> None:
    """Raise `UsageError` unless the argument `ds` is an xarray dataset."""
    import xarray as xr

    if not isinstance(ds, xr.Dataset):
        raise UsageError(
            f"`ds` is a {type(ds).__name__}, and must be a dataset, such as chdask.open or "
            "chdask.read gives."
        )
