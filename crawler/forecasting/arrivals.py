"""Turns delays in seconds into steps ahead, from the timestamps."""

import math
from collections.abc import Sequence

import numpy as np

from strategies.compiled import Floats
from strategies.gaps import usual_gap

LATENCY = 1.0
"""Seconds from a point's arrival to the submission that uses it."""
RECENT = 128
"""The points whose arrivals are examined."""
MAX_STEPS = 5000
STEP_RATIO = 1.25
WIDE_SPREAD = 1.9
"""Two counts are used when the upper quartile of the recent ones is over this many times the lower."""


def steps_ahead(times: Floats, delays: Sequence[int]) -> list[tuple[int, ...]]:
    """For each delay, how many points ahead a submission is scored: one count, or two equally likely ones."""
    targets = np.arange(max(len(times) - RECENT, 0), len(times))
    steps_by_delay: list[tuple[int, ...]] = []
    for delay in delays:
        origins = np.searchsorted(times, times[targets] - (delay + LATENCY), side="right") - 1
        ahead = np.sort((targets - origins)[origins >= 0])
        if len(ahead) < 4:
            steps_by_delay.append((min(math.ceil((delay + LATENCY) / (usual_gap(times) or math.inf)) or 1, MAX_STEPS),))
            continue
        low, middle, high = (min(int(ahead[len(ahead) * quarter // 4]), MAX_STEPS) for quarter in (1, 2, 3))
        if low == high:
            steps_by_delay.append((middle,))
        else:
            steps_by_delay.append((_rounded(low), _rounded(high)) if high > WIDE_SPREAD * low else (_rounded(middle),))
    return steps_by_delay


def _rounded(steps: int) -> int:
    """The nearest power of STEP_RATIO, so that on an irregular stream the same few counts recur."""
    return steps if steps <= 6 else round(STEP_RATIO ** round(math.log(steps, STEP_RATIO)))
