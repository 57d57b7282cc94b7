"""A stream as a strategy sees it: its recent points, its calendar, its long memory and its siblings."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from strategies.calendars import UTC, Calendar, Region
from strategies.calendars.durations import WEEK
from strategies.compiled import Floats
from strategies.memory import BIN_LEAD, FIVE_MINUTES, Memory

MAX_RECENT_POINTS = 2048


@dataclass(slots=True)
class Series:
    """A stream's recent points, oldest first: finite, at increasing times, and at least one."""

    name: str
    times: Floats
    values: Floats
    count: int
    """Points seen so far, including those that no longer fit in the arrays."""
    group: Mapping[str, "Series"] | None = field(default=None, repr=False, compare=False)
    """The crawler's own view of the group. Strategies read `siblings`."""
    known_calendar: Calendar | None = field(default=None, repr=False, compare=False)
    known_memory: Memory | None = field(default=None, repr=False, compare=False)
    source: "Series | None" = field(default=None, repr=False, compare=False)
    """The series that it was cut from, which gives the calendar and the memory when they are first read."""

    @property
    def calendar(self) -> Calendar:
        """When its points come, and in `region` its local time and holidays."""
        if self.known_calendar is None:
            if self.source is None:
                self.learn_calendar(UTC)
            elif self.source.count == self.count:
                self.known_calendar = self.source.calendar
            else:
                self.learn_calendar(self.source.calendar.region)
        return self.known_calendar  # type: ignore[return-value]

    @property
    def memory(self) -> Memory:
        """The means of its points over bins of local time. It is empty while the arrays hold every point."""
        if self.known_memory is None:
            if self.source is None or self.count <= MAX_RECENT_POINTS:
                self.known_memory = Memory()
            elif self.source.count == self.count:
                self.known_memory = self.source.memory
            else:
                local_times = self.source.calendar.region.to_local(self.times)
                self.known_memory = self.source.memory.until(local_times, self.values)
        return self.known_memory

    @property
    def siblings(self) -> Mapping[str, "Series"]:
        """The other streams of the group by name, each as it was at this stream's newest point."""
        return _Siblings(self.group or {}, self.name, self.times[-1])

    def at(self, times: Floats) -> Floats:
        """The newest value that was known at each time; before the first point, the first value."""
        return self.values[np.maximum(self.times.searchsorted(times, side="right") - 1, 0)]

    def alone(self) -> "Series":
        """The same points without the siblings."""
        return Series(self.name, self.times, self.values, self.count, source=self)

    def before(self, points: int) -> "Series":
        """The series as it was `points` points ago."""
        end = len(self.values) - points
        return Series(self.name, self.times[:end], self.values[:end], self.count - points, self.group, source=self)

    def learn_calendar(self, region: Region) -> None:
        """Learn the calendar anew. Where the points span under three weeks, the memory shows the opening hours."""
        tier, occupied = self.memory.tiers.get(FIVE_MINUTES), None
        if tier is not None and self.times[-1] - self.times[0] < 3 * WEEK and np.isnan(tier.means).any():
            occupied = tier.points()[0] + (BIN_LEAD - FIVE_MINUTES / 2), float(FIVE_MINUTES)
        self.known_calendar = Calendar.learn(self.times, region, occupied)

    def __reduce__(self) -> tuple[Any, ...]:
        # The source stays behind: it may hold the future.
        return Series, (self.name, self.times, self.values, self.count, self.group, self.calendar, self.memory)


class _Siblings(Mapping[str, Series]):
    """A view of a group's other streams, each cut at one time."""

    def __init__(self, group: Mapping[str, Series], own: str, time: float) -> None:
        self._group, self._own, self._time = group, own, time

    def __getitem__(self, name: str) -> Series:
        whole = self._group[name]
        end = int(whole.times.searchsorted(self._time, side="right"))
        if name == self._own or not end:
            raise KeyError(name)
        return Series(name, whole.times[:end], whole.values[:end], whole.count - len(whole.times) + end, source=whole)

    def __iter__(self) -> Iterator[str]:
        for name, whole in self._group.items():
            if name != self._own and whole.count and whole.times[0] <= self._time:
                yield name

    def __len__(self) -> int:
        return sum(1 for _ in self)
