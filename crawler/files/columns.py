"""Decides which columns hold the times, the values and the series' names."""

import re
from collections.abc import Container
from typing import NamedTuple

from crawler.errors import InputError
from crawler.files.cells import Column, kind_of
from crawler.files.model import FileFormat

NO_COLUMN = "none"
_TIME_NAMES = frozenset(
    "time times timestamp date dates datetime ds ts t epoch unix seconds period year month week day "  # noqa: SIM905
    "zeit zeitstempel datum fecha tiempo temps heure tijd".split()
)
_VALUE_NAMES = frozenset({"value", "values", "val", "y", "target", "wert", "valeur", "valor", "waarde"})
_SERIES_NAMES = frozenset({"series", "stream", "symbol", "ticker", "unique id", "item id", "series id", "entity id"})
_CLOCK_NAMES = frozenset({"time", "zeit", "uhrzeit", "heure", "hora", "ora", "tijd", "tid", "aika"})
_PART_NAMES = {"yr": "year", "jahr": "year", "mo": "month", "monat": "month", "dy": "day", "doy": "day", "hr": "hour"}


class Roles(NamedTuple):
    """The columns that hold the times, the values and the series' names, and the spare ones."""

    time: list[Column]  # a date and any time of day; none if the rows are --every seconds apart
    parts: dict[str, Column]  # numbers to add to it, such as months to a year
    values: list[Column]
    series: list[Column]
    spare: list[Column]


def _plain(name: str) -> str:
    """A column's name without case, punctuation or unit: 'Value (kW)' gives 'value'."""
    return " ".join(re.findall(r"[^\W_]+", re.split(r"[(\[]", name[:200])[0].casefold()))


def count_known_names(row: list[str], format: FileFormat) -> int:
    chosen = {_plain(name) for name in (format.time_column, format.value_column) if name and not name.isdigit()}
    return len((_TIME_NAMES | _VALUE_NAMES | chosen).intersection(map(_plain, row)) - {""})


def list_columns(columns: list[Column]) -> str:
    shown = [f"{column.label} (such as {str(column.cells[0])[:24]!r})" for column in columns[:8]]
    return ", ".join(shown) + (f" and {len(columns) - 8} more" if len(columns) > 8 else "")


def dates_across(names: list[str]) -> list[int]:
    """Where the dates or years are, in a header that has a column for each time."""
    found = {at: name.strip() for at, name in enumerate(names) if kind_of(name) not in ("text", "missing")}
    cells = list(found.values())
    are_years = all(re.fullmatch(r"(1[7-9]|20)\d\d", cell) for cell in cells) and sorted(cells) in (cells, cells[::-1])
    return list(found) * (2 < len(found) == len(set(cells)) and (are_years or set(map(kind_of, cells)) == {"date"}))


def _dates_down(columns: list[Column]) -> list[Column]:
    """The table with a row for each time, if it has a column for each. Its first distinct labels name the series."""
    if not (dated := [columns[at] for at in dates_across([column.name for column in columns])]):
        return columns
    labels = [column.cells for column in columns if column not in dated and column.kind != "missing"]
    labels = [cells for cells in labels if len(set(cells)) == len(cells)][:1] or labels
    names = ["/".join(str(cells[row]) for cells in labels) for row in range(len(dated[0].cells))]
    dates, values = [each.name for each in dated for _ in names], [str(cell) for each in dated for cell in each.cells]
    cells, places = {"series": names * len(dated), "date": dates, "value": values}, [*dated[0].places] * len(dated)
    return [Column(name, at, own, places, dated[0].separator) for at, (name, own) in enumerate(cells.items(), 1)]


def _chosen(columns: list[Column], given: str | None, flag: str) -> list[Column]:
    """The columns that an option names, with commas between them."""
    found = []
    for name in [] if not given else [given] if given in [each.name for each in columns] else given.split(","):
        matches = (
            [column for column in columns if column.name == name.strip()]
            or [column for column in columns if column.name.casefold() == name.strip().casefold()]
            or [column for column in columns if name.strip() == str(column.position)]
        )
        if len(matches) != 1:
            raise InputError(
                f"{flag} {name!r} fits {len(matches)} columns. Give a name, or a position counted from 1. "
                f"The columns are {list_columns(columns)}."
            )
        found += matches
    return found


