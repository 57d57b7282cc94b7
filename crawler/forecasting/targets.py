"""What a pipeline forecasts, and the steps ahead that this comes to on a stream's calendar."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from crawler.errors import InputError
from strategies import Series
from strategies.calendars import Calendar, Duration, parse_duration
from strategies.calendars.durations import DAY, MONTH
from strategies.compiled import Floats, Integers

MAX_DELAY = 10**9
MAX_TARGETS = 10_000
"""The most delays, the most horizons and the most steps."""
MAX_YEARS = 100
ALWAYS_TRACKED = 6
"""Of more horizons or steps than this, only enough are tracked for each to have one within a factor of two."""

FIRST, SECOND, STEP, TRACK, IS_TRACKED = range(5)
"""The columns of `Plan.table`."""


@dataclass(frozen=True)
class Targets:
    """The forecasts that are wanted, in this order: the game's delays, the horizons, and the next `steps` points."""

    delays: tuple[int, ...] = ()
    horizons: tuple[Duration, ...] = ()
    steps: int = 0

    @classmethod
    def parse(cls, delays: Any = None, horizons: Any = None, steps: Any = None) -> "Targets":
        """The targets as a user gives them, each kind sorted and without repeats. Raises InputError."""
        if steps is not None and not _is_whole(steps, MAX_TARGETS):
            raise InputError(f"The steps must be a whole number from 1 to {MAX_TARGETS:,}, not {steps!r:.40}.")
        waits = _listed(delays, "delays")
        if not all(_is_whole(each, MAX_DELAY) for each in waits):
            raise InputError(f"The delays must be whole numbers of seconds, from 1 to {MAX_DELAY:,}.")
        try:
            durations = sorted(dict.fromkeys(map(parse_duration, _listed(horizons, "horizons"))), key=_seconds)
        except ValueError as error:
            raise InputError(f"Among the horizons, {error}.") from None
        if durations and _seconds(durations[-1]) > MAX_YEARS * 12 * MONTH:
            raise InputError(f"A horizon may be {MAX_YEARS} years at most, not {durations[-1]!s:.40}.")
        return cls(tuple(sorted(set(map(int, waits)))), tuple(durations), int(steps or 0))

    def __len__(self) -> int:
        return len(self.delays) + len(self.horizons) + self.steps

    def keep_their_length(self, calendar: Calendar) -> bool:
        """Whether the seconds to each target are the same after every point."""
        if calendar.has_closures or not calendar.clock.is_utc:
            return False
        return not self._has_months and (calendar.region.is_utc or calendar.gap < DAY / 2)

    @cached_property
    def _has_months(self) -> bool:
        return any(each.months for each in self.horizons)

    def state(self) -> dict[str, Any]:
        horizons = [[each.months, each.seconds] for each in self.horizons]
        return {"delays": list(self.delays), "horizons": horizons, "steps": self.steps}

    @cached_property
    def tracks(self) -> Integers:
        """For each target, the one whose weights and calibration it uses. Each delay uses its own."""
        found = list(range(len(self.delays)))
        for sizes in (list(map(_seconds, self.horizons)), range(1, self.steps + 1)):
            found += [len(found) + index for index in _tracked_neighbours(sizes)]
        return np.array(found)

    @cached_property
    def tracked(self) -> Integers:
        """The targets whose forecasts are scored."""
        return np.unique(self.tracks)


class Plan:
    """The steps ahead of each target. Irregular arrivals can give a delay two, which are equally likely."""

    __slots__ = ("__weakref__", "pairs", "steps", "table", "tracked_steps")

    def __init__(self, targets: Targets, pairs: Integers) -> None:
        self.pairs = pairs
        """The lesser and the greater step of each target."""
        self.steps, columns = np.unique(pairs, return_inverse=True)
        """Every step that is needed, ascending."""
        typical, tracks = pairs.sum(axis=1) // 2, targets.tracked.searchsorted(targets.tracks)
        self.table = np.column_stack([columns.reshape(-1, 2), typical, tracks, targets.tracks == np.arange(len(pairs))])
        """For each target: where its two steps are in `steps`, their mean, its track, and whether it is scored."""
        self.tracked_steps = typical[targets.tracked]


_PLANS: WeakValueDictionary[tuple[Targets, bytes], Plan] = WeakValueDictionary()


def shared_plan(targets: Targets, pairs: Integers) -> Plan:
    """The plan for these steps, which is one object for all the streams that have them."""
    key = targets, pairs.tobytes()
    return _PLANS.get(key) or _PLANS.setdefault(key, Plan(targets, pairs))


def step_pairs(targets: Targets, series: Series) -> Integers:
    """The lesser and the greater step of each target, after the series' newest point."""
    calendar, last = series.calendar, series.times.item(-1)
    by_delay = calendar.steps_for_delay(series.times, targets.delays) if targets.delays else []
    steps = [step for own in by_delay for step in (own[0], own[-1])]
    if targets.horizons:
        steps += calendar.steps_to(last, [calendar.add(last, each) for each in targets.horizons]).repeat(2).tolist()
    return np.append(np.array(steps, np.int64), np.arange(2, 2 * targets.steps + 2) // 2).reshape(-1, 2)


def target_times(targets: Targets, series: Series, plan: Plan) -> Floats:
    """The time that each target is for: a horizon's own, or else the expected time of its point."""
    calendar, last, first = series.calendar, series.times.item(-1), len(targets.delays)
    times = calendar.times_after(last, plan.table[:, STEP])
    times[:first] = np.maximum(times[:first], last + np.array(targets.delays))
    times[first : first + len(targets.horizons)] = [calendar.add(last, each) for each in targets.horizons]
    return times


def _seconds(duration: Duration) -> float:
    return duration.mean_seconds


def _is_whole(number: Any, most: int) -> bool:
    return isinstance(number, Real) and not isinstance(number, bool) and 1 <= float(number) <= most and number % 1 == 0


def _listed(given: Any, kind: str) -> list[Any]:
    if given is None:
        return []
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not 1 <= len(items) <= MAX_TARGETS:
        raise InputError(f"Give from 1 to {MAX_TARGETS:,} {kind}, not {len(items):,}.")
    return items


def _tracked_neighbours(sizes: Sequence[float]) -> list[int]:
    """For each of the ascending sizes, the index of one of a few that is within a factor of two. The first is one."""
    if len(sizes) <= ALWAYS_TRACKED:
        return list(range(len(sizes)))
    found, tracked = [], 0
    for index, size in enumerate(sizes):
        if size > 2 * sizes[tracked]:
            tracked = index
            while tracked + 1 < len(sizes) and sizes[tracked + 1] <= 2 * size:
                tracked += 1
        found.append(tracked)
    return found
