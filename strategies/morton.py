"""The Morton curve, which folds two or three percentiles into one z-value, and unfolds them again."""

import numpy as np
from numpy.typing import ArrayLike

from strategies.compiled import Floats, Integers

BITS = 10
CELLS = 2**BITS

SPREAD = {dim: sum(((np.arange(CELLS) >> bit) & 1) << (bit * dim) for bit in range(BITS)) for dim in (2, 3)}
"""Each cell's number with its bits moved apart, to leave room for those of the other coordinates."""


def fold(percentiles: ArrayLike) -> Floats:
    """The z-value of each row of two or three percentiles. The first is the least significant."""
    cells = np.clip(np.asarray(percentiles, float) * CELLS, 0, CELLS - 1).astype(np.int64)
    dim = cells.shape[-1]
    return z_at((np.asarray(SPREAD[dim])[cells] << np.arange(dim)).sum(axis=-1), dim)


def z_at(positions: Integers, dim: int) -> Floats:
    """The z-value at each position along the curve. The two corners, which lie at infinity, are drawn in."""
    from scipy.special import ndtri

    last = CELLS**dim - 1
    return ndtri(np.clip(positions, 0.25, last - 0.25) / last)


def unfold(z: ArrayLike, dim: int) -> Floats:
    """The lower corner of each z-value's cell, as a row of `dim` percentiles."""
    from scipy.special import ndtr

    positions = np.floor(ndtr(np.asarray(z, float)) * (CELLS**dim - 1) + 0.5).astype(np.int64)
    bits = (positions[..., None, None] >> np.arange(BITS * dim).reshape(BITS, dim)) & 1
    return (bits << np.arange(BITS)[:, None]).sum(axis=-2) / CELLS
