"""Turns a file into columns of text: limits, separator, header and footer."""

import csv
import io
import json
import re
from array import array
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np

from crawler.errors import InputError
from crawler.files.cells import Column, Table, kind_of
from crawler.files.columns import count_known_names
from crawler.files.model import FileFormat

MAX_BYTES = 256 * 2**20
MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 20_000_000
MAX_LINE_BYTES = 100_000
HEAD_LINES = 200

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_OTHER_FORMATS = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b": "a gzip archive",
    b"PAR1": "a Parquet file",
}
_NO_SEPARATOR = "\x1f"
# Earlier ones win a tie. The last two count for less: "12,5" is also one cell, and dates hold spaces.
_SEPARATOR_WEIGHTS = {"\t": 1.0, ";": 1.0, "|": 1.0, ",": 1.0, _NO_SEPARATOR: 0.6, " ": 0.5}
_TIME_KINDS = {"epoch", "date", "clock"}
_DATA_KINDS = _TIME_KINDS | {"number"}
_SUMMARY = re.compile(r"\s*(grand total|totals?|sum|summe|gesamt|average|mean|count|min|max)\b", re.I)


def read_table(path: Path, format: FileFormat) -> Table:
    text = _read_text(path, format.encoding)
    if not text or text.isspace():
        raise InputError("the file is empty.")
    if path.suffix.lower() == ".json" or re.match(r"\s*(\[\s*[\[\]{]|\{)", text):
        return _read_pairs(text)
    data = text.encode(errors="replace")  # A stream over bytes takes a quarter of StringIO's memory.
    del text
    return _read_delimited(data, format)


def _check_limit(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise InputError(f"the file is over the limit of {limit:,} {what}.")


def _read_text(path: Path, encoding: str | None) -> str:
    _check_limit(path.stat().st_size, MAX_BYTES, "bytes")
    with path.open("rb") as file:
        raw = file.read(path.stat().st_size or MAX_BYTES + 1)  # A pipe has no size.
    _check_limit(len(raw), MAX_BYTES, "bytes")
    for signature, what in _OTHER_FORMATS.items():
        if raw.startswith(signature):
            raise InputError(f"this is {what}. Give the data as a plain CSV file.")
    try:
        decoded = (
            raw.decode(encoding) if encoding else charset_normalizer.from_bytes(raw, cp_isolation=_ENCODINGS).best()
        )
    except (LookupError, ValueError) as error:
        raise InputError(f"--encoding {encoding} does not fit: {error}.") from None
    if decoded is None:
        raise InputError("this is not UTF-8, UTF-16 or Windows-1252 text. If it is text, give --encoding.")
    return str(decoded).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _read_pairs(text: str) -> Table:
    _check_limit(text.count("[") + text.count("{") - 1, MAX_ROWS, "rows")
    _check_limit(text.count(","), 2 * MAX_ROWS, "JSON values")
    expected = "JSON must be a list of [time, value] pairs, as /lagged gives"
    try:
        rows = json.loads(text, parse_float=str, parse_int=str, parse_constant=str)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}, character {error.colno}: bad JSON ({error.msg}).") from None
    except RecursionError:
        raise InputError(f"the nesting is too deep. {expected}.") from None
    if not isinstance(rows, list) or not rows:
        raise InputError(f"there are no rows. {expected}.")
    cells: list[str] = []
    for number, row in enumerate(rows, 1):
        if type(row) is not list or len(row) != 2:
            raise InputError(f"item {number} is not a pair. {expected}.")
        for cell in row:
            if cell is not None and type(cell) is not str:
                raise InputError(f"item {number} holds something other than numbers. {expected}.")
            cells.append(cell or "")
    places = range(1, len(rows) + 1)
    return Table([Column("time", 1, cells[::2], places, "item"), Column("value", 2, cells[1::2], places, "item")])


def _read_delimited(data: bytes, format: FileFormat) -> Table:
    line_count = data.count(b"\n")
    _check_limit(line_count - 1, MAX_ROWS, "rows")
    line_ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    lengths = np.diff(line_ends, prepend=-1, append=len(data)) - 1
    _check_limit(lengths.max(), MAX_LINE_BYTES, f"bytes in a line (line {lengths.argmax() + 1})")
    stream = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8")
    separator, head = _choose_separator(list(islice(stream, HEAD_LINES)), format)
    header, width, start = _find_start(head, format)
    _check_limit(width, MAX_COLUMNS, "columns")
    _check_limit(width * (line_count - start), MAX_CELLS, "cells")
    stream.seek(0)
    cells, lines = _read_rows(islice(stream, start, None), separator, header, width, start)
    while lines and _is_footer(cells[-width:], cells[:width]):
        del cells[-width:], lines[-1]
    names = [name.strip() for name in header] + [""] * width
    return Table([Column(names[i], i + 1, cells[i::width], lines) for i in range(width)], separator)


