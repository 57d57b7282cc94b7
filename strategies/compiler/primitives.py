"""Stand-ins for the functions that kernels call most. Numba compiles its own apart, and fully, for each type."""

import operator
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.core.imputils import impl_ret_borrowed, lower_builtin
from numba.core.registry import cpu_target
from numba.core.typing.npydecl import parse_dtype, parse_shape
from numba.core.typing.templates import AbstractTemplate
from numba.cpython.builtins import do_minmax
from numba.np.arrayobj import _empty_nd_impl, _parse_shape, get_itemsize, populate_array

from strategies.compiled import kernel
from strategies.compiler import scratch


def with_primitives(names: dict[str, Any]) -> dict[str, Any]:
    """A module's globals, in which `min`, `max`, `np.empty`, `np.zeros`, `np.full` and `np.frombuffer` are ours."""
    return _BUILTINS | {name: _NUMPY if value is np else value for name, value in names.items()}


def function_type(resolve: Callable[..., Any], emit: Callable[..., Any]) -> Any:
    """The type of a function for which `resolve` gives a call's signature, and `emit` its IR."""

    class Template(AbstractTemplate):
        key = staticmethod(emit)

        def generic(self, given: Any, named: Any) -> Any:
            # With literal types, each constant argument would get its own copy of the function.
            return resolve(*map(types.unliteral, given), **{name: types.unliteral(own) for name, own in named.items()})

    lower_builtin(emit, types.VarArg(types.Any))(emit)
    return types.Function(Template)


def _primitive(result_type: Callable[..., Any], emit: Callable[..., Any]) -> Any:
    return SimpleNamespace(_numba_type_=function_type(lambda *given: result_type(*given)(*given), emit))


def _extreme(compare: Callable[..., Any]) -> Any:
    return _primitive(
        lambda first, second, *more: cpu_target.typing_context.unify_types(first, second, *more),
        lambda context, builder, signature, arguments: do_minmax(context, builder, signature.args, arguments, compare),
    )


def _emit_allocation(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    shape = _parse_shape(context, builder, signature.args[0], arguments[0])
    builder.function.attributes.add("noinline")
    if not context.enable_nrt:
        return scratch.new_array(context, builder, signature.return_type, shape)._getvalue()
    return _empty_nd_impl(context, builder, signature.return_type, shape)._getvalue()


def _emit_clearing(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    cgutils.memset(builder, array.data, builder.mul(array.itemsize, array.nitems), 0)
    return context.get_dummy_value()


def emit_view(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The memory of a contiguous array as one row, of any type."""
    array_type, view_type = signature.args[0], signature.return_type
    assert array_type.layout == "C"
    array, view = (
        context.make_array(array_type)(context, builder, arguments[0]),
        context.make_array(view_type)(context, builder),
    )
    old_size, size = (array.itemsize.type(get_itemsize(context, each)) for each in (array_type, view_type))
    length = builder.udiv(builder.mul(array.nitems, old_size), size)
    populate_array(view, builder.bitcast(array.data, view.data.type), [length], [size], size, array.meminfo)
    return impl_ret_borrowed(context, builder, view_type, view._getvalue())


def _array_type(shape: Any, dtype: Any, default: Any = None) -> Any:
    return types.Array(default if dtype is types.none else parse_dtype(dtype), parse_shape(shape), "C")


_allocate = _primitive(_array_type, _emit_allocation)
_view = _primitive(lambda array, dtype: types.Array(parse_dtype(dtype), 1, "C"), emit_view)
_clear = _primitive(lambda array: types.none, _emit_clearing)


@kernel
def _empty(shape: Any, dtype: Any = np.float64) -> Any:
    return _allocate(shape, dtype)


@kernel
def _zeros(shape: Any, dtype: Any = np.float64) -> Any:
    array = _allocate(shape, dtype)
    _clear(array)
    return array


@kernel
def _full(shape: Any, value: Any, dtype: Any = None) -> Any:
    array = _allocate(shape, dtype, value)
    items = array.ravel()
    for index in range(len(items)):
        items[index] = value
    return array


_BUILTINS = {"min": _extreme(operator.lt), "max": _extreme(operator.gt)}
_NUMPY = ModuleType("numpy")
vars(_NUMPY).update(vars(np), empty=_empty, zeros=_zeros, full=_full, frombuffer=_view)
