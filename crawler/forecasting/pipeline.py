"""Everything that is learned about one stream, and the forecasts made from it."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from crawler.forecasting.arrivals import steps_ahead, usual_gap
from crawler.forecasting.blend import Blend, Packed
from crawler.forecasting.ensemble import first_invalid
from crawler.forecasting.ensemblers import combine
from crawler.forecasting.history import History, usable_points
from crawler.forecasting.isolated import IsolatedMember
from crawler.forecasting.member import FaultCallback, LocalMember, Member
from crawler.forecasting.settings import Assignment
from crawler.game.forecast import Forecast
from strategies import Distribution, Series
from strategies.compiled import Floats
from strategies.distribution import pack
from strategies.kde import KernelDensity

REHEARSED = 32
"""Of a new stream's history, this many points are forecast one by one, to give the ensemble a track record."""
CAUGHT_UP = 16
ARRIVAL_REVIEW = 32
STATE_VERSION = 1
"""Raise it when saved state changes meaning: older state is then rebuilt from its history."""

_ABSENT = Distribution(np.empty(0), np.empty(0))


class Pipeline:
    def __init__(
        self, name: str, assignment: Assignment, delays: Sequence[int], seed: int, on_fault: FaultCallback
    ) -> None:
        self.assignment = assignment
        self.delays = tuple(delays)
        self.history = History(name)
        own_seed = zlib.crc32(name.encode(), seed)
        self.members: list[Member] = [
            (IsolatedMember if settings.traits.isolated else LocalMember)(
                settings, assignment.refits_kept, own_seed, on_fault
            )
            for settings in assignment.use
        ]
        self._learned = assignment.ensemble == "learned"
        self.blend = Blend(self.delays, [settings.weight for settings in assignment.use] if self._learned else [1.0])
        self.gap: float | None = None
        """The usual seconds between points."""
        self.steps: list[int] = []
        """Every step count that the members are asked about."""
        self._on_fault = on_fault
        self._plans: list[tuple[int, ...]] = []
        self.typical_steps: list[int] = []
        """One for each delay."""
        self._next_arrival_review = 0

    @property
    def series(self) -> Series:
        return self.history.series

    def observe(self, times: Floats, values: Floats) -> int:
        """Learn from whichever points are new and usable, and return how many those were."""
        times, values, dropped = usable_points(times, values, self.history.last_time)
        if dropped:
            self._on_fault("points_dropped", self.series.name, "not a usable number, or a repeated time")
        if len(times) <= CAUGHT_UP or self.steps:
            self._learn(times, values)
            return len(times)
        first = max(len(times) - REHEARSED, 0)
        self._learn(times[:first], values[:first])
        for row in range(first, len(times)):
            self._learn(times[row : row + 1], values[row : row + 1])
            if row < len(times) - 1 and any(opinions := self._opinions()):
                self._blended(opinions)
        return len(times)

    def forecast(self) -> list[Forecast]:
        """One for each delay, as of the newest point."""
        return self._blended(self._opinions())

    def member_scores(self) -> list[tuple[int, str, float, float]]:
        """The delay, name, weight and recent CRPS of each member at each horizon."""
        if not self._learned:
            total = sum(settings.weight for settings in self.assignment.use)
            return [(at, each.name, each.weight / total, np.nan) for at in self.delays for each in self.assignment.use]
        ensemble = self.blend.ensemble
        return [
            (delay, member.settings.name, weight, score)
            for delay, *columns in zip(
                self.delays, ensemble.weights().tolist(), ensemble.scores().tolist(), strict=True
            )
            for member, weight, score in zip(self.members, *columns, strict=True)
        ]

    def state(self) -> dict[str, Any]:
        series = self.series
        return {
            "history": (series.times, series.values, series.count),
            "version": STATE_VERSION,
            "delays": self.delays,
            "members": {member.key: member.state() for member in self.members},
            "ensemble": self.assignment.ensemble,
            "blend": self.blend.state(),
            "arrivals": (self._plans, self.gap, self._next_arrival_review),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Resume, keeping whatever still fits the settings; the rest is learned again from the history."""
        times, values, count = state["history"]
        if not len(times):
            return
        self.series.count = count - len(times)
        saved = state["members"] if state["version"] == STATE_VERSION else {}
        keys = [member.key for member in self.members]
        if list(saved) == keys and (state["delays"], state["ensemble"]) == (self.delays, self.assignment.ensemble):
            self.history.extend(times, values)
            self.blend.restore(state["blend"])
            plans, self.gap, self._next_arrival_review = state["arrivals"]
            self._follow(plans)
        else:
            self.observe(times, values)
        for member, key in zip(self.members, keys, strict=True):
            if saved.get(key):
                member.restore(saved[key])
            else:
                member.learn(self.series, 0)

    def _opinions(self) -> list[Sequence[Distribution] | None]:
        series = self.series
        if not self._learned:
            return [member.forecast(series, self.steps) for member in self.members]
        pairs = list(zip(self.members, self.blend.excused(series.count), strict=True))
        opinions = [None if excused else member.forecast(series, self.steps) for member, excused in pairs]
        if any(opinions):
            return opinions
        return [member.forecast(series, self.steps) if excused else None for member, excused in pairs]

    def _blended(self, opinions: list[Sequence[Distribution] | None]) -> list[Forecast]:
        packed = [self._packed(opinions, plan) for plan in self._plans]
        if not self._learned:
            packed = [pack([combine(self.assignment, members)]) for members in packed]
        return self.blend.forecast(self.series, packed, self.typical_steps)

    def _learn(self, times: Floats, values: Floats) -> None:
        if not len(times):
            return
        self.history.extend(times, values)
        series = self.series
        if series.count >= self._next_arrival_review:
            self.gap = usual_gap(series.times)
            self._follow(steps_ahead(series.times, self.delays))
            self._next_arrival_review = series.count + min(ARRIVAL_REVIEW, series.count // 8)
        fresh = min(len(times), len(series.values))
        for member in self.members:
            member.learn(series, fresh)
        self.blend.learn(series, min(fresh, CAUGHT_UP), self.typical_steps)

    def _follow(self, plans: list[tuple[int, ...]]) -> None:
        self._plans = plans
        self.steps = sorted({step for plan in plans for step in plan})
        self.typical_steps = [sum(plan) // len(plan) for plan in plans]

    def _packed(self, opinions: list[Sequence[Distribution] | None], plan: tuple[int, ...]) -> Packed:
        """Each member's distribution for one horizon. A member that gave nonsense is left out."""
        if not any(opinions):
            if all(member.is_resting for member in self.members):
                self._on_fault("fallback_used", self.series.name, "no strategy gave a forecast")
            opinions[0] = KernelDensity().forecast(self.series, self.steps)
        choices = []
        for step in plan:
            column = self.steps.index(step)
            parts = [opinion[column] if opinion else _ABSENT for opinion in opinions]
            packed = pack(parts)
            if (invalid := first_invalid(*packed)) >= 0:
                self.members[invalid].fail(self.series, "its quantiles are not finite and ascending")
                opinions[invalid] = None
                return self._packed(opinions, plan)
            choices.append(parts)
        if len(plan) == 1:
            return packed
        evenly = np.ones(len(plan))
        by_member = zip(*choices, strict=True)
        return pack([Distribution.mixture(own, evenly) if len(own[0].values) else _ABSENT for own in by_member])
