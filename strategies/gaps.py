"""The usual gap between a stream's points."""

import numpy as np

from strategies.compiled import Floats


def usual_gap(times: Floats, window: int = 32, level: float = 0.5) -> float | None:
    """The median, or another quantile, of the last `window` gaps in seconds. None for fewer than two points."""
    recent = times[-window - 1 :]
    gaps = np.sort(recent[1:] - recent[:-1])
    return float(gaps[int(level * len(gaps))]) if len(gaps) else None
