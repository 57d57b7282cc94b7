"""Empirical quantile curves, each a plausible forecast, for the network to blend."""

import numpy as np

from strategies.compiled import Floats, Integers, vector_kernel
from strategies.distribution import LEVELS
from strategies.neural.analogs import BY_PATTERN, scattered
from strategies.neural.cycles import Cycle, turns_back
from strategies.numerics import ascending_order, count_below

INNER_LEVELS = LEVELS[1:-1].copy()
NEAR_LEVELS, MIDDLE_LEVELS, FAR_LEVELS, CHANGES, ERRORS, FIRST_ANALOG = range(6)
ERRORS_IN_PHASE, FOUND_PHASE, MINOR_PHASE, LIKE_DAYS_PHASE, MAJOR_PHASE, SIMILAR_TURNS = range(9, 15)
CURVES = 15
MIDDLE = len(INNER_LEVELS) // 2
TURNS_SEARCHED, TURNS_CHOSEN = 80, 7
SAMPLES = 128


@vector_kernel
def fill_curve(samples: Floats, curve: Floats) -> None:
    """Fill `curve` with the samples' quantiles."""
    size = len(samples)
    ordered, ranks, value = np.full(size + 1, -np.inf, np.float32), count_below(samples), np.float32(-np.inf)
    for index in range(size):
        ordered[np.uint32(ranks[index])] = samples[index]
    for index in range(size + 1):
        # Equal samples share the first of their ranks.
        ordered[index] = value = max(value, ordered[index])
    for index in range(len(INNER_LEVELS)):
        position = min(max(INNER_LEVELS[index] * size - 0.5, 0.0), size - 1.0)
        left = np.uint32(position)
        low, high = ordered[left], ordered[left + np.uint32(1)]
        curve[index] = low + (position - left) * (high - low)


@vector_kernel
def scattered_samples(values: Floats, span: int, count: int) -> Floats:
    """Up to `count` of the last `span` values, without NaN. Never empty: 0 stands in."""
    span = min(len(values), span)
    samples, size = np.zeros(max(min(span, count), 1), np.float32), 0
    for index in range(min(span, count)):
        value = values[-1 - scattered(index, min(span, count), span)]
        if value == value:
            samples[size], size = value, size + 1
    return samples[: max(size, 1)]


@vector_kernel
def step_curves(values: Floats, analogs: Integers, step: int, errors: Floats, noise: Floats, curves: Floats) -> None:
    """Fill the curves of recent changes, of the anchor's errors, and of what followed each kind of analog.

    `noise` holds SAMPLES draws of what a point adds to the mean of its bin, or zeros if the values are points.
    """
    count, now = len(values), values[-1]
    samples = np.empty(SAMPLES, np.float32)
    span = min(count - step, SAMPLES + 2 * step)
    size = min(span, SAMPLES)
    for index in range(size):
        target = count - 1 - scattered(index, size, span)
        samples[index] = now + values[target] - values[target - step] + noise[index]
    fill_curve(samples[:size], curves[CHANGES])
    span = min(len(errors), SAMPLES + 2 * step)
    size = min(span, SAMPLES)
    for index in range(size):
        samples[index] = errors[-1 - scattered(index, size, span)] + noise[index]
    fill_curve(samples[:size], curves[ERRORS])
    for curve in range(4):
        # The whole pattern's analogs are used twice: what their levels became, and how the very closest changed.
        size, most = 0, (48, 48, 14, 5)[curve]
        samples[0] = now
        for origin in analogs[min(curve, BY_PATTERN)]:
            if origin + step < count and size < most:
                shift = 0 if curve == BY_PATTERN else now - values[origin]
                samples[size], size = values[origin + step] + shift + noise[size], size + 1
        fill_curve(samples[: max(size, 1)], curves[FIRST_ANALOG + curve])


@vector_kernel
def phase_samples(cycle: Cycle, cells: Floats, count: int, target: int, turns: int, reach: int) -> Floats:
    """The `cells` within `reach` of a target's phase, in the newest `turns` turns of its class. There may be none."""
    samples, size = np.empty(turns * (2 * reach + 1), np.float32), 0
    position, known = cycle.positions[count + target], cycle.positions[count - 1]
    for _ in range(turns if cycle.period else 0):
        back = turns_back(cycle, position, cycle.target_classes[target], known)
        if back == 0:
            break
        position -= back * cycle.period
        known, middle = position - 0.5, int(position + 0.5)
        for cell in range(max(middle - reach, 0), min(middle + reach + 1, len(cells))):
            if cells[cell] == cells[cell]:
                samples[size], size = cells[cell], size + 1
    return samples[:size]


@vector_kernel
def similar_turns(cycle: Cycle, count: int) -> Integers:
    """How many turns ago the series moved, at this phase, most as it has lately; the most similar first."""
    period, cells = cycle.period, cycle.cells
    now = int(cycle.positions[count - 1] + 0.5)
    stride, turns = max(period // 48, 1), min(now // period, TURNS_SEARCHED) if period > 3 else 0
    distances = np.empty(turns, np.float32)
    for back in range(1, turns + 1):
        then, total = now - back * period, 0.25 * abs(cells[now] - cells[now - back * period])
        for lag in (1, 2, 3, 4, 6, 8, 12, 18):
            if lag * stride <= min(then, period):
                moved = cells[now] - cells[now - lag * stride] - cells[then] + cells[then - lag * stride]
                total += abs(moved) / np.sqrt(lag) if moved == moved else 1.0
        is_same_weekday = period > 7 and back % 7 == 0
        distances[back - 1] = (
            (total + 0.1) * (1 + back / 100) * (0.8 if is_same_weekday else 1) if total == total else 1e9
        )
    order = ascending_order(distances)
    for place in range(turns):
        order[place] += 1
    return order


@vector_kernel
def turn_samples(cycle: Cycle, similar: Integers, count: int, target: int, value: float) -> Floats:
    """`value` plus the change from the present's phase to a target's, in the most similar turns."""
    samples, size = np.empty(TURNS_CHOSEN, np.float32), 0
    now, later = int(cycle.positions[count - 1] + 0.5), int(cycle.positions[count + target] + 0.5)
    for back in similar:
        if size < TURNS_CHOSEN and later - back * cycle.period <= now:
            samples[size] = value + cycle.cells[later - back * cycle.period] - cycle.cells[now - back * cycle.period]
            size += samples[size] == samples[size]
    return samples[:size]
