"""Chooses for each target whether it is forecast on the points or on bins, and describes it there."""

from typing import NamedTuple

import numpy as np

from strategies.compiled import Floats, Integers, kernel
from strategies.memory import BIN_LEAD, DAY, FIVE_MINUTES, HOUR, MINUTE, Memory
from strategies.network import input_width
from strategies.neural.features import describe
from strategies.neural.inputs import CANDIDATES, INPUTS
from strategies.neural.periods import find_periods
from strategies.neural.scaling import standardised
from strategies.neural.view import MIN_SLOW_GAP, SLOW_TRACKED, Rows

WIDTHS = (MINUTE, FIVE_MINUTES, HOUR, DAY)
MAX_STEP, MAX_SLOW_STEP = 96, 750
"""A target further ahead than this many rows moves to wider bins. Rows half an hour apart still show the day."""
MIN_BINS = 48
NOTHING = np.empty(0)
NO_ROWS: Rows = (NOTHING, NOTHING, 1.0, np.zeros(2, np.int64), NOTHING)


class Past(NamedTuple):
    """All that the network's inputs are made from. Times are local."""

    times: Floats
    values: Floats
    gap: float
    periods: Integers
    memory: Memory
    holidays: Floats
    """Local day numbers."""


class Description(NamedTuple):
    """A row for each target."""

    inputs: Floats
    candidates: Floats
    frames: Floats
    """The origin and the unit, in the stream's own terms."""


def periods_in(values: Floats, gap: float) -> Integers:
    """The periods that autocorrelation finds."""
    return find_periods(standardised(values, NOTHING, 0.0)[0], gap)


def described(past: Past, steps: Floats, times: Floats) -> Description:
    """The targets, which lie ascending `steps` points ahead at the given local times."""
    inputs = np.zeros((len(steps), input_width(INPUTS)), np.float32)
    candidates = np.zeros((len(steps), input_width(CANDIDATES)), np.float32)
    tier = past.memory.tiers.get(FIVE_MINUTES)
    older, older_last = (tier.means.astype(float), tier.last) if tier else (NOTHING, 0)
    frames, end = [], 0
    for size, bins in _views(past, steps, times):
        own = slice(end, end := end + size)
        points = (np.concatenate((past.times, times[own])), past.values, past.gap, past.periods, steps[own])
        frames.append(describe(points, bins, older, older_last, past.holidays, inputs[own], candidates[own]))
    return Description(inputs, candidates, frames[0] if len(frames) == 1 else np.concatenate(frames))


def _views(past: Past, steps: Floats, times: Floats) -> list[tuple[int, Rows]]:
    """The targets in runs, each as its size and the bins that it is forecast on."""
    views, rows, leads, gap = [], NO_ROWS, steps, past.gap
    for width in WIDTHS:
        reach = MAX_STEP if gap < MIN_SLOW_GAP else MAX_SLOW_STEP
        if leads[-1] <= reach:
            break
        if width < 3 * gap:
            continue
        bin_times, means, occupancy = _bins(past, width)
        if len(means) < MIN_BINS:
            continue
        near = int(leads.searchsorted(reach, "right"))
        if near:
            views.append((near, _first_targets(rows, near)))
        times, gap = times[near:], float(width)
        leads = (times - bin_times[-1]) * (occupancy / width)
        rows = (np.concatenate((bin_times, times)), means, gap, periods_in(means, gap), leads)
    return [*views, (len(leads), rows)]


def _first_targets(rows: Rows, count: int) -> Rows:
    times, values, gap, periods, leads = rows
    return times[: len(values) + count], values, gap, periods, leads[:count]


def _bins(past: Past, width: int) -> tuple[Floats, Floats, float]:
    """The middle and mean of each bin that is not empty, from whichever source reaches furthest; and their share."""
    times, values, spacing = past.times, past.values, past.gap
    for own in (width, FIVE_MINUTES) if width == HOUR else (width,):
        if (tier := past.memory.tiers.get(own)) and (points := tier.points())[0][0] < times[0]:
            (times, values), spacing = points, float(own)
    # Days run from midnight, and today is left out until it is over. Shorter bins end at the newest point.
    end = (past.times[-1] + past.gap + BIN_LEAD) // DAY * DAY - BIN_LEAD if width == DAY else times[-1] + spacing / 2
    return _bin_means(times, values, end, float(width), width == DAY)


@kernel
def _bin_means(times: Floats, values: Floats, end: float, width: float, are_days: bool) -> tuple[Floats, Floats, float]:
    middles, means = np.empty(SLOW_TRACKED), np.empty(SLOW_TRACKED)
    index, free = len(times) - 1, SLOW_TRACKED
    while index >= 0 and times[index] >= end:
        index -= 1
    while index >= 0 and free:
        start = end - width * np.ceil((end - times[index]) / width)
        total, count = values[index], 1
        while index - count >= 0 and times[index - count] >= start:
            total, count = total + values[index - count], count + 1
        index, free = index - count, free - 1
        middles[free], means[free] = start + width / 2, total / count
    # The oldest bin is seldom full.
    first = min(free + 1, SLOW_TRACKED)
    recent = min(SLOW_TRACKED - first - 1, 140 if are_days else 336)
    occupancy = recent * width / (middles[-1] - middles[-1 - recent]) if recent > 0 else 1.0
    return middles[first:], means[first:], occupancy if occupancy < 0.85 else 1.0
