"""Turns delays in seconds into steps ahead, from the timestamps."""

import math
from collections.abc import Sequence

import numpy as np

from strategies.compiled import Floats
from strategies.gaps import usual_gap

LATENCY = 1.0
"""Seconds from a point's arrival to the submission that uses it."""
RECENT = 128
MAX_STEPS = 5000
RUNG = 1.25
WIDE_SPREAD = 1.9


def steps_ahead(times: Floats, delays: Sequence[int]) -> list[tuple[int, ...]]:
    """For each delay, how many points ahead a submission plays: one count, or two equally likely ones."""
    targets = np.arange(max(len(times) - RECENT, 0), len(times))
    plans: list[tuple[int, ...]] = []
    for delay in delays:
        made = np.searchsorted(times, times[targets] - (delay + LATENCY), side="right") - 1
        ahead = np.sort((targets - made)[made >= 0])
        if len(ahead) < 4:
            plans.append((min(math.ceil((delay + LATENCY) / (usual_gap(times) or math.inf)) or 1, MAX_STEPS),))
            continue
        low, middle, high = (min(int(ahead[len(ahead) * quarter // 4]), MAX_STEPS) for quarter in (1, 2, 3))
        if low == high:
            plans.append((middle,))
        else:
            plans.append((_rung(low), _rung(high)) if high > WIDE_SPREAD * low else (_rung(middle),))
    return plans


def _rung(steps: int) -> int:
    """The nearest of a few counts, so that on an irregular stream strategies are asked the same thing again."""
    return steps if steps <= 6 else round(RUNG ** round(math.log(steps, RUNG)))
