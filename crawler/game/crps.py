"""The CRPS of a pool of submissions. It uses no kernel, since an exchange does not load numba."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from strategies.compiled import Floats


def pool_crps(submissions: Sequence[Floats], truth: float) -> tuple[list[float], float]:
    """The CRPS of each submission, whose scenarios must be ascending, and that of all the scenarios together."""
    gaps = np.array(submissions) - truth
    above = np.maximum(gaps, 0).sum(axis=1)
    own = (above - gaps @ _levels(gaps.shape[1])) * (2 / gaps.shape[1])
    pooled = gaps.ravel()
    pooled.sort()
    return own.tolist(), float(above.sum() - pooled @ _levels(gaps.size)) * 2 / gaps.size


@lru_cache(maxsize=64)
def _levels(count: int) -> Floats:
    return (np.arange(count) + 0.5) / count
