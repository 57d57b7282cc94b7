"""The public forecaster of one series."""

import math
import os
import warnings
import weakref
from collections.abc import Iterable
from datetime import datetime
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from crawler.config import load_config
from crawler.errors import InputError
from crawler.forecasting.crossing import Side
from crawler.forecasting.data_settings import DataSettings, check_values, in_utc
from crawler.forecasting.group import Group
from crawler.forecasting.once import DEFAULT_STEPS, check_forecastable, crossing_of, forecast_groups
from crawler.forecasting.pipeline import Pipeline
from crawler.forecasting.sandbox import BlockingWorkers
from crawler.forecasting.settings import Assignment, assignment_for
from crawler.forecasting.targets import Targets
from crawler.game.bounds import Bounds
from crawler.game.forecast import Forecast
from crawler.game.names import stream_names
from crawler.points import MAX_TIME, Points, in_order, read_points
from crawler.runtime.array_codec import decode, encode
from crawler.runtime.log_aggregator import LogAggregator
from strategies.calendars import Duration, Region
from strategies.calendars.saving import read_region, region_state
from strategies.compiled import Floats

PathLike = str | os.PathLike[str]
_HEADER = b"forecast-crawler forecaster 1\n"


class LimitTimes(NamedTuple):
    """The first times at which a series has a 5%, a 50% and a 95% chance of being at or past a limit.

    One that would come after `searched_until` is None.
    """

    earliest: datetime | None
    likely: datetime | None
    latest: datetime | None
    side: Side
    searched_until: datetime


