"""Reads the named arrays and scalars in which built-in models are saved.

Kernels do not check their indices, so whatever is loaded is checked here first. A failed check raises ValueError.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

State = dict[str, Any]
"""Arrays, scalars, and lists and dicts of those. The names are part of the stored format."""


def read_array(state: State, name: str, shape: tuple[int | None, ...], dtype: DTypeLike = float) -> np.ndarray:
    """A copy of the named array. None in `shape` allows any length."""
    found = state[name]
    fits = isinstance(found, np.ndarray) and found.dtype == dtype and found.ndim == len(shape)
    if not fits or found.shape != shape:
        require(fits and all(wanted in (None, size) for wanted, size in zip(shape, found.shape, strict=True)), name)
    return found.copy()


def read_int(state: Any, name: str | int, low: int = 0, high: int = 2**53) -> int:
    """The integer with this name, or this index in a list, which must lie from `low` to `high`."""
    require(type(state[name]) is int and low <= state[name] <= high, name)
    return state[name]


def read_float(state: State, name: str) -> float:
    """The named number."""
    require(isinstance(state[name], float | int), name)
    return float(state[name])


def require(condition: object, name: str | int) -> None:
    """Refuse the named item unless the condition holds."""
    if not condition:
        raise ValueError(f"the saved {name!r} has the wrong type, shape or value")
