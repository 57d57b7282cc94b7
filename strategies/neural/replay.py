"""Replays the experts over the recent past at one step, which every target near that step then shares."""

from typing import NamedTuple

import numpy as np

from strategies.compiled import Floats, Integers, vector_kernel
from strategies.neural.curves import CURVES, INNER_LEVELS, step_curves
from strategies.neural.cycles import BROAD, CYCLES, LIKE_DAYS, MAJOR, MINOR, SHARP, Cycle
from strategies.neural.experts import (
    EXPERTS,
    FIRST_REGRESSION,
    FIRST_SEASONAL,
    JUDGED,
    LONG,
    PER_CYCLE,
    QUICK,
    SCORES,
    anchor_weights,
    predict,
    predict_seasonal,
    score,
)
from strategies.neural.profiles import READ, RESIDUALS, expect, profiles_of, residuals_of
from strategies.neural.regression import LAGS, MIN_ORIGINS, regress, regressors
from strategies.neural.tracks import VALUE
from strategies.numerics import copy_into

MAX_EXACT_STEP = 64
"""Further steps are replayed at the nearest of a few, and without the regressions."""
RUNG = 1.3
TESTABLE_SHARE = 0.4
WARM_UP = 24
"""Points that the running residuals need before the regressions read them."""


class Seasons(NamedTuple):
    """What each cycle said of each of the last points, one point before it."""

    cycles: list[Cycle]
    profiles: list[Floats]
    has_cycle: Floats
    expected: Floats
    """[cycle, profile, point]"""
    residuals: Floats
    """[cycle, residual, point]"""
    shape_errors: Floats
    """[cycle, 2], from `residuals_of`."""


class Replay(NamedTuple):
    """How the experts did at one step."""

    errors: Floats
    """[expert, origin], and in the last row the anchor's."""
    scores: Floats
    """[expert, score], and likewise."""
    active: Floats
    weights: Floats
    """Of each expert in the anchor."""
    coefficients: Floats
    curves: Floats
    coverage: Floats
    """For each cycle, the share of the outcomes of which it said something."""


@vector_kernel
def seasons_of(cycles: list[Cycle], scaled: Floats, size: int, zero: float) -> Seasons:
    """For the last `size` points."""
    first = len(scaled) - size
    expected, residuals = (
        np.empty((CYCLES, READ + 1, size), np.float32),
        np.empty((CYCLES, RESIDUALS, size), np.float32),
    )
    has_cycle, shape_errors = np.zeros(CYCLES, np.float32), np.zeros((CYCLES, 2))
    profiles = [
        _profiles(cycles, SHARP, first),
        _profiles(cycles, BROAD, first),
        _profiles(cycles, MINOR, first),
        _profiles(cycles, LIKE_DAYS, first),
        _profiles(cycles, MAJOR, first),
    ]
    for index, cycle in enumerate(cycles):
        if cycle.period:
            has_cycle[index] = 1
            expect(cycle, profiles[index], scaled[first:], first, 1, 0, expected[index])
            quick, slow = residuals_of(scaled[first:], expected[index], zero, residuals[index])
            shape_errors[index, 0], shape_errors[index, 1] = quick, slow
    return Seasons(cycles, profiles, has_cycle, expected, residuals, shape_errors)


@vector_kernel
def _profiles(cycles: list[Cycle], index: int, first: int) -> Floats:
    """One cycle's profiles, for reading at the points from number `first` on."""
    cycle = cycles[index]
    turns = 1 if index <= MINOR and cycle.period > 1 else 15
    return profiles_of(cycle, int(cycle.positions[first]) - turns * cycle.period - 1)


@vector_kernel
def points_in_a_turn(cycle: Cycle, count: int) -> float:
    """The mean number of points in one of the latest turns, or 0 if there is no such cycle."""
    points = min(count - 1, JUDGED)
    return cycle.period * points / max(cycle.positions[count - 1] - cycle.positions[count - 1 - points], 1e-9)


