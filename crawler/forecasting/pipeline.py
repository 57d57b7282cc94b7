"""Everything that is learned about one stream, and the forecasts made from it."""

import zlib
from collections.abc import Sequence

import numpy as np

from crawler.forecasting.combiner import Combiner, Packed
from crawler.forecasting.ensemble import first_invalid
from crawler.forecasting.ensemblers import combine
from crawler.forecasting.history import History, usable_points
from crawler.forecasting.isolated import IsolatedMember
from crawler.forecasting.member import FaultCallback, LocalMember, Member
from crawler.forecasting.settings import Assignment
from crawler.game.forecast import Forecast
from strategies import Distribution, Series
from strategies.calendars import UTC, Region
from strategies.compiled import Floats
from strategies.distribution import pack
from strategies.kde import KernelDensity
from strategies.state import State, read_array, read_int, require
from strategies.validity import INVALID_KNOTS

WARM_START_POINTS = 32
"""Of a new stream's history, this many points are forecast one by one, to give the ensemble a track record."""
MAX_SCORED_AT_ONCE = 16
"""Of points that come together, the newest so many are scored against the pending forecasts."""
STATE_VERSION = 3
"""Raise it when the built-in models' state changes meaning: they are then learned again from the history."""
FALLBACK = "(fallback)"
"""The name, in scores, of the kernel density that is used when no member gives a forecast."""

MemberForecasts = list[Sequence[Distribution] | None]
"""For each member, a distribution for each of `Pipeline.steps`, or none."""

_ABSENT = Distribution(np.empty(0), np.empty(0))


