"""Find coronal holes, match them to an ensemble of coronal models, and rank the models.

Names are imported when first used, so that the command line starts at once.
"""

import importlib
from typing import TYPE_CHECKING, Any

from chdask.errors import ChdaskError
from chdask.version import __version__

if TYPE_CHECKING:
    from chdask import matching, plot
    from chdask.api import open_catalogue, run
    from chdask.archive.opening import open_store as open
    from chdask.archive.status import status
    from chdask.datasets import classify, combine, match, read, segment

__all__ = [
    "ChdaskError",
    "__version__",
    "classify",
    "combine",
    "match",
    "matching",
    "open",
    "open_catalogue",
    "plot",
    "read",
    "run",
    "segment",
    "status",
]
_HOMES = {
    "open": ("archive.opening", "open_store"),
    "status": ("archive.status", "status"),
    **{name: ("api", name) for name in ("open_catalogue", "run")},
    **{name: ("datasets", name) for name in ("classify", "combine", "match", "read", "segment")},
}


def __getattr__(name: str) -> Any:
    if name in ("matching", "plot"):
        return importlib.import_module(f"chdask.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'chdask' has no attribute {name!r}")
    module, attribute = _HOMES[name]
    return getattr(importlib.import_module(f"chdask.{module}"), attribute)


def __dir__() -> list[str]:
    return __all__
