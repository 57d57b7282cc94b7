"""Everything that is learned about one stream, and the forecasts made from it."""

import zlib
from collections.abc import Sequence

import numpy as np

from crawler.forecasting.anomalies import Criteria
from crawler.forecasting.combiner import MAX_SCORED_AT_ONCE, Combiner
from crawler.forecasting.history import History, usable_points
from crawler.forecasting.member import FaultCallback
from crawler.forecasting.members import Members
from crawler.forecasting.settings import Assignment
from crawler.forecasting.targets import STEP, Targets, shared_plan, step_pairs, target_times
from crawler.game.bounds import NOT_NEGATIVE, UNBOUNDED, Bounds
from crawler.game.forecast import Forecast
from strategies import Distribution, Series
from strategies.calendars import UTC, Calendar, Region
from strategies.compiled import Floats, Integers
from strategies.distribution import Packed
from strategies.state import State, read_array, require
from strategies.z_streams import z_dimension

WARM_START_POINTS = 32
"""Of a new stream's history, this many points are forecast one by one, to give the ensemble a track record."""
STATE_VERSION = 6
"""Raise it when the built-in models' state changes meaning: they are then learned again from the history."""
FALLBACK = "(fallback)"
"""The name, in scores, of the kernel density that is used when no member gives a forecast."""


