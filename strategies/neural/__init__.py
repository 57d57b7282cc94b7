"""A small network, trained beforehand across synthetic streams, that turns simple forecasts into a distribution."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from strategies.calendars import Region
from strategies.compiled import Floats, Integers
from strategies.contract import Series, Strategy
from strategies.distribution import Distribution, Quantiles
from strategies.memory import DAY, Memory
from strategies.network import load_network
from strategies.neural.breaks import resets_on_schedule
from strategies.neural.circle import find_circle, unwound, wound
from strategies.neural.inference import forecast_quantiles
from strategies.neural.inputs import INPUTS
from strategies.neural.resolution import NOTHING, Past, periods_in
from strategies.series import MAX_RECENT_POINTS
from strategies.state import State, read_array, read_int, require

REVIEW = 48
"""The most points between two searches for periods and for a circle."""
HOLIDAYS_BACK, HOLIDAYS_AHEAD = 3000, 36_500
"""Days: as far back as the cycles reach, and further ahead than holidays are known."""


class CrossStreamNetwork(Strategy):
    """A pretrained network that blends smoothers, trends, cycles, regressions and analogs."""

    def reset(self) -> None:
        self.periods: Integers = np.zeros(2, np.int64)
        self.circle: tuple[float, float] | None = None
        self.next_review = 0

    @classmethod
    def load_kernels(cls) -> None:
        resets_on_schedule(np.zeros(1), 1.0)

    def forecast(self, series: Series, steps: Sequence[int]) -> Sequence[Distribution]:
        values, memory = series.values, series.memory
        if is_due := series.count >= self.next_review:
            self.circle = find_circle(values, series.calendar.gap)
            self.next_review = series.count + min(REVIEW, series.count // 8)
        circle = self.circle if self.circle and 0 <= values[-1] - self.circle[0] <= self.circle[1] else None
        if circle:
            # Means of angles say nothing.
            values, memory = unwound(values, circle[1]), Memory()
        if is_due:
            self.periods = periods_in(values, series.calendar.gap)
        forecasts = Quantiles(self._quantiles(series, values, memory, steps))
        return [wound(forecast, *circle) for forecast in forecasts] if circle else forecasts

    def _quantiles(self, series: Series, values: Floats, memory: Memory, steps: Sequence[int]) -> Floats:
        calendar, (ascending, leads, places) = series.calendar, _ordered(tuple(steps))
        region = calendar.region
        times = region.to_local(series.times)
        targets = region.to_local(calendar.times_after(series.times.item(-1), ascending))
        holidays = NOTHING
        if region.holiday_code:
            first = int(times[-1] // DAY) - HOLIDAYS_BACK
            days = min(int(targets[-1] // DAY) + 1, int(times[-1] // DAY) + HOLIDAYS_AHEAD) - first
            holidays = _holidays(region, first, days)
        past = Past(times, values, calendar.gap, self.periods, memory, holidays)
        quantiles = forecast_quantiles(load_network(__name__, INPUTS), past, leads, targets)
        return quantiles if places is None else quantiles[places]

    def to_arrays(self) -> State:
        return {"periods": self.periods, "circle": np.array(self.circle or (), float), "next_review": self.next_review}

    def load_arrays(self, state: State) -> None:
        self.periods, self.next_review = read_array(state, "periods", (2,), np.int64), read_int(state, "next_review")
        circle = read_array(state, "circle", (None,)).tolist()
        require(len(circle) == 0 or (len(circle) == 2 and circle[1] > 0), "circle")
        require(((self.periods >= 0) & (self.periods < MAX_RECENT_POINTS)).all(), "periods")
        self.circle = (circle[0], circle[1]) if circle else None


@lru_cache(maxsize=256)
def _ordered(steps: tuple[int, ...]) -> tuple[Integers, Floats, Integers | None]:
    """The steps in ascending order, also as floats, and where each has gone if any has moved."""
    ascending = np.sort(steps)
    return ascending, ascending.astype(float), None if steps == tuple(ascending) else ascending.searchsorted(steps)


@lru_cache(maxsize=32)
def _holidays(region: Region, first: int, days: int) -> Floats:
    """The numbers of the holidays among these days. Streams that are forecast on the same day share them."""
    return first + np.flatnonzero(region.holidays(first, days)).astype(float)
