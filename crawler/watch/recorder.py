"""Stores the watched streams' latest state, at a bounded rate."""

import heapq
import math
from typing import Any

import numpy as np

from crawler.forecasting.crossing import quantile_paths
from crawler.runtime.clock import Clock
from crawler.runtime.database import Database
from crawler.runtime.jobs import Job
from crawler.watch.records import CHARTS_TOPIC, WatchRecords
from crawler.watch.stream import WatchedStream
from crawler.watch.watcher import Watcher

RECORDS_PER_SECOND, MAX_RECORD_AGE = 2, 3600.0
"""With more streams than this rate allows, the unremarkable ones are stored less often."""
REMARKABLE_SCORE = 0.75
FIRING_PRIORITY = 1e6
CHART_SECONDS = 10.0
CHARTS, CHART_POINTS, CHART_STEPS = 6, 300, 48
CHART_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


class WatchRecorder:
    """A monitor that keeps a record of each watched stream, and charts of the most abnormal."""

    def __init__(self, watcher: Watcher, clock: Clock, database: Database) -> None:
        self._watcher, self._clock, self._database = watcher, clock, database
        self._records = WatchRecords(database)
        self._stored: dict[str, tuple[float, float]] = {}
        """When each stream was last stored, and its priority then."""
        self._charts: dict[str, dict[str, Any]] = {}
        watcher.on_update.append(self._record)

    def job(self) -> Job:
        return Job("watch_charts", self._refresh, CHART_SECONDS, wall_clock=True)

    def _priority(self, stream: WatchedStream) -> float:
        return stream.verdict.score + FIRING_PRIORITY * bool(self._watcher.alerts.of(stream.name))

    def _record(self, stream: WatchedStream) -> None:
        now, priority = self._clock.now(), self._priority(stream)
        stored_at, before = self._stored.get(stream.name, (-math.inf, 0.0))
        is_due = not 0 <= now - stored_at < min(len(self._watcher.streams) / RECORDS_PER_SECOND, MAX_RECORD_AGE)
        if is_due or max(priority, before) >= REMARKABLE_SCORE:
            self._stored[stream.name] = now, priority
            self._records.keep(stream.name, priority, stream.as_json(self._watcher.settings.levels))

    async def _refresh(self) -> None:
        streams = self._watcher.streams
        for name in self._records.names - streams.keys():
            if name in self._stored or not self._watcher.is_starting():
                self._records.forget(name)
                self._stored.pop(name, None)
        chosen = heapq.nlargest(CHARTS, (each for each in streams.values() if each.pipeline.gap), key=self._priority)
        charts = {each.name: self._chart(each) for each in chosen}
        if charts and list(charts.items()) != list(self._charts.items()):
            self._charts = charts
            self._database.note(CHARTS_TOPIC, list(charts.values()))

    def _chart(self, stream: WatchedStream) -> dict[str, Any]:
        series = stream.pipeline.series
        if (known := self._charts.get(stream.name)) and known["times"][-1] == series.times[-1]:
            return known
        steps = np.unique(np.linspace(1, max(len(series.times) // 2, 10), CHART_STEPS).astype(np.int64))
        future, quantiles = quantile_paths(series, steps, CHART_LEVELS)
        shown = _extremes(series.values, CHART_POINTS)
        return {
            "stream": stream.name,
            "times": series.times[shown].tolist(),
            "values": series.values[shown].tolist(),
            "future": future.round().tolist(),
            "quantiles": quantiles.clip(*stream.pipeline.bounds).tolist(),
            "limits": list(stream.limits.values()),
        }


def _extremes(values: np.ndarray, count: int) -> np.ndarray:
    """About `count` indices: the last, and the least and the greatest of each stretch, so that no spike is lost."""
    size = math.ceil(2 * len(values) / count)
    first = len(values) % size
    stretches, starts = values[first:].reshape(-1, size), np.arange(first, len(values), size)
    return np.unique([*(starts + stretches.argmin(1)), *(starts + stretches.argmax(1)), len(values) - 1])
