"""Scores a backtest's forecasts for horizons and steps against the recorded points that they were for."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from crawler.analysis.leads import Lead
from crawler.analysis.scores import Outcomes, accuracy
from crawler.analysis.traces import FAN_LEVELS, RING_SIZE
from crawler.files import Recording
from crawler.forecasting.group import GroupForecast
from crawler.forecasting.pipeline import Pipeline
from crawler.game.forecast import Forecast
from crawler.game.rules import MAX_VALUE
from crawler.game.scenario_scores import score_scenarios
from strategies import Series
from strategies.compiled import Floats, Integers

_SCORES = np.dtype([("row", np.int32), ("crps", float), ("percentile", np.float32)])


class TargetScorer:
    """A listener to a backtest's horizons and steps. It reads each outcome ahead, and tells the crawler nothing."""

    def __init__(
        self, recordings: Mapping[str, Recording], leads: Sequence[Lead], scenarios: int, rng: np.random.Generator
    ) -> None:
        self._recordings, self._leads, self._scenarios, self._rng = recordings, leads, scenarios, rng
        self._is_step = np.array([lead.kind == "step" for lead in leads])
        self._scores: dict[str, np.ndarray] = {}
        """By the row that a forecast followed, and its lead. An outcome in row 0 means that there was none."""
        self._fans: dict[str, dict[int, dict[int, Floats]]] = {}

    def trace(self, names: Collection[str]) -> None:
        """Keep the quantiles for these streams' last points, at the first and the last lead."""
        self._fans = {name: {0: {}, len(self._leads) - 1: {}} for name in names if self._leads}

    def record_forecasts(self, pipeline: Pipeline, results: list[GroupForecast]) -> None:
        series = pipeline.series
        if (recording := self._recordings.get(series.name)) is None:  # a z-stream
            return
        if series.name not in self._scores:
            self._scores[series.name] = np.zeros((len(recording.times), len(self._leads)), _SCORES)
        origin, forecasts = int(recording.times.searchsorted(series.times[-1])), [each.forecast for each in results]
        scores, fans = self._scores[series.name][origin], self._fans.get(series.name, {})
        rows, ties = self._rows(recording, origin, series, forecasts), self._rng.random(len(forecasts))
        for index, (row, truth) in enumerate(zip(rows.tolist(), recording.values[rows].tolist(), strict=True)):
            if row and abs(truth) <= MAX_VALUE:
                scores[index] = row, *score_scenarios(forecasts[index].scenarios(self._scenarios), truth, ties[index])
                if index in fans and row >= len(recording.times) - RING_SIZE:
                    fans[index][row] = np.append(recording.times[row], forecasts[index].quantiles(FAN_LEVELS))

    def outcomes(self) -> Iterator[tuple[tuple[str, Lead], Outcomes]]:
        for name, table in self._scores.items():
            for lead, column in zip(self._leads, table.T, strict=True):
                met = column[origins := np.flatnonzero(column["row"])]
                rows = met["row"].astype(np.int64)
                yield (name, lead), Outcomes(origins, rows, met["crps"].copy(), met["percentile"].astype(float))

    def accuracy(self, name: str, outcomes: Outcomes) -> dict[str, Any]:
        values = self._recordings[name].values
        naive_errors = np.abs(values[outcomes.rows] - values[outcomes.origins])
        return accuracy(outcomes.crps, naive_errors, outcomes.percentiles, outcomes.lag)

    def fans(self) -> Iterator[tuple[str, Lead, Floats]]:
        """For each traced stream and lead, rows of a point's time and the quantiles that were forecast for it."""
        for name, own in self._fans.items():
            for index, by_row in own.items():
                if by_row:
                    yield name, self._leads[index], np.array([by_row[row] for row in sorted(by_row)])

    def _rows(self, recording: Recording, origin: int, series: Series, forecasts: list[Forecast]) -> Integers:
        """The row of each forecast's outcome, or 0 if that point is missing or lies beyond the end."""
        times, calendar = recording.times, series.calendar
        steps, wanted = np.array([(each.step, each.timestamp) for each in forecasts]).T
        is_regular = calendar.is_regular and series.count > 2  # any two points look regular
        if is_regular:
            wanted = calendar.times_after(series.times[-1], steps)
        after = times.searchsorted(wanted).clip(origin + 1, len(times) - 1)
        rows = after - ((after > origin + 1) & (wanted - times[after - 1] < times[after] - wanted))
        if is_regular:
            return rows * ((rows > origin) & (np.abs(times[rows] - wanted) < calendar.gap / 2))
        rows = np.where(self._is_step, origin + steps.astype(np.int64), rows * (wanted <= times[-1]))
        return rows * (rows < len(times))
