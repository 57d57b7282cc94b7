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
from strategies.neural.portrait import HABITS, HIGHEST, LOWEST, POSITIONS, SIZES, USUAL_MOVE, portrait
from strategies.neural.regression import regress
from strategies.neural.seasons import UNREST, seasonal_tracks
from strategies.neural.squashing import soft_log, squash
from strategies.neural.tracks import VALUE, smoothed

SHOWN_LEVELS = np.array([2, 5, 8, 13, 18, 21, 24])
ECHOES = 8
OTHERS = 13
"""Seven on the anchor's own errors, and six on the step, the history's length, the unit and repeats."""
FEATURES = EXPERTS * (1 + MARKS) + CURVES * len(SHOWN_LEVELS) + SEASONS * (ECHOES + 4)
FEATURES += POSITIONS + SIZES + HABITS + OTHERS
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
    positions, sizes, habits = portrait(times, tracks, zero, gap)
    floor = zero if positions[LOWEST] >= zero - 0.5 and zero > -1e4 else np.nan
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
        leeway = 2 * (positions[HIGHEST] - positions[LOWEST])
        for expert in range(EXPERTS):
            present[expert, 0] = min(max(present[expert, 0], positions[LOWEST] - leeway), positions[HIGHEST] + leeway)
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
        squash(out[:at])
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
                out[at + 2], out[at + 3] = then / (unrest[count - 1] + 0.05), then / (sizes[USUAL_MOVE] + 0.05)
            at += 4
        out[at], out[at + 1], out[at + 2], out[at + 3] = steps[row], steps[row] / step, count / 200, per_unit
        at += 4
        soft_log(out[ratios:at])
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
