"""Forecasts the series in a pandas table, and returns a table with its ids and its kind of times."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crawler.errors import InputError
from crawler.files import FileFormat, NoteCallback
from crawler.files.columns import Roles, assign_roles
from crawler.files.formats import frame_columns, with_index_columns
from crawler.files.series import split_series
from crawler.forecasting.once import Request, forecast_recordings
from crawler.forecasting.quantile_columns import checked_levels, quantile_columns
from crawler.game.forecast import Forecast
from crawler.runtime.log_aggregator import LogAggregator

MAX_COUNT = 100_000
"""Whole numbers below this, in the column of times, count the points."""
COUNT_SECONDS = 60.0

_OPTIONS = {"series_column": "id_column", "every": "pandas.date_range", "decimal": "pandas.read_csv"}
_OPTIONS |= dict.fromkeys(["date_order", "time_unit"], "pandas.to_datetime")


class FrameFormat(FileFormat):
    """The choices of a table's columns, which are arguments. What else a file's options settle is left to pandas."""

    @classmethod
    def of(cls, time: Any, value: Any, series: Any, missing: Any) -> "FrameFormat":
        """Each column is a name or a list of names."""
        names = [",".join(map(str, each)) if isinstance(each, list) else each for each in (time, value, series)]
        time, value, series = (None if each is None else str(each) for each in names)
        return cls(time, value, series, missing=None if missing is None else tuple(np.ravel(missing).tolist()))

    def option(self, field: str) -> str:
        return f"`{_OPTIONS.get(field, field)}`"


def forecast_table(
    table: Any, format: FileFormat, request: Request, levels: Any, jobs: int | None, on_note: NoteCallback
) -> pd.DataFrame:
    """What `crawler.forecast_frame` returns."""
    if not isinstance(table, pd.DataFrame | pd.Series):
        raise InputError(f"The table must be a pandas DataFrame or Series, not {type(table).__name__}.")
    if jobs is not None and not (isinstance(jobs, int) and jobs > 0):
        raise InputError("`jobs` must be a whole number above zero.")
    levels, events, frame = checked_levels(levels), LogAggregator(), with_index_columns(pd.DataFrame(table))
    columns = frame_columns(frame, format)
    roles = assign_roles(columns, format)
    runs_across = roles.time[0] not in columns
    is_assembled = runs_across or roles.parts or roles.time[1:]
    times = pd.Series([], name="ds") if is_assembled else frame.iloc[:, roles.time[0].position - 1]
    if is_count := times.dtype.kind in "iu" and times.abs().max() < MAX_COUNT:
        seconds = times.to_numpy(float, na_value=np.nan) * COUNT_SECONDS
        roles.time[0] = replace(roles.time[0], cells=seconds, format=replace(format, time_unit="s"))
    found = split_series(roles, "series", format, on_note)
    zone = getattr(times.dtype, "tz", None)
    if not request.data.timezone and (name := getattr(zone, "key", None) or getattr(zone, "zone", None)):
        request = replace(request, data=request.data.overridden(name, None, None))
    results = forecast_recordings(list(found.values()), request, events, jobs)
    faults = [f"{event}: {reason}" for event, reason in events.unreported_faults()]
    if not (forecasts := [each.forecast for result in results for each in result.forecasts]):
        raise InputError(f"No forecast could be made ({'; '.join(faults[:3])}).")
    for fault in faults:
        on_note(fault)
    sources = np.repeat(list(found), [len(result.forecasts) for result in results], axis=0)
    offsets = next(iter(found.values())).offsets
    future = _future_times(forecasts, times, is_count, is_zoneless=offsets is not None and np.isnan(offsets).all())
    if runs_across:
        ids = {each.name: np.array(each.cells, object)[sources[:, 1]] for each in roles.series}
    else:
        ids = _ids(frame, roles, *sources.T)
    time_name = times.name[0] if isinstance(times.name, tuple) else times.name  # under several rows of headings
    return pd.DataFrame({**ids, time_name: future, **quantile_columns(forecasts, levels)})


def _ids(frame: pd.DataFrame, roles: Roles, columns: np.ndarray, rows: np.ndarray) -> dict[Any, Any]:
    """The id columns of forecasts that come from these columns of values, and these rows."""
    ids = {frame.columns[each.position - 1]: frame.iloc[rows, each.position - 1].array for each in roles.series}
    if len(roles.values) > 1:
        names = [frame.columns[each.position - 1] for each in roles.values]
        ids["column" if ids else frame.columns.name or "unique_id"] = [names[at] for at in columns]
    return ids


def _future_times(forecasts: list[Forecast], past: pd.Series, is_count: bool, is_zoneless: bool) -> Any:
    """The forecasts' times, as counts, periods or datetimes like the past ones. Text and epochs become datetimes."""
    seconds = np.array([each.timestamp for each in forecasts])
    if is_count:
        return (seconds / COUNT_SECONDS).round().astype(np.int64)
    seconds = forecasts[0].region.to_local(seconds) if is_zoneless else seconds
    times = pd.DatetimeIndex((seconds * 1e6).round().astype(np.int64).astype("M8[us]"))
    if isinstance(past.dtype, pd.PeriodDtype):
        return times.to_period(past.dtype.freq)
    times = times if is_zoneless else times.tz_localize("UTC")
    return times.astype(past.dtype) if past.dtype.kind == "M" else times
