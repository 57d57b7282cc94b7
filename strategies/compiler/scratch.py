"""Scratch memory: a stack from which the arrays and lists of a kernel `with_scratch` are taken, in place of the heap.

Nothing on it has a reference count. A kernel that returns only numbers gives back, as it returns, all that it took.
That is safe because an array holds only numbers, a list cannot be changed, and the interpreter's lock is held.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.lowering import Lower
from numba.core.runtime.context import NRTContext
from numba.np.arrayobj import get_itemsize, populate_array

from strategies.compiler.symbols import SCRATCH_BOUNDS, SCRATCH_BYTES

CACHE_LINE = 64
_TOP, _END = 0, 1
_WORD = ir.IntType(64)


class Lowering(Lower):
    """Numba's lowering of a function, to which is added the release of its scratch memory."""

    def pre_lower(self) -> None:
        super().pre_lower()
        self._top = self.builder.load(_bound(self.builder, _TOP))

    def post_lower(self) -> None:
        for block in self.function.blocks if holds_only_numbers(self.fndesc.restype) else ():
            if isinstance(block.terminator, ir.Ret):  # errors return too
                builder = ir.IRBuilder(block)
                builder.position_before(block.terminator)
                builder.store(self._top, _bound(builder, _TOP))
        super().post_lower()


def holds_only_numbers(value_type: Any) -> bool:
    if isinstance(value_type, types.BaseTuple):
        return all(map(holds_only_numbers, value_type.types))  # type: ignore[attr-defined]
    return isinstance(value_type, types.Number | types.Boolean | types.NoneType)


def new_array(context: Any, builder: Any, array_type: Any, shape: list[Any]) -> Any:
    """The IR of `np.empty`."""
    strides, too_big = [_WORD(get_itemsize(context, array_type))], cgutils.false_bit
    for length in reversed(shape):
        strides.insert(0, builder.mul(strides[0], length))
        for factor in (length, strides[0]):
            too_big = builder.or_(too_big, builder.icmp_unsigned(">", factor, _WORD(SCRATCH_BYTES)))
    data = _take(context, builder, builder.select(too_big, _WORD(2 * SCRATCH_BYTES), strides[0]))
    array = context.make_array(array_type)(context, builder)
    return populate_array(array, builder.bitcast(data, array.data.type), shape, strides[1:], strides[-1], None)


class Lists(NRTContext):
    """What numba needs of its runtime to make a list of a fixed length. A list's handle is the address of its items."""

    def meminfo_new_varsize_dtor_unchecked(self, builder: Any, size: Any, dtor: Any) -> Any:
        return _take(self._context, builder, size)

    def meminfo_data(self, builder: Any, meminfo: Any) -> Any:
        return meminfo

    def incref(self, builder: Any, typ: Any, value: Any) -> None:
        pass

    decref = incref


def _take(context: Any, builder: Any, size: Any) -> Any:
    start = builder.load(_bound(builder, _TOP))
    # The spare line keeps arrays whose size is a power of two from competing for the same sets of the cache.
    end = builder.and_(builder.add(builder.add(start, size), _WORD(2 * CACHE_LINE - 1)), _WORD(-CACHE_LINE))
    with builder.if_then(builder.icmp_unsigned(">", end, builder.load(_bound(builder, _END))), likely=False):
        context.call_conv.return_user_exc(builder, MemoryError, ("a kernel has run out of scratch memory",))
    builder.store(end, _bound(builder, _TOP))
    return builder.inttoptr(start, cgutils.voidptr_t)


def _bound(builder: Any, which: int) -> Any:
    module = builder.module
    bounds = module.globals.get(SCRATCH_BOUNDS) or ir.GlobalVariable(module, ir.ArrayType(_WORD, 2), SCRATCH_BOUNDS)
    return cgutils.gep_inbounds(builder, bounds, 0, which)
