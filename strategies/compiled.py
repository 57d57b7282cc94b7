"""Numba kernels that import numba on their first call, so that merely listing strategies is quick."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Function = TypeVar("Function", bound=Callable[..., Any])


class _Kernel:
    def __init__(self, function: Callable[..., Any], fastmath: bool | set[str]) -> None:
        self.function = function
        self.fastmath = fastmath
        self.__module__ = function.__module__

    def __reduce__(self) -> str:
        # By name, like a function: a copy of its code would have no file to keep a cache beside.
        return self.function.__name__

    @cached_property
    def dispatcher(self) -> Any:
        import numba

        options: Any = {"fastmath": self.fastmath, "error_model": "numpy", "no_cfunc_wrapper": True}
        return numba.njit(self.function, cache=True, **options)

    @property
    def _numba_type_(self) -> Any:
        # Numba reads this attribute to type a global, which lets one kernel call another.
        return self.dispatcher._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)


def kernel(function: Function) -> Function:
    """Compile a function, cached on disk, with exact floating-point arithmetic."""
    return cast(Function, _Kernel(function, False))


def vector_kernel(function: Function) -> Function:
    """Compile a function whose sums may be reordered, so that its loops use vector instructions."""
    return cast(Function, _Kernel(function, {"reassoc", "contract", "nsz"}))
