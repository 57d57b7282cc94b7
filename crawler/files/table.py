"""Finds the table among a file's rows: below any titles, and above any totals and notes."""

import re
from array import array
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

from crawler.errors import InputError
from crawler.files.cells import Column, kind_of
from crawler.files.columns import count_known_names, dates_across
from crawler.files.model import FileFormat, NoteCallback

MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 20_000_000
HEAD_ROWS = 200

_TIME_KINDS = {"epoch", "date", "clock"}
_DATA_KINDS = _TIME_KINDS | {"number"}
_SUMMARY = re.compile(r"\s*(grand total|totals?|sum|summe|gesamt|average|mean|count|min|max)\b", re.I)

Row = tuple[int, list[str]]
"""A row's place in the file, and its cells."""


def check_limit(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise InputError(f"the file is over the limit of {limit:,} {what}.")


def check_size(rows: int, columns: int) -> None:
    check_limit(rows, MAX_ROWS, "rows")
    check_limit(columns, MAX_COLUMNS, "columns")
    check_limit(rows * columns, MAX_CELLS, "cells")


def has_data(row: list[str]) -> bool:
    return not _DATA_KINDS.isdisjoint(map(kind_of, row))


def find_table(rows: Iterator[Row], separator: str, format: FileFormat, note: NoteCallback) -> list[Column]:
    head = list(islice(rows, HEAD_ROWS))
    header, start = _find_start(head, format)
    width, cells, places = len(header), list[str](), array("q")
    check_size(0, width)
    for place, row in chain(head[start:], rows):
        if len(row) != width or not row[0] or row == header:
            is_empty = not "".join(row).strip() and (width > 1 or not row)  # A lone "" is a missing value.
            if is_empty or (row == header and any(row)) or (row[0].startswith("#") and not has_data(row)):
                continue
            if "".join(row[width:]).strip() and not _is_footer(row, cells[:width]):
                raise InputError(
                    f"line {place}: {separator.join(row)[:60]!r} has {len(row)} cells, "
                    f"but the table has {width} columns. Quote any cell that holds {separator!r}."
                )
            row = (row + [""] * width)[:width]
        cells += row
        places.append(place)
        if len(cells) > MAX_CELLS:
            check_size(len(places), width)
    while places and _is_footer(cells[-width:], cells[:width]):
        note(f"left out {' '.join(cells[-width:]).strip()[:60]!r}, below the table.")
        del cells[-width:], places[-1]
    return [Column(name.strip(), at + 1, cells[at::width], places, format, separator) for at, name in enumerate(header)]


def _find_start(head: list[Row], format: FileFormat) -> tuple[list[str], int]:
    """The columns' names, which may be empty, and how many of the rows stand above the data."""
    rows = [row for _, row in head]
    kinds = [tuple(map(kind_of, row[: MAX_COLUMNS + 1])) for row in rows]
    if not (counts := Counter(each for each in kinds if _DATA_KINDS.intersection(each))):
        raise InputError(f"found no row of data among the first {HEAD_ROWS}.")
    usual = max(counts, key=lambda each: (sum(kind in _DATA_KINDS for kind in each) > 1, counts[each]))
    dated = [at for at, row in enumerate(rows) if dates_across(row)]
    if len(dated) == 1 < counts.total() and dated[0] <= kinds.index(usual):
        return rows[dated[0]], dated[0] + 1
    first, filled, timed = kinds.index(usual), len(usual) - usual.count("missing"), bool(_TIME_KINDS & set(usual))

    def resembles_data(at: int) -> bool:
        shared = {kind for kind, expected in zip(kinds[at], usual, strict=False) if kind == expected}
        return bool(shared & _TIME_KINDS) if timed else at == first or ("number" in shared and "text" not in kinds[at])

    titles = []  # The header names (nearly) every column, uses familiar names, and stands above any units.
    for at, (row, own) in enumerate(zip(rows[:first], kinds, strict=False)):
        known, words = count_known_names(row, format), own.count("text")
        worded = words >= min(2, filled) or own == ("missing", "text")  # pandas and R name no index.
        if _TIME_KINDS.isdisjoint(own) and (known or (worded and "number" not in own)):
            titles.append((len(row) >= filled and words >= filled - 1, known, words, -at))
    if not titles:
        return [""] * len(usual), next(filter(resembles_data, range(len(rows))))
    for at in range(header := -max(titles)[-1]):
        if timed and resembles_data(at) and "text" not in kinds[at]:
            raise InputError(f"line {head[at][0]}: {rows[at][0][:60]!r} starts a row of data above the header.")
    return rows[header], next(at for at in range(header + 1, len(rows)) if has_data(rows[at]))


def _is_footer(row: list[str], first_row: list[str]) -> bool:
    """Whether the row is a total or a note below the data."""
    kinds = list(map(kind_of, row))
    if "text" not in kinds or not _TIME_KINDS.isdisjoint(kinds):
        return False
    if "number" not in kinds:
        return not re.search(r"^\d.*[,;\t| ]-?\d", row[0])  # That is data with another separator.
    full = sum(kind_of(cell) in _DATA_KINDS for cell in first_row)
    return kinds.count("number") < full and any(map(_SUMMARY.match, row))
