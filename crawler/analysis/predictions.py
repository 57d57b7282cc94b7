"""Records what a backtest predicted, and pairs each prediction with the point that settled it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from crawler.analysis.leads import Lead
from crawler.analysis.scores import Outcomes
from crawler.files import Recording
from crawler.forecasting.group import GroupForecast
from strategies import Series
from strategies.common_scale import expected
from strategies.compiled import Floats, Integers


class PredictionPairs(NamedTuple):
    """Predictions and their outcomes for one stream at one lead, with an item for each outcome."""

    recording: Recording
    lead: Lead
    targets: Integers
    origins: Integers
    """The rows of the points, and the newest row that each prediction knew."""
    columns: dict[str, Floats]
    """The `mean` and `median`; from a batch, also the `raw` mean and each uncertainty score."""

    @property
    def truths(self) -> Floats:
        return self.recording.values[self.targets]


class PredictionLog:
    """A record of each forecast's mean, median and uncertainty scores, by the row that it followed."""

    def __init__(self, recordings: Mapping[str, Recording]) -> None:
        self._recordings = recordings
        self._tables: dict[tuple[str, Lead], dict[str, Floats]] = {}

    def record_forecast(self, series: Series, result: GroupForecast, scenarios: Floats) -> None:
        self.record(series, Lead("delay", result.forecast.delay), result)

    def record(self, series: Series, lead: Lead, result: GroupForecast) -> None:
        if series.name not in self._recordings:  # a z-stream
            return
        forecast, times = result.forecast, self._recordings[series.name].times
        numbers = {"mean": expected(forecast.distribution), "median": forecast.median, **result.uncertainty}
        if result.raw is not forecast:
            numbers["raw"] = expected(result.raw.distribution)
        table, row = self._tables.setdefault((series.name, lead), {}), times.searchsorted(series.times[-1])
        for key, number in numbers.items():
            if key not in table:
                table[key] = np.full(len(times), np.nan)
            table[key][row] = number

    def pairs(self, outcomes: Mapping[tuple[str, Lead], Outcomes]) -> Iterator[PredictionPairs]:
        for (name, lead), table in self._tables.items():
            met = outcomes[name, lead]
            columns = {key: column[met.origins] for key, column in table.items()}
            yield PredictionPairs(self._recordings[name], lead, met.rows, met.origins, columns)


def by_lead(pairs: Sequence[PredictionPairs]) -> list[tuple[Lead, list[PredictionPairs]]]:
    found: dict[Lead, list[PredictionPairs]] = {}
    for each in pairs:
        if len(each.targets):
            found.setdefault(each.lead, []).append(each)
    return sorted(found.items())
