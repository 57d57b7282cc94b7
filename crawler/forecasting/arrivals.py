"""The time that a submission takes to reach the exchange."""

from strategies.calendars import LATENCY

__all__ = ["LATENCY"]
