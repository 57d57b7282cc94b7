"""What a point adds to the mean of its bin: a part that follows a cycle, and noise.

A far horizon is forecast on bins, and this brings the forecast back to a point.
"""

import numpy as np

from strategies.compiled import Floats, vector_kernel
from strategies.neural.curves import SAMPLES, phase_samples, scattered_samples
from strategies.neural.cycles import LIKE_DAYS, MINOR, SHARP, Cycle

CHOSEN, BY_PERIOD, BY_DAY = range(3)
LOCAL_NOISE, USUAL_NOISE, PERIOD_LEFT, DAY_LEFT = range(3, 7)
"""A target's offset from its bin by the better cycle, by the sharp period and by the day; the noise's mean size at
its phase and overall; and the share of the deviations that each cycle leaves unexplained."""
DETAILS = 7
LOCAL_SAMPLES = 48
TURN_FADING = 0.94


@vector_kernel
def details_of(
    cycles: list[Cycle], scaled: Floats, points_in_a_bin: float, bins_in_a_day: float, ratio: float
) -> tuple[Floats, Floats, Floats]:
    """[target, detail], SAMPLES draws of the noise, and [target, LOCAL_SAMPLES] draws at each phase, times `ratio`."""
    count, sharp = len(scaled), cycles[SHARP]
    day = cycles[LIKE_DAYS] if cycles[LIKE_DAYS].period else cycles[MINOR]
    targets = len(sharp.positions) - count
    if not sharp.period:
        nothing = np.zeros(count + targets, np.int64)
        sharp = Cycle(scaled, 1, nothing[:count], np.full(count + targets, count - 1.0), nothing[:targets])
    by_period, left_by_period, period_size, period_share = _deviations(sharp, points_in_a_bin)
    by_day, left_by_day, day_size, day_share = by_period, left_by_period, period_size, 1.0
    has_day = day.period > 1.5 * bins_in_a_day
    if has_day:
        by_day, left_by_day, day_size, day_share = _deviations(day, day.period / bins_in_a_day)
    # Cells that are means of several points hide their noise, which matters unless the daily shape dwarfs it.
    are_points = points_in_a_bin * bins_in_a_day < 1.4 * day.period
    uses_day = has_day and (day_size < period_size if are_points else bins_in_a_day == 1)
    usual = _repeated(scattered_samples(left_by_day if uses_day else left_by_period, 4000, SAMPLES), SAMPLES, ratio)
    details, local = np.zeros((targets, DETAILS), np.float32), np.empty((targets, LOCAL_SAMPLES), np.float32)
    for target in range(targets):
        own, nearby, scale = details[target], left_by_day[:0], 1.0
        own[BY_PERIOD] = ratio * _at_target(by_period, sharp, count, target)
        if has_day:
            own[BY_DAY] = ratio * _at_target(by_day, day, count, target)
            nearby = phase_samples(day, left_by_day, count, target, 10, min(day.period // 48, 2))
            scale = (_mean_size(nearby) + 0.1 * day_size + 1e-9) / (1.1 * day_size + 1e-9) if len(nearby) else 1.0
        if uses_day:
            own[CHOSEN], scale = own[BY_DAY], 1.0
        else:
            own[CHOSEN] = own[BY_DAY] if has_day and not are_points and period_share > day_share else own[BY_PERIOD]
            nearby = phase_samples(sharp, left_by_period, count, target, LOCAL_SAMPLES, 0)
        drawn = _repeated(nearby, LOCAL_SAMPLES, ratio * scale) if len(nearby) > 3 else usual
        for index in range(LOCAL_SAMPLES):
            local[target, index] = drawn[index]
        own[LOCAL_NOISE], own[USUAL_NOISE] = _mean_size(local[target]), _mean_size(usual)
        own[PERIOD_LEFT], own[DAY_LEFT] = period_share, day_share
    return details, usual, local


@vector_kernel
def _deviations(cycle: Cycle, window: float) -> tuple[Floats, Floats, float, float]:
    """The usual deviation from a moving average, [class, phase]; what it leaves of each cell; and the mean size of
    that, also as a share of the deviations'."""
    cells, period = cycle.cells, cycle.period
    sums, counts = np.zeros(len(cells) + 1), np.zeros(len(cells) + 1)
    first, last = len(cells), 0
    for cell in range(len(cells)):
        is_filled = cells[cell] == cells[cell]
        sums[cell + 1], counts[cell + 1] = sums[cell] + (cells[cell] if is_filled else 0), counts[cell] + is_filled
        first, last = (min(first, cell), cell) if is_filled else (first, last)
    reach = max(min(round(window / 2), (last - first) // 4), 1)
    left, moments = np.full(len(cells), np.nan, np.float32), np.zeros((2, period, 4))
    for turn in range(len(cycle.classes)):
        own, weight = moments[cycle.classes[turn]], TURN_FADING ** ((len(cycle.classes) - turn) * min(period / 200, 1))
        for cell in range(max(turn * period, first + reach), min((turn + 1) * period, last + 1 - reach)):
            if cells[cell] == cells[cell]:
                # The two ends count half, which centres an even window.
                high, low = cell + reach, cell - reach
                total = sums[high + 1] + sums[high] - sums[low + 1] - sums[low]
                left[cell] = value = cells[cell] - total / (
                    counts[high + 1] + counts[high] - counts[low + 1] - counts[low]
                )
                phase = cell - turn * period
                own[phase, 0], own[phase, 1] = own[phase, 0] + 1, own[phase, 1] + weight
                own[phase, 2], own[phase, 3] = own[phase, 2] + weight * value, own[phase, 3] + weight * value * value
    profile = np.zeros((2, period), np.float32)
    for kind in range(2):
        for phase in range(period):
            seen, weight = moments[kind, phase, 0], moments[kind, phase, 1]
            if seen > 1:
                mean = moments[kind, phase, 2] / weight
                variance = max(moments[kind, phase, 3] / weight - mean * mean, 0.0) / (seen - 1)
                profile[kind, phase] = mean**3 / (mean * mean + 3 * variance + 1e-18)
    before = after = filled = 1e-9
    for turn in range(len(cycle.classes)):
        for phase in range(period):
            value = left[turn * period + phase]
            if value == value:
                rest = left[turn * period + phase] = value - profile[cycle.classes[turn], phase]
                before, after, filled = before + abs(value), after + abs(rest), filled + 1
    # A profile from few turns fits their noise.
    after *= 1 + period / max(filled, period)
    return profile, left, after / filled, after / before


@vector_kernel
def _at_target(profile: Floats, cycle: Cycle, count: int, target: int) -> float:
    return profile[cycle.target_classes[target], int(cycle.positions[count + target] + 0.5) % cycle.period]


@vector_kernel
def _repeated(samples: Floats, size: int, factor: float) -> Floats:
    repeated = np.empty(size, np.float32)
    for index in range(size):
        repeated[index] = factor * samples[index % len(samples)]
    return repeated


@vector_kernel
def _mean_size(samples: Floats) -> float:
    total = 0.0
    for sample in samples:
        total += abs(sample) / len(samples)
    return total
