"""Joins a series across a counter's resets, or across one huge and lasting jump."""

import numpy as np

from strategies.calendars.durations import DAY, MONTH, WEEK
from strategies.compiled import Floats, vector_kernel

MIN_POINTS_AFTER_JUMP = 8
MAX_RESET_MOVES = 4
"""A series that falls more often than this is a sawtooth, whose falls are forecast, and no counter."""
YEAR = 12 * MONTH


@vector_kernel
def without_breaks(values: Floats, gap: float) -> Floats:
    """The values with their past moved to the present level. Resets that keep to a schedule stay, as a cycle."""
    count, rises, falls, at = len(values), 0, 0, 0
    largest = second = 0.0
    for index in range(1, count):
        move = values[index] - values[index - 1]
        rises, falls = rises + (move > 0), falls + (move < 0)
        if abs(move) > second:
            largest, second, at = max(largest, abs(move)), min(largest, abs(move)), index if abs(move) > largest else at
    is_counter = 0 < falls <= MAX_RESET_MOVES and rises > 10 * falls
    if not (is_counter or (largest > 20 * second > 0 and count - at >= MIN_POINTS_AFTER_JUMP)):
        return values
    if is_counter and resets_on_schedule(values, gap):
        return values
    joined, shift = np.empty(count), 0.0
    joined[count - 1] = values[count - 1]
    for index in range(count - 1, 0, -1):
        before, move = values[index - 1], values[index] - values[index - 1]
        gain = before - values[max(index - 2, 0)]
        # In a mean over a bin a reset is two falls. A fall that only undoes a spike is no reset.
        if is_counter and move < -0.05 * before and -move > 3 * gain and values[index] >= 0:
            shift += move - max(gain, 0.0)
        elif index == at and not is_counter:
            shift += move
        joined[index - 1] = before + shift
    return joined


@vector_kernel
def resets_on_schedule(values: Floats, gap: float) -> bool:
    """Whether the series falls at one exact interval, or once a day, week, month or year, and none is overdue."""
    falls, first, last, shortest, longest = 0, 0, 0, len(values), 0
    for index in range(1, len(values)):
        if values[index] < values[index - 1]:
            if falls:
                shortest, longest = min(shortest, index - last), max(longest, index - last)
            falls, first, last = falls + 1, first or index, index
    at_ends = max(first, len(values) - last)
    if at_ends <= shortest == longest and (falls > 2 or first == longest):
        return True
    if falls == 1:
        return first == round(YEAR / gap) and at_ends == first
    for span, slack in ((float(DAY), 0.0), (float(WEEK), 0.0), (MONTH, 2.0 * DAY), (YEAR, 0.0)):
        reach = gap + slack
        if falls and span - reach < shortest * gap and max(longest, at_ends) * gap < span + reach:
            return True
    return False