@vector_kernel
def replayed_step(lead: float, seasons: Seasons, count: int) -> int:
    """The step at which a target is judged: its own if near; else one of a few in about the same phase."""
    furthest = max(int(TESTABLE_SHARE * seasons.expected.shape[2]), 1)
    step = max(round(min(lead, 1e15)), 1)
    if step <= min(MAX_EXACT_STEP, furthest):
        return step
    for index in (MINOR, SHARP):
        turn = points_in_a_turn(seasons.cycles[index], count)
        if 3 <= turn <= min(step, furthest / 2):
            phase = np.rint(step % turn / turn * 8) / 8
            turns = min(round(RUNG ** round(np.log(step // turn) / np.log(RUNG))), furthest // turn - 1)
            return min(max(round((turns + phase) * turn), 1), furthest)
    return min(round(RUNG ** (round(3 * np.log(step) / np.log(RUNG)) / 3)), furthest)


@vector_kernel
def replay(
    tracks: Floats, seasons: Seasons, medians: Floats, analogs: Integers, noise: Floats, zero: float, step: int
) -> Replay:
    """`tracks` cover the last points of the series, and at least those of `seasons`."""
    count, size = tracks.shape[1], seasons.expected.shape[2]
    values, judged = tracks[VALUE, count - size :], min(size - step, JUDGED)
    origins = size - step - (LAGS if size < 400 else WARM_UP) if step <= MAX_EXACT_STEP else 0
    then = _targets(seasons, values, step, size - max(judged, origins))
    errors, scores = np.empty((EXPERTS + 1, judged), np.float32), np.zeros((EXPERTS + 1, SCORES), np.float32)
    active, coverage = np.zeros(EXPERTS, np.float32), np.zeros(CYCLES, np.float32)
    predict(tracks, medians, zero, float(step), count - step - judged, judged, errors)
    for expert in range(FIRST_REGRESSION):
        active[expert] = 1
    for cycle in range(CYCLES):
        if seasons.has_cycle[cycle]:
            first = FIRST_SEASONAL + cycle * PER_CYCLE
            now, residuals, own = seasons.expected[cycle], seasons.residuals[cycle], errors[first : first + PER_CYCLE]
            predict_seasonal(values, now, residuals, then[cycle], zero, size - step - judged, size - judged, own)
            for expert in range(first, first + PER_CYCLE):
                active[expert] = 1
            backs, covered = then[cycle, READ, size - judged :], 0
            for origin in range(judged):
                covered += backs[origin] > 0
            coverage[cycle] = covered / judged
    outcomes = values[size - judged :]
    score(errors[VALUE], outcomes, 1e9, scores[VALUE])
    naive = best = scores[VALUE, LONG] + 1e-6
    cap = 25 * max(naive, scores[VALUE, QUICK]) + 1
    for expert in range(VALUE + 1, EXPERTS):
        if active[expert]:
            score(errors[expert], outcomes, cap, scores[expert])
            best = min(best, scores[expert, LONG])
    coefficients: Floats = np.zeros((2, 0))
    if origins >= MIN_ORIGINS:
        expected, residuals, start = seasons.expected, seasons.residuals, count - step - origins
        rows = regressors(tracks, expected, residuals, then, seasons.has_cycle, start, size - origins, origins)
        coefficients = regress(rows, tracks, step, naive, (best / naive) ** 2, errors)
        for expert in range(FIRST_REGRESSION, FIRST_SEASONAL):
            score(errors[expert], outcomes, cap, scores[expert])
            active[expert] = 1
    weights, own_errors, blended = anchor_weights(scores, active, step), errors[EXPERTS], np.zeros(judged, np.float32)
    for expert in range(EXPERTS):
        weight, row = np.float32(weights[expert]), errors[expert]
        for origin in range(judged if weight else 0):
            blended[origin] += weight * row[origin]
    for origin in range(judged):
        own_errors[origin] = 0
    score(own_errors, blended, 1e9, scores[EXPERTS])
    curves = np.empty((CURVES, len(INNER_LEVELS)), np.float32)
    step_curves(tracks[VALUE], analogs, step, own_errors, noise, curves)
    return Replay(errors, scores, active, weights, coefficients, curves, coverage)


@vector_kernel
def _targets(seasons: Seasons, values: Floats, step: int, start: int) -> Floats:
    """What each cycle said of each point from `start` on, `step` points before it."""
    size, now, then, is_copied = len(values), seasons.expected, seasons.expected, False
    for index, cycle in enumerate(seasons.cycles):
        count = len(cycle.positions) - len(cycle.target_classes)
        # Within one turn it says the same as it did a point before.
        if cycle.period and step > points_in_a_turn(cycle, count) + 0.01:
            if not is_copied:
                then, is_copied = np.empty(now.shape, np.float32), True
                for other in range(CYCLES):
                    if seasons.has_cycle[other]:
                        copy_into(now[other].ravel(), then[other].ravel())
            expect(cycle, seasons.profiles[index], values, count - size, step, start, then[index])
    return then
