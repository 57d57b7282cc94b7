"""Turns the game's delays into steps ahead, from how the recent points arrived."""

import math

import numpy as np

from strategies.compiled import Floats

LATENCY = 1.0
"""Seconds from a point's arrival to the submission that uses it."""
RECENT = 128
RUNG = 1.25
WIDE_SPREAD = 1.9


def observed_steps(times: Floats, wait: float, spacing: float, is_regular: bool) -> tuple[int, ...]:
    """The steps that `wait` seconds lately took, or by `spacing` where the history is too short to show it."""
    expected = max(math.ceil(wait / spacing - 1e-9), 1)
    first = max(len(times) - RECENT, 0)
    made = times.searchsorted(times[first:] - wait, side="right") - 1
    ahead = np.sort((np.arange(first, len(times)) - made)[made >= 0])
    # With fewer points than the wait holds, only an outage can have made the history span it.
    if len(ahead) < 4 or expected > max(len(times), RECENT):
        return (expected if is_regular else _rung(expected),)
    low, middle, high = (int(ahead[len(ahead) * quarter // 4]) for quarter in (1, 2, 3))
    if low == high:
        return (middle,)
    return (_rung(low), _rung(high)) if high > WIDE_SPREAD * low else (_rung(middle),)


def _rung(steps: int) -> int:
    """The nearest of a few counts, so that on an irregular stream strategies are asked the same thing again."""
    return steps if steps <= 6 else round(RUNG ** round(math.log(steps, RUNG)))
