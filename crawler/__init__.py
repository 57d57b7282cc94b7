"""A daemon that forecasts live streams on a microprediction exchange. docs/api.md describes the public names."""

import importlib
from typing import TYPE_CHECKING, Any

from crawler.errors import InputError

if TYPE_CHECKING:
    from crawler.api import BacktestResult, Forecast, Forecaster, LimitTimes, backtest, forecast, forecast_frame

__all__ = [
    "BacktestResult",
    "Forecast",
    "Forecaster",
    "InputError",
    "LimitTimes",
    "backtest",
    "forecast",
    "forecast_frame",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line starts quickly.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("crawler.api"), name)
