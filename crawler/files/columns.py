"""Decides which columns hold the times, the values and the series' names."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from crawler.errors import InputError
from crawler.files.cells import Column, Table, kind_of
from crawler.files.model import FileFormat

NO_COLUMN = "none"
_TIME_NAMES = frozenset(
    "time times timestamp date dates datetime ds ts t epoch unix seconds period year month week day "  # noqa: SIM905
    "zeit zeitstempel datum fecha tiempo temps heure tijd".split()
)
_VALUE_NAMES = frozenset({"value", "values", "val", "y", "target", "wert", "valeur", "valor", "waarde"})
_SERIES_NAMES = frozenset({"series", "stream", "symbol", "ticker", "unique id", "item id", "series id"})


@dataclass(frozen=True)
class Roles:
    """The columns that hold the times, the values and the series' names, and the spare ones."""

    time: Column | None  # None: the rows are --every seconds apart
    value: Column
    series: list[Column]
    spare: list[Column]


def _plain(name: str) -> str:
    """A column's name without case, punctuation or unit: 'Value (kW)' gives 'value'."""
    return " ".join(re.findall(r"[^\W_]+", re.split(r"[(\[]", name[:200])[0].casefold()))


def count_known_names(row: list[str], format: FileFormat) -> int:
    chosen = {_plain(name) for name in (format.time_column, format.value_column) if name and not name.isdigit()}
    return len((_TIME_NAMES | _VALUE_NAMES | chosen).intersection(map(_plain, row)) - {""})


def column_kind(column: Column) -> str:
    """The commonest kind among cells from all over the column."""
    for cells in (column.cells[:: len(column.cells) // 40 + 1], list(dict.fromkeys(column.cells))[:40]):
        counts = Counter(map(kind_of, cells))
        del counts["missing"]
        if counts:
            return counts.most_common(1)[0][0]
    return "missing"


def list_columns(columns: list[Column]) -> str:
    shown = [f"{column.label} (such as {column.cells[0][:24]!r})" for column in columns[:8]]
    return ", ".join(shown) + (", ..." if len(columns) > 8 else "")


def _named(table: Table, name: str, flag: str) -> Column:
    wanted = name.strip()
    matches = (
        [column for column in table.columns if column.name == wanted]
        or [column for column in table.columns if column.name.casefold() == wanted.casefold()]
        or [column for column in table.columns if str(column.position) == wanted]
    )
    if len(matches) != 1:
        raise InputError(
            f"{flag} {name!r} fits {len(matches)} columns. Give a name, or a position counted from 1. "
            f"The columns are {list_columns(table.columns)}."
        )
    return matches[0]


def _only(candidates: list[Column], what: str) -> Column:
    if len(candidates) > 1:
        raise InputError(
            f"{candidates[0].locate(0)}: the {what} could be in column {list_columns(candidates)}. "
            f"Choose one with --{what}-column."
        )
    return candidates[0]


def assign_roles(table: Table, format: FileFormat) -> Roles:
    if not table.columns[0].cells:
        raise InputError("the file has no rows of data.")
    kinds = {column.position: column_kind(column) for column in table.columns}
    time = _named(table, format.time_column, "--time-column") if format.time_column else None
    value = _named(table, format.value_column, "--value-column") if format.value_column else None
    series = []
    if format.series_column and format.series_column.lower() != NO_COLUMN:
        whole = any(column.name == format.series_column for column in table.columns)
        names = [format.series_column] if whole else format.series_column.split(",")
        series = [_named(table, name, "--series-column") for name in names]
    taken = [column.position for column in (time, value, *series) if column]
    if len(set(taken)) < len(taken):
        raise InputError("--time-column, --value-column and --series-column must name different columns.")

    def free(*wanted: str, names: frozenset[str] | None = None) -> list[Column]:
        return [
            column
            for column in table.columns
            if column.position not in taken
            and (not wanted or kinds[column.position] in wanted)
            and (names is None or _plain(column.name) in names)
        ]

    if format.series_column is None:
        series = [column for column in free(names=_SERIES_NAMES) if kinds[column.position] != "missing"]
        taken += [column.position for column in series]
    if value is None and (named := free(names=_VALUE_NAMES)):
        value = _only(named, "value")
        taken.append(value.position)
    # The only column of numbers holds the values, whatever it is called or looks like.
    numeric = free("epoch", "number") if value or len(free("epoch", "number")) > 1 else []
    if time is None and (
        candidates := free("date", "epoch", names=_TIME_NAMES)
        or free("date")
        or [column for column in numeric if not _TIME_NAMES.isdisjoint(_plain(column.name).split())]
        or [column for column in numeric if kinds[column.position] == "epoch"]
        or free(names=_TIME_NAMES)
    ):
        time = _only(candidates, "time")
        taken.append(time.position)
    if time is None and format.every is None:
        raise InputError(
            f"{table.columns[0].locate(0)}: found no times in column {list_columns(table.columns)}. "
            "Name the column with --time-column, or give the seconds between rows with --every."
        )
    if time and kinds[time.position] == "date" and ":" not in "".join(time.cells) and free("clock"):
        clock = _only(free("clock"), "time")
        taken.append(clock.position)
        time = replace(time, cells=[f"{a.strip()} {b}" for a, b in zip(time.cells, clock.cells, strict=True)])
    if value is None:
        numeric = free("number", "epoch")
        has_header = any(column.name for column in table.columns)
        measured = [column for column in numeric if not (has_header and _is_row_index(column))]
        if not numeric:
            raise InputError(
                f"{table.columns[0].locate(0)}: found no values in column {list_columns(table.columns)}. "
                "Name the column with --value-column."
            )
        value = _only(measured or numeric, "value")
        taken.append(value.position)
    return Roles(time, value, series, free("text", "number", "epoch"))


def _is_row_index(column: Column) -> bool:
    """Whether the column is the row index that pandas and R write first."""
    if column.position > 1 or _plain(column.name) not in ("", "index", "id", "row", "unnamed 0"):
        return False
    first = 0 if column.cells[0] == "0" else 1
    return all(cell == str(number) for number, cell in enumerate(column.cells, first))
