"""Shorter IR for what kernels do most. Numba's own is twice as long, and each instruction is made in Python."""

import copy
import operator
from functools import cache, partial
from typing import Any

import numpy as np
from numba.core import types
from numba.core.cpu import CPUContext
from numba.core.pythonapi import PythonAPI
from numba.core.registry import cpu_target
from numba.core.runtime.context import NRTContext
from numba.np.arrayobj import fix_integer_index, load_item, store_item

from strategies.compiler import scratch
from strategies.compiler.primitives import emit_view
from strategies.compiler.symbols import ARRAY_TYPE


def new_context() -> Any:
    """A target context that shares its definitions and its machine code with numba's own."""
    cpu_target.target_context.refresh()
    context = copy.copy(cpu_target.target_context)
    context.__class__, context.enable_nrt = _Context, True
    return context


class _Context(CPUContext):
    @property
    def nrt(self) -> NRTContext:
        return _Runtime(self, True) if self.enable_nrt else scratch.Lists(self, False)

    def get_python_api(self, builder: Any) -> PythonAPI:
        return _PythonApi(self, builder)

    def get_function(self, function: Any, signature: Any, _firstcall: bool = True) -> Any:
        key = getattr(function, "typing_key", None)
        if key in (operator.getitem, operator.setitem) and _is_one_number(*signature.args[:2]):
            return partial(self._emit_access, signature.args)
        if key is operator.setitem and isinstance(signature.args[0], types.List) and not self.enable_nrt:
            raise TypeError("a list in scratch memory cannot be changed")
        if key == "array.ravel" and signature.recvr.layout == "C":
            return lambda builder, arguments, place=None: emit_view(self, builder, signature.as_function(), arguments)
        if key is len and type(signature.args[0]) is types.Array:
            return lambda builder, arguments, place=None: self._field(
                builder, signature.args[0], arguments[0], "shape", 0
            )
        return super().get_function(function, signature, _firstcall)

    def pair_first(self, builder: Any, pair: Any, pair_type: Any) -> Any:
        return builder.extract_value(pair, 0)

    def pair_second(self, builder: Any, pair: Any, pair_type: Any) -> Any:
        return builder.extract_value(pair, 1)

    def _emit_access(self, argument_types: Any, builder: Any, arguments: Any, place: Any = None) -> Any:
        """Read one number of an array, or with a third argument write it."""
        (array_type, index_type, *value_type), (array, index, *value) = argument_types, arguments
        is_tuple, offset = isinstance(index_type, types.BaseTuple), None
        for axis, own_type in enumerate(index_type if is_tuple else [index_type]):
            size = self._field(builder, array_type, array, "shape", axis)
            own = fix_integer_index(
                self, builder, own_type, builder.extract_value(index, axis) if is_tuple else index, size
            )
            offset = own if offset is None else builder.add(builder.mul(offset, size), own)
        pointer = builder.gep(self._field(builder, array_type, array, "data"), [offset], inbounds=True)
        if not value:
            return load_item(self, builder, array_type, pointer)
        return store_item(
            self, builder, array_type, self.cast(builder, value[0], value_type[0], array_type.dtype), pointer
        )

    def _field(self, builder: Any, array_type: Any, array: Any, name: str, *inner: int) -> Any:
        return builder.extract_value(array, [self.data_model_manager[array_type].get_field_position(name), *inner])


class _PythonApi(PythonAPI):
    """Numba's would call Python to unpickle the class of each array that a kernel returns."""

    def serialize_object(self, value: Any) -> Any:
        return value if value is np.ndarray else super().serialize_object(value)

    def unserialize(self, serialised: Any) -> Any:
        return self.get_c_object(ARRAY_TYPE) if serialised is np.ndarray else super().unserialize(serialised)


class _Runtime(NRTContext):
    def get_meminfos(self, builder: Any, value_type: Any, value: Any) -> list[Any]:
        """The reference counts in a value, found without taking the rest of it apart."""
        if type(value_type) is types.Array:
            return [(value_type, self._context._field(builder, value_type, value, "meminfo"))]
        return super().get_meminfos(builder, value_type, value) if _is_counted(value_type) else []


def _is_one_number(array: Any, index: Any) -> bool:
    indices: Any = index if isinstance(index, types.BaseTuple) else [index]
    is_plain = type(array) is types.Array and array.layout == "C" and isinstance(array.dtype, types.Number)
    return is_plain and array.ndim == len(indices) > 0 and all(isinstance(each, types.Integer) for each in indices)


@cache
def _is_counted(value_type: Any) -> bool:
    return cpu_target.target_context.data_model_manager[value_type].contains_nrt_meminfo()