# A row near the top: the number of lines before it, its cells and their kinds.
_HeadRow = tuple[int, list[str], tuple[str, ...]]


def _choose_separator(lines: list[str], format: FileFormat) -> tuple[str, list[_HeadRow]]:
    """The separator that cuts a number or a date out of the most lines, and the rows that it gives."""
    text = "".join(lines)
    best: tuple[float, str, list[_HeadRow]] = (0.0, ",", [])
    for separator, weight in _SEPARATOR_WEIGHTS.items():
        alone = separator == _NO_SEPARATOR
        if not (alone or separator in text) or weight * len(lines) <= best[0]:
            continue
        if separator == format.decimal and '"' not in text:
            continue
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows, before = [], 0
        try:
            for row in reader:
                rows.append((before, row, tuple(map(kind_of, row[: MAX_COLUMNS + 1]))))
                before = reader.line_num
        except csv.Error:
            continue
        score = weight * sum(
            kinds in (("number",), ("epoch",)) if alone else len(kinds) > 1 and _has_data(kinds) for _, _, kinds in rows
        )
        if score > best[0]:
            best = (score, separator, rows)
    if not best[0]:
        raise InputError(f"found no row of data in the first {HEAD_LINES} lines.")
    return best[1], best[2]


def _has_data(kinds: Iterable[str]) -> bool:
    return not _DATA_KINDS.isdisjoint(kinds)


def _find_start(head: list[_HeadRow], format: FileFormat) -> tuple[list[str], int, int]:
    """The column names, if any, the number of columns, and the number of lines above the data."""
    counts = Counter(kinds for _, _, kinds in head if _has_data(kinds))
    usual = max(counts, key=lambda kinds: (sum(kind in _DATA_KINDS for kind in kinds) > 1, counts[kinds]))
    timed = not _TIME_KINDS.isdisjoint(usual)

    def resembles_data(kinds: tuple[str, ...]) -> bool:
        shared = {kind for kind, expected in zip(kinds, usual, strict=False) if kind == expected}
        return not shared.isdisjoint(_TIME_KINDS) if timed else "number" in shared and "text" not in kinds

    first = next(index for index, (_, _, kinds) in enumerate(head) if kinds == usual)
    filled = len(usual) - usual.count("missing")
    titles = []  # The header names (nearly) every column, uses familiar names, and stands above any units.
    for index, (_, row, kinds) in enumerate(head[:first]):
        known, words = count_known_names(row, format), kinds.count("text")
        worded = words >= min(2, filled) or kinds == ("missing", "text")  # pandas and R name no index.
        if _TIME_KINDS.isdisjoint(kinds) and (known or (worded and not _has_data(kinds))):
            titles.append((len(row) >= filled and words >= filled - 1, known, words, -index))
    if not titles:
        start = next(before for before, _, kinds in head if kinds == usual or resembles_data(kinds))
        return [], len(usual), start
    index = -max(titles)[-1]
    start = next(before for before, _, kinds in head[index + 1 :] if _has_data(kinds))
    for before, row, kinds in head[:index]:
        if timed and resembles_data(kinds) and "text" not in kinds:
            raise InputError(f"line {before + 1}: {row[0][:60]!r} starts a row of data above the header.")
    return head[index][1], len(head[index][1]), start


def _read_rows(
    lines: Iterable[str], separator: str, header: list[str], width: int, start: int
) -> tuple[list[str], "array[int]"]:
    """All cells in one flat list, and each row's line."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    cells: list[str] = []
    numbers = array("q")
    try:
        for row in reader:
            if len(row) != width or not row[0] or row == header:
                # A lone "" is how a file of one column marks a missing value.
                if row == header or not ("".join(row).strip() or (width == 1 and row)):
                    continue
                if not _has_data(map(kind_of, row)) and row[0].startswith("#"):
                    continue
                if "".join(row[width:]).strip() and not _is_footer(row, cells[:width]):
                    raise InputError(
                        f"line {start + reader.line_num}: {separator.join(row)[:60]!r} has {len(row)} cells, "
                        f"but the table has {width} columns. Quote any cell that holds {separator!r}."
                    )
                row = (row + [""] * width)[:width]
            cells += row
            numbers.append(start + reader.line_num)
    except csv.Error as error:
        line = (numbers[-1] if numbers else start) + 1
        raise InputError(f"line {line}: a quotation mark is out of place or never closed ({error}).") from None
    return cells, numbers


def _is_footer(row: list[str], first_row: list[str]) -> bool:
    """Whether the row is a total or a note below the data."""
    kinds = list(map(kind_of, row))
    if "text" not in kinds or not _TIME_KINDS.isdisjoint(kinds):
        return False
    if "number" not in kinds:
        return not re.search(r"^\d.*[,;\t| ]-?\d", row[0])  # That is data with another separator.
    full = sum(kind_of(cell) in _DATA_KINDS for cell in first_row)
    return kinds.count("number") < full and any(map(_SUMMARY.match, row))
