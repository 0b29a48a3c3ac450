"""How numba kernels are compiled and where their machine code is cached."""

import contextlib
import functools
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache

from chdask.version import __version__


def _private_folder() -> Path:
    """A folder on this node: numba's cache crashes workers that share a network disk."""
    folder = Path(tempfile.gettempdir()) / f"chdask-numba-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():  # numba runs what it finds there
        return Path(tempfile.mkdtemp(prefix="chdask-numba-"))
    return folder


@functools.cache
def _code_hash() -> str:
    """numba notices a change to a kernel's own file, but not to the kernels that it calls."""
    content = hashlib.sha256(__version__.encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        if b"chdask.jit" in (code := path.read_bytes()):
            content.update(code)
    return content.hexdigest()[:16]


class _ExpendableCache(FunctionCache):
    """A cache whose failure costs only the time to compile."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # an empty or cut file fails to unpickle in many ways
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError, EOFError):
            super().save_overload(signature, compiled)


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile `function` on first use: single-threaded, without the GIL, cached on this node."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    config = cast(Any, numba.config)
    chosen = config.CACHE_DIR
    try:
        config.CACHE_DIR = str(Path(chosen or _private_folder()) / _code_hash())
        Path(config.CACHE_DIR).mkdir(parents=True, exist_ok=True)
        compiled._cache = _ExpendableCache(function)
    except (OSError, RuntimeError):
        pass  # there is nowhere to cache, so each process compiles
    finally:
        config.CACHE_DIR = chosen
    return compiled


def float_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `kernel` of finite floating-point arithmetic, which may be vectorised but not reordered.

    With all of `fastmath`, a kernel rounds differently when it is new and when it is cached.
    """
    return kernel(function, fastmath={"nnan", "ninf", "nsz"})
