"""Reads the values and times that a Python caller gives."""

import sys
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from crawler.errors import InputError
from crawler.files.series import last_at_each_time
from crawler.files.spelling import read_dates
from crawler.files.times import from_datetimes
from strategies.compiled import Floats

MAX_TIME = 1e11


class Points(NamedTuple):
    """Values with their times, as they were given."""

    values: Floats
    times: Floats | None
    offsets: Floats | None = None
    """Each time's seconds east of UTC, or NaN if it has no zone. None for epoch seconds."""
    zone: str | None = None
    """The name of the times' zone, if they have one."""


def read_points(values: Any, times: Any) -> Points:
    """One point or many. A pandas Series' index gives the times if it holds dates. Raises InputError."""
    if "pandas" in sys.modules and isinstance(values, sys.modules["pandas"].Series):
        index = values.index.to_timestamp() if hasattr(values.index, "qyear") else values.index
        if times is None and index.inferred_type in ("datetime64", "datetime", "date"):
            times = index
        values = (
            values.to_numpy(na_value=np.nan) if values.dtype.kind == "f" else values.to_numpy(object, na_value=None)
        )
    try:
        numbers = np.array(values, float, ndmin=1)
    except (TypeError, ValueError) as error:
        raise InputError(f"The values must be numbers: {error}.") from None
    if numbers.ndim != 1:
        raise InputError(f"The values must be one series, not an array of shape {numbers.shape}.")
    if times is None or not len(numbers):
        return Points(numbers, None)
    seconds, offsets, zone = _read_times(times if hasattr(times, "__len__") and not isinstance(times, str) else [times])
    if seconds.shape != numbers.shape:
        raise InputError(f"There are {len(numbers)} values but {seconds.size} times.")
    return Points(numbers, seconds, offsets, zone)


def in_order(times: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The points that are not missing, by time, with the last value of each time. Raises InputError."""
    kept = (np.isfinite(values) & np.isfinite(times)).nonzero()[0]
    if len(kept) > 1 and not (len(kept) == len(times) and (times[1:] > times[:-1]).all()):
        kept = last_at_each_time(kept, np.zeros(len(times), int), times)
    if len(kept) and max(-times[kept[0]], times[kept[-1]]) > MAX_TIME:
        raise InputError("The times are too large for epoch seconds; if they are milliseconds, divide by 1000.")
    return times[kept], values[kept]


def _read_times(times: Any) -> tuple[Floats, Floats | None, str | None]:
    if (times.dtype if hasattr(times, "dtype") else np.asarray(times).dtype).kind in "iuf":
        return np.array(times, float), None, None
    import pandas as pd

    try:
        index = pd.Index(times)
        index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
        if not isinstance(index, pd.DatetimeIndex):
            seconds, offsets = read_dates(list(map(str, index.tolist())))
            if (np.isnan(seconds) & index.notna() & (index != "")).any():
                raise ValueError
            return seconds, offsets, None
        seconds, offsets = from_datetimes(index)
    except (TypeError, ValueError):
        raise InputError("The times must be epoch seconds, datetimes or ISO 8601 text.") from None
    return seconds, offsets, index.tz.key if isinstance(index.tz, ZoneInfo) else getattr(index.tz, "zone", None)
