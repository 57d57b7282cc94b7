"""Sorts a table's rows into series, and keeps several series from passing as one."""

import re
import unicodedata
from collections import Counter
from contextlib import suppress
from functools import cache

import numpy as np

from crawler.errors import InputError
from crawler.files.cells import Column
from crawler.files.columns import NO_COLUMN, Roles, list_columns
from crawler.files.model import FileFormat, NoteCallback, Recording
from crawler.files.times import add_parts, joined, parse_times

MAX_SERIES = 200_000
# A few times with two values are corrections or the end of summer time. More are a sign of mixed series.
_MAX_CLASH_SHARE = 0.05
_FILL_VALUES = [float(f"-{'9' * whole}.{'9' * part}") for whole in range(2, 10) for part in range(4)]
_FILL_VALUES += [-each for each in _FILL_VALUES[4:]] + [1e20, 9.96921e36, 9.969209968386869e36, 32767, 65535]
_FILL_VALUES += [-200, -666, -777, -888, -6999, -7777, -7999, -8888, -32767, -32768]


def split_series(roles: Roles, stem: str, format: FileFormat, note: NoteCallback) -> dict[tuple[int, int], Recording]:
    """A series for each name in each column of values, under the index of that column and of a row with that name."""
    table = np.array([column.numbers(format.decimal) for column in roles.values])
    names, codes = _label_rows(roles.series, table.shape[1])
    times, offsets = (roles.time and parse_times(joined(roles.time))) or (_count(codes) * format.every, None)
    times = add_parts(times, roles.parts)
    if (format.series_column or "").lower() != NO_COLUMN and (more := _find_series(roles, codes, times, table)):
        roles.series.append(more)
        roles.spare.remove(more)
        names, codes = _label_rows(roles.series, len(codes))
    if len(names) * len(table) > MAX_SERIES:
        raise InputError(f"the file is over the limit of {MAX_SERIES:,} series.")
    is_long, totals, features = len(set(names) - {""}) > 1, np.bincount(codes), dict[str, np.ndarray]()
    for column in [column for column in roles.spare if is_long and column.kind == "number"]:
        with suppress(InputError):
            features[column.name] = column.numbers(format.decimal)
    found, empty, headings = {}, [], Counter(column.name for column in roles.values)
    for at, (column, values) in enumerate(zip(roles.values, table, strict=True)):
        if (fills := _fill_values(values, codes, format.missing)).any() and format.missing is None:
            fill = f"the fill value {values[fills][0]:g} in column {column.label}"
            note(f"read {fill} as missing. See {format.option('missing')}.")
        rows = last_at_each_time(np.flatnonzero(np.isfinite(values) & np.isfinite(times) & ~fills), codes, times)
        parts = np.split(rows, codes[rows].searchsorted(np.arange(1, len(names))))
        if len(names) > 1:
            _check_names(roles.series[0], dict(zip(names, parts, strict=True)), times)
        heading = column.name if column.name and headings[column.name] == 1 else f"{column.name} {column.position}"
        for label, total, part in zip(names, totals.tolist(), parts, strict=True):
            name = "/".join(([label] if is_long else []) + ([heading.strip()] if len(table) > 1 else []))
            if len(part):
                zones, own = None if offsets is None else offsets[part], {key: x[part] for key, x in features.items()}
                group, skipped = stem if name else None, total - len(part)
                found[at, part[0]] = Recording(name or stem, times[part], values[part], group, skipped, zones, own)
            elif name:
                empty.append(name)
    if not found:
        raise InputError(f"no row has both a time and a value (column {roles.values[0].label}).")
    if skipped := table.size - sum(len(each.values) for each in found.values()):
        whole = f" That is all of {len(empty):,} series, such as {empty[0][:60]!r}." if empty else ""
        note(f"left out {skipped:,} of {table.size:,} values as missing or repeated.{whole}")
    if roles.spare and not format.value_column:
        hint = f" See {format.option('value_column')}." if any(each.kind == "number" for each in roles.spare) else ""
        note(f"took no series from column {list_columns(roles.spare)}.{hint}")
    return found


def _fill_values(values: np.ndarray, codes: np.ndarray, stated: tuple[float, ...] | None) -> np.ndarray:
    """Which values stand for no value: those stated, or else any like -999 that is far outside its series."""
    if not (suspects := np.isin(values, _FILL_VALUES if stated is None else stated)).any() or stated:
        return suspects
    lowest, highest = np.zeros((2, codes.max() + 1))
    np.fmin.at(lowest, codes[~suspects], values[~suspects])
    np.fmax.at(highest, codes[~suspects], values[~suspects])
    # A price may well be 999, so a positive one must dwarf the others, and there must be some.
    return suspects & ((values / 2 < lowest[codes]) | ((values / 5 > highest[codes]) & (highest[codes] > 0)))


