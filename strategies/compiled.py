"""Numba kernels that import numba on their first call, so that merely listing strategies is quick."""

import contextlib
from collections.abc import Callable
from functools import cached_property
from operator import attrgetter
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Function = TypeVar("Function", bound=Callable[..., Any])


class Kernel:
    """A function that numba compiles, or loads from the cache, on its first call."""

    def __init__(self, function: Callable[..., Any], fastmath: set[str]) -> None:
        self.function = function
        self.fastmath = fastmath
        self.uses_scratch = False
        self.__module__ = function.__module__

    def __reduce__(self) -> str:
        # Pickled by name, like a function, so that a worker uses the same cache.
        return self.function.__name__

    @cached_property
    def dispatcher(self) -> Any:
        """What Python calls."""
        import numba

        from strategies.compiler.cache import KernelCache

        dispatcher: Any = numba.njit(self.function)
        dispatcher._compiler.compile, dispatcher.compile = self._compile, self._entry_point
        with contextlib.suppress(RuntimeError):  # with no writable folder, each process compiles for itself
            dispatcher._cache = KernelCache(self)
        return dispatcher

    @cached_property
    def _numba_type_(self) -> Any:
        # Numba reads this attribute to type a global, which lets one kernel call another.
        from strategies.compiler.lowering import type_of

        return type_of(self)

    def _entry_point(self, argument_types: tuple[Any, ...]) -> Any:
        """The code for these types. A read-only array uses a writable one's, so give none to a kernel to fill."""
        dispatcher = self.dispatcher
        entry_point = type(dispatcher).compile(dispatcher, writable := tuple(map(_writable, argument_types)))
        if writable != argument_types:
            dispatcher._insert([each._code for each in argument_types], entry_point, False)
        return entry_point

    def _compile(self, argument_types: Any, return_type: None) -> Any:
        from strategies.compiler.lowering import compile_kernel

        return compile_kernel(self, tuple(argument_types))

    # A method would add a Python frame to every call.
    __call__ = property(attrgetter("dispatcher"))


def _writable(argument_type: Any) -> Any:
    from numba import types

    if isinstance(argument_type, types.Array):
        return argument_type.copy(readonly=False)
    if isinstance(argument_type, types.BaseAnonymousTuple):
        return types.Tuple([_writable(each) for each in cast(Any, argument_type)])
    return argument_type


def kernel(function: Function) -> Function:
    """Compile a function, cached on disk, with exact floating-point arithmetic."""
    return cast(Function, Kernel(function, set()))


def vector_kernel(function: Function) -> Function:
    """Compile a function whose sums may be reordered, so that its loops use vector instructions."""
    return cast(Function, Kernel(function, {"reassoc", "contract", "nsz"}))


def with_scratch(compiled: Function) -> Function:
    """Have a kernel, and all that it calls, take its arrays from scratch memory, which is far quicker than the heap.

    It may return only numbers, make arrays only by `np.empty`, `np.zeros` and `np.full`, and need no more than
    `SCRATCH_BYTES` at once. Its inner kernels give their memory back if they too return only numbers.
    """
    cast(Kernel, compiled).uses_scratch = True
    return compiled
