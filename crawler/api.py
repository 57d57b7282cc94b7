"""Forecasting and backtesting from Python."""

import os
import sys
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from crawler.analysis.scorer import HorizonResult
from crawler.config import load_config
from crawler.errors import InputError
from crawler.files import Recording, read_recordings
from crawler.files.series import last_at_each_time
from crawler.forecasting.once import forecast_once
from crawler.game.forecast import Forecast
from crawler.runtime.log_aggregator import LogAggregator
from strategies.compiled import Floats

MAX_TIME = 1e11
MAX_DELAY = 10**9

PathLike = str | os.PathLike[str]


def forecast(
    values: Any,
    times: Any = None,
    *,
    delays: Iterable[int] | None = None,
    every: float = 60.0,
    config: PathLike | None = None,
) -> list[Forecast]:
    """A forecast for each delay, shortest first, with `delay`, `median`, `quantiles(levels)` and `scenarios()`.

    `values` is a sequence of numbers, or a pandas Series, whose index gives the times if it holds dates.
    `times` are epoch seconds or datetimes; without them the values are `every` seconds apart.
    `delays` are in seconds. `config` is a YAML file. Missing values are left out, and where a time
    repeats the last value is kept. Raises InputError.
    """
    settings = load_config(None if config is None else Path(config))
    wanted = settings.exchange.terms().delays if delays is None else _delays(delays)
    name = getattr(values, "name", None)
    recording = Recording(name if isinstance(name, str) else "series", *_points(values, times, every))
    events = LogAggregator()
    (forecasts,) = forecast_once([recording], settings.strategies, wanted, settings.seed, events)
    faults = [f"{event}: {reason}" for event, reason in events.unreported_faults()]
    if not forecasts:
        raise InputError(f"No forecast could be made ({'; '.join(faults)}).")
    for fault in faults:
        warnings.warn(fault, stacklevel=2)
    return [result.forecast for result in forecasts]


@dataclass(frozen=True)
class BacktestResult:
    """The outcome of a backtest."""

    winnings: float
    """The crawler's pay for skill over all the horizons, without the subsidy."""
    balances: dict[str, float]
    """Each player's final balance, the best first. Ours is called `crawler`."""
    horizons: list[HorizonResult] = field(repr=False)
    """The scores of each stream at each delay."""
    details: dict[str, Any] = field(repr=False)
    """All that `crawler backtest --json` prints."""


def backtest(paths: PathLike | Iterable[PathLike], config: PathLike | None = None) -> BacktestResult:
    """Play recorded streams on a virtual clock and score them, as `crawler backtest` does.

    `paths` is a data file or folder, or several. `config` is a YAML file. Faults become warnings. Raises InputError.
    """
    from crawler.analysis import backtest as analysis

    settings = load_config(None if config is None else Path(config))
    files = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not files:
        raise InputError("Give at least one data file or folder.")
    details = analysis.backtest(read_recordings(files), settings.plan(), settings.exchange.for_backtest())
    for fault in details["faults"]:
        warnings.warn("{event}: {reason}".format(**fault), stacklevel=2)
    horizons = [HorizonResult(**row) for row in details["horizons"]]
    return BacktestResult(sum(each.winnings for each in horizons), details["balances"], horizons, details)


def _delays(given: Iterable[int]) -> list[int]:
    delays = list(given) if isinstance(given, Iterable) else [given]
    if not delays or not all(isinstance(each, Real) and 1 <= each <= MAX_DELAY and each % 1 == 0 for each in delays):
        raise InputError(f"The delays must be whole numbers of seconds, from 1 to {MAX_DELAY:,}.")
    return sorted(set(map(int, delays)))


def _points(values: Any, times: Any, every: float) -> tuple[Floats, Floats]:
    if "pandas" in sys.modules and isinstance(values, sys.modules["pandas"].Series):
        index = values.index.to_timestamp() if hasattr(values.index, "qyear") else values.index
        if times is None and index.inferred_type in ("datetime64", "datetime", "date"):
            times = index
        values = values.astype(object).where(values.notna(), None)
    try:
        numbers = np.array(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The values must be numbers: {error}.") from None
    if numbers.ndim != 1:
        raise InputError(f"The values must be one series, not an array of shape {numbers.shape}.")
    if times is None and not 0 < every * max(len(numbers), 1) < MAX_TIME:
        raise InputError("`every` must be a positive number of seconds.")
    stamps = every * np.arange(len(numbers), dtype=float) if times is None else _seconds(times)
    if stamps.shape != numbers.shape:
        raise InputError(f"There are {len(numbers)} values but {stamps.size} times.")
    kept = np.flatnonzero(np.isfinite(numbers) & np.isfinite(stamps))
    if not len(kept):
        raise InputError("There is no value to forecast from.")
    if np.abs(stamps[kept]).max() > MAX_TIME:
        raise InputError("The times are too large for epoch seconds; if they are milliseconds, divide by 1000.")
    kept = last_at_each_time(kept, np.zeros(len(stamps), int), stamps)
    return stamps[kept], numbers[kept]


def _seconds(times: Any) -> Floats:
    if np.asarray(times).dtype.kind in "iuf":
        return np.array(times, float)
    import pandas as pd

    try:
        moments = pd.to_datetime(pd.Index(times), utc=True, format="ISO8601")
    except (TypeError, ValueError):
        raise InputError("The times must be epoch seconds, datetimes or ISO 8601 text.") from None
    return np.array((moments - pd.Timestamp(0, tz="UTC")).total_seconds(), float)
