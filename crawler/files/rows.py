"""Reads a delimited file piece by piece, in a layout that is settled once."""

import contextlib
import csv
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crawler.errors import InputError
from crawler.files.cells import Column, is_missing
from crawler.files.columns import assign_roles, column_kind
from crawler.files.model import FileFormat
from crawler.files.numbers import parse_numbers
from crawler.files.series import split_series
from crawler.files.table import HEAD_LINES, read_table
from crawler.files.times import parse_times, parse_zoned_times, written_offsets

SAMPLE_ROWS = 24
NEAR_SECONDS = 2 * 86400.0

Parser = Callable[[Column, str | None], np.ndarray]
"""A reader of a column, given a date order or a decimal mark."""


@dataclass(frozen=True)
class Layout:
    """How a file's rows are written. A choice stays None until some row shows it."""

    separator: str
    width: int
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
    errors = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "head.csv"
        for count in (HEAD_LINES, 20, 5):  # fewer lines may stop short of a bad one
            path.write_bytes(b"".join(lines[:count]))
            try:
                table = read_table(path, format)
                roles = assign_roles(table, format)
                break
            except InputError as error:
                errors.append(error)
        else:
            raise errors[0]
    series = 1
    with contextlib.suppress(InputError):
        series = len(split_series(table, "", format))
    if series > 1 or any(len(set(column.cells)) > 1 for column in roles.series):
        raise InputError("it holds several series; a feed takes a file with one.")
    time_columns = []
    if roles.time and not _only_counts(roles.time, format, table.separator):
        time_columns = [roles.time.position - 1]
        if roles.time.cells != table.columns[time_columns[0]].cells:
            time_columns += [each.position - 1 for each in table.columns if column_kind(each) == "clock"]
    header, value_column = [column.name for column in table.columns], roles.value.position - 1
    layout = Layout(table.separator, len(header), time_columns, value_column, header, format.date_order, format.decimal)
    return layout, roles.value.places[0] - 1


def read_rows(lines: Sequence[bytes], layout: Layout, written_at: float) -> tuple[Rows, Layout]:
    """The rows, and the layout with any choice that they settle. Raises InputError if they need one and leave it open.

    `written_at` is about when the file was last written, which may show the order of day and month.
    """
    rows, unreadable = _split(lines, layout)
    numbers = [row[layout.value_column] for row in rows]
    stamps = [" ".join(row[index].strip() for index in layout.time_columns) for row in rows]

    def parse_values(column: Column, decimal: str | None) -> np.ndarray:
        return parse_numbers(column, decimal, layout.separator)

    def parse_stamps(column: Column, order: str | None) -> np.ndarray:
        if (times := parse_times(column, FileFormat(date_order=order, every=1.0), layout.separator)) is None:
            raise InputError("these are not times.")
        return times

    def is_recent(times: np.ndarray) -> bool:
        return bool(abs(times[-1] - written_at) < NEAR_SECONDS)

    layout = replace(layout, decimal=layout.decimal or _choose(parse_values, numbers, (".", ","), "value"))
    values = _leniently(parse_values, numbers, layout.decimal or ".")
    times, offsets = np.full(len(rows), np.nan), None
    usable = np.isfinite(values)
    if layout.time_columns and usable.any():
        order = layout.date_order or _choose(parse_stamps, stamps, ("dmy", "mdy"), "time", is_recent)
        layout, times = replace(layout, date_order=order), _leniently(parse_stamps, stamps, order or "dmy")
        usable &= np.isfinite(times)
        kept, chosen = [stamps[row] for row in np.flatnonzero(usable)], FileFormat(date_order=order or "dmy")
        if kept and parse_zoned_times(_column(kept[:1]), chosen, layout.separator)[1] is not None:
            offsets = written_offsets(kept)
    unreadable += sum(not is_missing(numbers[row]) for row in np.flatnonzero(~usable))
    return Rows(times[usable], values[usable], offsets, unreadable), layout


def _only_counts(column: Column, format: FileFormat, separator: str) -> bool:
    """Whether the column numbers the rows, or gives a time of day alone."""
    with contextlib.suppress(InputError):
        return parse_times(column, format, separator) is None
    return False


def _split(lines: Sequence[bytes], layout: Layout) -> tuple[list[list[str]], int]:
    """The cells of each line of data, and how many lines do not fit. A stray quotation mark spoils only its line."""
    rows, misfits, width, header = [], 0, layout.width, list(layout.header)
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


def _column(cells: list[str], name: str = "") -> Column:
    return Column(name, 1, cells, range(1, len(cells) + 1), "new row")


def _leniently(parse: Parser, cells: list[str], choice: str) -> np.ndarray:
    """The cells parsed, with NaN for each that cannot be."""
    if all(map(is_missing, cells)):
        return np.full(len(cells), np.nan)
    try:
        return parse(_column(cells), choice)
    except InputError:
        if (half := len(cells) // 2) == 0:
            return np.array([np.nan])
        return np.append(_leniently(parse, cells[:half], choice), _leniently(parse, cells[half:], choice))


def _choose(
    parse: Parser,
    cells: list[str],
    choices: tuple[str, str],
    name: str,
    is_likely: Callable[[np.ndarray], bool] = lambda parsed: False,
) -> str | None:
    """The choice under which more cells can be read, or None if it makes no difference to them."""
    if all(map(is_missing, cells)):
        return None
    with contextlib.suppress(InputError):
        if np.array_equal(parse(_column(cells), choices[0]), parse(_column(cells), choices[1]), equal_nan=True):
            return None
    distinct = list(dict.fromkeys(cells))
    # Whole numbers show nothing, and may be nearly all.
    distinct = [cell for cell in distinct if not cell.strip().isdigit()] or distinct
    sample = [distinct[row] for row in np.unique(np.linspace(0, len(distinct) - 1, SAMPLE_ROWS).astype(int))]
    parsed = [_leniently(parse, sample, choice) for choice in choices]
    for first, second in ([np.isfinite(each).sum() for each in parsed], map(is_likely, parsed)):
        if first != second:
            return choices[int(second > first)]
    if np.array_equal(parsed[0], parsed[1], equal_nan=True):
        return None
    readable = np.isfinite(parsed[0])
    customary = parse(_column([cell for cell, fits in zip(sample, readable, strict=True) if fits], name), None)
    return choices[not np.array_equal(customary, parsed[0][readable])]
