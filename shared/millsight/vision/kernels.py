"""How hot loops are compiled: once, kept on disk, and run without the interpreter's lock."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from numba import njit
from numba.core.caching import FunctionCache

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def kernel(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    compiled: Any = njit(nogil=True, fastmath=True, error_model="numpy")(function)
    try:
        compiled._cache = _KernelCache(function)  # type: ignore[no-untyped-call]
    except RuntimeError:
        _say_once("compiling at every start: set NUMBA_CACHE_DIR to a folder that can be written")
    return cast(Callable[Parameters, Result], compiled)


def inlined(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """A part of a kernel, copied into each caller so that the loop around it can be vectorised."""
    compiler = njit(fastmath=True, error_model="numpy", inline="always")
    return cast(Callable[Parameters, Result], compiler(function))


class _KernelCache(FunctionCache):
    """numba watches only a kernel's own file, so after an upgrade it would run stale callees."""

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        package = ".".join(self._py_func.__module__.split(".")[:2])
        key = super()._index_key(signature, codegen)  # type: ignore[no-untyped-call]
        return *key, _fingerprint(package)

    def load_overload(self, signature: Any, context: Any) -> Any:
        compiled = super().load_overload(signature, context)  # type: ignore[no-untyped-call]
        if compiled is None:
            _say_once("compiling for this processor; later starts are quick")
        return compiled


@cache
def _fingerprint(package: str) -> str:
    files = sorted(Path(sys.modules[package].__path__[0]).rglob("*.py"))
    sources = (source for file in files if b"@kernel" in (source := file.read_bytes()))
    return hashlib.blake2b(b"".join(sources)).hexdigest()


@cache
def _say_once(notice: str) -> None:
    if sys.stderr:
        print(f"millsight: {notice}", file=sys.stderr)