def _label_rows(columns: list[Column], count: int) -> tuple[list[str], np.ndarray]:
    """The series' names, each in one Unicode form and with single spaces, and each row's index into them."""
    names: dict[str, int] = {}

    @cache
    def code(*cells: object) -> int:
        name = "/".join(" ".join(unicodedata.normalize("NFC", str(cell)).split()) for cell in cells)
        return names.setdefault(re.sub(r"[\0-\x1f\x7f-\x9f]", "", name), len(names))

    codes = np.fromiter(map(code, *(each.cells for each in columns)), int) if columns else np.full(count, code())
    return list(names), codes


def _check_names(column: Column, parts: dict[str, np.ndarray], times: np.ndarray) -> None:
    """Refuse an empty name, and names such as 'north' and 'North' that have no time in common: likely a typo."""
    seen, format = dict[str, np.ndarray](), column.format
    for name, rows in [(name, rows) for name, rows in parts.items() if len(rows)]:
        if not name:
            raise column.error(rows[0], "names no series. Fill in the name on every row.")
        other = seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), rows)
        if other is not rows and not format.series_column and not np.isin(times[rows], times[other]).any():
            raise column.error(
                rows[0],
                f"is nearly the name on {column.locate(other[0])}, {str(column.cells[other[0]])[:60]!r}. "
                f"Spell them alike, or give {format.option('series_column')} {column.label} to keep them apart.",
            )


def _count(codes: np.ndarray) -> np.ndarray:
    """How many rows of its series stand above each row."""
    return (codes.argsort(kind="stable").argsort() - np.sort(codes).searchsorted(codes)).astype(float)


def last_at_each_time(rows: np.ndarray, codes: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The rows sorted by series code and time, with only the newest entry of any that share both."""
    rows, repeats = _in_order(rows, codes, times)
    return np.delete(rows, np.flatnonzero(repeats))


def _in_order(rows: np.ndarray, codes: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows by series, then time, and whether the next has both alike. It is newer, even in a reversed file."""
    rows = rows[np.argsort(codes[rows], kind="stable")]
    if np.sign(np.diff(times[rows]))[np.diff(codes[rows]) == 0].sum() < 0:
        rows = rows[::-1]
    rows = rows[np.lexsort((times[rows], codes[rows]))]
    return rows, (np.diff(codes[rows]) == 0) & (np.diff(times[rows]) == 0)


def _find_series(roles: Roles, codes: np.ndarray, times: np.ndarray, table: np.ndarray) -> Column | None:
    """A further column that tells series apart, if the rows need one and there is no doubt which."""
    rows = np.flatnonzero(np.isfinite(times) & np.isfinite(table).any(axis=0))
    values = (table / (2 * len(table))).sum(axis=0, where=np.isfinite(table))

    def measure(keys: np.ndarray) -> tuple[np.ndarray, float]:
        """The pairs of rows that give one time two values, and the usual step between values."""
        ordered, repeats = _in_order(rows, keys, times)
        steps = np.abs(np.diff(values[ordered]))
        clashes = np.flatnonzero(repeats & (steps > 0))
        within = steps[np.diff(keys[ordered]) == 0]
        return np.column_stack([ordered[clashes], ordered[clashes + 1]]), float((within / len(rows)).sum())

    format = roles.values[0].format
    option = format.option("series_column")
    ask = f"Name the series' columns with {option}, or give {option} {NO_COLUMN}"
    clashes, roughness = measure(codes)
    mixed, fitting = len(clashes) > _MAX_CLASH_SHARE * len(rows), {}
    for column in roles.spare + roles.values * (len(table) > 1):
        is_tried = mixed or (column.kind == "text" and not roles.series and len(rows) >= 20)
        if is_tried and 1 < len(set(column.cells)) <= min(max(3, len(rows) / (2 if mixed else 10)), MAX_SERIES):
            names, own = _label_rows([column], len(codes))
            left, own_roughness = measure(codes * len(names) + own)
            if mixed and len(names) <= max(2, len(rows) / 2) and len(left) <= _MAX_CLASH_SHARE * len(clashes):
                fitting[column] = own.tobytes()  # A name and its code split the rows alike.
            elif not mixed and own_roughness < roughness / 4:
                raise column.error(0, f"may name one of several series. {ask} to read the rows as one.")
    if not mixed or (format.series_column and not fitting):
        return None
    textual = [column for column in fitting if column.kind == "text"]
    if textual and len(set(fitting.values())) == 1 and not format.series_column:
        return textual[0]
    earlier, later = sorted(clashes[0])
    hint = f" Column {list_columns(list(fitting))} would tell them apart." if fitting else ""
    raise (roles.time or roles.values)[0].error(
        later,
        f"is also the time of {roles.values[0].locate(earlier)}, which has another value "
        f"({len(clashes):,} such rows).{hint} {ask} to keep the last value of each time.",
    )
