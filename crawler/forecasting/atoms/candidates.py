"""Picks the values that might come up exactly, and describes each to the network that prices them."""

import numpy as np

from crawler.forecasting.atoms.census import AGE, BELOW, FADING, FAST, MEDIUM, RECENT, SLOW, VISITS
from strategies.compiled import Floats, Integers, kernel
from strategies.knots import mass_below, quantiles_at

MOST = 16
FEATURES = 32
MIN_HOPE = 0.006
_BODY = np.array([0.15, 0.85])


@kernel
def candidates(
    values: Floats,
    levels: Floats,
    tick: float,
    step: int,
    distinct: Floats,
    table: Floats,
    points: Integers,
    returns: Floats,
) -> tuple[Floats, Floats]:
    """Ascending candidates and their features, given the knots of a forecast and the stream's census."""
    size, count = len(distinct), len(points)
    last = points[count - 1, 0]
    followers, habits = _repeats(points, size, min(step, max(count // 2, 1)))
    borders = np.empty(size + 1)
    borders[0], borders[size] = 0.0, 1.0
    knot = 0
    for index in range(1, size):
        middle = (distinct[index - 1] + distinct[index]) / 2
        while knot < len(values) and values[knot] <= middle:
            knot += 1
        borders[index] = 0.0 if knot == 0 else 1.0
        if 0 < knot < len(values):
            along = (middle - values[knot - 1]) / (values[knot] - values[knot - 1])
            borders[index] = levels[knot - 1] + along * (levels[knot] - levels[knot - 1])

    hopes = np.empty(size)
    for index in range(size):
        nearest_mass, own = borders[index + 1] - borders[index], table[index]
        hopes[index] = nearest_mass * returns[1] * min(own[VISITS] / 2, 1.0) + own[FAST] * (habits[0] + returns[2])
        hopes[index] += (own[MEDIUM] * 0.3 if own[VISITS] > 1 else 0.0) + (habits[0] + habits[2]) * (index == last)
    least, chosen = MIN_HOPE / 1.3, MOST + 1
    while chosen > MOST:
        least, chosen = least * 1.3, 0
        for hope in hopes:
            chosen += 1 if hope > least else 0

    body = quantiles_at(values, levels, _BODY)
    width = body[1] - body[0] + tick
    atoms, features = np.empty(chosen), np.empty((chosen, FEATURES), np.float32)
    row = low = high = 0
    for index in range(size):
        if hopes[index] <= least:
            continue
        value, own, out = distinct[index], table[index], features[row]
        atoms[row] = value
        row += 1
        reach = 0.15 * width
        while distinct[low] < value - reach:
            low += 1
        while high < size and distinct[high] <= value + reach:
            high += 1
        local_share = own[MEDIUM] / (table[high, BELOW] - table[low, BELOW] + 1e-9)
        around = mass_below(values, levels, value + reach, True) - mass_below(values, levels, value - reach, False)
        reach = tick / 2 if tick > 0.02 * width else 0.01 * width
        close = mass_below(values, levels, value + reach, True) - mass_below(values, levels, value - reach, False)
        level = (borders[index] + borders[index + 1]) / 2
        out[0], out[1], out[2], out[3] = borders[index + 1] - borders[index], around, close, around * local_share
        out[4], out[5], out[6], out[7] = own[FAST], own[MEDIUM], own[SLOW], local_share
        out[8], out[9], out[10] = 1 - 1 / own[VISITS], own[VISITS] / count, 1 / (1 + own[AGE])
        out[11], out[12] = followers[index], 2 * min(level, 1 - level)
        out[13], out[14] = index == last, index == 0 or index == size - 1
        out[15], out[16] = (index == last) * habits[0], (index == last) * habits[2]
        out[17], out[18], out[19], out[20], out[21] = habits[0], habits[1], habits[2], habits[3], habits[4]
        out[22], out[23], out[24] = returns[0], returns[1], returns[2]
        out[25], out[26], out[27] = 1 / step, count / RECENT, 1 / points[count - 1, 1]
        out[28], out[29] = tick / (width + 1e-300), size / count
        out[30], out[31] = 1 / (1 + abs(index - last)), 1 / (high - low)
        for feature in range(FEATURES):
            # All are shares; the fourth root is near enough to a logarithm.
            out[feature] = 4 * np.sqrt(np.sqrt(max(out[feature], np.float32(0)))) - 2
    return atoms, features


@kernel
def _repeats(points: Integers, size: int, step: int) -> tuple[Floats, Floats]:
    """The share of each value `step` points after the present one; then how often a value has stood that long:
    in all, lately, and after a run like the present one; and how much evidence there is for the last and the first.
    """
    count = len(points)
    last, run = points[count - 1, 0], points[count - 1, 1]
    followers, habits = np.zeros(size), np.zeros(5)
    all_weight = late_weight = run_weight = last_weight = 1e-9
    for origin in range(count - step):
        same = points[origin + step, 0] == points[origin, 0]
        slow, medium = FADING[SLOW, RECENT - count + origin + step], FADING[MEDIUM, RECENT - count + origin + step]
        its_run = points[origin, 1]
        alike = slow * (its_run == run or (run > 5 and run < 2 * its_run and its_run < 2 * run and its_run > 5))
        from_here = slow * (points[origin, 0] == last)
        habits[0] += slow * same
        habits[1] += medium * medium * same
        habits[2] += alike * same
        followers[points[origin + step, 0]] += from_here
        all_weight, late_weight = all_weight + slow, late_weight + medium * medium
        run_weight, last_weight = run_weight + alike, last_weight + from_here
    habits[0], habits[1] = habits[0] / all_weight, habits[1] / late_weight
    habits[2] = (habits[2] + habits[0]) / (run_weight + 1)
    habits[3], habits[4] = 1 / (1 + run_weight), 1 / (1 + last_weight)
    for index in range(size):
        followers[index] /= last_weight + 0.5
    return followers, habits
