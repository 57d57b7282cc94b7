"""The calendar of a stream: a schedule learned from its timestamps, on the local clock or in UTC."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from strategies.calendars.delays import LATENCY, observed_steps
from strategies.calendars.durations import DAY, HOUR, WEEK, Duration, add_months, describe_interval
from strategies.calendars.intervals import Interval, fixed_interval, mean_gap
from strategies.calendars.monthly import Monthly, learn_monthly
from strategies.calendars.opening_hours import BIN, learn_weekly, may_close
from strategies.calendars.region import UTC, Region
from strategies.calendars.weekly import Weekly
from strategies.compiled import Floats, Integers
from strategies.gaps import usual_gap

_NO_TIMES: Floats = np.empty(0)


@dataclass(frozen=True, slots=True)
class Calendar:
    """When a stream's points come. All times given and returned are epoch seconds."""

    region: Region
    schedule: Interval | Weekly | Monthly
    clock: Region
    """The region whose clock the schedule follows: `region`, or UTC."""
    gap: float
    """The usual seconds between successive points."""
    is_regular: bool = True
    is_known: bool = True
    """False until there are two points, when `gap` is a guess: a day at midnight, otherwise a minute."""

    @classmethod
    def learn(cls, times: ArrayLike, region: Region = UTC, occupied: tuple[Floats, float] | None = None) -> "Calendar":
        """The calendar of ascending times.

        `occupied` holds the ascending local start times of the coarse bins that have had a point, and their width.
        It shows the weekly pattern when `times` span under three weeks.
        """
        times = np.asarray(times, float)
        if len(times) < 2 or times[-1] == times[0]:
            guess = DAY if len(times) and region.to_local(times[-1]) % DAY == 0 else 60.0
            return cls(region, Interval(guess), region if guess == DAY else UTC, guess, False, False)
        gaps = times[1:] - times[:-1]
        gap = usual_gap(times) or mean_gap(gaps) or float(gaps.mean())
        keeps_local = _keeps_local_time(times, gap, region) if gap > 1.5 * HOUR and not region.is_utc else None
        clock = region if keeps_local else UTC
        if keeps_local:
            local = region.to_local(times)
            gaps, gap = local[1:] - local[:-1], usual_gap(local) or gap
        if gap > 12 * DAY and (monthly := learn_monthly(clock.to_local(times), gap, region.holiday_code)):
            return cls(region, monthly, clock, monthly.spacing)

        interval = fixed_interval(gaps, gap)
        if gap < WEEK - DAY / 2:
            weekly_clock = UTC if keeps_local is False else region
            if weekly := _weekly(times, gaps, interval, gap, region, weekly_clock, occupied):
                if weekly.spacing == DAY or weekly.spacing == interval:
                    gap = weekly.spacing
                return cls(region, weekly, weekly_clock, gap, interval is not None or weekly.spacing >= BIN)
        if interval:
            return cls(region, Interval(interval), clock if interval > 1.5 * HOUR else UTC, interval)
        return cls(region, Interval(mean_gap(gaps) or gap), UTC, gap, is_regular=False)

    @property
    def description(self) -> str:
        """A few words for people, such as "every 5 minutes", "weekdays" or "month ends"."""
        if not self.is_known:
            return "not known yet"
        if self.is_regular:
            return str(self.schedule)
        unit = next(size for size in (DAY, HOUR, 60.0, 1.0, 1e-3, 0.0) if self.schedule.spacing >= 2 * size) or 1e-6
        hours = " in opening hours" if isinstance(self.schedule, Weekly) else ""
        return f"irregular, about {describe_interval(round(self.schedule.spacing / unit) * unit)}{hours}"

    @property
    def has_closures(self) -> bool:
        """Whether the next gap depends on the date, so that `steps_for_delay` can change with every point."""
        return not isinstance(self.schedule, Interval)

    def times_after(self, last: float, steps: ArrayLike) -> Floats:
        """The times of the points that many steps after the point at `last`."""
        return self.clock.to_utc(self.schedule.after(float(self.clock.to_local(last)), np.asarray(steps, np.int64)))

    def steps_to(self, last: float, times: ArrayLike) -> Integers:
        """For each time, the step whose point gives the stream's value then, and at least 1.

        That is the nearest point, or while the stream is closed the last one before.
        """
        steps = self.schedule.steps(float(self.clock.to_local(last)), self.clock.to_local(times))
        return np.maximum(steps, 1).astype(np.int64)

    def add(self, time: float, duration: Duration) -> float:
        """The time a duration later. Months keep the local time of day, as do days if points are daily or rarer."""
        days = duration.seconds // DAY * DAY if self.gap > DAY - 2 * HOUR else 0.0
        if duration.months or days:
            clock = self.clock if self.is_regular and self.gap > DAY - 2 * HOUR else self.region
            local = float(clock.to_local(time))
            time = float(clock.to_utc((add_months(local, duration.months) if duration.months else local) + days))
        return time + duration.seconds - days

    def steps_for_delay(self, times: Floats, delays: Sequence[float]) -> list[tuple[int, ...]]:
        """For each delay, how many points after the last of `times` a submission made then plays.

        That is one count, or two equally likely ones where arrivals vary.
        """
        if not self.is_known or not len(times):
            return [(1,)] * len(delays)
        waits, spacing = [delay + LATENCY for delay in delays], self.schedule.spacing
        if isinstance(self.schedule, Interval):
            return [observed_steps(times, wait, spacing, self.is_regular) for wait in waits]
        last, targets = times[-1], times[-1] + np.array(waits)
        steps = self.steps_to(last, targets)
        steps += self.times_after(last, steps) < targets - 1e-6
        plans: list[tuple[int, ...]] = [(step,) for step in steps.tolist()]
        if isinstance(self.schedule, Weekly) and spacing < DAY and self.schedule.firsts[-1] > len(self.schedule.starts):
            # Within a session the recent arrivals know of missing points, which the schedule does not.
            open_times = self.schedule.without_closures(self.clock.to_local(times))
            for which in np.flatnonzero(self.times_after(last, steps) - last < (steps + 0.5) * spacing):
                plans[which] = observed_steps(open_times, waits[which], spacing, self.is_regular)
        return plans


