"""Picks the values that might come up exactly, and describes each to the network that gives their probabilities."""

import numpy as np

from crawler.forecasting.atoms.recurrence import AGE, BELOW, DECAY_WEIGHTS, FAST, MEDIUM, RECENT, SLOW, VISITS
from strategies.compiled import Floats, Integers, kernel, vector_kernel
from strategies.knots import mass_below, quantiles_at
from strategies.network import input_width

MAX_CANDIDATES = 16
INPUTS = np.dtype(
    [
        # The forecast's probability nearest to the candidate, and within a wide and a narrow radius of it.
        ("nearest_mass", "f4"),
        ("wide_mass", "f4"),
        ("narrow_mass", "f4"),
        ("local_mass", "f4"),
        # The candidate's own past.
        ("shares", "f4", 3),
        ("local_share", "f4"),
        ("revisit_rate", "f4"),
        ("visit_rate", "f4"),
        ("recency", "f4"),
        ("follows_last", "f4"),
        ("centrality", "f4"),
        ("is_last", "f4"),
        ("is_extreme", "f4"),
        ("own_persistence", "f4", 2),
        # The stream and the horizon.
        ("persistence", "f4", 5),
        ("return_rates", "f4", 3),
        ("inverse_step", "f4"),
        ("history_length", "f4"),
        ("inverse_run", "f4"),
        ("relative_tick", "f4"),
        ("distinct_share", "f4"),
        # The candidate's place among the other values.
        ("nearness_to_last", "f4"),
        ("isolation", "f4"),
    ]
)
FEATURES = input_width(INPUTS)
MIN_ESTIMATE = 0.006
"""A value is a candidate if a rough estimate of its probability is above this."""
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
    """Ascending candidates and their features, given the knots of a forecast and `recurrence_statistics`."""
    size, count = len(distinct), len(points)
    last = points[count - 1, 0]
    followers, persistence = _persistence(points, size, min(step, max(count // 2, 1)))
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

    estimates = np.empty(size)
    for index in range(size):
        nearest_mass, own = borders[index + 1] - borders[index], table[index]
        estimate = nearest_mass * returns[1] * min(own[VISITS] / 2, 1.0) + own[FAST] * (persistence[0] + returns[2])
        if_unchanged = (persistence[0] + persistence[2]) * (index == last)
        estimates[index] = estimate + ((own[MEDIUM] * 0.3 if own[VISITS] > 1 else 0.0) + if_unchanged)
    threshold, chosen = MIN_ESTIMATE / 1.3, MAX_CANDIDATES + 1
    while chosen > MAX_CANDIDATES:
        threshold, chosen = threshold * 1.3, 0
        for index in range(size):
            chosen += estimates[index] > threshold

    body = quantiles_at(values, levels, _BODY)
    width = body[1] - body[0] + tick
    atoms, features = np.empty(chosen), np.empty((chosen, FEATURES), np.float32)
    row = low = high = 0
    for index in range(size):
        if estimates[index] <= threshold:
            continue
        value, own, out = distinct[index], table[index], np.frombuffer(features[row], INPUTS)[0]
        atoms[row] = value
        row += 1
        radius = 0.15 * width
        while distinct[low] < value - radius:
            low += 1
        while high < size and distinct[high] <= value + radius:
            high += 1
        local_share = own[MEDIUM] / (table[high, BELOW] - table[low, BELOW] + 1e-9)
        around = mass_below(values, levels, value + radius, True) - mass_below(values, levels, value - radius, False)
        radius = tick / 2 if tick > 0.02 * width else 0.01 * width
        close = mass_below(values, levels, value + radius, True) - mass_below(values, levels, value - radius, False)
        level = (borders[index] + borders[index + 1]) / 2
        out["nearest_mass"] = borders[index + 1] - borders[index]
        out["wide_mass"], out["narrow_mass"], out["local_mass"] = around, close, around * local_share
        out["shares"][0], out["shares"][1], out["shares"][2] = own[FAST], own[MEDIUM], own[SLOW]
        out["local_share"] = local_share
        out["revisit_rate"], out["visit_rate"] = 1 - 1 / own[VISITS], own[VISITS] / count
        out["recency"], out["follows_last"] = 1 / (1 + own[AGE]), followers[index]
        out["centrality"] = 2 * min(level, 1 - level)
        out["is_last"], out["is_extreme"] = index == last, index == 0 or index == size - 1
        out["own_persistence"][0] = (index == last) * persistence[0]
        out["own_persistence"][1] = (index == last) * persistence[2]
        for each in range(len(persistence)):
            out["persistence"][each] = persistence[each]
        for each in range(len(returns)):
            out["return_rates"][each] = returns[each]
        out["inverse_step"], out["history_length"] = 1 / step, count / RECENT
        out["inverse_run"] = 1 / points[count - 1, 1]
        out["relative_tick"], out["distinct_share"] = tick / (width + 1e-300), size / count
        out["nearness_to_last"], out["isolation"] = 1 / (1 + abs(index - last)), 1 / (high - low)
    shares = features.ravel()
    for index in range(len(shares)):
        # The fourth root is near enough to a logarithm.
        shares[index] = 4 * np.sqrt(np.sqrt(max(shares[index], np.float32(0)))) - 2
    return atoms, features


@vector_kernel
def _persistence(points: Integers, size: int, step: int) -> tuple[Floats, Floats]:
    """How often each value has come `step` points after the present one, and five measures of persistence.

    Three are how often a value was unchanged after `step` points: overall, lately, and after a run as long as the
    present one. The last two fall towards 0 as evidence grows, for that run and for the present value.
    """
    count = len(points)
    last, run = points[count - 1, 0], points[count - 1, 1]
    followers, persistence = np.zeros(size), np.zeros(5)
    all_weight = late_weight = run_weight = last_weight = 1e-9
    overall = lately = after_run = 0.0
    slows, mediums = DECAY_WEIGHTS[SLOW, RECENT - count + step :], DECAY_WEIGHTS[MEDIUM, RECENT - count + step :]
    later = points[step:]
    for origin in range(count - step):
        same, earlier_run = later[origin, 0] == points[origin, 0], points[origin, 1]
        slow, late = slows[origin], mediums[origin] * mediums[origin]
        shorter, longer = min(run, earlier_run), max(run, earlier_run)
        alike = slow if (shorter == longer) | ((shorter > 5) & (longer < 2 * shorter)) else 0.0
        overall += slow if same else 0.0
        lately += late if same else 0.0
        after_run += alike if same else 0.0
        all_weight, late_weight, run_weight = all_weight + slow, late_weight + late, run_weight + alike
    for origin in range(count - step):
        if points[origin, 0] == last:
            followers[later[origin, 0]] += slows[origin]
            last_weight += slows[origin]
    persistence[0], persistence[1] = overall / all_weight, lately / late_weight
    persistence[2] = (after_run + persistence[0]) / (run_weight + 1)
    persistence[3], persistence[4] = 1 / (1 + run_weight), 1 / (1 + last_weight)
    for index in range(size):
        followers[index] /= last_weight + 0.5
    return followers, persistence
