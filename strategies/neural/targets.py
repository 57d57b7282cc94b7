"""The candidates for one target: each expert's forecast, and each quantile curve."""

import numpy as np

from strategies.compiled import Floats, vector_kernel
from strategies.neural.curves import (
    CHANGES,
    ERRORS,
    ERRORS_IN_PHASE,
    FOUND_PHASE,
    INNER_LEVELS,
    LIKE_DAYS_PHASE,
    MAJOR_PHASE,
    MINOR_PHASE,
    SIMILAR_TURNS,
    fill_curve,
    phase_samples,
    turn_samples,
)
from strategies.neural.cycles import (
    BROAD,
    CYCLES,
    LIKE_DAYS,
    MAJOR,
    MINOR,
    SHARP,
    turns_back,
)
from strategies.neural.detail import (
    CHOSEN,
    LOCAL_SAMPLES,
)
from strategies.neural.experts import (
    EXPERTS,
    FIRST_REGRESSION,
    FIRST_SEASONAL,
    PER_CYCLE,
    predict,
    predict_seasonal,
    score_in_phase,
)
from strategies.neural.profiles import READ, read_profiles
from strategies.neural.regression import regressors
from strategies.neural.replay import Replay, Seasons, points_in_a_turn
from strategies.neural.summary import HIGHEST, LOWEST
from strategies.neural.tracks import VALUE
from strategies.neural.view import Points, View


@vector_kernel
def target_profiles(seasons: Seasons, count: int, target: int, value: float) -> Floats:
    """[cycle, profile, 1]: what each cycle says of a target. Where it says nothing, `value` stands in."""
    then = np.zeros((CYCLES, READ + 1, 1), np.float32)
    for index, cycle in enumerate(seasons.cycles):
        if cycle.period:
            position, known = cycle.positions[count + target], cycle.positions[count - 1]
            back = turns_back(cycle, position, cycle.target_classes[target], known)
            if back and read_profiles(seasons.profiles[index], position - back * cycle.period, then[index], 0):
                then[index, READ, 0] = back
            else:
                for profile in range(READ):
                    then[index, profile, 0] = value
    return then


@vector_kernel
def expert_forecasts(view: View, then: Floats, past: Replay, lead: float) -> Floats:
    """Each expert's forecast `lead` rows ahead, given the target's profiles."""
    tracks, seasons, zero = view.tracks, view.seasons, view.floor
    medians, positions = view.summary.medians, view.summary.positions
    count, size = tracks.shape[1], seasons.expected.shape[2]
    forecasts = np.zeros((EXPERTS, 1), np.float32)
    predict(tracks, medians, zero, lead, count - 1, 1, forecasts)
    for cycle in range(CYCLES):
        if seasons.has_cycle[cycle]:
            now, residuals, first = (
                seasons.expected[cycle],
                seasons.residuals[cycle],
                FIRST_SEASONAL + cycle * PER_CYCLE,
            )
            own = forecasts[first : first + PER_CYCLE]
            predict_seasonal(tracks[VALUE, count - size :], now, residuals, then[cycle], zero, size - 1, 0, own)
    if past.coefficients.shape[1]:
        terms = regressors(tracks, seasons.expected, seasons.residuals, then, seasons.has_cycle, count - 1, 0, 1)
        leeway = 2 * (positions[HIGHEST] - positions[LOWEST])
        for fit in range(2):
            value = float(tracks[VALUE, count - 1])
            for term in range(past.coefficients.shape[1]):
                value += past.coefficients[fit, term] * terms[term, 0]
            value = min(max(value, positions[LOWEST] - leeway), positions[HIGHEST] + leeway)
            forecasts[FIRST_REGRESSION + fit, 0] = value
    return forecasts.ravel()


