"""Takes a kernel from Python's bytecode to LLVM's IR, once for each set of argument types."""

import gc
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import FunctionType
from typing import Any

from numba.core import compiler, targetconfig, typed_passes, types, untyped_passes
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.cpu_options import FastMathOptions
from numba.core.registry import cpu_target
from numba.core.types.functions import BaseFunction
from numba.core.typing.templates import fold_arguments

from strategies.compiled import Kernel
from strategies.compiler import scratch
from strategies.compiler.context import new_context
from strategies.compiler.linking import Executable, Unoptimised
from strategies.compiler.primitives import function_type, with_primitives


@register_pass(mutates_CFG=True, analysis_only=False)
class _ScratchLowering(typed_passes.NativeLowering):
    _name, lowering_class = "scratch_lowering", scratch.Lowering

    def run_pass(self, state: Any) -> Any:
        state.targetctx.enable_nrt = False  # any sooner, and type inference would refuse to return a new array
        return super().run_pass(state)


PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
)
"""Numba's first passes, less those for comprehensions, inner functions and `with`, which kernels may not use."""
_SIGNATURES: dict[Any, Any] = {}


def compile_kernel(kernel: Kernel, argument_types: tuple[Any, ...]) -> Any:
    """Numba's result of a compilation, with an entry point for Python."""
    was_collecting = gc.isenabled()
    gc.disable()  # a full collection would search the compiler's objects again and again
    try:
        lowered = _lowered(kernel, argument_types, not kernel.uses_scratch)
        if kernel.uses_scratch and not scratch.holds_only_numbers(lowered.signature.return_type):
            raise TypeError(f"{kernel.function.__name__} uses scratch memory, so it can return only numbers")
        description, environment = lowered.fndesc, lowered.environment
        context = lowered.target_context.subtarget(environment=environment, fndesc=description)
        library = Executable(lowered.library, description)
        with context.push_code_library(library):
            context.create_cpython_wrapper(library, description, environment, None)
        return lowered._replace(library=library, entry_point=context.get_executable(library, description, environment))
    finally:
        if was_collecting:
            gc.enable()


def type_of(kernel: Kernel) -> Any:
    """The type by which another kernel calls this one."""
    parameters = inspect.signature(kernel.function)

    def resolve(*given: Any, **named: Any) -> Any:
        folded = fold_arguments(parameters, given, named, lambda *at: at[-1], lambda *at: types.Omitted(at[-1]), None)
        return _lowered(kernel, folded, targetconfig.ConfigStack().top().nrt).signature.replace(pysig=parameters)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lowered = _lowered(kernel, signature.args, context.enable_nrt)
        context.add_linking_libs([lowered.library])
        return context.call_internal(builder, lowered.fndesc, signature, arguments)

    return function_type(resolve, emit)


@cache
def _lowered(kernel: Kernel, argument_types: tuple[Any, ...], uses_heap: bool) -> Any:
    flags: Any = compiler.Flags()
    flags.nrt = uses_heap
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.error_model, flags.fastmath = "numpy", FastMathOptions(kernel.fastmath or False)
    own = kernel.function
    function = FunctionType(own.__code__, with_primitives(own.__globals__), None, own.__defaults__, own.__closure__)
    typing, target = cpu_target.typing_context, new_context()
    library = Unoptimised(target.codegen(), own.__name__)
    with _remembering_signatures(bool(kernel.fastmath), uses_heap):
        lowered = compiler.compile_extra(typing, target, function, argument_types, None, flags, {}, library, _Pipeline)
    lowered.fndesc.global_dict = lowered.fndesc.typemap = lowered.fndesc.calltypes = None
    lowered = lowered._replace(call_helper=None, metadata=None)
    gc.collect(0)
    return lowered


class _Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[PassManager]:
        manager = PassManager("kernel")
        # Legalization marks where each variable dies, which matters only to reference counts.
        last = (
            (typed_passes.IRLegalization, typed_passes.NativeLowering) if self.state.flags.nrt else (_ScratchLowering,)
        )
        for each in (*PASSES, *last, typed_passes.NoPythonBackend):
            manager.add_pass(each)
        manager.finalize()
        return [manager]


@contextmanager
def _remembering_signatures(fastmath: bool, uses_heap: bool) -> Iterator[None]:
    """A block in which numba searches for the signature of an operator or a function once, and not at each use."""

    def get_call_type(function: Any, context: Any, given: Any, named: Any) -> Any:
        key = fastmath, uses_heap, function, tuple(given), tuple(dict(named).items())
        if key not in _SIGNATURES:
            signature = BaseFunction.get_call_type(function, context, given, named)
            _SIGNATURES[key] = signature, function.get_impl_key(signature)
        signature, implementation = _SIGNATURES[key]
        function._impl_keys[signature.args] = implementation
        return signature

    # Numba's lock keeps other threads' compilations out meanwhile.
    patched: Any = types.Function
    before, patched.get_call_type = patched.get_call_type, get_call_type
    try:
        yield
    finally:
        patched.get_call_type = before
