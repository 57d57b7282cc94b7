"""A daemon that forecasts live streams on a microprediction exchange."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crawler.api import forecast

__all__ = ["forecast"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line starts quickly.
    if name != "forecast":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from crawler.api import forecast

    return forecast
