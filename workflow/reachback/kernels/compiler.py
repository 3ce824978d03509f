"""How kernels are compiled and cached, and what the target CPU offers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
import xxhash
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features

F = TypeVar("F", bound=Callable[..., Any])

_features = numba.config.CPU_FEATURES
FEATURES = (get_host_cpu_features() if _features is None else _features).split(",")

# Numba notices changes only in a kernel's own file, so the cache is keyed by all of them. It is
# keyed by the CPU too, so that unlike nodes with one home folder never write the same entry.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_CACHE = Path(
    numba.config.CACHE_DIR or platformdirs.user_cache_dir("reachback"),
    xxhash.xxh3_64_hexdigest(_SOURCES + repr(FEATURES).encode()),
)

# Kernels allocate nothing, so they go without the runtime and its counting of references.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads machine code without first importing all of Numba's library, which no kernel calls.

    That import takes longer than many jobs' own work. Compiling still does it.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        return self._load_overload(signature, context)


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL, and never uses fast-math."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE)
    try:
        compiled._cache = _QuickCache(function)
    finally:
        numba.config.CACHE_DIR = usual
    return cast(F, compiled)


def helper(function: F) -> F:
    """Compile a function that only kernels call, into its callers."""
    return cast(F, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))
