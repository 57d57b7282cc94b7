"""Judges each point, and keeps track of the incident that it belongs to."""

from typing import Any, NamedTuple

import numpy as np

from crawler.forecasting.anomalies import cycle as cycles
from crawler.forecasting.anomalies.levels import FAST, MEDIUM, SLOW, advance, follow, learn_errors
from crawler.forecasting.anomalies.signals import (
    DISTANCE,
    HIGHEST,
    JUMP_DOWN,
    JUMP_UP,
    LONG_OFF_CYCLE,
    LONG_SHIFT,
    LOWEST,
    OFF_CYCLE,
    SHIFT,
    VARIATION,
    forget,
    learn_incident,
    learn_normal,
    ratio,
)
from strategies.compiled import Floats, kernel, with_scratch

KINDS = ("", "high", "low", "erratic", "frozen")
NONE, HIGH, LOW, ERRATIC, FROZEN = range(len(KINDS))
FROZEN_RUN = DISTANCE
"""As a cause, the index of the one signal that is never one."""

MIN_POINTS = 100
MAX_SCORE = 1000.0
HOLDING_SCORE = 0.69
HOLDING_ERRORS = 5.5
"""An incident goes on while the score is that high, or the values stay this many usual errors from the expected."""
QUIET_SECONDS, MIN_QUIET_POINTS, MAX_QUIET_POINTS = 45 * 60.0, 12, 45
ACCEPT_SECONDS, ACCEPT_POINTS = 86400.0, 48
MIN_FROZEN_POINTS, FROZEN_MARGIN = 15, 4

INCIDENT = np.dtype(
    [
        ("score", "f8"),
        ("is_open", "i8"),
        ("started", "f8"),
        ("started_locally", "f8"),
        ("abnormal_at", "f8"),
        ("follows_cycle", "i8"),
        ("anchor", "f8"),  # the expected value, less the cycle's if it follows that
        ("expected", "f8"),
        ("is_recovery", "i8"),
        ("excess", "f8"),  # smoothed, like the next two
        ("swing", "f8"),
        ("value", "f8"),
        ("kind", "i8"),  # from here on, of the points that meet the criteria
        ("met_at", "f8"),
        ("seconds", "f8"),
        ("was_accepted", "i8"),
    ]
)


class Criteria(NamedTuple):
    """What counts as an incident. A duration of zero is one that suits the stream's pace."""

    sensitivity: float = 1.0
    direction: float = 0.0
    """1 for rises alone, -1 for falls, 0 for both."""
    min_deviation: float = 0.0
    min_share: float = 0.0
    """The least deviation as a share of the expected value."""
    resolve_seconds: float = 0.0
    accept_seconds: float = 0.0
    frozen: float = 1.0
    """1 if a frozen value counts, or else 0."""


SENSITIVITY, DIRECTION, MIN_DEVIATION, MIN_SHARE, RESOLVE_SECONDS, ACCEPT_AFTER, COUNTS_FROZEN = range(7)


@with_scratch
@kernel
def detect(
    times: Floats,
    local_times: Floats,
    values: Floats,
    criteria: Floats,
    signals: Any,
    one_levels: Any,
    one_cycle: Any,
    one_incident: Any,
) -> None:
    """Take the points in order. The last three arrays hold one record each."""
    levels, cycle, incident = one_levels[0], one_cycle[0], one_incident[0]
    for point in range(len(times)):
        value, local_time, run = values[point], local_times[point], levels.run_points
        was_frozen = _is_frozen(levels, criteria)
        move = advance(levels, times[point], value)
        if move > 0 and was_frozen:
            levels.usual_run, levels.frozen_run = max(levels.usual_run, min(run, levels.frozen_run)), run
        elif move > 0:
            levels.usual_run = max(levels.usual_run, run)
        cycles.enter_slot(cycle, local_time, levels.gap)
        distance = abs(value - levels.means[MEDIUM])
        cycles.set_discount(cycle, distance)
        low, usual, high = cycles.usual_values(cycle, local_time, levels.gap)
        cause, score = _strongest(levels, cycle, signals, move, low, high)
        score *= criteria[SENSITIVITY]
        if _is_frozen(levels, criteria) and score < 1:
            cause, score = FROZEN_RUN, levels.run_points / _frozen_points(levels)
        incident.score = min(score, MAX_SCORE) if levels.count > MIN_POINTS else 0.0
        if incident.score >= 1 and not incident.is_open:
            _open(incident, levels, cause, usual, local_time)
        cycle.total, cycle.points = cycle.total + value, cycle.points + 1
        cycle.peak = max(cycle.peak, distance)
        if incident.is_open:
            cycle.had_incident = 1
            _continue(incident, levels, cause, signals[cause].value, usual, cycle.discount, criteria)
            _close_if_over(incident, levels, cycle, signals, criteria)
        else:
            for index in range(len(signals)):
                if not (np.isnan(usual) and index in (OFF_CYCLE, LONG_OFF_CYCLE)):
                    learn_normal(signals[index], index, levels.count, levels.gap, levels.tick)
            learn_errors(levels, move, cycle.discount, usual)
        follow(levels, incident.is_open > 0)


