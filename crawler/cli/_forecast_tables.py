"""What `crawler forecast` prints and writes: tables, CSV and JSON."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from crawler.cli._tables import print_table
from crawler.files import Recording
from crawler.forecasting.data_settings import in_utc
from crawler.forecasting.once import SeriesForecast
from crawler.forecasting.quantile_columns import quantile_columns
from crawler.forecasting.targets import Targets
from crawler.runtime.text import duration, escape_formula
from strategies.compiled import Floats

JSON_LEVELS = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)
CROSSINGS = ("earliest", "likely", "latest")


@dataclass(frozen=True)
class ForecastTables:
    """The forecasts of a file's series, in each form."""

    results: list[tuple[Recording, SeriesForecast]]
    targets: Targets
    levels: Sequence[float]
    limit: float | None
    every: float | None
    """The seconds between rows that were assumed, if the file had no times."""

    def show(self) -> None:
        scores = list(dict.fromkeys(name for _, result in self.results for name in result.forecasts[0].uncertainty))
        rows, headings = [], []
        for recording, result in self.results:
            targets = self._target_columns(recording, result)
            quantiles = np.array([each.forecast.quantiles([*self.levels, 0.05, 0.95]) for each in result.forecasts])
            last = f"{recording.values[-1]:.15g}"
            numbers = _with_enough_digits(quantiles[:, :-2], np.diff(quantiles[:, -2:]))
            for each, own, *cells in zip(result.forecasts, numbers, *targets.values(), strict=True):
                rows.append((recording.name, last, *cells, *own, *map(each.uncertainty.get, scores)))
            headings = ["series", "last", *targets, *(f"{100 * level:g}%" for level in self.levels), *scores]
        is_game = len(self.targets) == len(self.targets.delays)
        print_table(
            "The first value to arrive after each delay" if is_game else "The value at each time", headings, rows
        )

    def csv(self) -> str:
        tables = [
            {"series": [escape_formula(recording.name)] * len(result.forecasts)}
            | self._target_columns(recording, result)
            | {name: each.tolist() for name, each in quantile_columns(_plain(result), self.levels).items()}
            for recording, result in self.results
        ]
        return _as_csv(tables[0], (row for table in tables for row in zip(*table.values(), strict=True)))

    def show_limit(self) -> None:
        rows = []
        for recording, result in self.results:
            assert result.crossing
            times, now = [*result.crossing[:3], result.crossing.searched_until], _last_time(recording, result)
            *dates, end = self._dates(recording, result, times, is_exact=False)
            cells = [
                "already" if time == now else f"{date} (in {duration(time - now)})" if date else f"not by {end}"
                for time, date in zip(times, dates, strict=False)
            ]
            rows.append((recording.name, f"{recording.values[-1]:.15g}", result.crossing.side, *cells))
        title = f"When the chance of being at or past {self.limit:.12g} first reaches 5%, 50% and 95%"
        print_table(title, ["series", "last", "side", *CROSSINGS], rows)

    def limit_csv(self) -> str:
        rows = (
            (escape_formula(recording.name), self.limit, found.side, *self._dates(recording, result, times, False))
            for recording, result in self.results
            if (found := result.crossing) and (times := [*found[:3], found.searched_until])
        )
        return _as_csv(["series", "limit", "side", *CROSSINGS, "searched_until"], rows)

    def document(self, more_levels: Sequence[float], scenarios: int) -> dict[str, Any]:
        """What `--json` prints."""
        levels = sorted({*JSON_LEVELS, *more_levels})
        series = [
            {
                "series": recording.name,
                "points": len(recording.values),
                "skipped": recording.skipped,
                "last_time": _last_time(recording, result),
                "last_value": float(recording.values[-1]),
                **self._limit_fields(result),
                "horizons": list(self._horizon_fields(result, levels, scenarios)),
            }
            for recording, result in self.results
        ]
        if self.results[0][0].group is None and len(series) == 1:
            return series[0]
        rows = [{"series": each["series"], **horizon} for each in series for horizon in each.pop("horizons")]
        return {"series": series, "horizons": rows}

    def _horizon_fields(self, result: SeriesForecast, levels: list[float], scenarios: int) -> Iterator[dict[str, Any]]:
        for each, label in zip(result.forecasts, self._horizon_labels(), strict=True):
            yield {
                "time": each.forecast.time.isoformat(),
                "step": each.forecast.step,
                "delay": each.forecast.delay,
                **({"horizon": label} if label else {}),
                "quantiles": dict(zip(map(str, levels), each.forecast.quantiles(levels).tolist(), strict=True)),
                "scenarios": each.forecast.scenarios(scenarios),
                **({"uncertainty": each.uncertainty, "sits_out": each.sits_out} if each.uncertainty else {}),
            }

    def _limit_fields(self, result: SeriesForecast) -> dict[str, Any]:
        if not result.crossing:
            return {}
        times, region = result.crossing._asdict(), result.forecasts[0].forecast.region
        side = times.pop("side")
        dates = {name: region.isoformat(round(time)) if math.isfinite(time) else None for name, time in times.items()}
        return {"until": {"limit": self.limit, "side": side, **dates}}

    def _horizon_labels(self) -> list[str | None]:
        return [*[None] * len(self.targets.delays), *map(str, self.targets.horizons), *[None] * self.targets.steps]

    def _target_columns(self, recording: Recording, result: SeriesForecast) -> dict[str, list[Any]]:
        forecasts = _plain(result)
        return {
            "time": self._dates(recording, result, [each.timestamp for each in forecasts]),
            "step": [each.step for each in forecasts],
            **({"horizon": self._horizon_labels()} if self.targets.horizons else {}),
            **({"delay": [each.delay for each in forecasts]} if self.targets.delays else {}),
        }

    def _dates(
        self, recording: Recording, result: SeriesForecast, times: list[float], is_exact: bool = True
    ) -> list[str | None]:
        """The times as the file has them: days alone, no zone where it has none, and seconds if it has no times."""
        region, offsets = result.forecasts[0].forecast.region, recording.offsets
        if self.every and offsets is None and recording.times[0] < 1e8:
            return [f"{time if is_exact else round(time):.12g}" if math.isfinite(time) else None for time in times]
        is_zoneless = offsets is not None and np.isnan(offsets).all() and region.is_utc
        past = region.to_local(in_utc(recording.times, offsets, region)[-100:])
        are_days = not np.any(np.append(past, region.to_local(times) if is_exact else []) % 86400)

        def text(time: float) -> str:
            date = region.to_datetime(time if is_exact else round(time))
            return str(date.date() if are_days else date.replace(tzinfo=None) if is_zoneless else date)

        return [text(time) if math.isfinite(time) else None for time in times]