@vector_kernel
def score_at_phase(seasons: Seasons, count: int, target: int, past: Replay, noise: Floats, curve: Floats) -> float:
    """The anchor's mean error at about a target's phase. It also scores the experts there, and fills `curve`."""
    errors = past.errors[EXPERTS]
    judged, cycle = len(errors), seasons.cycles[MINOR]
    if seasons.has_cycle[SHARP] and not 2 <= points_in_a_turn(cycle, count) <= judged / 3:
        cycle = seasons.cycles[SHARP]
    period = 7.0 if cycle.period == 1 else max(cycle.period, 1.0)
    reach, positions = max(period / 16, 0.5) / period, cycle.positions[count - judged : count]
    weights, samples = np.zeros(judged, np.float32), np.empty(LOCAL_SAMPLES, np.float32)
    size, total, bias, position = 0, 0.0, 0.0, cycle.positions[count + target]
    for origin in range(judged):
        turns = (position - positions[origin]) * (1 / period)
        weights[origin] = abs(turns - np.rint(turns)) <= reach
        total += weights[origin]
    if total < 3:
        total = judged
        for origin in range(judged):
            weights[origin] = 1
    for origin in range(judged - 1, -1, -1):
        if weights[origin]:
            weights[origin], bias = 1 / total, bias + errors[origin] / total
            if size < LOCAL_SAMPLES:
                samples[size], size = errors[origin] + noise[size], size + 1
    fill_curve(samples[:size], curve)
    score_in_phase(past.errors, weights, past.active, past.scores)
    return np.float32(bias)  # type: ignore[return-value]


@vector_kernel
def fill_curves(
    view: View, past: Replay, target: int, origin: float, stretch: float, curves: Floats, active: Floats
) -> None:
    """Fill a target's curves and mark those that exist. The curves of errors are stretched and moved to `origin`."""
    offset, summary = view.points.details[target, CHOSEN], view.summary
    for curve in range(FOUND_PHASE):
        active[curve] = 1
        for level in range(len(INNER_LEVELS)):
            if curve < CHANGES:
                curves[curve, level] = summary.level_curves[curve, level]
            elif curve == ERRORS_IN_PHASE:
                curves[curve, level] = origin + stretch * curves[curve, level]
            elif curve == ERRORS:
                curves[curve, level] = origin + stretch * past.curves[curve, level]
            else:
                curves[curve, level] = past.curves[curve, level] + offset
    _fill_phase_curves(view.points, target, curves, active)
    now = view.tracks[VALUE, -1] + offset
    samples = turn_samples(view.seasons.cycles[MINOR], summary.similar_turns, view.size, target, now)
    if len(samples):
        fill_curve(samples, curves[SIMILAR_TURNS])
        active[SIMILAR_TURNS] = 1


@vector_kernel
def _fill_phase_curves(points: Points, target: int, curves: Floats, active: Floats) -> None:
    """Fill the curves of the points at and around a target's phase in each cycle."""
    cycles, count = points.cycles, len(points.values)
    found = SHARP if cycles[SHARP].period else BROAD
    around = LIKE_DAYS if cycles[LIKE_DAYS].period else MINOR
    reach = min((cycles[around].period + 24) // 48, 4)
    for curve, index, turns, own_reach in (
        (FOUND_PHASE, found, 16, 0),
        (MINOR_PHASE, MINOR, 16, 0),
        (LIKE_DAYS_PHASE, around, 12 - 2 * reach + reach // 2, reach),
        (MAJOR_PHASE, MAJOR, 6, reach // 2),
    ):
        samples = phase_samples(cycles[index], cycles[index].cells, count, target, turns, own_reach)
        if len(samples):
            share = points.hidden_noise if index >= MINOR else 0.0
            drawn = np.empty(LOCAL_SAMPLES if share else len(samples), np.float32)
            for draw in range(len(drawn)):
                noise = share * points.local_noise[target, draw % LOCAL_SAMPLES]
                drawn[draw] = points.shift + points.ratio * samples[draw % len(samples)] + noise
            fill_curve(drawn, curves[curve])
            active[curve] = 1
