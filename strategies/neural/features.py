"""Describes a series and its targets to the network, in terms free of level and scale."""

import numpy as np

from strategies.compiled import Floats, Integers, vector_kernel, with_scratch
from strategies.neural.curves import (
    CURVES,
    ERRORS_IN_PHASE,
    INNER_LEVELS,
)
from strategies.neural.cycles import (
    MIN_DAILY_GAP,
    MIN_WEEKLY_GAP,
    MINOR,
)
from strategies.neural.detail import (
    BY_DAY,
    BY_PERIOD,
    CHOSEN,
    DAY_LEFT,
    LOCAL_NOISE,
    PERIOD_LEFT,
    USUAL_NOISE,
)
from strategies.neural.experts import (
    BIAS,
    EXPERTS,
    FIRST_REGRESSION,
    IN_PHASE,
    LONG,
    MEDIUM,
    QUICK,
    STURDY,
)
from strategies.neural.inputs import CANDIDATES, ECHOES, FIRST_PLAIN, FIRST_RATIO, INPUTS, SHOWN_LEVELS
from strategies.neural.profiles import FAST, LAST, READ, SLOW, SMOOTH, SPREAD
from strategies.neural.replay import Replay, Seasons, points_in_a_turn, replay, replayed_step
from strategies.neural.squashing import soft_log, squash
from strategies.neural.targets import expert_forecasts, fill_curves, score_at_phase, target_profiles
from strategies.neural.tracks import VALUE
from strategies.neural.view import MIN_SLOW_GAP, Rows, View, view_of

MAX_DISTANCE = 200.0
"""No candidate lies more than this many units from the anchor."""

Description = tuple[Floats, Floats, Floats]
"""A row for each target: of inputs, of candidates, and of its origin and unit in the stream's own terms.
A unit of 0 means that nothing has ever moved."""


@with_scratch
@vector_kernel
def describe(points: Rows, bins: Rows, older: Floats, older_last: int, holidays: Floats, into: Description) -> None:
    """Fill a zeroed row for each target. The first arguments are `view_of`'s."""
    leads = bins[4] if len(bins[1]) else points[4]
    steps = np.zeros(len(leads), np.int64)
    for target in range(len(leads)):
        into[2][target, 0] = points[1][-1]
    if len(points[1]) < 2:
        return
    view = view_of(points, bins, older, older_last, holidays)
    for target in range(len(leads) if view.scale else 0):
        steps[target] = replayed_step(leads[target], view.seasons, view.size)
    for target in range(len(leads)):
        if steps[target]:
            _describe_at_step(view, steps[target], steps, leads, into)


@vector_kernel
def _describe_at_step(view: View, step: int, steps: Integers, leads: Floats, into: Description) -> None:
    """Describe the targets that are judged at `step`, and set their `steps` to 0."""
    (inputs, candidates, frames), summary = into, view.summary
    past = replay(view.tracks, view.seasons, summary.medians, summary.analogs, view.points.noise, view.floor, step)
    for target in range(len(leads)):
        if steps[target] == step:
            row, own = np.frombuffer(inputs[target], INPUTS)[0], np.frombuffer(candidates[target], CANDIDATES)[0]
            origin, unit = _describe_target(view, past, target, max(leads[target], 0.5), step, row, own)
            squash(inputs[target, :FIRST_RATIO])
            soft_log(inputs[target, FIRST_RATIO:FIRST_PLAIN])
            frames[target, 0], frames[target, 1] = view.centre + view.scale * origin, view.scale * unit
            steps[target] = 0


