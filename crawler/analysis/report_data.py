"""What the tracer and the timeline recorded, read back for the report."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from crawler.runtime.database import has_table
from strategies.compiled import Floats

BINS = 20
PERCENTAGES = np.linspace(0, 100, 201)


@dataclass
class Trace:
    times: Floats
    values: Floats
    fans: dict[int, Floats]
    """For each delay, rows of a point's time and the five quantiles of the forecast that it met."""


@dataclass
class ReportData:
    times: Floats = field(default_factory=lambda: np.empty(0))
    balances: dict[str, Floats] = field(default_factory=dict)
    weights: dict[str, Floats] = field(default_factory=dict)
    traces: dict[str, Trace] = field(default_factory=dict)
    calibration: dict[int, Floats] = field(default_factory=dict)
    """For each delay, how many outcomes fell in each equal slice of their forecasts."""
    in_percent: bool = False
    """Whether `times` are percentages of the way through several recordings."""

    def count_outcomes(self, delay: int, percentiles: ArrayLike) -> None:
        self.calibration[delay] = self.calibration.get(delay, 0) + np.histogram(percentiles, BINS, (0, 1))[0]


def read_report_data(connection: sqlite3.Connection) -> ReportData:
    if not has_table(connection, "moments"):
        return ReportData()
    samples = connection.execute("SELECT * FROM moments ORDER BY time").fetchall()
    data = ReportData(
        np.array([moment[0] for moment in samples]),
        _columns([json.loads(moment[1]) for moment in samples], np.nan),
        _columns([json.loads(moment[2]) for moment in samples], 0.0),
    )

    def table(query: str, *parameters: object) -> Floats:
        return np.array([tuple(row) for row in connection.execute(f"{query} ORDER BY time", parameters)])

    for (name,) in connection.execute("SELECT DISTINCT stream FROM traced_points").fetchall():
        times, values = table("SELECT time, value FROM traced_points WHERE stream = ?", name).T
        data.traces[name] = Trace(times, values, {})
    for name, delay in connection.execute("SELECT DISTINCT stream, delay FROM traced_forecasts").fetchall():
        query = "SELECT percentile, time, q05, q25, q50, q75, q95 FROM traced_forecasts WHERE stream = ? AND delay = ?"
        rows = table(query, name, delay)
        data.count_outcomes(delay, rows[:, 0])
        if name in data.traces:
            data.traces[name].fans[delay] = rows[:, 1:]
    return data


def merged(parts: Sequence[ReportData]) -> ReportData:
    """Of matches that were played apart, perhaps years apart: balances are summed and weights averaged."""
    if len(parts) == 1:
        return parts[0]
    whole = ReportData(PERCENTAGES, in_percent=True)
    for part in parts:
        samples = part.times[0] + PERCENTAGES / 100 * (part.times[-1] - part.times[0])
        for sums, own, share in ((whole.balances, part.balances, 1), (whole.weights, part.weights, 1 / len(parts))):
            for name, line in own.items():
                sums[name] = sums.get(name, 0) + share * np.interp(samples, part.times, np.nan_to_num(line))
        for delay, counts in part.calibration.items():
            whole.calibration[delay] = whole.calibration.get(delay, 0) + counts
        whole.traces |= part.traces
    return whole


def _columns(rows: list[dict[str, float]], absent: float) -> dict[str, Floats]:
    names = dict.fromkeys(name for row in reversed(rows) for name in row)
    return {name: np.array([row.get(name, absent) for row in rows]) for name in names}
