"""Find coronal holes, match them to an ensemble of coronal models, and rank the models.

Names are imported when first used, so that the command line starts at once.
"""

import importlib
from typing import TYPE_CHECKING, Any

from chdask.errors import ChdaskError
from chdask.version import __version__

if TYPE_CHECKING:
    from chdask import matching, plot
    from chdask.api import forget, open_catalogue, run, status
    from chdask.datasets import (
        apply,
        classify,
        describe,
        extrapolate,
        match,
        propagate,
        segment,
        verify,
    )
    from chdask.engine.stage import Scope, Stage
    from chdask.reading import combine, read
    from chdask.report.comparison import compare
    from chdask.store.opening import open_store as open
    from chdask.sunpy_maps import to_map
    from chdask.variables import Variable

__all__ = [
    "ChdaskError",
    "Scope",
    "Stage",
    "Variable",
    "__version__",
    "apply",
    "classify",
    "combine",
    "compare",
    "describe",
    "extrapolate",
    "forget",
    "match",
    "matching",
    "open",
    "open_catalogue",
    "plot",
    "propagate",
    "read",
    "run",
    "segment",
    "status",
    "to_map",
    "verify",
]
_MODULES = {
    "api": ("forget", "open_catalogue", "run", "status"),
    "datasets": (
        "apply",
        "classify",
        "describe",
        "extrapolate",
        "match",
        "propagate",
        "segment",
        "verify",
    ),
    "sunpy_maps": ("to_map",),
    "report.comparison": ("compare",),
    "engine.stage": ("Scope", "Stage"),
    "reading": ("combine", "read"),
    "variables": ("Variable",),
}
_HOMES = {name: (module, name) for module, names in _MODULES.items() for name in names}
_HOMES["open"] = ("store.opening", "open_store")


def __getattr__(name: str) -> Any:
    if name in ("matching", "plot"):
        return importlib.import_module(f"chdask.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'chdask' has no attribute {name!r}")
    module, attribute = _HOMES[name]
    return getattr(importlib.import_module(f"chdask.{module}"), attribute)


def __dir__() -> list[str]:
    return __all__
