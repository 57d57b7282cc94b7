"""What is usual for a stream at each half hour of the day and the week, from its last fortnight."""

from typing import Any

import numpy as np

from strategies.compiled import Floats, kernel
from strategies.memory import BIN_LEAD

SLOT_SECONDS, SLOTS_A_DAY = 1800.0, 48
SLOTS = 15 * SLOTS_A_DAY
DAILY, LAST_WEEK, WEEK_BEFORE = range(3)
"""The references: the median of the last seven days, and the same weekday one and two weeks ago."""
OFFSET_RATE = 0.024
ROUTINE_MARGIN = 1.6
"""A half hour whose usual peak is more than this many times the typical one has its deviations scaled down."""
MAX_OVER_ROUTINE = 2.0

CYCLE = np.dtype(
    [
        ("means", "f8", SLOTS),
        ("log_peaks", "f4", SLOTS),  # of the distance from the level; logarithms fit 32 bits at any scale
        ("slot", "i8"),
        ("total", "f8"),
        ("points", "i8"),
        ("peak", "f8"),
        ("had_incident", "i8"),
        ("typical_peak", "f8"),
        ("normal_slots", "i8"),
        ("references", "f8", (3, 3)),  # by reference, for the slot before, this one and the next
        ("offsets", "f8", 3),  # from each reference to the present level
        ("offset_slots", "i8", 3),
        ("days", "i8"),  # in the daily median
        ("low", "f8"),
        ("high", "f8"),
        ("routine_peak", "f8"),
        ("discount", "f8"),
    ]
)


def new_cycle() -> np.ndarray:
    cycle = np.zeros(1, CYCLE)
    cycle["means"] = cycle["log_peaks"] = cycle["references"] = np.nan
    return cycle


@kernel
def robust_mean(mean: float, new: float, count: int, rate: float, most: float) -> float:
    """A running mean after its `count`th value, which may be at most `most` times the mean."""
    return mean + max(rate, 1 / count) * ((min(new, most * mean) if mean > 0 else new) - mean)


