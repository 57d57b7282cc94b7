"""Describes a series to the network, in terms free of its level and scale."""

import numpy as np

from strategies.compiled import Floats, Integers, vector_kernel
from strategies.neural.analogs import find_analogs
from strategies.neural.curves import CURVES, INNER_LEVELS, LEVEL_CURVES, level_curves, step_curves
from strategies.neural.experts import (
    BIAS,
    EXPERTS,
    FIRST_REGRESSION,
    JUDGED,
    MARKS,
    STURDY,
    mark,
    predict,
    predict_medians,
    target_offset,
)
from strategies.neural.periods import SEASONS
from strategies.neural.regression import regress
from strategies.neural.seasons import UNREST, seasonal_tracks
from strategies.neural.tracks import CHANGE, VALUE, VOLATILITY, smoothed

SHOWN_LEVELS = np.array([2, 5, 8, 13, 18, 21, 24])
RECENT_VALUES, RECENT_CHANGES, BLOCKS, SPANS = 12, 8, 7, 6
POSITIONS = 2 + RECENT_VALUES + BLOCKS + 1
ECHOES = 8
SIZES = 2 * SPANS + 4
HABITS = RECENT_CHANGES + 12
FEATURES = EXPERTS * (1 + MARKS) + CURVES * len(SHOWN_LEVELS) + POSITIONS + SIZES + HABITS + (4 + ECHOES) * SEASONS + 13
REACH = 200.0
"""No candidate lies more than this many units from the anchor."""


