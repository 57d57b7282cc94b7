"""Forecasting and backtesting from Python."""

import contextlib
import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crawler.analysis.scorer import HorizonResult
from crawler.config import load_config
from crawler.errors import InputError
from crawler.files import FileFormat, read_recordings
from crawler.forecaster import Forecaster, LimitTimes, PathLike
from crawler.forecasting.once import DEFAULT_STEPS, Request
from crawler.forecasting.targets import Targets
from crawler.game.forecast import Forecast

if TYPE_CHECKING:
    import pandas

__all__ = ["BacktestResult", "Forecast", "Forecaster", "LimitTimes", "backtest", "forecast", "forecast_frame"]


def forecast(
    values: Any,
    times: Any = None,
    *,
    horizons: Any = None,
    steps: int | None = None,
    delays: Iterable[int] | None = None,
    timezone: Any = None,
    holidays: str | None = None,
    bounds: Any = None,
    every: float = 60.0,
    config: PathLike | None = None,
) -> list[Forecast]:
    """The forecasts of a `Forecaster` with these settings, after it has been given these points. Raises InputError."""
    name = getattr(values, "name", None)
    forecaster = Forecaster(
        horizons=horizons,
        steps=steps,
        delays=delays,
        timezone=timezone,
        holidays=holidays,
        bounds=bounds,
        every=every,
        config=config,
        name=name if isinstance(name, str) else "series",
    )
    with contextlib.closing(forecaster):
        forecaster.update(values, times)
        return forecaster.forecast()


def forecast_frame(
    table: Any,
    steps: int | None = None,
    *,
    horizons: Any = None,
    levels: Iterable[float] | None = None,
    id_column: Any = None,
    time_column: Any = None,
    value_column: Any = None,
    timezone: Any = None,
    holidays: str | None = None,
    bounds: Any = None,
    missing: Iterable[float] | None = None,
    config: PathLike | None = None,
    jobs: int | None = None,
) -> "pandas.DataFrame":
    """The forecasts of each series in a pandas table: its id and time columns, `median`, and `q0.05` and so on.

    The table is long (`unique_id, ds, y`, or `ds, y`) or wide, with a column for each series. Many series are spread
    over `jobs` processes, by default one for each core. What is left out becomes a warning. Raises InputError.
    """
    from crawler.forecasting import frames

    settings = load_config(None if config is None else Path(config))
    targets = Targets.parse(None, horizons, steps) or Targets(steps=DEFAULT_STEPS)
    time, value, series = (frames.column_names(each) for each in (time_column, value_column, id_column))
    format = FileFormat(time, value, series, missing=None if missing is None else tuple(missing))
    request = Request(settings.strategies, targets, settings.seed, settings.overridden(timezone, holidays, bounds))
    notes: list[str] = []
    result = frames.forecast_table(table, format, request, levels, jobs, notes.append)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return result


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
