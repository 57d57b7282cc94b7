"""Decides which columns hold the times, the values and the series' names."""

import re
from collections.abc import Container
from dataclasses import replace
from typing import NamedTuple

from crawler.errors import InputError
from crawler.files.cells import Column, kind_of
from crawler.files.model import FileFormat
from crawler.files.spelling import MONTH

NO_COLUMN = "none"
_TIME_NAMES = frozenset(
    "time times timestamp date dates datetime ds ts t epoch unix seconds period year month week day "  # noqa: SIM905
    "zeit zeitstempel datum fecha tiempo temps heure tijd".split()
)
_VALUE_NAMES = frozenset({"value", "values", "val", "y", "target", "wert", "valeur", "valor", "waarde"})
_SERIES_NAMES = frozenset({"series", "stream", "symbol", "ticker", "unique id", "item id", "series id", "entity id"})
_CLOCK_NAMES = frozenset({"time", "zeit", "uhrzeit", "heure", "hora", "ora", "tijd", "tid", "aika"})
_SYNONYMS = {"yr": "year", "jahr": "year", "mo": "month", "monat": "month", "dy": "day", "doy": "day", "hr": "hour"}
_CALENDAR_NAMES = frozenset({"year", "quarter", "month", "week", "weekday", "day", "hour", "minute"})


class Roles(NamedTuple):
    """The columns that hold the times, the values and the series' names, and the spare ones."""

    time: list[Column]  # a date and any time of day; none if the rows are --every seconds apart
    parts: dict[str, Column]  # numbers to add to it, such as months to a year
    values: list[Column]
    series: list[Column]
    spare: list[Column]


def _bare(name: str) -> str:
    return re.split(r"[(\[]", name[:200])[0].strip()


def _plain(name: str) -> str:
    """A column's name without case, punctuation or unit: 'Value (kW)' gives 'value'."""
    words = " ".join(re.findall(r"[^\W_]+", _bare(name).casefold()))
    return _SYNONYMS.get(words, words)


def _among(columns: list[Column], *kinds: str, names: Container[str] | None = None) -> list[Column]:
    found = [column for column in columns if not kinds or column.kind in kinds]
    return [column for column in found if names is None or _plain(column.name) in names]


def count_known_names(row: list[str], format: FileFormat) -> int:
    chosen = {_plain(name) for name in (format.time_column, format.value_column) if name and not name.isdigit()}
    return len((_TIME_NAMES | _VALUE_NAMES | chosen).intersection(map(_plain, row)) - {""})


def list_columns(columns: list[Column]) -> str:
    shown = [f"{column.label} (such as {str(column.cells[0])[:24]!r})" for column in columns[:8]]
    return ", ".join(shown) + (f" and {len(columns) - 8} more" if len(columns) > 8 else "")


def dates_across(names: list[str]) -> list[int]:
    """Where the dates or years are, in a header that has a column for each time."""
    found = {at: name for at, name in enumerate(map(_bare, names)) if kind_of(name) not in ("text", "missing")}
    cells = list(found.values())
    are_years = all(re.fullmatch(r"(1[7-9]|20)\d\d", cell) for cell in cells) and sorted(cells) in (cells, cells[::-1])
    are_times = are_years or set(map(kind_of, cells)) == {"date"}
    return list(found) if are_times and 2 < len(found) == len(set(cells)) else []


def _dates_down(columns: list[Column]) -> list[Column]:
    """The table with a row for each time, if it has a column for each date or month."""
    months = [column for column in columns if re.fullmatch(f"{MONTH}[a-z]{{0,6}}", _plain(column.name))]
    dated = months if len(months) == 12 else [columns[at] for at in dates_across([each.name for each in columns])]
    if not dated or (columns[0].kind == "date" and dated[0] is columns[1]):
        return columns
    long = {
        column.name or "year" * (dated is months): [*column.cells] * len(dated)
        for column in columns
        if column not in dated
    }
    long["month" if dated is months else "date"] = [_bare(column.name) for column in dated for _ in column.cells]
    long["value"] = [cell for column in dated for cell in column.cells]
    first = replace(dated[0], places=[*dated[0].places] * len(dated))
    return [replace(first, name=name, position=at, cells=[*map(str, long[name])]) for at, name in enumerate(long, 1)]


def _chosen(columns: list[Column], field: str, format: FileFormat) -> list[Column]:
    """The columns that an option names, with commas between them."""
    found, given = [], getattr(format, field)
    for name in [] if not given else [given] if given in [each.name for each in columns] else given.split(","):
        matches = (
            [column for column in columns if column.name == name.strip()]
            or [column for column in columns if column.name.casefold() == name.strip().casefold()]
            or [column for column in columns if name.strip() == str(column.position)]
        )
        if len(matches) != 1:
            raise InputError(
                f"{format.option(field)} {name!r} fits {len(matches)} columns. Give a name, or a position "
                f"counted from 1. The columns are {list_columns(columns)}."
            )
        found += matches
    return found


