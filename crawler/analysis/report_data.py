"""The data that the report's charts are drawn from."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from crawler.analysis.timeline import read_timeline
from crawler.analysis.traces import Trace, read_traces
from strategies.compiled import Floats

BINS = 20
PERCENTAGES = np.linspace(0, 100, 201)


@dataclass
class ReportData:
    """Balances and strategy weights over time, the traced streams, and calibration counts."""

    times: Floats = field(default_factory=lambda: np.empty(0))
    balances: dict[str, Floats] = field(default_factory=dict)
    weights: dict[str, Floats] = field(default_factory=dict)
    traces: dict[str, Trace] = field(default_factory=dict)
    calibration: dict[int | str, Floats] = field(default_factory=dict)
    """For each delay, or label of a horizon or step, how many outcomes fell in each equal slice of their forecasts."""
    in_percent: bool = False
    """Whether `times` are percentages of the way through several recordings."""

    def count_outcomes(self, delay: int | str, percentiles: ArrayLike) -> None:
        self.calibration[delay] = self.calibration.get(delay, 0) + np.histogram(percentiles, BINS, (0, 1))[0]


def read_report_data(connection: sqlite3.Connection) -> ReportData:
    traces, outcomes = read_traces(connection)
    data = ReportData(*read_timeline(connection), traces)
    for delay, percentiles in outcomes:
        data.count_outcomes(delay, percentiles)
    return data


def merged(parts: Sequence[ReportData]) -> ReportData:
    """The data of separate runs on one axis of percentages, with balances summed and weights averaged."""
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
