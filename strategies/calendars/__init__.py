"""A stream's calendar: when its next points come, in which time zone, and how long a duration is."""

from strategies.calendars.calendar import Calendar
from strategies.calendars.delays import LATENCY
from strategies.calendars.durations import Duration, format_duration, parse_duration
from strategies.calendars.region import UTC, Region

__all__ = ["LATENCY", "UTC", "Calendar", "Duration", "Region", "format_duration", "parse_duration"]