@vector_kernel
def _describe_target(
    view: View, past: Replay, target: int, lead: float, step: int, row: np.void, own: np.void
) -> tuple[float, float]:
    """Fill one target's inputs and candidates, as judged at `step`. Returns their origin and unit."""
    count, detail, scores = view.size, view.points.details[target], past.scores[EXPERTS]
    then = target_profiles(view.seasons, count, target, view.tracks[VALUE, -1])
    forecasts, anchor = expert_forecasts(view, then, past, lead), 0.0
    for expert in range(EXPERTS):
        anchor += past.weights[expert] * forecasts[expert] if past.weights[expert] else 0.0
    lately = 1 / (1 + step / 48)
    error = lately * (0.15 * scores[QUICK] + 0.3 * scores[MEDIUM]) + (0.65 - 0.45 * lately) * scores[LONG]
    error += 0.45 * scores[STURDY] + 0.01 + 1 / count
    # Beyond the steps that the history can test, errors are taken to grow as a random walk's do.
    stretch = np.sqrt(max(lead / step, 1.0))
    unit = np.hypot(stretch * error, (detail[LOCAL_NOISE] + detail[USUAL_NOISE]) / 2)
    origin, per_unit = anchor + detail[CHOSEN], 1 / unit

    curves, active, errors = own["curves"][:], own["active"][EXPERTS:], past.errors[EXPERTS]
    noise = view.points.local_noise[target]
    bias_at_phase = score_at_phase(view.seasons, count, target, past, noise, curves[ERRORS_IN_PHASE])
    fill_curves(view, past, target, origin, stretch, curves, active)
    for curve in range(CURVES):
        for level in range(len(INNER_LEVELS)):
            curves[curve, level] = _within_reach((curves[curve, level] - origin) * per_unit * active[curve])
        for shown in range(len(SHOWN_LEVELS)):
            row["curve_quantiles"][curve, shown] = curves[curve, SHOWN_LEVELS[shown]]
    for index, value in enumerate((scores[BIAS], errors[-1], errors[-min(2, len(errors))], bias_at_phase)):
        row["anchor_errors"][index] = value * per_unit
    for kind in range(BIAS):
        row["anchor_scores"][kind] = (scores[kind] * stretch * per_unit) ** 2
    for index, value in enumerate((detail[BY_PERIOD], detail[BY_DAY], detail[CHOSEN])):
        row["offsets"][index] = own["offsets"][index] = _within_reach(value * per_unit)
    for index, kind in enumerate((LOCAL_NOISE, USUAL_NOISE, PERIOD_LEFT, DAY_LEFT)):
        row["detail_sizes"][index] = (detail[kind] * (per_unit if index < 2 else 1.0)) ** 2 if view.is_binned else 1.0
    for index, ratio in enumerate((lead, lead / 24, lead / step, count / 200, per_unit, lead * 10 / count)):
        row["horizon"][index] = min(ratio, 1e9)
    _describe_experts(row, own, past, forecasts, anchor, per_unit, error)
    _describe_cycles(row, view.seasons, then, past, count, target, anchor, per_unit, lead)
    _describe_series(row, view, past, anchor, per_unit, lead)
    return origin, unit


@vector_kernel
def _within_reach(distance: float) -> float:
    return min(max(distance, -MAX_DISTANCE), MAX_DISTANCE)


@vector_kernel
def _describe_series(row: np.void, view: View, past: Replay, anchor: float, per_unit: float, lead: float) -> None:
    """Fill the blocks on the series as a whole."""
    summary, gap, repeats = view.summary, view.gap, 0
    for index, position in enumerate(summary.positions):
        row["positions"][index] = (position - anchor) * per_unit
    for index, size in enumerate(summary.sizes):
        row["move_sizes"][index] = size * per_unit
    for index, trait in enumerate(summary.traits):
        row["traits"][index] = trait
    for error in past.errors[VALUE]:
        repeats += error == 0
    row["flags"][0] = 3 * repeats / past.errors.shape[1]
    is_next, has_fit = round(lead) == 1, past.active[FIRST_REGRESSION] > 0
    flags = (is_next, has_fit, view.is_binned, gap >= MIN_SLOW_GAP, gap >= MIN_DAILY_GAP, gap >= MIN_WEEKLY_GAP)
    for index, flag in enumerate(flags):
        row["flags"][1 + index] = flag