def _plain(result: SeriesForecast) -> list[Any]:
    return [each.forecast for each in result.forecasts]


def _last_time(recording: Recording, result: SeriesForecast) -> float:
    return float(in_utc(recording.times, recording.offsets, result.forecasts[0].forecast.region)[-1])


def _as_csv(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([headings, *rows])
    return text.getvalue()


def _with_enough_digits(numbers: Floats, spreads: Floats) -> list[list[str]]:
    """Rows of numbers with as many decimals as show the least spread to three digits, and no more than they have."""
    size = float(np.abs(numbers).max(initial=0)) or 1.0
    # Rounding errors leave a spread in a forecast that is certain.
    least = float(spreads[spreads > 1e-14 * size].min(initial=math.inf))
    step = max(min(least / 100, size / 1e3) if math.isfinite(least) else size * 1e-12, size * 1e-16)
    if not 1e-6 < size < 1e17:
        return [[f"{each:.{math.ceil(math.log10(size / step)) + 1}g}" for each in row] for row in numbers.tolist()]
    decimals = max(math.ceil(-math.log10(step)), 0)
    while decimals and np.array_equal(numbers.round(decimals), numbers.round(decimals - 1)):
        decimals -= 1
    return [[f"{each:z.{decimals}f}" for each in row] for row in numbers.tolist()]