@vector_kernel
def describe(
    times: Floats, scaled: Floats, centre: float, scale: float, gap: float, periods: Floats, steps: Integers
) -> tuple[Floats, Floats, Floats, Floats]:
    """For each step: features, the experts' predictions, the curves, and the (anchor, unit) that they are in."""
    count, zero = len(scaled), min(max(-centre / scale, -1e9), 1e9)
    features = np.zeros((len(steps), FEATURES), np.float32)
    locations = np.empty((len(steps), EXPERTS), np.float32)
    curves = np.empty((len(steps), CURVES, len(INNER_LEVELS)), np.float32)
    frames = np.empty((len(steps), 2))
    furthest = max(count // 3, 1)
    tracks = smoothed(scaled)
    seasons, links = seasonal_tracks(times, tracks, gap, periods, min(steps.max(), furthest))
    analogs, of_levels = find_analogs(tracks), level_curves(scaled)
    medians = of_levels[1:, len(INNER_LEVELS) // 2]
    positions, sizes, habits = _portrait(times, tracks, zero, gap)
    floor = zero if positions[0] >= zero - 0.5 and zero > -1e4 else np.nan
    present, marks = np.empty((EXPERTS, 1), np.float32), np.empty((EXPERTS + 1, MARKS), np.float32)

    for row in range(len(steps)):
        # A step beyond what the history can test is judged at a nearer one, and the network is told.
        step = min(steps[row], furthest)
        judged = min(count - step, JUDGED)
        outcomes = scaled[count - judged :]
        past = np.empty((EXPERTS, judged), np.float32)
        predict(tracks, seasons, periods, floor, step, count - step - judged, count - step, past)
        predict(tracks, seasons, periods, floor, step, count - 1, count, present)
        predict_medians(medians, past)
        predict_medians(medians, present)
        mark(past[VALUE], outcomes, 1e9, marks[VALUE])
        cap = 25 * max(marks[VALUE, 2], marks[VALUE, 0]) + 1
        best = np.inf
        for expert in range(FIRST_REGRESSION):
            mark(past[expert], outcomes, cap, marks[expert])
            best = min(best, marks[expert, 2])
        naive = marks[VALUE, 2] + 1e-6
        regress(tracks, seasons, periods, step, naive, (best / naive) ** 2, past, present)
        for expert in range(FIRST_REGRESSION, EXPERTS):
            mark(past[expert], outcomes, cap, marks[expert])
        leeway = 2 * (positions[1] - positions[0])
        for expert in range(EXPERTS):
            present[expert, 0] = min(max(present[expert, 0], positions[0] - leeway), positions[1] + leeway)
        anchor, errors = _anchor(past, present, marks, outcomes)
        own = marks[EXPERTS]
        mark(np.zeros(judged, np.float32), errors, cap, own)
        unit = (0.15 * own[0] + 0.3 * own[1] + 0.2 * own[2] + 0.45 * own[STURDY] + 0.01 + 1 / count) * (
            steps[row] / step
        ) ** 0.25
        frames[row, 0], frames[row, 1] = centre + scale * anchor, scale * unit

        for curve in range(LEVEL_CURVES):
            for level in range(len(INNER_LEVELS)):
                curves[row, curve, level] = of_levels[curve, level]
        step_curves(tracks, analogs, links, periods, step, errors, anchor, curves[row, LEVEL_CURVES:])
        per_unit, out, at = 1 / unit, features[row], 0
        for expert in range(EXPERTS):
            locations[row, expert] = out[at] = min(max((present[expert, 0] - anchor) * per_unit, -REACH), REACH)
            out[at + 1] = marks[expert, BIAS] * per_unit
            at += 2
        for curve in range(CURVES):
            for level in range(len(INNER_LEVELS)):
                curves[row, curve, level] = min(max((curves[row, curve, level] - anchor) * per_unit, -REACH), REACH)
            for level in SHOWN_LEVELS:
                out[at] = curves[row, curve, level]
                at += 1
        for position in positions:
            out[at] = (position - anchor) * per_unit
            at += 1
        out[at], out[at + 1], out[at + 2] = (
            own[BIAS] * per_unit,
            errors[-1] * per_unit,
            errors[-min(2, judged)] * per_unit,
        )
        at += 3
        for season in range(SEASONS):
            for echo in _echoes(scaled, links[season], step) if periods[season] else np.full(ECHOES, anchor):
                out[at] = (echo - anchor) * per_unit
                at += 1
        _squash(out[:at])
        ratios = at
        for kind in range(BIAS):
            # Errors are compared with the anchor's own, and magnified: small differences decide whom to trust.
            for expert in range(EXPERTS):
                out[at] = ((marks[expert, kind] + 0.02 * unit) / (own[kind] + 0.02 * unit)) ** 3
                at += 1
            out[at] = (own[kind] * per_unit) ** 2
            at += 1
        for size in sizes:
            out[at] = size * per_unit
            at += 1
        for season in range(SEASONS):
            out[at] = out[at + 1] = out[at + 2] = out[at + 3] = 1
            if periods[season]:
                unrest = seasons[season, UNREST]
                then = unrest[count - 1 + target_offset(periods[season], step)] + 0.05
                out[at], out[at + 1] = periods[season] / step, count / periods[season]
                out[at + 2], out[at + 3] = then / (unrest[count - 1] + 0.05), then / (sizes[3] + 0.05)
            at += 4
        out[at], out[at + 1], out[at + 2], out[at + 3] = steps[row], steps[row] / step, count / 200, per_unit
        at += 4
        _soft_log(out[ratios:at])
        repeats = 0
        for origin in range(judged):
            repeats += outcomes[origin] == past[VALUE, origin]
        out[at], out[at + 1] = 3 * repeats / judged, steps[row] == 1
        for index in range(HABITS):
            out[at + 2 + index] = habits[index]
    return features, locations, curves, frames


@vector_kernel
def _anchor(past: Floats, present: Floats, marks: Floats, outcomes: Floats) -> tuple[float, Floats]:
    """A blend of the experts that have erred least, and its own past errors."""
    losses = np.empty(EXPERTS - 1)
    least = np.inf
    for expert in range(EXPERTS - 1):
        losses[expert] = 0.2 * marks[expert, 1] + 0.4 * marks[expert, 2] + 0.5 * marks[expert, STURDY] + 1e-4
        least = min(least, losses[expert])
    total = anchor = 0.0
    for expert in range(EXPERTS - 1):
        closeness = (least / losses[expert]) ** 16
        losses[expert] = closeness if closeness > 0.01 else 0.0
        total += losses[expert]
    errors = outcomes.copy()
    for expert in range(EXPERTS - 1):
        if losses[expert]:
            weight, predictions = np.float32(losses[expert] / total), past[expert]
            anchor += losses[expert] / total * present[expert, 0]
            for origin in range(len(errors)):
                errors[origin] -= weight * predictions[origin]
    return anchor, errors


@vector_kernel
def _echoes(values: Floats, earlier: Integers, step: int) -> Floats:
    """The values one cycle before the target and around it, and at the present's phase; then likewise further back."""
    count = len(values)
    target, now = count - 1 + step, int(earlier[count - 1])
    while target >= count:
        target = earlier[target]
    second, before = int(earlier[max(target, 0)]), int(earlier[max(now, 0)])
    points = (target, target - 1, target + 1, now, now - 1, second, before, int(earlier[max(second, 0)]))
    echoes = np.empty(ECHOES)
    for index in range(ECHOES):
        point = points[index]
        echoes[index] = values[min(point, count - 1)] if point >= 0 else echoes[0] if index else values[count - 1]
    return echoes


@vector_kernel
def _portrait(times: Floats, tracks: Floats, zero: float, gap: float) -> tuple[Floats, Floats, Floats]:
    """What does not depend on the step: notable values, sizes of moves, and habits that have no unit."""
    values, changes = tracks[VALUE], tracks[CHANGE]
    count, now = len(values), values[-1]
    positions, sizes, habits = np.empty(POSITIONS, np.float32), np.empty(SIZES), np.zeros(HABITS, np.float32)
    lowest = highest = now
    for value in values:
        lowest, highest = min(lowest, value), max(highest, value)
    positions[0], positions[1], positions[2] = lowest, highest, min(max(zero, -1e6), 1e6)
    for age in range(RECENT_VALUES):
        positions[3 + age] = values[max(count - 2 - age, 0)]
    for block in range(BLOCKS):
        end = max(count - (6 << block), 1)
        stretch = values[max(end - (6 << block), 0) : end]
        positions[3 + RECENT_VALUES + block] = stretch.sum() / len(stretch)
    for span in range(SPANS):
        sizes[span] = _mean_move(values[-(3 << (span + span // 2)) - 1 :], 1)
        sizes[SPANS + span] = _mean_move(values[-512:], 2 << span)

    recent = changes[max(count - 128, 1) :]
    squares, rises, smallest, together, clustered, jumps = 1e-12, 0.0, 1e6, 0.0, 0.0, 0.0
    still = lately_still = ups = 0
    for index in range(len(recent)):
        change = recent[index]
        before = recent[max(index - 1, 0)]
        squares += change * change
        rises += max(change, 0) * change
        together += change * before
        clustered += min(abs(change), abs(before))
        jumps = max(jumps, abs(change))
        moved = abs(change) > 1e-9
        smallest = min(smallest, abs(change) if moved else 1e6)
        still += not moved
        lately_still += not moved and index >= len(recent) - 16
        ups += change > 1e-9
    sizes[2 * SPANS], sizes[2 * SPANS + 1] = np.sqrt(squares / len(recent)), min(smallest, 3.0)
    sizes[2 * SPANS + 2], sizes[2 * SPANS + 3] = jumps, tracks[VOLATILITY, count - 1]
    for age in range(RECENT_CHANGES):
        habits[age] = changes[max(count - 1 - age, 0)] / (sizes[3] + 0.02)
    _squash(habits[:RECENT_CHANGES])
    run = 1
    while run < count and values[count - 1 - run] == now:
        run += 1
    same = at_lowest = 0
    for value in values[-256:]:
        same += value == now
        at_lowest += value == lowest
    more = habits[RECENT_CHANGES:]
    more[0], more[1] = 3 * still / len(recent), 3 * lately_still / min(len(recent), 16)
    more[2], more[3] = np.log(run) / 2, 3 * np.sqrt((same - 1) / min(count, 256))
    more[4], more[5] = 3 * np.sqrt(at_lowest / min(count, 256)), 4 * (ups - (len(recent) - still) / 2) / len(recent)
    more[6], more[7] = 4 * (rises / squares - 0.5), 3 * together / squares
    more[8], more[9] = min(3 * clustered / (len(recent) * (sizes[3] + 0.02)), 5), lowest >= zero - 0.5
    more[10] = min(max(np.log((times[count - 1] - times[count - 2]) / gap), -3), 3)
    more[11] = min(max(np.log((times[count - 1] - times[max(count - 9, 0)]) / (min(count - 1, 8) * gap)), -3), 3)
    return positions, sizes, habits


@vector_kernel
def _mean_move(values: Floats, lag: int) -> float:
    lag = min(lag, len(values) - 1)
    later, total = values[lag:], np.float32(0)
    for index in range(len(later)):
        total += abs(later[index] - values[index])
    return float(total) / len(later)


@vector_kernel
def _squash(numbers: Floats) -> None:
    """Like asinh, but made of square roots, which are vector instructions."""
    for index in range(len(numbers)):
        number = min(max(numbers[index], np.float32(-1e3)), np.float32(1e3))
        root = np.sqrt(np.sqrt(np.float32(1) + number * number))
        numbers[index] = number / (root * np.sqrt(root))


@vector_kernel
def _soft_log(numbers: Floats) -> None:
    """Like a logarithm that levels off."""
    for index in range(len(numbers)):
        root = np.sqrt(np.sqrt(numbers[index]))
        numbers[index] = np.float32(6) * (root - np.float32(1)) / (root + np.float32(1))