def _keeps_local_time(times: Floats, gap: float, region: Region) -> bool | None:
    """Whether points hours or more apart follow the local clock rather than UTC. None if nothing shows it."""
    local = region.to_local(times)
    jumps = np.diff(local - times)
    changes = np.flatnonzero(np.abs(jumps) > 1)[-4:]
    unit = min(round(gap / HOUR) * HOUR, DAY) if gap < DAY - 2 * HOUR else DAY
    across = np.diff(times)[changes]
    in_utc, in_local = (np.abs((span + unit / 2) % unit - unit / 2) for span in (across, across + jumps[changes]))
    if len(changes) and min(in_utc.max(), in_local.max()) < HOUR / 2:
        return bool(in_local.sum() < in_utc.sum())
    if unit == DAY:
        return bool(local[-1] % DAY == 0 or (times[-2:] % DAY).any())
    return True if local[-1] % unit == 0 and times[-1] % unit else None


def _weekly(
    times: Floats,
    gaps: Floats,
    interval: float | None,
    gap: float,
    region: Region,
    clock: Region,
    occupied: tuple[Floats, float] | None,
) -> Weekly | None:
    """The weekly schedule, if there is one. Most streams are ruled out before any real work."""
    holidays, older = region.holiday_code is not None, _NO_TIMES
    if occupied is not None and times[-1] - times[0] < 3 * WEEK:
        starts, width = occupied
        if not may_close(starts, starts[1:] - starts[:-1], max(gap, width), holidays):
            return None
        first = float(region.to_local(times[0]))
        older = starts[starts + width <= first] + (first % width if gap >= width else width / 2)
        older = older if clock is region else region.to_utc(older)
    elif not (may_close(times, gaps, gap, holidays) or (interval is None and times[-1] - times[0] > 2 * DAY)):
        return None
    return learn_weekly(clock.to_local(times), older, interval, region.holiday_code)
