"""Hands each kind of file to the library that reads it: delimited text, JSON, workbooks and Parquet."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from charset_normalizer import from_bytes

from crawler.errors import InputError
from crawler.files.cells import Column, DateCells, kind_of
from crawler.files.model import FileFormat, NoteCallback
from crawler.files.table import HEAD_ROWS, Row, check_limit, check_size, find_table, has_data

MAX_BYTES = 256 * 2**20
MAX_LINE_BYTES = 100_000

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ARCHIVES = (".gz", ".bz2", ".xz", ".zip")
SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".parquet", *_WORKBOOKS)
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_NO_SEPARATOR = "\x1f"
# Earlier ones win a tie. The last two count for less: "12,5" is also one cell, and dates hold spaces.
_SEPARATOR_WEIGHTS = {"\t": 1.0, ";": 1.0, "|": 1.0, ",": 1.0, _NO_SEPARATOR: 0.6, " ": 0.5}


def unpacked_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _ARCHIVES else path


def read_columns(path: Path, format: FileFormat, note: NoteCallback) -> list[Column]:
    check_limit(path.stat().st_size, MAX_BYTES, "bytes")
    if path.suffix.lower() in _WORKBOOKS:
        return find_table(_sheet_rows(path, format.sheet, note), "", format, note)
    if path.suffix.lower() == ".parquet":
        import pyarrow.parquet

        with _reading("Parquet"), pyarrow.parquet.ParquetFile(path) as file:
            check_size(file.metadata.num_rows, file.metadata.num_columns)
            return frame_columns(with_index_columns(file.read().to_pandas()), format)
    if path.suffix.lower() in _ARCHIVES:
        from pandas.io.common import get_handle

        with _reading("an archive"), get_handle(path.absolute(), "rb", compression="infer", is_text=False) as opened:
            return text_columns(opened.handle.read(MAX_BYTES + 1), format, note)
    with path.open("rb") as plain:
        return text_columns(plain.read(path.stat().st_size or MAX_BYTES + 1), format, note)  # A pipe has no size.


def with_index_columns(frame: Any) -> Any:
    """A pandas DataFrame, led by its index unless that only numbers the rows. An unnamed index is called `ds`."""
    if any(frame.index.names) or frame.index.inferred_type in ("datetime64", "datetime", "date", "period"):
        return frame.reset_index(names=None if any(frame.index.names) else "ds", allow_duplicates=True)
    return frame if frame.index.dtype.kind in "iu" else frame.reset_index(allow_duplicates=True)


def frame_columns(frame: Any, format: FileFormat) -> list[Column]:
    import pandas as pd

    columns = []
    for position, (name, cells) in enumerate(frame.items(), 1):
        if cells.dtype.kind in "fb":
            cells = cells.to_numpy(float, na_value=np.nan)
        elif isinstance(cells.array, pd.arrays.DatetimeArray) and 1 <= cells.min().year <= cells.max().year <= 9999:
            cells = DateCells(pd.DatetimeIndex(cells))
        else:
            codes, distinct = (cells.map(str, na_action="ignore") if cells.dtype == object else cells).factorize()
            distinct = distinct.to_timestamp() if hasattr(distinct, "qyear") else distinct
            cells = np.array([*map(str, distinct), ""], object)[codes].tolist()
        label = "/".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)
        columns.append(Column(label.strip(), position, cells, range(1, len(frame) + 1), format))
    return columns


def text_columns(data: bytes, format: FileFormat, note: NoteCallback) -> list[Column]:
    check_limit(len(data), MAX_BYTES, "bytes")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"PAR1")):
        raise InputError("this is a workbook, an archive or Parquet. Give the file's name the ending that it needs.")
    encoding = format.encoding
    with _reading(f"text in --encoding {encoding}"):
        text = data.decode(encoding) if encoding else from_bytes(data, cp_isolation=_ENCODINGS).best()
    if text is None:
        raise InputError(f"this is not UTF-8, UTF-16 or Windows-1252. If it is text, give {format.option('encoding')}.")
    # A stream over bytes takes a quarter of StringIO's memory.
    data = str(text).lstrip("\ufeff").encode(errors="replace").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    del text
    if not data or data.isspace():
        raise InputError("the file is empty.")
    if re.match(rb"\s*(\[\s*[\[\]{]|\{)", data):
        return _json_columns(data, format)
    check_size(data.count(b"\n") - 1, 1)
    lengths = np.diff(np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")), prepend=-1, append=len(data)) - 1
    check_limit(lengths.max(), MAX_LINE_BYTES, f"bytes in a line (line {lengths.argmax() + 1})")
    separator = _choose_separator([line.decode() for line in islice(io.BytesIO(data), HEAD_ROWS)], format.decimal)
    return find_table(_delimited_rows(map(bytes.decode, io.BytesIO(data)), separator), separator, format, note)


@contextmanager
def _reading(what: str) -> Iterator[None]:
    """A block in which a library's many kinds of error, on a damaged file, become InputError."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"it cannot be read as {what}: {str(error)[:200]}") from None


def _choose_separator(lines: list[str], decimal: str | None) -> str:
    """The separator that cuts a number or a date out of the most lines."""
    text, scores = "".join(lines), dict.fromkeys(_SEPARATOR_WEIGHTS, 0.0)
    for separator, weight in _SEPARATOR_WEIGHTS.items():
        alone = separator == _NO_SEPARATOR
        if (alone or separator in text) and (separator != decimal or '"' in text):
            with suppress(csv.Error):
                for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
                    fits = row and kind_of(row[0]) in ("number", "epoch") if alone else len(row) > 1 and has_data(row)
                    scores[separator] += weight * bool(fits)
    return max(scores, key=scores.__getitem__)


def _delimited_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    # Strict, since a stray quotation mark would otherwise swallow the rows up to the next one.
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: a quotation mark is out of place or never closed ({error}).") from None


def _json_columns(data: bytes, format: FileFormat) -> list[Column]:
    check_size(max(data.count(b"[") + data.count(b"{") - 1, data.count(b",") // 2), 2)
    with _reading("JSON"):
        rows = json.loads(data, parse_float=str, parse_int=str, parse_constant=str)
    for number, row in enumerate(rows if isinstance(rows, list) else [None], 1):
        if type(row) is not list or len(row) != 2 or not {type(row[0]), type(row[1])} <= {str, type(None)}:
            raise InputError(f"item {number}: JSON must be a list of [time, value] pairs, as /lagged gives.")
    places, names = range(1, len(rows) + 1), ("time", "value")
    return [Column(name, at + 1, [row[at] or "" for row in rows], places, format) for at, name in enumerate(names)]


def _sheet_rows(path: Path, wanted: str | None, note: NoteCallback) -> Iterator[Row]:
    """The rows of the sheet that is wanted, or else of the longest."""
    import pandas as pd

    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as packed:
        check_limit(sum(each.file_size for each in packed.infolist()), MAX_BYTES, "bytes, unpacked")
    with _reading("a workbook"):
        sheets = pd.read_excel(path, None, header=None, dtype=str, na_filter=False, engine="calamine")
    name = wanted or max(sheets, key=lambda each: len(sheets[each]))
    others = ", ".join(repr(each) for each, sheet in sheets.items() if each != name and len(sheet))
    if name not in sheets:
        raise InputError(f"--sheet {name!r} is not among its sheets, {others}.")
    if others and not wanted:
        note(f"read the sheet {name!r}, and not {others}. --sheet picks another.")
    check_size(*sheets[name].shape)
    return enumerate(sheets[name].fillna("").to_numpy().tolist(), 1)
