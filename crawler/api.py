"""Forecasting and backtesting from Python."""

import contextlib
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crawler.analysis.scorer import HorizonResult
from crawler.config import load_config
from crawler.errors import InputError
from crawler.files import read_recordings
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
    format = frames.FrameFormat.of(time_column, value_column, id_column, missing)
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
    verdict: str | None = None
    """With `against` or `sweep`: better, worse, mixed, no clear difference, identical, too few points or crashed."""


def backtest(
    paths: PathLike | Iterable[PathLike],
    config: PathLike | None = None,
    *,
    against: PathLike | None = None,
    sweep: tuple[str, Sequence[Any]] | None = None,
    horizons: Any = None,
    steps: int | None = None,
) -> BacktestResult:
    """Play recorded streams on a virtual clock and score them, as `crawler backtest` does.

    `paths` is a data file or folder, or several. `config` is a YAML file, and `against` another or "default". `sweep`
    is a setting's name and its values. With `horizons` or `steps` the game is not played. Faults become warnings.
    Raises InputError.
    """
    from crawler.analysis import backtest as analysis
    from crawler.analysis.sweep import Sweep

    settings = load_config(None if config is None else Path(config))
    files = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not files:
        raise InputError("Give at least one data file or folder.")
    targets, baseline = Targets.parse(None, horizons, steps), None
    if against is not None:
        baseline = analysis.NamedPlan(str(against), load_config(None if against == "default" else Path(against)).plan())
    details = analysis.backtest(
        read_recordings(files),
        replace(settings.plan(), targets=targets),
        settings.exchange.for_backtest(),
        name=str(config or "default"),
        against=baseline,
        sweep=Sweep(*sweep) if sweep else None,
        plays_game=not targets,
    )
    for fault in dict.fromkeys("{event}: {reason}".format(**each) for each in details["crashes"] + details["faults"]):
        warnings.warn(fault, stacklevel=2)
    played = [HorizonResult(**row) for row in details["horizons"]]
    verdict = (details.get("sweep") or details.get("comparison") or {}).get("verdict")
    return BacktestResult(sum(each.winnings for each in played), details["balances"], played, details, verdict)
