"""How numba kernels are compiled and where their machine code is cached."""

import functools
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba


@functools.cache
def _cache_folder() -> str:
    """A private folder on this node: numba's cache crashes workers that share a network disk."""
    folder = Path(tempfile.gettempdir()) / f"chdask-numba-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():  # numba runs what it finds there
        return tempfile.mkdtemp(prefix="chdask-numba-")
    return str(folder)


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile `function` on first use: single-threaded, without the GIL, cached on this node."""
    config = cast(Any, numba.config)
    chosen = config.CACHE_DIR
    config.CACHE_DIR = chosen or _cache_folder()
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)
    finally:
        config.CACHE_DIR = chosen


def float_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `kernel` whose finite floating-point arithmetic may be reordered and vectorised."""
    return kernel(function, fastmath=True)