@vector_kernel
def _describe_experts(
    row: np.void, own: np.void, past: Replay, forecasts: Floats, anchor: float, per_unit: float, error: float
) -> None:
    """Fill the blocks on each expert. Errors are compared with the anchor's own, and magnified: small gaps decide."""
    ratios, scores, slack = own["scores"][:], past.scores, np.float32(0.02 * error)
    for kind in range(BIAS):
        over = np.float32(1) / (scores[EXPERTS, kind] + slack)
        for expert in range(EXPERTS):
            ratio = min((scores[expert, kind] + slack) * over, np.float32(100))
            ratios[kind, expert] = ratio * ratio * ratio if past.active[expert] else 1
    for expert in range(EXPERTS):
        is_active = own["active"][expert] = past.active[expert]
        distance = _within_reach((forecasts[expert] - anchor) * per_unit)
        row["expert_forecasts"][expert] = own["forecasts"][expert] = distance if is_active else 0.0
        row["expert_biases"][expert] = scores[expert, BIAS] * per_unit
        row["expert_recent_errors"][expert] = np.sqrt(ratios[MEDIUM, expert] * ratios[STURDY, expert])
        row["expert_long_errors"][expert] = np.sqrt(
            ratios[LONG, expert] * np.sqrt(ratios[LONG, expert] * ratios[IN_PHASE, expert])
        )
    for kind in range(BIAS):
        soft_log(ratios[kind])


@vector_kernel
def _describe_cycles(
    row: np.void,
    seasons: Seasons,
    then: Floats,
    past: Replay,
    count: int,
    target: int,
    anchor: float,
    per_unit: float,
    lead: float,
) -> None:
    """Fill the blocks on each cycle: its profiles around the target and the present, and how much it has seen."""
    echoes, facts = row["cycle_echoes"][:], row["cycle_facts"][:]
    for index, cycle in enumerate(seasons.cycles):
        for fact in range(facts.shape[1]):
            facts[index, fact] = 1
        back = int(then[index, READ, 0])
        if not back:
            continue
        row["has_cycle"][index] = 1
        profiles, now, period = seasons.profiles[index], seasons.expected[index], cycle.period
        cell = min(max(int(cycle.positions[count + target] + 0.5) - back * period, 0), len(cycle.cells) - 1)
        now_cell = max(int(cycle.positions[count - 1] + 0.5) - int(now[READ, -1]) * period, 0)
        seen = (
            profiles[LAST, max(cell - 1, 0)],
            profiles[LAST, min(cell + 1, len(cycle.cells) - 1)],
            then[index, SLOW, 0],
            then[index, FAST, 0],
            now[LAST, -1],
            now[LAST, -2],
            now[SLOW, -1],
            now[SMOOTH, -1],
        )
        for echo in range(ECHOES):
            echoes[index, echo] = (seen[echo] - anchor) * per_unit if seen[echo] == seen[echo] else 0.0
        spread, spread_now = _spread_around(profiles, cell, period), _spread_around(profiles, now_cell, period)
        facts[index, 0], facts[index, 1] = min(points_in_a_turn(cycle, count) / lead, 1e6), len(cycle.classes) / 8
        facts[index, 2], facts[index, 3] = spread * per_unit + 0.01, ((spread + 0.05) / (spread_now + 0.05)) ** 2
        facts[index, 4], facts[index, 5] = (past.coverage[index] + 0.02) ** 2, back
        quick, slow = seasons.shape_errors[index, 0] + 0.01, seasons.shape_errors[index, 1] + 0.01
        day_quick, day_slow = seasons.shape_errors[MINOR, 0] + 0.01, seasons.shape_errors[MINOR, 1] + 0.01
        if index > MINOR:
            facts[index, 6], facts[index, 7] = min(quick / day_quick, 30) ** 6, min(slow / day_slow, 30) ** 6
        else:
            facts[index, 6], facts[index, 7] = (quick * per_unit) ** 2, (slow * per_unit) ** 2


@vector_kernel
def _spread_around(profiles: Floats, cell: int, period: int) -> float:
    nearby, total = profiles[SPREAD, max(cell - period // 24, 0) : cell + period // 24 + 1], 0.0
    for spread in nearby:
        total += spread / len(nearby)
    return total
