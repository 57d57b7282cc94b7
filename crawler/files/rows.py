"""Reads a delimited file piece by piece, in a layout that is settled once."""

import contextlib
import csv
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from crawler.errors import InputError
from crawler.files.cells import DECIMAL, ORDER, Column, kind_of
from crawler.files.columns import assign_roles, list_columns
from crawler.files.formats import text_columns
from crawler.files.model import FileFormat
from crawler.files.series import split_series
from crawler.files.table import HEAD_ROWS
from crawler.files.times import find_order, from_numbers, joined, parse_times


class FeedFormat(FileFormat):
    """A feed's choices, which are keys of the configuration."""

    def option(self, field: str) -> str:
        return field


_FORMAT = FeedFormat(every=1.0)


@dataclass(frozen=True)
class Layout:
    """How a file's rows are written. A choice stays None until some row shows it."""

    separator: str
    time_columns: Sequence[int]
    """Counted from 0: none, one, or a date and a time of day."""
    value_column: int
    header: Sequence[str]
    date_order: str | None = None
    decimal: str | None = None


class Rows(NamedTuple):
    """The rows that have a value, in the file's order."""

    times: np.ndarray
    """Epoch seconds, with a time that has no zone read as UTC. NaN in a file without times."""
    values: np.ndarray
    offsets: np.ndarray | None
    """As in `Recording`."""
    unreadable: int
    """How many lines were left out as neither data nor empty."""


def settle_layout(lines: Sequence[bytes], format: FileFormat) -> tuple[Layout, int]:
    """The layout of a file that begins with these lines, and how many come before its data. Raises InputError."""
    for count in (HEAD_ROWS, 20, 5):  # fewer lines may stop short of a bad one
        try:
            columns = text_columns(b"".join(lines[:count]), format, lambda note: None)
            roles = assign_roles(columns, format)
            break
        except InputError:
            if count == 5:
                raise
    value, time, series = roles.values[0], roles.time, 1
    if roles.values[1:]:
        raise InputError(f"the value could be in column {list_columns(roles.values)}. Choose with value_column.")
    if roles.parts or value not in columns or not value.separator:
        raise InputError("a feed takes delimited text, with a row for each time and the date in one column.")
    with contextlib.suppress(InputError):
        series = len(split_series(roles, "", format, lambda note: None))
    if series > 1 or any(len(set(column.cells)) > 1 for column in roles.series):
        raise InputError("it holds several series; a feed takes a file with one.")
    with contextlib.suppress(InputError):  # A column that numbers the rows, or gives a time of day alone, is no use.
        time = time if time and parse_times(joined(time)) else []
    header, times = [column.name for column in columns], [column.position - 1 for column in time]
    layout = Layout(value.separator, times, value.position - 1, header, format.date_order, format.decimal)
    return layout, value.places[0] - 1


def read_rows(lines: Sequence[bytes], layout: Layout, written_at: float) -> tuple[Rows, Layout]:
    """The rows, and the layout with any choice that they settle. Raises InputError if they need one and leave it open.

    `written_at` is about when the file was last written, which may show the order of day and month.
    """
    rows, unreadable = _split(lines, layout)
    numbers, *parts = (
        Column(layout.header[at], at + 1, [row[at] for row in rows], range(1, len(rows) + 1), _FORMAT, layout.separator)
        for at in (layout.value_column, *layout.time_columns)
    )
    layout = replace(layout, decimal=layout.decimal or numbers.find_decimal())
    values, units = numbers.parse(DECIMAL, layout.decimal or ".", is_strict=False)
    usable = np.isfinite(values) & ~np.char.isalpha(units.astype("U1"))  # It may go from MiB to GiB in the next rows.
    times, offsets = np.full(len(rows), np.nan), None
    if parts and usable.any() and (stamps := joined(parts)).kind == "date":
        layout = replace(layout, date_order=layout.date_order or find_order(stamps, near=written_at))
        times, offsets = stamps.parse(ORDER, layout.date_order or "dmy", is_strict=False)
    elif parts and usable.any():
        epochs = stamps.parse(DECIMAL, stamps.find_decimal() or ".", is_strict=False)[0]
        if len(known := np.sort(epochs[np.isfinite(epochs)])):
            epochs[~np.isclose(epochs, known[len(known) // 2], rtol=0.9)] = np.nan  # cut short, or run together
            with contextlib.suppress(InputError):
                times, offsets = from_numbers(stamps, epochs) or (times, None)
    usable &= np.isfinite(times) | (not parts)
    unreadable += sum(kind_of(numbers.cells[row]) != "missing" for row in np.flatnonzero(~usable))
    zones = None if offsets is None else offsets[usable].astype(float)
    return Rows(times[usable], values[usable], zones, unreadable), layout


def _split(lines: Sequence[bytes], layout: Layout) -> tuple[list[list[str]], int]:
    """The cells of each line of data, and how many lines do not fit. A stray quotation mark spoils only its line."""
    rows, misfits, width, header = [], 0, len(layout.header), list(layout.header)
    for line in lines:
        text = line.decode(errors="ignore").strip("\ufeff\r\n")
        try:
            row = next(csv.reader([text], delimiter=layout.separator, skipinitialspace=True, strict=True))
        except csv.Error:
            misfits += 1
            continue
        if not "".join(row).strip() or text.startswith("#") or [cell.strip() for cell in row] == header:
            continue
        if len(row) <= max((layout.value_column, *layout.time_columns)) or "".join(row[width:]).strip():
            misfits += 1
        else:
            rows.append(row)
    return rows, misfits