def assign_roles(columns: list[Column], format: FileFormat) -> Roles:
    if not columns or not len(columns[0].cells):
        raise InputError("there are no rows of data.")
    columns, is_one = _dates_down(columns), (format.series_column or "").lower() == NO_COLUMN
    time = _chosen(columns, "time_column", format)
    values = _chosen(columns, "value_column", format)
    series = [] if is_one else _chosen(columns, "series_column", format)
    if len({*time, *values, *series}) < len(time + values + series):
        raise InputError("the times, the values and the series' names must be in different columns.")

    def free() -> list[Column]:
        taken = {*time, *values, *series}
        return [column for column in columns if column not in taken]

    if format.series_column is None:
        series = [column for column in _among(free(), names=_SERIES_NAMES) if column.kind != "missing"]
    if not values and not _among(free(), "number", names={"x"}):  # Beside an x, y is one of several.
        values = _among(free(), names=_VALUE_NAMES)
    time = time or _find_time(free(), has_values=bool(values))
    if not time and format.every is None:
        raise _unclear("found no times", columns, "time_column", f", or space the rows with {format.option('every')}")
    time, parts = _complete_time(time, free())
    spare = [column for column in free() if column not in parts.values() and not _is_filler(column, columns)]
    numeric = _among(spare, "number", "epoch")
    values = values or [column for column in numeric if _plain(column.name) not in _CALENDAR_NAMES] or numeric
    if not values:
        raise _unclear("found no values", columns, "value_column")
    return Roles(time, parts, values, series, [column for column in spare if column not in values])


def _unclear(problem: str, columns: list[Column], field: str, more: str = "") -> InputError:
    place, option = columns[0].locate(0), columns[0].format.option(field)
    return InputError(f"{place}: {problem} in column {list_columns(columns)}. Choose with {option}{more}.")


def _find_time(free: list[Column], has_values: bool) -> list[Column]:
    dated = [column for column in free if not _is_clock(column)] if len(_among(free, "date")) > 1 else free
    numeric = _among(free, "epoch", "number")
    if not has_values and len(numeric) == 1:  # The only numbers are the values, whatever they are called.
        numeric = []
    candidates = (
        _among(dated, "date", "epoch", names=_TIME_NAMES)
        or _among(dated, "date")
        or _among(numeric, names={"date", "ds"})
        or _among(numeric, names={"year"})
        or [column for column in numeric if not _TIME_NAMES.isdisjoint(_plain(column.name).split())]
        or _among(numeric, "epoch")
        or _among(free, names=_TIME_NAMES)
    )
    if len(candidates) > 1:
        raise _unclear("the time could be", candidates, "time_column")
    return candidates


def _complete_time(time: list[Column], free: list[Column]) -> tuple[list[Column], dict[str, Column]]:
    """A year or a day with the columns that narrow it down: those to join to it, and those to add to it."""
    numbers, wanted = {_plain(each.name): each for each in _among(time[1:] + free, "number")}, ["hour", "minute"]
    if _among(time[:1], "number", names={"year"}):
        time = time[:1] + _among(time[1:] + free, "text", names={"month", "quarter"})[:1]
        by_month = time[1:] or numbers.keys() & {"month", "day"}
        wanted[:0] = ["month", "day"] if by_month else ["week"] if "week" in numbers else ["quarter"]
    elif len(time) != 1 or time[0].kind != "date":
        wanted = []
    elif clocks := list(filter(_is_clock, free)):
        time, wanted = time if _has_clock(time[0]) else [*time, clocks[0]], []
    elif numbers.keys() & wanted and _has_clock(time[0]):
        wanted = []
    return time, {name: numbers[name] for name in wanted if name in numbers}


def _has_clock(dates: Column) -> bool:
    return bool(re.search("[1-9].?:|:.?[1-9]", " ".join(dates.cells)))


def _is_clock(column: Column) -> bool:
    is_dotted = re.fullmatch(r"\d\d?(\.\d\d){1,2}", str(column.cells[0])) and _plain(column.name) in _CLOCK_NAMES
    return column.kind == "clock" or bool(is_dotted)


def _is_filler(column: Column, columns: list[Column]) -> bool:
    """Whether the column is blank, or the row index that pandas and R write first."""
    is_index = column is columns[0] and _plain(column.name) in ("", "index", "id", "row", "unnamed 0")
    if is_index and any(each.name for each in columns[1:]) and all(str(cell).isdigit() for cell in column.cells):
        return len(set(column.cells)) == len(column.cells)
    return not column.name and column.kind == "missing"
