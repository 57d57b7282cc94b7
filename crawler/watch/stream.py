"""What is known of one watched stream as of its newest point."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from crawler.exchange.interface import StreamFacts
from crawler.forecasting.anomalies import NORMAL, Verdict
from crawler.forecasting.crossing import Crossing, Side, find_crossing
from crawler.forecasting.pipeline import Pipeline
from crawler.game.forecast import Forecast
from crawler.watch.settings import AlertRule
from strategies.compiled import Floats

POINTS_BETWEEN_CROSSINGS = 15
"""A search for a crossing costs as much as twenty forecasts."""
MIN_POINTS_FOR_CROSSING = 30
SILENT_POINTS, MIN_SILENT_POINTS = 10, 3
SILENT_SECONDS = 3600.0
"""A slow stream is silent once it has missed this much time, if that is at least MIN_SILENT_POINTS."""


@dataclass(slots=True, eq=False)
class WatchedStream:
    """A watched stream. Anyone may read its fields; quantiles are at the watcher's `levels`."""

    name: str
    """Without `.json`."""
    full_name: str
    facts: StreamFacts
    rule: AlertRule
    pipeline: Pipeline
    time: float = -math.inf
    value: float = math.nan
    seen_at: float = -math.inf
    """When, by our clock, the newest point came, or watching began."""
    may_be_quiet_until: float = -math.inf
    """A time before which its silence is no incident. The watcher sets it, and a point or a new rule clears it."""
    quantiles: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """By horizon and level; then, in the last row, for the next point."""
    target_times: Sequence[float] = ()
    """The time that each row of `quantiles` is for."""
    expected: Floats | None = None
    """The quantiles that were forecast for the newest point. During an incident, those of a normal point."""
    verdict: Verdict = NORMAL
    crossings: dict[Side, Crossing] = field(default_factory=dict)
    """For each of the rule's limits, once the stream has enough points."""
    _crossed_at: int = 0

    @property
    def labels(self) -> dict[str, str]:
        return dict(self.facts.labels)

    @property
    def limits(self) -> dict[Side, float]:
        limits: dict[Side, float | None] = {"above": self.rule.above, "below": self.rule.below}
        return {side: limit for side, limit in limits.items() if limit is not None}

    @property
    def horizons(self) -> list[str]:
        """The labels of the horizons, such as 1h."""
        return list(map(str, self.pipeline.targets.horizons))

    @property
    def gap(self) -> float:
        """The seconds between its points, or infinity while that is unknown."""
        return self.facts.period or self.pipeline.gap or math.inf

    def is_stale(self, now: float) -> bool:
        """Whether it has missed so many points that its forecasts should not be served as current."""
        if now - self.time <= MIN_SILENT_POINTS * self.gap:
            return False
        calendar = self.pipeline.series.calendar
        return not calendar.has_closures or now > float(calendar.times_after(self.time, MIN_SILENT_POINTS))

    def allowed_silence(self) -> float:
        """The seconds after which it is unusually quiet. Times at which its calendar has no points do not count."""
        series = self.pipeline.series
        if series.count <= MIN_SILENT_POINTS:
            return SILENT_POINTS * (self.facts.period or math.inf)
        calendar = series.calendar
        points = min(max(round(SILENT_SECONDS / calendar.gap), MIN_SILENT_POINTS), SILENT_POINTS)
        wait = float(calendar.times_after(self.time, points)) - self.time
        if not calendar.has_closures:
            # Pauses that have come three times are the stream's habit. One or two were incidents.
            wait = max(wait, 3 * float(np.partition(np.diff(series.times), -3)[-3]))
        return wait

    def update(self, forecasts: Sequence[Forecast], levels: Floats, now: float) -> None:
        """Take the forecasts for the pipeline's horizons and steps, made from its newest point."""
        pipeline, series = self.pipeline, self.pipeline.series
        last, horizons = series.times.item(-1), len(pipeline.targets.horizons)
        if last != self.time:
            follows = series.count > 1 and series.times.item(-2) == self.time and pipeline.targets.steps
            self.expected = self.quantiles[-1].copy() if follows else None
            self.time, self.value, self.seen_at = last, series.values.item(-1), now
        self.may_be_quiet_until = -math.inf
        self.quantiles = np.array([each.ascending_quantiles(levels) for each in forecasts[: horizons + 1]])
        self.target_times = [each.timestamp for each in forecasts[: horizons + 1]]
        self.verdict = pipeline.history.detector.verdict if pipeline.history.detector else NORMAL
        if self.verdict.kind:
            self.expected = np.clip(self.verdict.normal_quantiles(levels), *pipeline.bounds)
        if limits := self.limits:
            self._update_crossings(limits)

    def adopt(self, rule: AlertRule) -> None:
        if rule != self.rule:
            self.crossings, self.may_be_quiet_until = {}, -math.inf
        self.rule = rule

    def as_json(self, levels: Sequence[float]) -> dict[str, Any]:
        """Its newest point and all that was made of it."""

        def named(quantiles: Floats) -> dict[str, float]:
            return dict(zip(map(str, levels), quantiles.tolist(), strict=True))

        limits = self.limits
        return {
            "stream": self.name,
            "feed": self.facts.feed,
            "labels": self.labels,
            "time": self.time,
            "value": self.value,
            "expected": None if self.expected is None else named(self.expected),
            "score": self.verdict.score,
            "forecasts": [
                {"horizon": horizon, "time": time, "quantiles": named(row)}
                for horizon, time, row in zip(self.horizons, self.target_times, self.quantiles, strict=False)
            ],
            "limits": [
                {"limit": limits[side]}
                | {key: None if time == math.inf else time for key, time in crossing._asdict().items()}
                for side, crossing in self.crossings.items()
            ],
        }

    def _update_crossings(self, limits: dict[Side, float]) -> None:
        series = self.pipeline.series
        is_due = not 0 <= series.count - self._crossed_at < POINTS_BETWEEN_CROSSINGS or self.verdict.score >= 1
        self._crossed_at = series.count if is_due else self._crossed_at
        for side, limit in limits.items():
            is_past = self.value >= limit if side == "above" else self.value <= limit
            known = self.crossings.get(side)
            if not is_past and series.count < MIN_POINTS_FOR_CROSSING:
                self.crossings.pop(side, None)
            elif is_past or is_due or known is None or known.likely <= self.time:
                self.crossings[side] = find_crossing(series, limit, side)