class Forecaster:
    """A forecaster of one series, which is given points as they come.

    It forecasts the next `steps` points, by default 12, `horizons` (durations after the last point) or the game's
    `delays`. Points without times are `every` seconds apart. `timezone`, `holidays` and `bounds` override
    those of `config`, a YAML file whose patterns are matched against `name`. Bad input raises InputError.
    """

    _group: Group | None = None
    _forecasts: list[Forecast] | None = None

    def __init__(
        self,
        *,
        horizons: Any = None,
        steps: int | None = None,
        delays: Iterable[int] | None = None,
        timezone: Any = None,
        holidays: str | None = None,
        bounds: Any = None,
        every: float = 60.0,
        config: PathLike | None = None,
        name: str = "series",
    ) -> None:
        settings = load_config(None if config is None else Path(config))
        targets = Targets.parse(delays, horizons, steps) or Targets(steps=DEFAULT_STEPS)
        if not 0 < every < MAX_TIME:
            raise InputError("`every` must be a positive number of seconds.")
        self._events = LogAggregator()
        (stream,) = stream_names([name])
        data = settings.overridden(timezone, holidays, bounds)
        assignment = assignment_for(stream, settings.strategies)
        self._pipeline = Pipeline(
            stream, assignment, targets, settings.seed, self._events.fault, data.region(), data.bounds_for(stream)
        )
        self._data, self._seed, self._every = data, settings.seed, float(every)
        self._is_dated = False
        self._last_given = -np.inf
        """The latest time that was given, even if its value was missing."""

    def update(self, values: Any, times: Any = None) -> None:
        """Learn from one point or many, all later than those before. Missing values are left out.

        `values` are numbers, or a pandas Series, whose index gives the times if it holds dates. `times` are epoch
        seconds, datetimes or ISO 8601 text; without them the points are the next on the series' calendar.
        If it raises InputError, nothing was learned.
        """
        points, pipeline = read_points(values, times), self._pipeline
        region = pipeline.region if pipeline.series.count else self._first_region(points)
        given = self._next_times(len(points.values)) if points.times is None else points.times
        given = in_utc(given, points.offsets, region)
        stamps, numbers = in_order(given, points.values)
        if len(stamps):
            if stamps[0] <= pipeline.history.last_time:
                first, last = region.isoformat(stamps[0]), region.isoformat(pipeline.history.last_time)
                raise InputError(
                    f"The point at {first} is not later than the last one, at {last}. Give only new points."
                )
            check_values(pipeline.series.name.removesuffix(".json"), numbers, pipeline.stated_bounds)
            if region is not pipeline.region:
                pipeline.region = region
                pipeline.reset()
            pipeline.observe(stamps, numbers)
            self._forecasts = None
        self._is_dated |= points.times is not None
        self._last_given = float(np.fmax.reduce(given, initial=self._last_given))
        self._warn()

    def forecast(self) -> list[Forecast]:
        """A forecast for each delay, horizon and step, in that order, each kind nearest first."""
        pipeline = self._pipeline
        if self._forecasts is None:
            check_forecastable(pipeline)
            if self._group is None:
                self._group = Group(
                    pipeline.assignment, self._seed, BlockingWorkers, lambda: pipeline.history.last_time, self._events
                )
                self._group.join(pipeline)
                weakref.finalize(self, self._group.close)
            results = forecast_groups([self._group], self._events)
            if not results:
                raise InputError(f"No forecast could be made ({'; '.join(self._take_faults())}).")
            self._forecasts = [result.forecast for result in results[pipeline.series.name]]
            self._warn()
        return list(self._forecasts)

    def until(self, limit: float, side: Side | None = None) -> LimitTimes:
        """When the series will be at or past the limit: "above" or "below" it, or else on the side it is not on."""
        if not (isinstance(limit, Real) and math.isfinite(limit)) or side not in (None, "above", "below"):
            raise InputError("The limit must be a finite number, and the side 'above' or 'below'.")
        check_forecastable(self._pipeline)
        found, dated = crossing_of(self._pipeline, float(limit), side), self._pipeline.region.to_datetime
        earliest, likely, latest = (None if math.isinf(time) else dated(time) for time in found[:3])
        return LimitTimes(earliest, likely, latest, found.side, dated(found.searched_until))

    def close(self) -> None:
        """Stop the worker processes of plugins, if there are any. They start again when they are needed."""
        if self._group is not None:
            self._group.close()

    def save(self, path: PathLike) -> None:
        """Write all that it has learned, with its settings. The file is replaced whole or not at all."""
        partial = Path(f"{os.fspath(path)}.partial")
        with partial.open("wb") as file:
            file.write(self.__getstate__())
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)

    @classmethod
    def load(cls, path: PathLike) -> "Forecaster":
        """The forecaster that `save` wrote. If its settings name plugins, their files and pickled state are loaded."""
        forecaster = cls.__new__(cls)
        try:
            forecaster.__setstate__(Path(path).read_bytes())
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} cannot be loaded as a forecaster: {error}") from None
        return forecaster

    def __getstate__(self) -> bytes:
        pipeline, has_points = self._pipeline, self._pipeline.series.count > 0
        checksum, encoded = encode(
            {
                "name": pipeline.series.name,
                "assignment": pipeline.assignment.model_dump(mode="json", exclude_unset=True),
                "targets": pipeline.targets.state(),
                "region": region_state(pipeline.region),
                "timezone": self._data.timezone,
                "bounds": pipeline.stated_bounds,
                "seed": self._seed,
                "every": self._every,
                "is_dated": self._is_dated,
                "last_given": self._last_given,
                "history": pipeline.history.state() if has_points else {},
                "models": pipeline.model_state() if has_points else None,
            }
        )
        return _HEADER + checksum.to_bytes(4) + encoded

    def __setstate__(self, saved: bytes) -> None:
        if not saved.startswith(_HEADER):
            raise ValueError("it was not written by `save`, or by a later release")
        state = decode(int.from_bytes(saved[len(_HEADER) : len(_HEADER) + 4]), saved[len(_HEADER) + 4 :])
        wanted, region, bounds = (
            state["targets"],
            read_region(state["region"]),
            state["bounds"] and Bounds(*state["bounds"]),
        )
        targets = Targets(
            tuple(wanted["delays"]), tuple(Duration(*each) for each in wanted["horizons"]), wanted["steps"]
        )
        self._events = LogAggregator()
        assignment = Assignment.model_validate(state["assignment"])
        self._pipeline = Pipeline(state["name"], assignment, targets, state["seed"], self._events.fault, region, bounds)
        self._data = DataSettings(timezone=state["timezone"], holidays=region.holiday_code)
        self._seed, self._every, self._last_given = state["seed"], state["every"], state["last_given"]
        self._is_dated = state["is_dated"]
        self._pipeline.restore(state["history"], state["models"])

    def _first_region(self, points: Points) -> Region:
        if points.zone and not self._data.timezone:
            return Region(points.zone, self._data.holidays)
        return self._pipeline.region if points.times is None else self._data.region_of(points.times, points.offsets)

    def _next_times(self, count: int) -> Floats:
        series, steps = self._pipeline.series, np.arange(1, count + 1)
        if self._last_given == -np.inf:
            return self._every * (steps - 1.0)
        if series.count > 1 and self._is_dated:
            return series.calendar.times_after(self._last_given, steps)
        return self._last_given + self._every * steps

    def _take_faults(self) -> list[str]:
        faults = [f"{event}: {reason}" for event, reason in self._events.unreported_faults()]
        self._events.clear()
        return faults

    def _warn(self) -> None:
        for fault in self._take_faults():
            warnings.warn(fault, stacklevel=3)
