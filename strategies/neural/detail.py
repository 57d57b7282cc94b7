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
    period, turns = cycle.period, len(cycle.classes)
    left, moments = _less_moving_average(cycle.cells, window), np.zeros((2, 4, period))
    weight = fading = TURN_FADING ** min(period / 200, 1)
    for turn in range(turns - 1, -1, -1):
        kind, start = cycle.classes[turn], np.uint64(turn * period)
        cells, counts, weights = left[start:], moments[kind, 0], moments[kind, 1]
        for phase in range(period):
            seen = 1.0 if cells[phase] == cells[phase] else 0.0
            counts[phase], weights[phase] = counts[phase] + seen, weights[phase] + weight * seen
        totals, squares = moments[kind, 2], moments[kind, 3]
        for phase in range(period):
            value = float(cells[phase]) if cells[phase] == cells[phase] else 0.0
            totals[phase], squares[phase] = totals[phase] + weight * value, squares[phase] + weight * value * value
        weight *= fading
    profile = np.zeros((2, period), np.float32)
    for kind in range(2):
        for phase in range(period):
            seen, weight = moments[kind, 0, phase], moments[kind, 1, phase]
            if seen > 1:
                mean = moments[kind, 2, phase] / weight
                variance = max(moments[kind, 3, phase] / weight - mean * mean, 0.0) / (seen - 1)
                profile[kind, phase] = mean**3 / (mean * mean + 3 * variance + 1e-18)
    before = after = filled = 1e-9
    for turn in range(turns):
        kind, start = cycle.classes[turn], np.uint64(turn * period)
        for phase in range(np.uint64(period)):
            value = left[start + phase]
            rest = left[start + phase] = value - profile[kind, phase]
            before += abs(value) if value == value else 0.0
            after += abs(rest) if value == value else 0.0
            filled += 1.0 if value == value else 0.0
    # A profile from few turns fits their noise.
    after *= 1 + period / max(filled, period)
    return profile, left, after / filled, after / before


@vector_kernel
def _less_moving_average(cells: Floats, window: float) -> Floats:
    """Each cell less the mean of a window around it. NaN if it is empty, or within half a window of an end."""
    sums, counts = np.empty(len(cells) + 1), np.empty(len(cells) + 1, np.int32)
    total, count, first, last = 0.0, 0, 0, len(cells) - 1
    for cell in range(len(cells)):
        sums[cell], counts[cell] = total, count
        is_filled = cells[cell] == cells[cell]
        total, count = total + (cells[cell] if is_filled else 0), count + is_filled
    sums[-1], counts[-1] = total, count
    while first < last and cells[first] != cells[first]:
        first += 1
    while first < last and cells[last] != cells[last]:
        last -= 1
    reach = max(min(round(window / 2), (last - first) // 4), 1)
    left = np.full(len(cells), np.nan, np.float32)
    own, into = cells[first + reach :], left[first + reach :]
    low, high = sums[first:], sums[first + 2 * reach :]
    low_count, high_count = counts[first:], counts[first + 2 * reach :]
    for cell in range(last + 1 - first - 2 * reach):
        # The two ends count half, which centres an even window.
        inside = high_count[cell + 1] + high_count[cell] - low_count[cell + 1] - low_count[cell]
        into[cell] = own[cell] - (high[cell + 1] + high[cell] - low[cell + 1] - low[cell]) / inside
    return left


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
