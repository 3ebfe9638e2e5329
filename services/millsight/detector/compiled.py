"""How the detector's hot loops are compiled."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from numba import njit

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def kernel(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Compile once, keep the code on disk, and run it without the interpreter's lock."""
    compiler = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
    return cast(Callable[Parameters, Result], compiler(function))