class Pipeline:
    """One stream's forecaster: its history, its members, and the combiner of their forecasts."""

    def __init__(
        self,
        name: str,
        assignment: Assignment,
        delays: Sequence[int],
        seed: int,
        on_fault: FaultCallback,
        region: Region = UTC,
    ) -> None:
        self.assignment, self.delays = assignment, tuple(delays)
        self._name, self._seed, self._on_fault = name, zlib.crc32(name.encode(), seed), on_fault
        self._region = region
        self._learns_weights = assignment.ensemble == "learned"
        self.reset()

    def reset(self) -> None:
        """Start with no history and nothing learned."""
        use = self.assignment.use
        self.history = History(self._name, self._region)
        self.members: list[Member] = [
            (IsolatedMember if settings.traits.isolated else LocalMember)(
                settings, self.assignment.refits_kept, self._seed, self._on_fault
            )
            for settings in use
        ]
        self.combiner = Combiner(self.delays, [each.weight for each in use] if self._learns_weights else [1.0])
        self.steps: list[int] = []
        """Every step count that the members are asked about."""
        self.typical_steps: list[int] = []
        """One for each delay."""
        self._steps_by_delay: list[tuple[int, ...]] = []
        self._planned_with: object = None
        self._answered = [True] * len(use)
        """Whether each member gave a valid forecast when it was last asked."""

    @property
    def series(self) -> Series:
        return self.history.series

    @property
    def gap(self) -> float | None:
        """The usual seconds between points."""
        return self.series.calendar.gap if self.series.count > 1 else None

    def observe(self, times: Floats, values: Floats) -> int:
        """Learn from whichever points are new and usable, and return how many those were."""
        times, values, dropped = usable_points(times, values, self.history.last_time)
        if dropped:
            self._on_fault("points_dropped", self._name, "not a usable number, or a repeated time")
        if not len(times):
            return 0
        self.history.extend(times, values)
        if len(times) <= MAX_SCORED_AT_ONCE or self.steps:
            self._learn(self.series, len(times))
        else:
            self._warm_start()
        return len(times)

    def forecast(self) -> list[Forecast]:
        """A forecast for each delay, as of the newest point."""
        return self._combined(self.series, self._member_forecasts(self.series))

    def member_scores(self) -> list[tuple[int, str, float, float]]:
        """The delay, name, weight and recent CRPS of each member at each horizon.

        A member that is abstaining or failing has no weight. If all are, the weight is FALLBACK's.
        """
        use, ensemble = self.assignment.use, self.combiner.ensemble
        if self._learns_weights:
            weights, scores = ensemble.weights(), ensemble.scores()
        else:
            weights = np.tile([each.weight for each in use], (len(self.delays), 1))
            scores = np.full(weights.shape, np.nan)
        weights = weights * self._answered
        if any(self._answered):
            weights /= weights.sum(axis=1, keepdims=True)
        rows = [
            (delay, settings.name, weight, score)
            for delay, *columns in zip(self.delays, weights.tolist(), scores.tolist(), strict=True)
            for settings, weight, score in zip(use, *columns, strict=True)
        ]
        return rows if any(self._answered) else rows + [(delay, FALLBACK, 1.0, np.nan) for delay in self.delays]

    def model_state(self) -> State:
        """All that was learned, without the history."""
        return {
            "version": STATE_VERSION,
            "count": self.series.count,
            "delays": list(self.delays),
            "ensemble": self.assignment.ensemble,
            "members": {member.key: member.state() for member in self.members},
            "answered": np.array(self._answered),
            "combiner": self.combiner.state(),
            "steps": self._steps_by_delay,
        }

    def restore(self, history: State, models: State | None) -> None:
        """Resume from `History.state` and `model_state`. What no longer fits the settings is learned again."""
        if not history:
            return
        self.history.restore(history)
        if not self.series.count:
            return
        if models is None or models["count"] != self.series.count:
            self._warm_start()
            return
        is_current, saved = models["version"] == STATE_VERSION, models["members"]
        layout = ([member.key for member in self.members], list(self.delays), self.assignment.ensemble)
        if is_current and (list(saved), models["delays"], models["ensemble"]) == layout:
            self._restore_shared_models(models)
        else:
            self._warm_start()
        for member in self.members:
            member.restore(self.series, saved if is_current or member.settings.is_plugin else {})

    def _restore_shared_models(self, models: State) -> None:
        self.combiner.restore(models["combiner"])
        self._answered = read_array(models, "answered", (len(self.members),), bool).tolist()
        self._planned_with = self.series.calendar
        steps = [tuple(read_int(own, at, 1) for at in range(len(own))) for own in models["steps"]]
        require(len(steps) == len(self.delays), "steps")
        self._set_steps(steps)

    def _warm_start(self) -> None:
        """Learn from the whole history, forecasting its last points one by one."""
        new = len(self.series.values)
        for age in reversed(range(min(WARM_START_POINTS + 1, new))):
            series = self.series.before(age) if age else self.series
            self._learn(series, new - age)
            new = age
            if 0 < age < WARM_START_POINTS and any(forecasts := self._member_forecasts(series)):
                self._combined(series, forecasts)

    def _learn(self, series: Series, new: int) -> None:
        calendar = series.calendar
        if calendar is not self._planned_with or calendar.has_closures:
            self._set_steps(calendar.steps_for_delay(series.times, self.delays))
            self._planned_with = calendar
        fresh = min(new, len(series.values))
        for member in self.members:
            member.learn(series, fresh)
        self.combiner.learn(series, min(fresh, MAX_SCORED_AT_ONCE), self.typical_steps)

    def _set_steps(self, steps_by_delay: list[tuple[int, ...]]) -> None:
        self._steps_by_delay = steps_by_delay
        self.steps = sorted({step for steps in steps_by_delay for step in steps})
        self.typical_steps = [sum(steps) // len(steps) for steps in steps_by_delay]

    def _member_forecasts(self, series: Series) -> MemberForecasts:
        """Ask the members for forecasts. Those of little weight are skipped, unless no other gives one."""
        skipped = self.combiner.skipped(series.count) if self._learns_weights else [False] * len(self.members)
        forecasts = [None if skip else self._ask(series, index) for index, skip in enumerate(skipped)]
        if any(forecasts):
            return forecasts
        return [self._ask(series, index) if skip else None for index, skip in enumerate(skipped)]

    def _ask(self, series: Series, index: int) -> Sequence[Distribution] | None:
        forecasts = self.members[index].forecast(series, self.steps)
        self._answered[index] = bool(forecasts)
        return forecasts

    def _combined(self, series: Series, forecasts: MemberForecasts) -> list[Forecast]:
        """The final forecasts, from the members' valid ones or else from a kernel density."""
        packed = None
        while packed is None and any(forecasts):
            packed = self._packed(series, forecasts)
        is_fallback = packed is None
        if packed is None:
            if all(member.is_cooling_down for member in self.members):
                self._on_fault("fallback_used", self._name, "no strategy gave a forecast")
            forecasts[0] = KernelDensity().forecast(series, self.steps)
            packed = self._packed(series, forecasts)
            assert packed is not None
        if not self._learns_weights:
            packed = [pack([combine(self.assignment, members)]) for members in packed]
        return self.combiner.forecast(series, packed, self.typical_steps, is_fallback)

    def _packed(self, series: Series, forecasts: MemberForecasts) -> list[Packed] | None:
        """The members' knots for each delay. If a member's are invalid, it fails, is removed, and None is returned."""
        by_delay = []
        for steps in self._steps_by_delay:
            by_step = []
            for column in map(self.steps.index, steps):
                by_step.append([own[column] if own else _ABSENT for own in forecasts])
                packed = pack(by_step[-1])
                if (invalid := first_invalid(*packed)) >= 0:
                    self.members[invalid].fail(series, INVALID_KNOTS)
                    forecasts[invalid], self._answered[invalid] = None, False
                    return None
            if len(steps) > 1:
                evenly, by_member = np.ones(len(steps)), zip(*by_step, strict=True)
                packed = pack(
                    [Distribution.mixture(own, evenly) if len(own[0].values) else _ABSENT for own in by_member]
                )
            by_delay.append(packed)
        return by_delay
