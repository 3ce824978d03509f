"""How kernels are compiled and cached, and what the target CPU offers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
import xxhash
from numba.core.codegen import get_host_cpu_features

F = TypeVar("F", bound=Callable[..., Any])

_features = numba.config.CPU_FEATURES
FEATURES = (get_host_cpu_features() if _features is None else _features).split(",")

# Numba notices changes only in a kernel's own file, so the cache is keyed by all of them.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_CACHE = Path(
    numba.config.CACHE_DIR or platformdirs.user_cache_dir("reachback"),
    xxhash.xxh3_64_hexdigest(_SOURCES),
)

# Kernels allocate nothing, so they go without the runtime and its counting of references.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL, and never uses fast-math."""
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE)
    try:
        return cast(F, numba.njit(nogil=True, cache=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = usual


def helper(function: F) -> F:
    """Compile a function that only kernels call, into its callers."""
    return cast(F, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))