@kernel
def _strongest(levels: Any, cycle: Any, signals: Any, move: float, low: float, high: float) -> tuple[int, float]:
    """Update the signals, and give the one that is highest against its threshold, with that ratio."""
    value, discount = levels.value, cycle.discount
    jump, distance = discount * (value - levels.means[FAST]), discount * (value - levels.means[MEDIUM])
    height, has_cycle = value - levels.means[SLOW], not np.isnan(low)
    readings = (
        (JUMP_UP, max(jump, 0.0)),
        (JUMP_DOWN, min(jump, 0.0)),
        (SHIFT, distance),
        (LONG_SHIFT, distance),
        (HIGHEST, max(height, 0.0)),
        (LOWEST, min(height, 0.0)),
        (OFF_CYCLE, discount * _beyond(value, cycle.low, cycle.high) if has_cycle else 0.0),
        (LONG_OFF_CYCLE, discount * _beyond(value, low, high) if has_cycle else 0.0),
        (VARIATION, discount * move - levels.move),
    )
    sudden = np.sign(distance * np.sign(height)) * ratio(signals[DISTANCE], DISTANCE, distance)
    cause, best = 0, 0.0
    for index, reading in readings:
        score = ratio(signals[index], index, reading)
        score = min(score, sudden) if index in (HIGHEST, LOWEST) else score
        if score > best:
            cause, best = index, score
    return cause, best


@kernel
def _open(incident: Any, levels: Any, cause: int, usual: float, local_time: float) -> None:
    """Begin an incident, and fix what is expected for as long as it lasts."""
    is_off_cycle = cause in (OFF_CYCLE, LONG_OFF_CYCLE)
    follows_cycle = not np.isnan(usual) and (is_off_cycle or levels.cycle_error < levels.errors[SLOW])
    level = levels.means[FAST if cause in (JUMP_UP, JUMP_DOWN) else MEDIUM]
    expected, earlier = usual if is_off_cycle else level, incident.anchor + (usual if incident.follows_cycle else 0.0)
    # A small shift may have been let go of before it ended. Its end is no new incident.
    is_recent = incident.abnormal_at != 0 and levels.time - incident.abnormal_at < ACCEPT_SECONDS
    incident.is_recovery = is_recent and abs(levels.value - earlier) < abs(levels.value - expected) / 2
    if not incident.is_recovery:
        incident.follows_cycle, incident.anchor = follows_cycle, expected - (usual if follows_cycle else 0.0)
    incident.is_open, incident.started, incident.started_locally = 1, levels.time, local_time
    incident.abnormal_at, incident.excess, incident.swing, incident.value = levels.time, 0.0, 0.0, levels.value
    incident.was_accepted = 0


