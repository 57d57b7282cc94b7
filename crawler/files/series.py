"""Sorts a table's rows into series, and keeps several series from passing as one."""

import unicodedata
from contextlib import suppress

import numpy as np

from crawler.errors import InputError
from crawler.files.cells import Column, Table
from crawler.files.columns import NO_COLUMN, Roles, assign_roles, column_kind, list_columns
from crawler.files.model import FileFormat, Recording
from crawler.files.numbers import parse_numbers
from crawler.files.times import parse_zoned_times

MAX_SERIES = 200_000
# A few times with two values are corrections or the end of summer time. More are a sign of mixed series.
_MAX_CLASH_SHARE = 0.05
_ASK_SERIES = f"Name the series with --series-column, or give --series-column {NO_COLUMN}"


def split_series(table: Table, stem: str, format: FileFormat) -> list[Recording]:
    roles = assign_roles(table, format)
    values = parse_numbers(roles.value, format.decimal, table.separator)
    times, offsets = parse_zoned_times(roles.time, format, table.separator) if roles.time else (None, None)
    names, codes = _label_rows(roles.series, len(values))
    if times is None:
        times = _space_evenly(codes, format.every or 1.0)
    rows = np.flatnonzero(np.isfinite(values) & np.isfinite(times))
    if not len(rows):
        raise InputError(f"no row has both a time and a value (column {roles.value.label}).")
    if (format.series_column or "").lower() != NO_COLUMN:
        roles.series.extend(found := _find_series(roles, codes, times, values, rows, format))
        if found:
            names, codes = _label_rows(roles.series, len(values))
    if len(names) > MAX_SERIES:
        raise InputError(f"the file is over the limit of {MAX_SERIES:,} series.")
    if len(names) > 1 and "" in names and (unnamed := rows[codes[rows] == names.index("")]).size:
        raise roles.series[0].error(unnamed[0], "names no series. Fill in the name on every row.")

    rows = last_at_each_time(rows, codes, times)
    parts = np.split(rows, np.flatnonzero(np.diff(codes[rows])) + 1)
    if roles.series and not format.series_column:
        _check_spelling(roles.series[0], [names[codes[part[0]]] for part in parts], parts, times)
    totals = np.bincount(codes)
    panel = len(set(names) - {""}) > 1
    features = {}
    for column in roles.spare if panel else ():
        if column.name and column not in roles.series and column_kind(column) == "number":
            with suppress(InputError):
                features[column.name] = parse_numbers(column, format.decimal, table.separator)
    recordings = [
        Recording(
            name=names[codes[part[0]]] if panel else stem,
            times=times[part],
            values=values[part],
            group=stem if panel else None,
            skipped=int(totals[codes[part[0]]]) - len(part),
            offsets=None if offsets is None else offsets[part],
            features={name: numbers[part] for name, numbers in features.items()},
        )
        for part in parts
    ]
    return sorted(recordings, key=lambda recording: recording.name)


def _label_rows(columns: list[Column], count: int) -> tuple[list[str], np.ndarray]:
    """The series' names, and each row's index into them."""
    if not columns:
        return [""], np.zeros(count, np.int64)
    cells = columns[0].cells
    if len(columns) > 1:
        cells = ["/".join(map(str.strip, row)) for row in zip(*(c.cells for c in columns), strict=True)]
    names: dict[str, int] = {}
    codes = {cell: names.setdefault(_normalize_name(cell), len(names)) for cell in dict.fromkeys(cells)}
    return list(names), np.fromiter(map(codes.__getitem__, cells), np.int64, count)


def _normalize_name(name: str) -> str:
    """The name in one Unicode form, with single spaces and no control characters."""
    words = " ".join(unicodedata.normalize("NFC", name).split())
    return words if words.isprintable() else "".join(c for c in words if unicodedata.category(c) != "Cc")


def _check_spelling(column: Column, names: list[str], parts: list[np.ndarray], times: np.ndarray) -> None:
    """Refuse names such as 'north' and 'North' that have no time in common, as they are likely a typo."""
    seen: dict[str, np.ndarray] = {}
    for name, rows in zip(names, parts, strict=True):
        other = seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), rows)
        if other is not rows and not np.isin(times[rows], times[other]).any():
            raise column.error(
                rows[0],
                f"is nearly the name on {column.locate(other[0])}, {column.cells[other[0]][:60]!r}. "
                f"Spell them alike, or give --series-column {column.label} to keep them apart.",
            )


def _space_evenly(codes: np.ndarray, every: float) -> np.ndarray:
    order = np.argsort(codes, kind="stable")
    steps = np.empty(len(codes))
    steps[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return steps * every


def last_at_each_time(rows: np.ndarray, codes: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The rows sorted by series code and time, with only the newest entry of any that share both."""
    rows = _in_order(rows, codes, times)
    return rows[np.append(~_repeats(rows, codes, times), True)]


def _in_order(rows: np.ndarray, codes: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The rows sorted by series, then time. Of rows with one time the newest comes last, even in a reversed file."""
    rows = rows[np.argsort(codes[rows], kind="stable")]
    if np.sign(np.diff(times[rows]))[np.diff(codes[rows]) == 0].sum() < 0:
        rows = rows[::-1]
    return rows[np.lexsort((times[rows], codes[rows]))]


def _repeats(ordered: np.ndarray, codes: np.ndarray, times: np.ndarray) -> np.ndarray:
    return (np.diff(codes[ordered]) == 0) & (np.diff(times[ordered]) == 0)


def _find_series(
    roles: Roles, codes: np.ndarray, times: np.ndarray, values: np.ndarray, rows: np.ndarray, format: FileFormat
) -> list[Column]:
    """A further column that tells series apart, if the rows need one and just one fits."""

    def measure(keys: np.ndarray) -> tuple[np.ndarray, float]:
        """The pairs of rows that give one time two values, and the usual step between values."""
        ordered = _in_order(rows, keys, times)
        steps = np.abs(np.diff(values[ordered] / 2))
        clashes = np.flatnonzero(_repeats(ordered, keys, times) & (steps > 0))
        within = steps[np.diff(keys[ordered]) == 0]
        return np.column_stack([ordered[clashes], ordered[clashes + 1]]), float((within / len(rows)).sum())

    clashes, roughness = measure(codes)
    mixed = len(clashes) > _MAX_CLASH_SHARE * len(rows)
    fitting = []
    for column in roles.spare:
        textual = column_kind(column) == "text"
        if not (mixed or (textual and not roles.series and len(rows) >= 20)):
            continue
        if len(set(column.cells)) > MAX_SERIES:
            continue
        names, own = _label_rows([column], len(codes))
        if not 1 < len(names) <= max(2, len(rows) / 2 if mixed else len(rows) / 10):
            continue
        left, own_roughness = measure(codes * len(names) + own)
        if mixed and len(left) <= _MAX_CLASH_SHARE * len(clashes):
            fitting.append(column)
        elif not mixed and own_roughness < roughness / 4:
            raise column.error(0, f"may name one of several series. {_ASK_SERIES} to read the rows as one.")
    if not mixed or (format.series_column and not fitting):
        return []
    if len(fitting) == 1 and column_kind(fitting[0]) == "text" and not format.series_column:
        return fitting
    earlier, later = sorted(clashes[0])
    hint = f" Column {list_columns(fitting)} would tell them apart." if fitting else ""
    raise (roles.time or roles.value).error(
        later,
        f"is also the time of {roles.value.locate(earlier)}, which has another value "
        f"({len(clashes):,} such rows).{hint} {_ASK_SERIES} to keep the last value of each time.",
    )
