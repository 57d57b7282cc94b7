"""Records what a backtest predicted, and pairs each prediction with the point that settled it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from crawler.files import Recording
from crawler.forecasting.group import GroupForecast
from strategies import Series
from strategies.calendars import LATENCY
from strategies.common_scale import expected
from strategies.compiled import Floats, Integers


class PredictionPairs(NamedTuple):
    """Predictions and their outcomes for one stream at one delay, with an item for each outcome."""

    recording: Recording
    delay: int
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
        self._tables: dict[tuple[str, int], dict[str, Floats]] = {}

    def record_forecast(self, series: Series, result: GroupForecast, scenarios: Floats) -> None:
        if series.name not in self._recordings:  # a z-stream
            return
        forecast, times = result.forecast, self._recordings[series.name].times
        numbers = {"mean": expected(forecast.distribution), "median": forecast.median, **result.uncertainty}
        if result.raw is not forecast:
            numbers["raw"] = expected(result.raw.distribution)
        table, row = self._tables.setdefault((series.name, forecast.delay), {}), times.searchsorted(series.times[-1])
        for key, number in numbers.items():
            if key not in table:
                table[key] = np.full(len(times), np.nan)
            table[key][row] = number

    def pairs(self) -> Iterator[PredictionPairs]:
        for (name, delay), table in self._tables.items():
            recording, made = self._recordings[name], np.flatnonzero(np.isfinite(table["mean"]))
            playing = (recording.times[made] + LATENCY + delay).searchsorted(recording.times, side="right") - 1
            targets = np.flatnonzero(playing >= 0)
            origins = made[playing[targets]]
            columns = {key: column[origins] for key, column in table.items()}
            yield PredictionPairs(recording, delay, targets, origins, columns)


def by_delay(pairs: Sequence[PredictionPairs]) -> list[tuple[int, list[PredictionPairs]]]:
    delays = sorted({each.delay for each in pairs if len(each.targets)})
    return [(delay, [each for each in pairs if each.delay == delay and len(each.targets)]) for delay in delays]
