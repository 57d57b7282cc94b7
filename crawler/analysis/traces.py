"""The recent points of a few streams, stored beside the forecasts that were live for them."""

import heapq
import sqlite3
import zlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

import numpy as np

from crawler.forecasting.group import GroupForecast
from crawler.forecasting.pending import claim_slot, live_slot, new_spans
from crawler.game.scenario_scores import score_scenarios
from crawler.runtime.database import Database, Urgency, has_table
from strategies import Series
from strategies.compiled import Floats
from strategies.z_streams import z_dimension

RING_SIZE = 300
PLAIN_STREAMS, Z2_STREAMS = 24, 4
FAN_LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])

# Each table is a ring buffer of RING_SIZE rows for each stream, so nothing needs pruning.
SCHEMA = """
CREATE TABLE IF NOT EXISTS traced_points (
    stream TEXT, place INTEGER, time REAL NOT NULL, value REAL NOT NULL, PRIMARY KEY (stream, place)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS traced_forecasts (
    stream TEXT, delay INTEGER, place INTEGER, time REAL NOT NULL, percentile REAL NOT NULL,
    q05 REAL, q25 REAL, q50 REAL, q75 REAL, q95 REAL, PRIMARY KEY (stream, delay, place)) WITHOUT ROWID;
"""


@dataclass
class Trace:
    """One traced stream's recent points and forecasts."""

    times: Floats
    values: Floats
    fans: dict[int | str, Floats]
    """For each delay, or label of a horizon or step, rows of a point's time and five quantiles of its forecast."""


def sample(names: Collection[str], preferred: Callable[[str], bool] = lambda name: False) -> list[str]:
    """The streams to trace: the preferred, then others by a hash, so that a restart picks the same."""

    def first(count: int, among: Iterable[str]) -> list[str]:
        return heapq.nsmallest(count, among, key=lambda name: (not preferred(name), zlib.crc32(name.encode())))

    plain = first(PLAIN_STREAMS, (name for name in names if not z_dimension(name) or preferred(name)))
    z2 = first(Z2_STREAMS, (name for name in names if z_dimension(name) == 2 and name not in plain))
    return plain + z2 or first(PLAIN_STREAMS, names)


class _PendingForecasts:
    """One horizon's forecasts whose outcomes have yet to arrive."""

    def __init__(self) -> None:
        self.spans = new_spans(1)[0]
        self.scenarios: dict[int, Floats] = {}
        self.seen_until = np.inf


class TraceRecorder:
    """The writer of the `traced_points` and `traced_forecasts` tables."""

    def __init__(self, database: Database, rng: np.random.Generator) -> None:
        self._rng = rng
        self.traced: dict[str, dict[int, _PendingForecasts]] = {}
        self._points_until: dict[str, float] = {}
        self._points: dict[tuple[str, int], tuple[float, float]] = {}
        self._forecasts: dict[tuple[str, int, int], tuple[float, ...]] = {}
        self._sample_changed = False
        database.attach(self, SCHEMA, Urgency.OCCASIONAL)

    def trace(self, names: Collection[str]) -> None:
        """Trace these streams from now on, and drop the traces of all others."""
        if self.traced.keys() != set(names):
            self.traced = {name: self.traced.get(name, {}) for name in names}
            self._points_until = {name: time for name, time in self._points_until.items() if name in self.traced}
            self._points = {key: row for key, row in self._points.items() if key[0] in self.traced}
            self._forecasts = {key: row for key, row in self._forecasts.items() if key[0] in self.traced}
            self._sample_changed = True

    def record_points(self, streams: Iterable[Series]) -> None:
        for series in streams:
            for place, time, value in _since(series, self._points_until.get(series.name, -np.inf)):
                self._points[series.name, place] = time, value
            self._points_until[series.name] = float(series.times[-1])

    def record_forecast(self, series: Series, result: GroupForecast, scenarios: Floats) -> None:
        name, delay = series.name, result.forecast.delay
        if name not in self.traced:
            return
        waiting = self.traced[name].get(delay) or self.traced[name].setdefault(delay, _PendingForecasts())
        for place, time, value in _since(series, waiting.seen_until):
            if (slot := live_slot(waiting.spans, time)) >= 0:
                met = waiting.scenarios[slot]
                _, percentile = score_scenarios(met, value, self._rng.random())
                self._forecasts[name, delay, place] = (time, percentile, *met[(FAN_LEVELS * len(met)).astype(int)])
        waiting.seen_until = float(series.times[-1])
        if (slot := claim_slot(waiting.spans, series.times[-1], delay, True)) >= 0:
            # What was submitted may have been placed for pay; this is the honest distribution.
            waiting.scenarios[slot] = result.forecast.scenarios()

    def write(self, connection: sqlite3.Connection) -> None:
        for table, rows, width in (("traced_points", self._points, 4), ("traced_forecasts", self._forecasts, 10)):
            if self._sample_changed:
                marks = ", ".join("?" * len(self.traced))
                connection.execute(f"DELETE FROM {table} WHERE stream NOT IN ({marks})", list(self.traced))
            statement = f"REPLACE INTO {table} VALUES ({', '.join('?' * width)})"
            connection.executemany(statement, ((*key, *row) for key, row in rows.items()))

    def written(self) -> None:
        self._points.clear()
        self._forecasts.clear()
        self._sample_changed = False


def _since(series: Series, time: float) -> Iterable[tuple[int, float, float]]:
    """The position in the ring buffer, the time and the value of each point after `time`."""
    count = min(len(series.times) - int(series.times.searchsorted(time, side="right")), RING_SIZE)
    first = len(series.times) - count
    places = (number % RING_SIZE for number in range(series.count - count, series.count))
    return zip(places, series.times[first:].tolist(), series.values[first:].tolist(), strict=True)


def read_traces(connection: sqlite3.Connection) -> tuple[dict[str, Trace], list[tuple[int, Floats]]]:
    """Each traced stream, and each traced horizon's delay with the percentiles of its outcomes."""

    def table(query: str, *parameters: object) -> Floats:
        return np.array([tuple(row) for row in connection.execute(f"{query} ORDER BY time", parameters)])

    traces, outcomes = {}, []
    if not has_table(connection, "traced_points"):
        return {}, []
    for (name,) in connection.execute("SELECT DISTINCT stream FROM traced_points").fetchall():
        times, values = table("SELECT time, value FROM traced_points WHERE stream = ?", name).T
        traces[name] = Trace(times, values, {})
    for name, delay in connection.execute("SELECT DISTINCT stream, delay FROM traced_forecasts").fetchall():
        query = "SELECT percentile, time, q05, q25, q50, q75, q95 FROM traced_forecasts WHERE stream = ? AND delay = ?"
        rows = table(query, name, delay)
        outcomes.append((delay, rows[:, 0]))
        if name in traces:
            traces[name].fans[delay] = rows[:, 1:]
    return traces, outcomes
