"""Draws the moments that the networks learn from: a stream so far, some targets, and what then happened."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from strategies.calendars import Calendar
from strategies.compiled import Floats
from strategies.memory import DAY, Memory
from strategies.neural.resolution import NOTHING, Past, periods_in
from strategies.series import MAX_RECENT_POINTS
from training.dated_series import dated_series
from training.game_streams import stream
from training.long_streams import long_stream
from training.signals import log_uniform
from training.structural_series import structural_series

GAME_LENGTH = 2400


class Moment(NamedTuple):
    """A past, ascending steps ahead, their times, and the values that came."""

    past: Past
    steps: Floats
    times: Floats
    outcomes: Floats


def game_moments(rng: Generator) -> Iterator[Moment]:
    """From one short stream, at steps like the game's."""
    times, values = stream(rng, GAME_LENGTH)
    times = times + times[1] * rng.integers(10**5, 10**6) % (7 * DAY) + 7 * DAY * 2800
    calendar = Calendar.learn(times)
    for _ in range(6):
        tops = np.array([2.4, 3, 5, 7, 12, 20, 30, 64, 400 if rng.random() < 0.15 else 64])
        steps = np.unique(np.rint(0.6 * (tops / 0.6) ** rng.random(len(tops))).astype(int))
        latest = len(values) - steps[-1]
        if latest < 400:
            return
        known = round(log_uniform(rng, 2, 300) if rng.random() < 0.13 else log_uniform(rng, 300, MAX_RECENT_POINTS))
        end = int(rng.integers(min(known, latest), latest + 1))
        own = slice(max(end - known, 0), end)
        past = Past(times[own], values[own], calendar.gap, periods_in(values[own], calendar.gap), Memory(), NOTHING)
        yield Moment(past, steps.astype(float), calendar.times_after(times[end - 1], steps), values[end - 1 + steps])


def long_moments(rng: Generator) -> Iterator[Moment]:
    """From one long stream: a few points ahead, a few dozen, and hours to months."""
    times, values, holidays = long_stream(rng)
    gap, span = np.diff(times[:200]).min(), times[-1] - times[0]
    ends = rng.uniform(0.02, 1, 5 + len(times) // 3500) ** 0.6 * 0.9 * len(times)

    day = DAY / gap
    ranges = np.array(
        [(0.6, 3), (1.5, 6), (3, 12), (9, 40), (20, 96), (60, 900), (0.1 * day, 1.5 * day), (day, 4 * day)]
    )
    ranges = np.array([*ranges, (2 * day, 8 * day), (4 * day, span / gap / 2 + 4 * day)])

    def steps_at(end: int) -> Floats:
        steps = ranges[:, 0] * (ranges[:, 1] / ranges[:, 0]) ** rng.random(len(ranges))
        # A second far target near the first shares most of its work.
        return np.concatenate([steps, steps[-3:] * rng.uniform(0.85, 1.15, 3)])

    return _moments(times, values, holidays, ends, steps_at)


def dated_moments(rng: Generator) -> Iterator[Moment]:
    """From one series of days to years, up to two years ahead."""
    times, values, holidays = dated_series(rng)
    reach = min(max(730 * DAY / (times[-1] - times[-2]), 8), 400)
    ends = [log_uniform(rng, 3, 30), *rng.uniform(0.12, 0.95, 3) * len(times)][rng.integers(2) :]
    tops = (2.5, 7, reach / 3, reach / 2, reach, reach)
    return _moments(times, values, holidays, ends, lambda end: [top ** rng.uniform(0, 1) ** 0.6 for top in tops])


def structural_moments(rng: Generator) -> Iterator[Moment]:
    """From one plain series, often just after its event, and often further ahead than it is long."""
    times, values, event = structural_series(rng)
    size = len(times)
    ends = [*rng.uniform(0.25, 0.8, 2 + size // 5000) * size, log_uniform(rng, 3, size / 2), log_uniform(rng, 4, 40)]
    if event is not None:
        # Moments before the event would make such events seem far more common than they are.
        ends = [event + 1, event + log_uniform(rng, 2, 12), event + log_uniform(rng, 8, 80)]

    def steps_at(end: int) -> list[float]:
        left = max(size - end, 2)
        return [1, *(log_uniform(rng, 1, top) for top in (8, 64, left)), *rng.uniform(0.05, 1, 2) * left]

    return _moments(times, values, NOTHING, ends, steps_at)


KINDS = {game_moments: 0.38, long_moments: 0.16, dated_moments: 0.26, structural_moments: 0.2}
"""How often each kind of series is drawn. They give about 34, 44, 12 and 10% of the targets."""


def moments(rng: Generator, kinds: Mapping[Callable[[Generator], Iterator[Moment]], float] = KINDS) -> Iterator[Moment]:
    """For ever."""
    while True:
        yield from list(kinds)[rng.choice(len(kinds), p=list(kinds.values()))](rng)


def _moments(
    times: Floats, values: Floats, holidays: Floats, ends: ArrayLike, steps_at: Callable[[int], ArrayLike]
) -> Iterator[Moment]:
    """A moment after each of `ends` rows, for those of its steps whose point came."""
    memory, given, calendar = Memory(), 0, Calendar.learn(times[-MAX_RECENT_POINTS:])
    for end in np.unique(np.clip(np.array(ends, int), 2, len(times) - 1)).tolist():
        own = slice(max(end - MAX_RECENT_POINTS, 0), end)
        if end > MAX_RECENT_POINTS:
            start = max(given - MAX_RECENT_POINTS, 0)
            memory.extend(times[start:end], values[start:end], end - given, calendar.gap)
        given = end
        steps = np.unique(np.maximum(np.rint(steps_at(end)), 1).astype(int))
        wanted = calendar.times_after(times[end - 1], steps)
        rows = times.searchsorted(wanted).clip(max=len(times) - 1)
        if (came := times[rows] == wanted).any():
            past = Past(times[own], values[own], calendar.gap, periods_in(values[own], calendar.gap), memory, holidays)
            yield Moment(past, steps[came].astype(float), wanted[came], values[rows[came]])
