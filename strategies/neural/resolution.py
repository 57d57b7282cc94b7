"""Chooses for each target whether it is forecast on the points or on bins."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from strategies.compiled import Floats, Integers, kernel, with_scratch
from strategies.memory import BIN_LEAD, DAY, FIVE_MINUTES, HOUR, MINUTE, Memory, Tier
from strategies.neural.periods import find_periods
from strategies.neural.scaling import standardised
from strategies.neural.view import MIN_SLOW_GAP, SLOW_TRACKED, Rows
from strategies.numerics import copy_into

WIDTHS = (MINUTE, FIVE_MINUTES, HOUR, DAY)
MAX_STEP, MAX_SLOW_STEP = 96, 750
"""A target further ahead than this many rows moves to wider bins. Rows half an hour apart still show the day."""
MIN_BINS = 48
MAX_AT_ONCE = 768
"""Targets. Each takes about 8 kB of scratch memory."""
NOTHING: Floats = np.empty(0)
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


class Bins(NamedTuple):
    """The bins of one width that are not empty."""

    middles: Floats
    means: Floats
    occupancy: float
    """Their share of all the bins lately."""


def periods_in(values: Floats, gap: float) -> Integers:
    """The periods that autocorrelation finds."""
    _find_periods(values, gap, periods := np.empty(2, np.int64))
    return periods


@with_scratch
@kernel
def _find_periods(values: Floats, gap: float, into: Integers) -> None:
    copy_into(find_periods(standardised(values, values[:0], gap, 0.0)[0], gap), into)


def runs_of(past: Past, steps: Floats, times: Floats) -> Iterator[tuple[slice, tuple[Rows, Rows, Floats, int, Floats]]]:
    """The targets in runs that share a view, each with the arguments of `view_of`."""
    tier = past.memory.tiers.get(FIVE_MINUTES)
    older, older_last = (tier.means.astype(float), tier.last) if tier else (NOTHING, 0)
    for end in range(0, len(steps), MAX_AT_ONCE):
        for size, bins in _views(past, older, steps[end : end + MAX_AT_ONCE], times[end : end + MAX_AT_ONCE]):
            own = slice(end, end := end + size)
            points = (np.concatenate((past.times, times[own])), past.values, past.gap, past.periods, steps[own])
            yield own, (points, bins, older, older_last, past.holidays)


def _views(past: Past, older: Floats, steps: Floats, times: Floats) -> Iterator[tuple[int, Rows]]:
    """The targets in runs, each as its size and the bins that it is forecast on."""
    bins, leads, gap = None, steps, past.gap
    for width in WIDTHS:
        reach = MAX_STEP if gap < MIN_SLOW_GAP else MAX_SLOW_STEP
        if leads[-1] <= reach:
            break
        if width < 3 * gap:
            continue
        wider = _bins(past, older, width)
        if len(wider.means) < MIN_BINS:
            continue
        if near := int(leads.searchsorted(reach, "right")):
            yield near, _rows(bins, gap, times[:near], leads[:near])
        bins, times, gap = wider, times[near:], float(width)
        leads = (times - bins.middles[-1]) * (bins.occupancy / width)
    yield len(leads), _rows(bins, gap, times, leads)


def _rows(bins: Bins | None, width: float, times: Floats, leads: Floats) -> Rows:
    if bins is None:
        return NO_ROWS
    return np.concatenate((bins.middles, times)), bins.means, width, periods_in(bins.means, width), leads


def _bins(past: Past, older: Floats, width: int) -> Bins:
    """The bins from whichever source reaches furthest. `older` is the five-minute tier's means in 64 bits."""
    oldest, source = past.times.item(0), None
    for own in (width, FIVE_MINUTES) if width == HOUR else (width,):
        if tier := past.memory.tiers.get(own):
            means = older if own == FIVE_MINUTES else tier.means.astype(float)
            first = _middle(tier, 0 if means[0] == means[0] else int(np.isnan(means).argmin()), len(means))
            if first < oldest:
                oldest, source = first, (NOTHING, means, _middle(tier, 0, len(means)), float(own))
    times, values, start, spacing = source or (past.times, past.values, 0.0, past.gap)
    # Days run from midnight, and today is left out until it is over. Shorter bins end at the newest point.
    if width == DAY:
        end = (past.times.item(-1) + past.gap + BIN_LEAD) // DAY * DAY - BIN_LEAD
    else:
        end = (start + (len(values) - 1) * spacing if source else times.item(-1)) + spacing / 2
    return Bins(*_bin_means(times, values, start, spacing, end, float(width)))


def _middle(tier: Tier, index: int, size: int) -> float:
    return (tier.last - size + index + 1.5) * tier.width - BIN_LEAD


@kernel
def _bin_means(
    times: Floats, values: Floats, first_time: float, spacing: float, end: float, width: float
) -> tuple[Floats, Floats, float]:
    """The fields of `Bins`. With no `times`, the values lie `spacing` apart from `first_time`, and may be NaN."""
    middles, means = np.empty(SLOW_TRACKED), np.empty(SLOW_TRACKED)
    free, start, total, count = SLOW_TRACKED, np.inf, 0.0, 0
    for index in range(len(values) - 1, -1, -1):
        time, value = times[index] if len(times) else first_time + index * spacing, values[index]
        if value != value or (time >= end and not count):
            continue
        if time < start:
            if count:
                means[free] = total / count
            if not free:
                break
            start, free, total, count = end - width * np.ceil((end - time) / width), free - 1, 0.0, 0
            middles[free] = start + width / 2
        total, count = total + value, count + 1
    # The oldest bin is seldom full.
    first = min(free + 1, SLOW_TRACKED)
    recent = min(SLOW_TRACKED - first - 1, 140 if width == DAY else 336)
    occupancy = recent * width / (middles[-1] - middles[-1 - recent]) if recent > 0 else 1.0
    return middles[first:], means[first:], occupancy if occupancy < 0.85 else 1.0