class Pipeline:
    """One stream's forecaster: its history, its members, and the combiner of their forecasts.

    `targets` may be just the game's delays. Without `bounds`, a stream that was never negative is bounded by zero.
    With `criteria`, its history has a detector of incidents.
    """

    def __init__(
        self,
        name: str,
        assignment: Assignment,
        targets: Targets | Sequence[int],
        seed: int,
        on_fault: FaultCallback,
        region: Region = UTC,
        bounds: Bounds | None = None,
        criteria: Criteria | None = None,
    ) -> None:
        self.assignment, self.region, self._criteria = assignment, region, criteria
        self.targets = targets if isinstance(targets, Targets) else Targets(tuple(targets))
        self.stated_bounds = UNBOUNDED if bounds is None and z_dimension(name) else bounds
        self._name, self._seed, self._on_fault = name, zlib.crc32(name.encode(), seed), on_fault
        self.reset()

    def reset(self) -> None:
        """Start with no history and nothing learned."""
        self.history = History(self._name, self.region, self._criteria)
        self.series = self.history.series
        self.members = Members(self.assignment, self._seed, self._on_fault)
        self.combiner = Combiner(self.targets, self.members.priors)
        self._plan = shared_plan(self.targets, np.ones((len(self.targets), 2), np.int64))
        self._planned_with: Calendar | None = None
        self._waits: list[tuple[float, int]] | None = None
        """Each target's seconds and steps ahead, while those are the same after every point."""

    @property
    def delays(self) -> tuple[int, ...]:
        return self.targets.delays

    @property
    def gap(self) -> float | None:
        """The usual seconds between points."""
        return self.series.calendar.gap if self.series.count > 1 else None

    @property
    def steps(self) -> list[int]:
        """Every step count that a member may be asked for."""
        return self._plan.steps.tolist()

    @property
    def typical_steps(self) -> list[int]:
        """One for each target."""
        return self._plan.table[:, STEP].tolist()

    @property
    def bounds(self) -> Bounds:
        """The bounds in force. A stated one is lifted while any recent point lies beyond it."""
        history, stated, values = self.history, self.stated_bounds, self.series.values
        if stated is None:
            return NOT_NEGATIVE if history.lowest >= 0 else UNBOUNDED
        if stated.low <= history.lowest and history.highest <= stated.high:
            return stated
        low, high = stated
        return Bounds(low if low <= values.min() else -np.inf, high if values.max() <= high else np.inf)

    def observe(self, times: Floats, values: Floats) -> int:
        """Learn from whichever points are new and usable, and return how many those were."""
        times, values, dropped = usable_points(times, values, self.history.last_time)
        new, stated = len(times), self.stated_bounds
        if dropped:
            self._on_fault("points_dropped", self._name, "not a usable number, or a repeated time")
        if not new:
            return 0
        self.history.extend(times, values)
        has_strayed = stated and stated.violation(self.history.lowest, self.history.highest)
        if stated and has_strayed and (violation := stated.violation(float(values.min()), float(values.max()))):
            self._on_fault("bounds_violated", self._name, violation)
        if new <= MAX_SCORED_AT_ONCE or self._planned_with:
            self._review_plan()
            self._learn(self.series, new)
        else:
            self._warm_start()
        return new

    def steps_for(self, member: int) -> list[int]:
        """The steps that the next forecast wants of the member at this index, which answers from a worker."""
        self.members.select(self.series.count, self._plan.table, self._plan.steps, self.combiner.ensemble)
        return self.members.steps_for(member)

    def forecast(self) -> list[Forecast]:
        """A forecast for each target, as of the newest point. Asking again changes nothing."""
        bounds, grid, region, last = self.bounds, self.combiner.grid, self.region, self.history.last_time
        values, levels, edges = self._combined(self.series, self._plan.table, bounds)
        cuts, waits, delays = edges.tolist(), self._waits or self._next_waits(), self.targets.delays
        forecasts = []
        for index, (wait, step) in enumerate(waits):
            start, end = cuts[index], cuts[index + 1]
            distribution = Distribution(values[start:end], levels[start:end])
            delay = delays[index] if index < len(delays) else round(wait)
            forecasts.append(Forecast(delay, distribution, grid, bounds, step, last + wait, region))
        return forecasts

    def member_scores(self) -> list[tuple[int, str, float, float]]:
        """The delay, name, weight and recent CRPS of each member at each of the game's delays.

        A member that is abstaining or failing has no weight. If all are, the weight is FALLBACK's.
        """
        use, ensemble = self.assignment.use, self.combiner.ensemble
        answered, count = self.members.answered, len(self.delays)
        if self.members.learns_weights:
            weights, scores = ensemble.weights()[:count], ensemble.scores()[:count]
        else:
            weights = np.tile([each.weight for each in use], (count, 1))
            scores = np.full(weights.shape, np.nan)
        weights = weights * answered
        if any(answered):
            weights /= weights.sum(axis=1, keepdims=True)
        rows = [
            (delay, settings.name, weight, score)
            for delay, *columns in zip(self.delays, weights.tolist(), scores.tolist(), strict=True)
            for settings, weight, score in zip(use, *columns, strict=True)
        ]
        return rows if any(answered) else rows + [(delay, FALLBACK, 1.0, np.nan) for delay in self.delays]

    def model_state(self) -> State:
        """All that was learned, without the history."""
        return {
            "version": STATE_VERSION,
            "count": self.series.count,
            "targets": self.targets.state(),
            "ensemble": self.assignment.ensemble,
            "members": {member.key: member.state() for member in self.members},
            "selection": self.members.state(),
            "combiner": self.combiner.state(),
            "steps": self._plan.pairs[: len(self.delays)],
        }

    def restore(self, history: State, models: State | None) -> None:
        """Resume from `History.state` and `model_state`. What no longer fits the settings is learned again."""
        if history:
            self.history.restore(history)
        if not self.series.count:
            return
        if models is None or models["count"] != self.series.count:
            self._warm_start()
            return
        is_current, saved = models["version"] == STATE_VERSION, models["members"]
        layout = ([member.key for member in self.members], self.targets.state(), self.assignment.ensemble)
        if is_current and (list(saved), models["targets"], models["ensemble"]) == layout:
            self.combiner.restore(models["combiner"])
            self.members.restore(models["selection"], len(self.targets.tracked))
            pairs = step_pairs(self.targets, self.series)
            pairs[: len(self.delays)] = read_array(models, "steps", (len(self.delays), 2), np.int64)
            require(pairs.min() >= 1, "steps")
            self._plan, self._planned_with = shared_plan(self.targets, pairs), self.series.calendar
        else:
            self._warm_start()
        for member in self.members:
            member.restore(self.series, saved if is_current or member.settings.is_plugin else {})

    def _warm_start(self) -> None:
        """Learn from the whole history, forecasting the tracked targets after each of its last points."""
        self._review_plan()
        new, tracked, bounds = len(self.series.values), self._plan.table[self.targets.tracked], self.bounds
        for age in reversed(range(min(WARM_START_POINTS, new))):
            series = self.series.before(age) if age else self.series
            series.known_calendar = self.series.calendar
            self._learn(series, new - age)
            new = age
            if age and not all(member.settings.traits.isolated for member in self.members):
                self._combined(series, tracked, bounds, is_replay=True)

    def _review_plan(self) -> None:
        calendar = self.series.calendar
        if calendar is not self._planned_with or not self.targets.keep_their_length(calendar):
            pairs = step_pairs(self.targets, self.series)
            if not np.array_equal(pairs, self._plan.pairs):
                self._plan = shared_plan(self.targets, pairs)
            self._planned_with, self._waits = calendar, None

    def _next_waits(self) -> list[tuple[float, int]]:
        seconds = target_times(self.targets, self.series, self._plan) - self.history.last_time
        waits = list(zip(seconds.round(6).tolist(), self.typical_steps, strict=True))
        self._waits = waits if self.targets.keep_their_length(self.series.calendar) else None
        return waits

    def _learn(self, series: Series, new: int) -> None:
        new = min(new, len(series.values))
        for member in self.members:
            member.learn(series, new)
        self.combiner.learn(series, new, self._plan.tracked_steps)

    def _combined(self, series: Series, table: Integers, bounds: Bounds, is_replay: bool = False) -> Packed:
        self.members.select(series.count, table, self._plan.steps, self.combiner.ensemble, is_replay)
        parts, roles, is_complete = self.members.forecast(series)
        return self.combiner.combine(series, parts, table, roles, is_complete, bounds)
