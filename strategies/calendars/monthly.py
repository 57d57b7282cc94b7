"""Schedules on days of the month: monthly, semi-monthly, quarterly and yearly."""

import itertools
from dataclasses import dataclass
from typing import Literal

import numpy as np

from strategies.calendars.durations import DAY, MONTH, first_day_of, month_of
from strategies.calendars.public_holidays import holidays_between
from strategies.compiled import Floats, Integers

END = 31
WINDOW = 48
MIN_MATCH = 0.8
Roll = Literal["forward", "backward"] | None
_PERIODS = {1: "month", 3: "quarter", 6: "half-year", 12: "year"}


@dataclass(frozen=True, slots=True)
class Monthly:
    """A schedule on `days` of every `stride`-th month. With `roll`, they move to the next or last business day."""

    days: tuple[int, ...]
    stride: int
    roll: Roll = None
    holiday_code: str | None = None

    @property
    def spacing(self) -> float:
        """The mean seconds between points."""
        return self.stride * MONTH / len(self.days)

    def dates(self, month: Integers, index: Integers) -> Integers:
        """The day numbers of points, counted from the first in `month`."""
        periods, which = np.divmod(index, len(self.days))
        months = month + periods * self.stride
        days = np.minimum(first_day_of(months) + np.take(self.days, which), first_day_of(months + 1)) - 1
        if not self.roll or not days.size:
            return days
        closed = holidays_between(self.holiday_code, days.min() - 14, days.max() + 14) if self.holiday_code else ()
        rolled = np.busday_offset(days.astype("M8[D]"), 0, self.roll, holidays=np.asarray(closed, "M8[D]"))
        return rolled.astype(np.int64)

    def after(self, last: float, steps: Integers) -> Floats:
        """The times of the points that many steps after the one at `last`, at its time of day."""
        month, index = self._anchor(last)
        return self.dates(month, index + steps) * DAY + last % DAY

    def steps(self, last: float, times: Floats) -> Integers:
        """The steps to the nearest points."""
        near = np.rint((times - last) / self.spacing).astype(np.int64)[..., None] + np.arange(-1, 2)
        return near[..., 0] + np.abs(self.after(last, near) - times[..., None]).argmin(axis=-1)

    def _anchor(self, last: float) -> tuple[Integers, int]:
        month, near = month_of(np.array(int(last // DAY))), np.arange(-1, 3)
        return month, int(near[np.abs(self.dates(month, near) - last // DAY).argmin()])

    def __str__(self) -> str:
        period = _PERIODS.get(self.stride)
        if period and self.days in ((1,), (END,)):
            first = self.days == (1,)
            if self.roll:
                return f"{'first' if first else 'last'} business day of each {period}"
            return f"{period} {'starts' if first else 'ends'}"
        days = " and ".join("the last day" if day == END else f"day {day}" for day in self.days)
        moved = {None: "", "forward": ", or the next business day", "backward": ", or the business day before"}
        return f"{days} of {'each month' if self.stride == 1 else f'one month in {self.stride}'}{moved[self.roll]}"


def learn_monthly(local: Floats, gap: float, holiday_code: str | None) -> Monthly | None:
    """The plainest rule that gives the most of the recent dates, if it gives nearly all of them."""
    dates = (local[-WINDOW:] // DAY).astype(np.int64)
    months = month_of(dates)
    seen = sorted(set((dates - first_day_of(months) + 1)[-8:].tolist()) - {1, END})
    if gap < 0.7 * MONTH:
        stride, choices = 1, [(1, 15), (1, 16), (15, END)] if len(dates) > 2 else []
        pairs = itertools.combinations([1, *seen, END], 2) if len(dates) > 5 else ()
        rules: list[tuple[int, ...]] = [*choices, *(pair for pair in pairs if 12 <= pair[1] - pair[0] <= 18)]
    else:
        # Of two gaps, the longer may be a missing point.
        shortest = float(np.diff(local).min()) if len(local) == 3 else gap
        stride, rules = max(round(shortest / MONTH), 1), [(day,) for day in (1, END, *seen)]
    rolls: list[tuple[Roll, str | None]] = [(None, None), ("forward", None), ("backward", None)]
    rolls += [("forward", holiday_code), ("backward", holiday_code)] if holiday_code else []
    best, best_share = None, MIN_MATCH
    for (roll, code), days in itertools.product(rolls, rules):
        # Among a few dates, some rolled day in mid-month would fit by chance.
        if roll and len(dates) < 6 and days != ((1,) if roll == "forward" else (END,)):
            continue
        schedule = Monthly(days, stride, roll, code)
        expected = schedule.dates(months[:, None], np.arange(len(days) + 1))
        share = (expected == dates[:, None]).any(axis=1).mean()
        if share == 1:
            return schedule
        if share > best_share:
            best, best_share = schedule, share
    return best
