"""The disk cache of compiled kernels.

A kernel's machine code contains the kernels that it calls and the values of the globals that it reads, wherever
those are defined. Numba's own cache watches only the kernel's file; this one is keyed on all of them.
"""

import contextlib
import hashlib
import pickle
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from strategies import source_digests
from strategies.compiled import Kernel
from strategies.compiler import symbols  # noqa: F401  (cached code needs them)

_CHECKSUM_BYTES = 32


class KernelCache(FunctionCache):
    """One kernel's cache: a file with a checksum for each signature, in the folder that numba chooses.

    The constructor raises RuntimeError if no folder is writable.
    """

    def __init__(self, kernel: Kernel) -> None:
        super().__init__(kernel.function)
        self._source = Path(kernel.function.__code__.co_filename)
        self._prefix = f"{self._source.stem}.{kernel.function.__name__}.{sys.implementation.cache_tag}."
        self._fingerprint = _digest([_compiler_version(), *_dependencies(kernel, (), set())])

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """The compiled code, or None if its file is missing or damaged, so that numba compiles it again."""
        rtsys.initialize(target_context)  # numba's `refresh` would import all that a compilation needs, and scipy
        with contextlib.suppress(OSError):
            stored = self._path(sig, target_context.codegen()).read_bytes()
            checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if hashlib.sha256(payload).digest() == checksum:
                return self._impl.rebuild(target_context, pickle.loads(payload))
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        """Store compiled code if the disk allows. A write that is cut short or races another fails the checksum."""
        if self._impl.check_cachable(data):
            payload = dumps(self._impl.reduce(data))
            with contextlib.suppress(OSError):
                self._path(sig, data.codegen).write_bytes(hashlib.sha256(payload).digest() + payload)
                folder = Path(self.cache_path)
                numbas_own = folder.glob(f"{self._source.stem}.*.nb[ic]")
                for path in [*filter(self._is_stale, folder.glob("*.kernel")), *numbas_own]:
                    path.unlink(missing_ok=True)

    def _path(self, sig: Any, codegen: Any) -> Path:
        variant = _digest([str(sig), codegen.magic_tuple()])  # the argument types and the processor
        return Path(self.cache_path, f"{self._prefix}{self._fingerprint}.{variant}.kernel")

    def _is_stale(self, path: Path) -> bool:
        """Whether a file holds an earlier version of this kernel, or a kernel that no longer exists."""
        if path.name.startswith(self._prefix):
            return self._fingerprint not in path.name
        module, name, *_ = path.name.split(".")
        if module == self._source.stem:
            return name not in self._py_func.__globals__
        return not self._source.with_stem(module).exists()


@cache
def _compiler_version() -> list[str]:
    return [numba.__version__, np.__version__, source_digests.digest(Path(__file__).parent.glob("*.py"))]


def _digest(parts: list[Any]) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _dependencies(value: Any, names: tuple[str, ...], seen: set[Kernel]) -> Iterator[Any]:
    """Everything about a value that can reach machine code. `names` are those that the code reading it mentions."""
    children: Any = ()
    if isinstance(value, Kernel):
        function = value.function
        yield function.__module__, function.__name__, sorted(value.fastmath), value.uses_scratch
        if value not in seen:
            seen.add(value)
            names = tuple(_names(function.__code__))
            # A docstring is one of the code's constants, and editing it should not cost a compilation.
            constants = tuple(None if each is function.__doc__ else each for each in function.__code__.co_consts)
            children = [function.__code__.replace(co_consts=constants), function.__defaults__]
            children += [function.__globals__.get(name) for name in names]
            children += [cell.cell_contents for cell in function.__closure__ or ()]
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_argcount
        children = value.co_consts
    elif isinstance(value, ModuleType):
        yield value.__name__
        if value is not np:
            children = [vars(value).get(name) for name in names]
            names = tuple(name for name in names if not isinstance(vars(value).get(name), ModuleType))
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.strides, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, tuple):
        yield len(value), getattr(value, "_fields", None)
        children = value
    elif isinstance(value, FunctionType):
        yield value.__name__  # kernels cannot call it, so it only shares its name with an attribute
    else:
        yield value, getattr(value, "_fields", None)
    for child in children:
        yield from _dependencies(child, names, seen)


def _names(code: CodeType) -> Iterator[str]:
    """The globals and attributes that the code mentions, including in its comprehensions and inner functions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