@kernel
def _continue(
    incident: Any, levels: Any, cause: int, strength: float, usual: float, discount: float, criteria: Floats
) -> None:
    """Judge a point of an open incident. A return to the old level or to the usual one is a recovery."""
    value, follows_cycle = levels.value, incident.follows_cycle
    if not (follows_cycle and np.isnan(usual)):
        incident.expected = incident.anchor + (usual if follows_cycle else 0.0)
    expected = incident.expected
    other = levels.means[SLOW] if not follows_cycle else expected if np.isnan(usual) else usual
    excess = _beyond(value, min(expected, other), max(expected, other))
    incident.excess += 0.3 * (discount * excess - incident.excess)
    incident.value += 0.3 * (value - incident.value)
    error = levels.cycle_error if follows_cycle else levels.errors[SLOW]
    noise = 2 * min(levels.errors[MEDIUM], error if follows_cycle else np.inf)
    # The levels get dragged along, so a recovery makes a strong signal too. Its excess does not account for that.
    is_abnormal = incident.score >= HOLDING_SCORE and abs(excess) > max(noise, abs(strength) / 2)
    incident.swing += 0.3 * (min(abs(excess), 3 * noise) - incident.swing)
    is_abnormal &= cause != VARIATION or incident.swing > 1.5 * noise
    is_lasting = min(2 * abs(excess), abs(incident.excess)) > HOLDING_ERRORS * error
    is_frozen = _is_frozen(levels, criteria)
    is_first = incident.started == levels.time and not incident.is_recovery
    if not (is_frozen or is_abnormal or is_lasting or is_first):
        return
    incident.abnormal_at, deviation = levels.time, value - expected
    least = max(criteria[MIN_DEVIATION], criteria[MIN_SHARE] * abs(expected))
    is_wanted = cause != FROZEN_RUN and deviation * criteria[DIRECTION] >= 0 and abs(deviation) >= least
    if incident.kind and (is_wanted or is_frozen or cause == FROZEN_RUN):
        incident.seconds += min(levels.time - incident.met_at, levels.gap)
        incident.met_at = levels.time
    elif is_wanted or is_frozen:
        incident.kind = FROZEN if not is_wanted else ERRATIC if cause == VARIATION else HIGH if deviation > 0 else LOW
        incident.met_at, incident.seconds = levels.time, 0.0


@kernel
def _close_if_over(incident: Any, levels: Any, cycle: Any, signals: Any, criteria: Floats) -> None:
    gap, now = levels.gap, levels.time
    quiet = criteria[RESOLVE_SECONDS] or min(max(QUIET_SECONDS, MIN_QUIET_POINTS * gap), MAX_QUIET_POINTS * gap)
    if now - incident.met_at >= quiet:
        incident.kind = NONE
    is_over = now - incident.abnormal_at >= quiet
    if not is_over and now - incident.started < (criteria[ACCEPT_AFTER] or max(ACCEPT_SECONDS, ACCEPT_POINTS * gap)):
        return
    incident.is_open, incident.kind, incident.was_accepted = 0, NONE, not is_over
    for index in range(len(signals)):
        learn_incident(signals[index], index, levels.count, gap, levels.tick)
    level, slack = incident.value, 4 * levels.errors[MEDIUM]
    if is_over and abs(level - levels.value) > slack:  # after a short wait the smoothed value still lags
        level = incident.expected if abs(incident.expected - levels.value) <= slack else levels.value
    levels.means[FAST] = levels.means[MEDIUM] = level
    if not is_over:
        levels.means[SLOW], levels.cycle_points = incident.value, 0
        levels.is_run_accepted = _is_frozen(levels, criteria)
        cycles.forget_before(cycle, incident.started_locally)
        forget(signals[OFF_CYCLE])
        forget(signals[LONG_OFF_CYCLE])


@kernel
def _frozen_points(levels: Any) -> int:
    return max(MIN_FROZEN_POINTS, FROZEN_MARGIN * levels.usual_run)


@kernel
def _is_frozen(levels: Any, criteria: Floats) -> bool:
    """Whether the value has stayed the same for unusually long. One that repeats at times is known after a day."""
    moved_for = levels.count - levels.run_points
    is_known = moved_for > MIN_POINTS and (levels.usual_run <= 2 or moved_for * levels.gap >= 86400)
    is_long = levels.run_points >= _frozen_points(levels) and not levels.is_run_accepted
    return criteria[COUNTS_FROZEN] > 0 and is_known and is_long


@kernel
def _beyond(value: float, low: float, high: float) -> float:
    return value - min(max(value, low), high)
