"""A series at one resolution, with all that its targets share."""

from typing import NamedTuple

import numpy as np

from strategies.compiled import Floats, Integers, vector_kernel
from strategies.memory import DAY
from strategies.neural.analogs import find_analogs
from strategies.neural.curves import (
    CHANGES,
    FAR_LEVELS,
    INNER_LEVELS,
    MIDDLE,
    MIDDLE_LEVELS,
    NEAR_LEVELS,
    SAMPLES,
    fill_curve,
    scattered_samples,
    similar_turns,
)
from strategies.neural.cycles import (
    MIN_DAILY_GAP,
    MINOR,
    Cycle,
    lay_out,
)
from strategies.neural.detail import (
    DETAILS,
    LOCAL_SAMPLES,
    details_of,
)
from strategies.neural.replay import Seasons, seasons_of
from strategies.neural.scaling import standardised
from strategies.neural.summary import LOWEST, USUAL_MOVE, positions_of, sizes_of, traits_of
from strategies.neural.tracks import smoothed

MIN_SLOW_GAP = 1700.0
TRACKED, REPLAYED, SLOW_TRACKED, SLOW_REPLAYED = 1024, 640, 2048, 1800
"""The newest rows that are smoothed, and that the cycles are read for; more where rows are half an hour apart."""

Rows = tuple[Floats, Floats, float, Integers, Floats]
"""Points or bins: the local times of the rows and then of the targets; the values; the usual gap; the periods found;
and how many rows ahead each target lies."""


class Points(NamedTuple):
    """The points under a view, which are its rows unless those are bins."""

    cycles: list[Cycle]
    values: Floats
    shift: float
    ratio: float
    """With `shift`, it takes the points' units to the view's."""
    details: Floats
    noise: Floats
    local_noise: Floats
    """The last three are from `details_of`, or zeros."""
    hidden_noise: float
    """The share of the noise that the day's cells lack, where each is the mean of several points."""


class Summary(NamedTuple):
    """What does not depend on the target."""

    positions: Floats
    sizes: Floats
    traits: Floats
    level_curves: Floats
    medians: Floats
    analogs: Integers
    similar_turns: Integers


class View(NamedTuple):
    """Rows in units of `scale` from `centre`."""

    size: int
    gap: float
    is_binned: bool
    centre: float
    scale: float
    """0 if nothing has ever moved."""
    floor: float
    """Where the value 0 lies, or NaN if ratios to it make no sense."""
    tracks: Floats
    seasons: Seasons
    summary: Summary
    points: Points


@vector_kernel
def view_of(points: Rows, bins: Rows, older: Floats, older_last: int, holidays: Floats) -> View:
    """The view of `bins`, or of `points` if there are no bins. `older` holds five-minute means up to `older_last`."""
    is_binned, targets = len(bins[1]) > 0, len(points[4])
    times, values, gap, periods, leads = bins if is_binned else points
    count, is_slow = len(values), gap >= MIN_SLOW_GAP
    size = min(count, SLOW_REPLAYED if is_slow else REPLAYED)
    scaled, scaled_older, centre, scale = standardised(
        points[1], older[:0] if is_slow and not is_binned else older, points[2], 0.0
    )
    own_size = SLOW_TRACKED if is_binned else size
    cycles = lay_out(points[0], scaled, points[2], scaled_older, older_last, points[3], own_size, points[4], holidays)
    no_noise, no_local_noise = np.zeros(SAMPLES, np.float32), np.zeros((targets, LOCAL_SAMPLES), np.float32)
    under = Points(cycles, scaled, 0.0, 1.0, np.zeros((targets, DETAILS), np.float32), no_noise, no_local_noise, 0.0)
    if is_binned:
        point_values, point_centre, point_scale = scaled, centre, scale
        # The means of bins may all be equal although the points are not.
        scaled, scaled_older, centre, scale = standardised(
            values, older[:0] if is_slow else older, gap, 1e-4 * point_scale
        )
        shift, ratio = min(max((point_centre - centre) / (scale or 1), -1e9), 1e9), point_scale / (scale or 1)
        details, noise, local_noise = details_of(cycles, point_values, gap / points[2], DAY / gap, ratio)
        hidden = np.sqrt(max(1 - points[2] * cycles[MINOR].period / DAY, 0.0)) if gap < DAY else 0.0
        under = Points(cycles, point_values, shift, ratio, details, noise, local_noise, hidden if hidden > 0.5 else 0.0)
        cycles = lay_out(times, scaled, gap, scaled_older, older_last, periods, size, leads, holidays)

    zero = min(max(-centre / (scale or 1), -1e9), 1e9)
    tracks, positions = smoothed(scaled[-(SLOW_TRACKED if is_slow else TRACKED) :], zero), positions_of(scaled, zero)
    sizes = sizes_of(tracks, round(DAY / gap) if is_slow and gap < MIN_DAILY_GAP else 12 if gap < DAY else 7)
    traits = traits_of(times[count - tracks.shape[1] :], tracks, gap, sizes[USUAL_MOVE], positions[LOWEST], zero)
    curves = _level_curves(scaled)
    medians = np.empty(2, np.float32)
    medians[0], medians[1] = curves[MIDDLE_LEVELS, MIDDLE], curves[FAR_LEVELS, MIDDLE]
    if is_binned:
        _use_points(curves, under, gap / points[2], DAY / gap)
    similar = similar_turns(cycles[MINOR], count)
    summary = Summary(positions, sizes, traits, curves, medians, find_analogs(tracks), similar)
    floor = zero if positions[LOWEST] >= zero - 0.5 and zero > -1e5 else np.nan
    seasons = seasons_of(cycles, scaled, size, floor)
    return View(count, gap, is_binned, centre, scale, floor, tracks, seasons, summary, under)


@vector_kernel
def _level_curves(values: Floats) -> Floats:
    """The quantiles of the values over the near, the middle and the far past."""
    curves = np.empty((CHANGES, len(INNER_LEVELS)), np.float32)
    for curve, span in enumerate((24, SAMPLES, 900)):
        fill_curve(scattered_samples(values, span, SAMPLES), curves[curve])
    return curves


@vector_kernel
def _use_points(curves: Floats, points: Points, points_in_a_bin: float, bins_in_a_day: float) -> None:
    """Replace the near and middle level curves of bins by those of the points, or the day's cells, in those bins."""
    values, day, span = points.values, points.cycles[MINOR], int(168 * points_in_a_bin)
    fill_curve(scattered_samples(values, int(24 * points_in_a_bin), SAMPLES), curves[NEAR_LEVELS])
    if day.period and span > 2 * len(values):
        values, span = day.cells[: int(day.positions[len(values) - 1]) + 1], int(168 * day.period / bins_in_a_day) + 1
    fill_curve(scattered_samples(values, span, SAMPLES), curves[MIDDLE_LEVELS])
    for curve in range(FAR_LEVELS):
        for level in range(len(INNER_LEVELS)):
            curves[curve, level] = points.shift + points.ratio * curves[curve, level]