def assign_roles(columns: list[Column], format: FileFormat) -> Roles:
    if not columns or not len(columns[0].cells):
        raise InputError("there are no rows of data.")
    columns, is_one = _dates_down(columns), (format.series_column or "").lower() == NO_COLUMN
    time = _chosen(columns, format.time_column, "--time-column")
    values = _chosen(columns, format.value_column, "--value-column")
    series = _chosen(columns, None if is_one else format.series_column, "--series-column")
    parts: dict[str, Column] = {}
    if len({*time, *values, *series}) < len(time + values + series):
        raise InputError("--time-column, --value-column and --series-column must name different columns.")

    def free(*kinds: str, names: Container[str] | None = None) -> list[Column]:
        taken = {*time, *parts.values(), *values, *series}
        found = [column for column in columns if column not in taken and (not kinds or column.kind in kinds)]
        return [column for column in found if names is None or _plain(column.name) in names]

    def lacks(what: str, candidates: list[Column], hint: str) -> InputError:
        return InputError(f"{columns[0].locate(0)}: {what} in column {list_columns(candidates)}. Give {hint}.")

    if format.series_column is None:
        series = [column for column in free(names=_SERIES_NAMES) if column.kind != "missing"]
    if not values and not free("number", names={"x"}):  # Beside an x, y is one of several.
        values = free(names=_VALUE_NAMES)
    # The only column of numbers holds the values, whatever it is called or looks like.
    numeric = free("epoch", "number") if values or len(free("epoch", "number")) > 1 else []
    clocks = [each for each in free(names=_CLOCK_NAMES) if re.fullmatch(r"\d\d?(\.\d\d){1,2}", str(each.cells[0]))]
    clocks = free("clock") or [each for each in clocks if {*time, *free("date")} - {each}]
    if (
        not time
        and len(
            time := [column for column in free("date", "epoch", names=_TIME_NAMES) if column not in clocks]
            or [column for column in free("date") if column not in clocks]
            or free("number", names={"date", "ds"})
            or [column for column in numeric if _part_name(column) == "year"]
            or [column for column in numeric if not _TIME_NAMES.isdisjoint(_plain(column.name).split())]
            or [column for column in numeric if column.kind == "epoch"]
            or free(names=_TIME_NAMES)
        )
        > 1
    ):
        raise lacks("the time could be", time, "--time-column")
    if not time and format.every is None:
        raise lacks("found no times", columns, "--time-column, or the seconds between rows as --every")
    named = {_part_name(column): column for column in free("number")}
    if is_year := bool(time) and _part_name(time[0]) == "year" and time[0].kind == "number":
        time += free("text", names={"month", "quarter"})[:1]
        wanted = ["month", "day"] if {"month", "day"} & set(named) or time[1:] else ["quarter"]
        parts = {name: named[name] for name in wanted if name in named}
    if is_year or (
        len(time) == 1 and time[0].kind == "date" and not re.search("[1-9].?:|:.?[1-9]", str(time[0].cells))
    ):
        time += clocks[: not is_year]
        parts |= {name: named[name] for name in ("hour", "minute") if name in named and not clocks}
    index = [column for column in columns[:1] if _is_row_index(column) and any(each.name for each in columns)]
    if not (
        values := values or [column for column in free("number", "epoch") if column not in index] or free("number")
    ):
        raise lacks("found no values", columns, "--value-column")
    spare = [column for column in free() if column not in index and (column.name or column.kind != "missing")]
    return Roles(time, parts, values, series, spare)


def _part_name(column: Column) -> str:
    return _PART_NAMES.get(_plain(column.name), _plain(column.name))


def _is_row_index(column: Column) -> bool:
    """Whether the column is the row index that pandas and R write first."""
    counts = (cell == str(at) for at, cell in enumerate(column.cells, int(column.cells[0] != "0")))
    return not column.name or (_plain(column.name) in ("index", "id", "row", "unnamed 0") and all(counts))
