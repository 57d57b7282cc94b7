"""What compiled code refers to by name, so that it can be cached although addresses differ between processes."""

import mmap

import numpy as np
from llvmlite import binding

SCRATCH_BYTES = 24 * 2**20
"""Of address space. Only the pages that have been used take memory."""
SCRATCH_BOUNDS, ARRAY_TYPE = "strategies_scratch_bounds", "strategies_array_type"

_scratch = np.frombuffer(mmap.mmap(-1, SCRATCH_BYTES, mmap.MAP_PRIVATE), np.uint8)
_bounds = np.array([_scratch.ctypes.data, _scratch.ctypes.data + SCRATCH_BYTES], np.uint64)
binding.add_symbol(SCRATCH_BOUNDS, _bounds.ctypes.data)
binding.add_symbol(ARRAY_TYPE, id(np.ndarray))
