"""Takes a kernel's IR, with that of the functions that it calls, to machine code."""

from collections.abc import Iterator
from typing import Any

from llvmlite import binding as llvm
from numba.core.codegen import JITCodeLibrary

MAX_INLINED_BLOCKS = 60
"""A longer function gains nothing from inlining, and would be optimised again in each of its callers."""


class Unoptimised(JITCodeLibrary):
    """One function's IR, and a list of the libraries that it calls."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if len(function.blocks) > MAX_INLINED_BLOCKS:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        pass

    def finalize(self) -> None:
        self._finalized = True

    def called_modules(self, seen: set[Any]) -> Iterator[Any]:
        """The IR of all that it calls, directly or not, each once."""
        for library in self._linking_libraries:
            if library not in seen:
                seen.add(library)
                if isinstance(library, Unoptimised):
                    yield library._final_module
                    yield from library.called_modules(seen)
                else:
                    yield library._get_module_for_linking()


class Executable(Unoptimised):
    """A kernel's wrapper for Python, with a private copy of the kernel and of all that it calls."""

    def __init__(self, kernel: Unoptimised, description: Any) -> None:
        super().__init__(kernel.codegen, kernel.name)
        self._entry_point, self._environment = description.llvm_cpython_wrapper_name, description.env_name
        self.add_linking_library(kernel)
        self.enable_object_caching()

    def finalize(self) -> None:
        module = self._final_module
        for called in self.called_modules(set()):
            module.link_in(called, preserve=True)
        for symbol in (*module.functions, *module.global_variables):
            if not symbol.is_declaration and symbol.name not in (self._entry_point, self._environment):
                symbol.linkage = "internal"
        _optimise(module, self._codegen._tm)
        self._finalize_final_module()

    def serialize_using_object_code(self) -> Any:
        # Numba stores the IR too, to link it into callers, and it is slow to read. Here it only names the entry point.
        names = llvm.parse_assembly(f'define void @"{self._entry_point}"() {{ ret void }}')
        return self.name, "object", (self._get_compiled_object(), names.as_bitcode())


def _optimise(module: Any, machine: Any) -> None:
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization, options.slp_vectorization = True, False
    # These two would double the machine code, and the time to make it.
    options.loop_unrolling = options.loop_interleaving = False
    # Pairs of reference counts go first, since they would keep loops from being vectorised.
    first = llvm.create_new_module_pass_manager()
    first.add_global_dead_code_eliminate_pass()
    first.add_lower_atomic_pass()  # no two threads share an array's reference count
    first.add_sroa_pass()
    first.add_instruction_combine_pass()
    first.add_simplify_cfg_pass()
    first.add_refprune_pass()
    first.run(module, llvm.create_pass_builder(machine, options))
    builder = llvm.create_pass_builder(machine, options)
    second = builder.getModulePassManager()
    second.add_refprune_pass()
    second.run(module, builder)