@kernel
def enter_slot(cycle: Any, local_time: float, gap: float) -> None:
    """Move to the half hour of this time, if it is a later one. When clocks go back, the open one goes on."""
    slot = int((local_time + BIN_LEAD) // SLOT_SECONDS)
    if cycle.points and slot <= cycle.slot:
        return
    if cycle.points:
        _close_slot(cycle, gap)
        for skipped in range(cycle.slot + 1, min(slot, cycle.slot + 1 + SLOTS)):
            cycle.means[skipped % SLOTS] = cycle.log_peaks[skipped % SLOTS] = np.nan
    cycle.slot, cycle.total, cycle.points, cycle.peak, cycle.had_incident = slot, 0.0, 0, 0.0, 0
    cycle.low, cycle.high = np.inf, -np.inf
    for near in range(3):
        cycle.references[DAILY, near], days = _daily_median(cycle.means, slot + near - 1, slot // SLOTS_A_DAY)
        if near == 1 and days:
            # On a trend, the offset is in proportion to the median's age.
            cycle.offsets[DAILY], cycle.days = cycle.offsets[DAILY] * (days + 1) / (cycle.days + 1), days
        cycle.references[LAST_WEEK, near] = cycle.means[(slot + near - 1 - 7 * SLOTS_A_DAY) % SLOTS]
        cycle.references[WEEK_BEFORE, near] = cycle.means[(slot + near - 1 - 14 * SLOTS_A_DAY) % SLOTS]
    for reference in range(3):
        for near in range(3):
            usual = cycle.references[reference, near] + cycle.offsets[reference]
            if not np.isnan(usual + cycle.references[reference, 1]) and (near == 1 or gap < 0.75 * SLOT_SECONDS):
                cycle.low, cycle.high = min(cycle.low, usual), max(cycle.high, usual)
    cycle.routine_peak = _routine_peak(cycle.log_peaks, slot)


@kernel
def set_discount(cycle: Any, distance: float) -> None:
    """Set the factor for the deviations of a point at this distance from the level: small if a job explains it."""
    routine, typical = cycle.routine_peak, ROUTINE_MARGIN * cycle.typical_peak
    is_explained = typical < routine and distance <= MAX_OVER_ROUTINE * routine
    cycle.discount = typical / routine if is_explained else 1.0


@kernel
def usual_values(cycle: Any, local_time: float, gap: float) -> tuple[float, float, float]:
    """The least, the likeliest and the greatest of the references at this moment, or NaN if there are none."""
    phase = min(max((local_time + BIN_LEAD + gap / 2) / SLOT_SECONDS - cycle.slot - 0.5, -1.0), 1.0)
    phase = phase if gap < 0.75 * SLOT_SECONDS else 0.0
    low, middle, high, count = np.nan, np.nan, np.nan, 0
    for reference in range(3):
        usual, beside = cycle.references[reference, 1], cycle.references[reference, 2 if phase > 0 else 0]
        if not np.isnan(usual):
            usual += cycle.offsets[reference] + (0.0 if np.isnan(beside) else abs(phase) * (beside - usual))
            middle = min(max(usual, low), high) if count == 2 else usual
            low, high = (min(low, usual), max(high, usual)) if count else (usual, usual)
            count += 1
    return low, middle, high


@kernel
def forget_before(cycle: Any, local_time: float) -> None:
    """Drop the values before this time, since the stream has changed for good. The times of its jobs are kept."""
    for slot in range(cycle.slot - SLOTS + 1, min(int(local_time // SLOT_SECONDS), cycle.slot) + 1):
        cycle.means[slot % SLOTS] = np.nan
    for reference in range(3):
        cycle.offsets[reference], cycle.offset_slots[reference], cycle.references[reference, 1] = 0.0, 0, np.nan


@kernel
def _close_slot(cycle: Any, gap: float) -> None:
    mean = cycle.total / cycle.points
    cycle.means[cycle.slot % SLOTS], cycle.log_peaks[cycle.slot % SLOTS] = mean, np.log(cycle.peak)
    if cycle.had_incident:
        return
    cycle.normal_slots += 1
    most = 3.0 if cycle.normal_slots > 5 else np.inf
    cycle.typical_peak = robust_mean(cycle.typical_peak, cycle.peak, cycle.normal_slots, 0.02, most)
    for reference in range(3):
        if not np.isnan(cycle.references[reference, 1]):
            cycle.offset_slots[reference] += 1
            rate = max(min(OFFSET_RATE * np.sqrt(max(gap / SLOT_SECONDS, 1.0)), 1.0), 1 / cycle.offset_slots[reference])
            cycle.offsets[reference] += rate * (mean - cycle.references[reference, 1] - cycle.offsets[reference])


@kernel
def _daily_median(means: Floats, slot: int, today: int) -> tuple[float, int]:
    """The median of the slot's last seven days, and their number. At first, weekdays and weekends are kept apart."""
    found, count, alike = np.empty(7), 0, 0
    for days in range(1, 8):
        mean = means[(slot - days * SLOTS_A_DAY) % SLOTS]
        if not np.isnan(mean):
            count = _insert(found, count, mean)
            alike += ((today - days + 3) % 7 >= 5) == ((today + 3) % 7 >= 5)
    if 2 * alike <= count and np.isnan(means[(slot - 7 * SLOTS_A_DAY) % SLOTS]):
        return np.nan, 0
    return (found[(count - 1) // 2] + found[count // 2]) / 2, count


@kernel
def _routine_peak(log_peaks: Floats, slot: int) -> float:
    """The peak that comes at about this time: on most days, on the last two, or on this weekday in both weeks."""
    by_day, found, count = np.full(15, -np.inf), np.full(7, -np.inf), 0
    for days in range(1, 15):
        is_known = False
        for near in range(-1, 2):
            peak = log_peaks[(slot + near - days * SLOTS_A_DAY) % SLOTS]
            if not np.isnan(peak):
                by_day[days], is_known = max(by_day[days], peak), True
        if is_known and days <= 7:
            count = _insert(found, count, by_day[days])
    return np.exp(max(min(by_day[1], by_day[2]), min(by_day[7], by_day[14]), found[max(count - 1, 0) // 2]))


@kernel
def _insert(ordered: Floats, count: int, value: float) -> int:
    place = count
    while place and ordered[place - 1] > value:
        ordered[place] = ordered[place - 1]
        place -= 1
    ordered[place] = value
    return count + 1
