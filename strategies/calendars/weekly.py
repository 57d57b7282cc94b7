"""A schedule that repeats each week: weekdays, opening hours, or fixed times of day."""

from dataclasses import dataclass

import numpy as np

from strategies.calendars.durations import DAY, WEEK, describe_interval
from strategies.calendars.public_holidays import holidays_between
from strategies.compiled import Floats, Integers

SUNDAY = 3 * DAY
"""The start of week 0. Weeks begin on Sunday because most clocks change early that day."""
_NAMES = ("Sundays", "Mondays", "Tuesdays", "Wednesdays", "Thursdays", "Fridays", "Saturdays")


@dataclass(frozen=True, slots=True, eq=False)
class Weekly:
    """A schedule of sessions, each with points `spacing` apart. Points are numbered from the start of week 0."""

    starts: Floats
    """Seconds into the week of each session's first point."""
    firsts: Integers
    """The number within the week of each session's first point, and lastly the number of points in a week."""
    spacing: float
    holiday_code: str | None = None
    """The holidays on which there are no points."""

    def index(self, times: Floats | float, slack: float) -> Integers:
        """The nearest points within a session, or the last before a closure. Sessions open `slack` early."""
        weeks, within = np.divmod(times - SUNDAY + slack - self.starts[0], WEEK)
        within = within + self.starts[0]
        session = self.starts.searchsorted(within, "right") - 1
        inside = np.maximum(np.rint((within - slack - self.starts[session]) / self.spacing), 0)
        number = np.minimum(self.firsts[session] + inside, self.firsts[session + 1] - 1)
        return (weeks * self.firsts[-1] + number).astype(np.int64)

    def after(self, last: float, steps: Integers) -> Floats:
        """The times of the points that many steps after the one at `last`."""
        index = self.index(last, self.spacing / 2) + steps
        if self.holiday_code:
            # Holidays take well under half of any schedule's points.
            begins, skipped = self._holidays(last, last + 2 * WEEK * (steps.max(initial=0) / self.firsts[-1] + 4))
            index = index + skipped[(begins - skipped[:-1]).searchsorted(index, "right")]
        return self._times(index)

    def steps(self, last: float, times: Floats) -> Integers:
        """The steps to the points that give the stream's value at these times."""
        # A time a little short of an opening is the last point's jitter, and means the opening.
        index = self.index(times, min(self.spacing / 2, max(self.spacing / 10, 450)))
        if self.holiday_code:
            begins, skipped = self._holidays(last, times.max(initial=last) + DAY)
            begun = begins.searchsorted(index, "right")
            eves = np.append(np.iinfo(np.int64).min, begins - skipped[:-1] - 1)
            index = np.maximum(index - skipped[begun], eves[begun])
        return index - self.index(last, self.spacing / 2)

    def without_closures(self, times: Floats) -> Floats:
        """The times on a clock that stops while the stream is closed."""
        gaps = np.diff(times)
        wide = np.flatnonzero(gaps > 2 * self.spacing - 1e-6)
        before, after = self.index(np.stack([times[wide], times[wide + 1]]), self.spacing / 2)
        closed = np.zeros(len(times))
        scheduled = self._times(after) - self._times(before) - (after - before) * self.spacing
        closed[wide + 1] = np.minimum(np.round(scheduled, 3), gaps[wide] - self.spacing)
        return times - np.cumsum(closed)

    def _times(self, index: Integers) -> Floats:
        weeks, number = np.divmod(index, self.firsts[-1])
        session = self.firsts.searchsorted(number, "right") - 1
        return SUNDAY + weeks * WEEK + self.starts[session] + (number - self.firsts[session]) * self.spacing

    def _holidays(self, last: float, end: float) -> tuple[Integers, Integers]:
        """The first point of each coming holiday, and the running total of the points skipped, from zero."""
        days = holidays_between(self.holiday_code or "", last // DAY + 1, end // DAY + 1)
        midnights = np.stack([days, days + 1]) * DAY
        nearest = self.index(midnights, 0.0)
        begins, ends = nearest + (self._times(nearest) < midnights)
        return begins, np.append(0, np.cumsum(ends - begins))

    def __str__(self) -> str:
        starts = self.starts + self.spacing / 20  # Jitter can put midnight's point in the day before.
        ends = starts + (np.diff(self.firsts) - 1) * self.spacing
        spans = zip((starts // DAY).astype(int), (ends // DAY).astype(int), strict=True)
        days = sorted({day % 7 for first, last in spans for day in range(first, last + 1)})
        text = "weekdays" if days == [1, 2, 3, 4, 5] else ", ".join(_NAMES[day] for day in days)
        if self.spacing == DAY:
            text = "every day" if len(days) == 7 else text
        else:
            slots = self.firsts[-1] == len(self.starts)
            hours = "at fixed times" if slots else f"{describe_interval(float(f'{self.spacing:.6g}'))} in opening hours"
            text = hours if len(days) > 5 else f"{hours} on {text}"
        return f"{text}, except holidays" if self.holiday_code else text
