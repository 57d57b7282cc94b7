"""Lossless compression of floats that is quick enough to undo at every forecast.

Each 32-bit word is replaced by its difference from the one before. A block of differences is stored as one word that
gives their width in bits, and then that many words.
"""

import numpy as np

from strategies.compiled import Integers, kernel

BLOCK = 32
_MASK, _WORD, _ONE = np.uint64(2**32 - 1), np.uint64(32), np.uint64(1)


@kernel
def compressed(words: Integers) -> Integers:
    """The code of some whole blocks. It is a view of a longer array."""
    code, size, before = np.empty(len(words) + len(words) // BLOCK, np.uint32), 0, np.uint32(0)
    changes = np.empty(BLOCK, np.uint64)
    for start in range(0, len(words), BLOCK):
        all_bits = width = pending = held = np.uint64(0)
        for index in range(BLOCK):
            change, before = np.int64(np.int32(words[start + index] - before)), words[start + index]
            changes[index] = 2 * change if change >= 0 else -2 * change - 1
            all_bits |= changes[index]
        while all_bits >> width:
            width += _ONE
        code[size], size = width, size + 1
        for index in range(BLOCK):
            pending, held = pending | changes[index] << held, held + width
            if held >= _WORD:
                code[size], size, pending, held = pending & _MASK, size + 1, pending >> _WORD, held - _WORD
    return code[:size]


@kernel
def decompress(code: Integers, into: Integers) -> None:
    """Put the words at the start of `into`."""
    read = written = word = np.uint64(0)
    last = np.uint64(len(code) - 1)
    while read < len(code):
        width, read, bit = np.uint64(code[read]), read + _ONE, np.uint64(0)
        mask = (_ONE << width) - _ONE
        for _ in range(BLOCK):
            at = read + bit // _WORD
            pair = np.uint64(code[min(at, last)]) | np.uint64(code[min(at + _ONE, last)]) << _WORD
            change = pair >> bit % _WORD & mask
            word += (change >> _ONE) ^ (np.uint64(0) - (change & _ONE))
            into[written], written, bit = word & _MASK, written + _ONE, bit + width
        read += width
