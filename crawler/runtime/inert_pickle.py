"""Reads a pickle without importing or calling anything that it names.

Plain containers and scalars load as usual. Every other object becomes a `Placeholder`, which records how the object
would have been made, so that a part of the pickle can be inspected, or written out as a pickle of its own.
"""

import copyreg
import io
import operator
import pickle
import pkgutil
from typing import Any


class Placeholder:
    """An object that was not made. Each class or function that a pickle names stands as a subclass of this."""

    reference = ""
    """That class or function, as module:name."""
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    items: list[Any]
    pairs: list[tuple[Any, Any]]
    state: Any = None
    maker: Any = None
    """What the pickle calls to make the object; None if it uses `__new__` alone."""

    def __new__(cls, /, *arguments: Any, **keywords: Any) -> Any:
        self = super().__new__(cls)
        self.arguments, self.keywords, self.items, self.pairs = arguments, keywords, [], []
        return self

    def __init__(self, *arguments: Any) -> None:
        self.maker = type(self)

    def __call__(self, *arguments: Any) -> "Placeholder":
        result = Placeholder(*arguments)
        result.maker = self
        return result

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.pairs.append((key, value))

    def append(self, item: Any) -> None:
        self.items.append(item)


class _Reader(pickle.Unpickler):
    """An unpickler that resolves every name to a placeholder."""

    def find_class(self, module: str, name: str) -> Any:
        return type("Placeholder", (Placeholder,), {"reference": f"{module}:{name}"})


class _Writer(pickle.Pickler):
    """A pickler that writes each placeholder as the object that it stands for."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and issubclass(value, Placeholder):
            return pkgutil.resolve_name, (value.reference,)
        if not isinstance(value, Placeholder):
            return NotImplemented
        contents = value.state, iter(value.items), iter(value.pairs)
        if value.maker is None:
            return vars(copyreg)["__newobj_ex__"], (type(value), value.arguments, value.keywords), *contents
        return operator.call, (value.maker, *value.arguments), *contents


def load_inert(pickled: bytes) -> Any:
    """The pickle's contents, with placeholders for its objects."""
    return _Reader(io.BytesIO(pickled)).load()


def dump_inert(value: Any) -> bytes:
    """An ordinary pickle of a part of what `load_inert` gave. Loading it runs code, as the original would."""
    file = io.BytesIO()
    _Writer(file, protocol=5).dump(value)
    return file.getvalue()
