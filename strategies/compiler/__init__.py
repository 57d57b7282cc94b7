"""How kernels become machine code, and how that is kept. Importing a module of this package imports numba.

Left to itself, numba optimises and emits each function, and again inside each of its callers. Here a kernel is only
lowered to LLVM's IR. One that Python calls is then linked with all that it needs, and optimised and emitted once.
That takes under a third of the time. It relies on numba's internals, so pyproject.toml bounds its version both ways.
"""
