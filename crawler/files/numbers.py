"""Reads a column of numbers, however its locale writes them."""

import re
from contextlib import suppress

import numpy as np

from crawler.files.cells import Column, is_missing

_TYPOGRAPHY = str.maketrans("\u2212\u2013\u2019\u00a0\u202f\u2009", "--'   ")
_NUMBER_WITH_UNIT = re.compile(r"(\(?)([-+]?)([$€£¥]?) ?(\(?)([-+]?)([\d.,' eE+-]*?[\d.]) ?([%$€£¥]?)(\)|-|)")
_UNIT_MARK = re.compile(r"[()%$€£¥]|-$", re.MULTILINE)
_THOUSANDS_OR_DECIMAL = re.compile(r"\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*")


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{thousands}' ]\d{{3}})+|(?:[{thousands}]\d\d)+[{thousands}]\d{{3}})"
    return re.compile(rf"[-+]?(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?|nan")


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_TO_PYTHON = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}


def parse_numbers(column: Column, decimal: str | None, separator: str) -> np.ndarray:
    """The column as float64, with NaN where a number is missing."""
    # Locales that write 1.234 for 1234 save with semicolons or tabs.
    point_is_decimal = decimal == "." or (decimal is None and separator not in ";\t")
    if point_is_decimal or (decimal is None and not _points_may_group(column.cells)):
        with suppress(ValueError):
            return _floats(column.cells)
    text = "\n".join(["nan" if is_missing(cell) else cell.strip() for cell in column.cells])
    cells = text.translate(_TYPOGRAPHY).split("\n")
    if len(cells) != len(column.cells):
        raise column.error(next(i for i, cell in enumerate(column.cells) if "\n" in cell.strip()), "is not a number.")
    if _UNIT_MARK.search(text):
        cells = _strip_units(column, cells)
    mark = decimal or _find_decimal(column, cells, point_is_decimal)
    if decimal and (row := _first_mismatch(cells, mark)) is not None:
        raise column.error(row, f"is not a number with --decimal {mark!r}.")
    return _floats("\n".join(cells).translate(_TO_PYTHON[mark]).split("\n"))


def _floats(cells: list[str]) -> np.ndarray:
    return np.fromiter(map(float, cells), np.float64, len(cells))


def _points_may_group(cells: list[str]) -> bool:
    pointed = [cell for cell in cells if "." in cell]
    return bool(pointed) and all(map(_THOUSANDS_OR_DECIMAL.fullmatch, pointed))


def _strip_units(column: Column, cells: list[str]) -> list[str]:
    """Takes off currency and percent signs, and reads accountants' (5) and 5- as -5."""
    bare, units = [], set()
    for row, cell in enumerate(cells):
        if len(cell) < 64 and (match := _NUMBER_WITH_UNIT.fullmatch(cell)):
            outer, sign, prefix, inner, late_sign, digits, suffix, end = match.groups()
            if (outer + inner == "(") == (end == ")"):
                cell = ("-" if end else "") + sign + late_sign + digits
                units.add(prefix + suffix)
                if len(units - {""}) > 1 or units == {"", "%"}:
                    raise column.error(row, "is in another unit than the numbers above it.")
        bare.append(cell)
    return bare


def _first_mismatch(cells: list[str], mark: str) -> int | None:
    fits = _GRAMMARS[mark].fullmatch
    return next((row for row, cell in enumerate(cells) if not fits(cell)), None)


def _find_decimal(column: Column, cells: list[str], point_is_decimal: bool) -> str:
    point, comma = _first_mismatch(cells, "."), _first_mismatch(cells, ",")
    if point is not None and comma is not None:
        row = max(point, comma)
        if any(grammar.fullmatch(cells[row]) for grammar in _GRAMMARS.values()):
            other = column.locate(min(point, comma))
            raise column.error(row, f"has another decimal mark than {other}. Use one mark throughout.")
        raise column.error(row, "is not a number. Correct or empty the cell, or choose another column.")
    if point is not None:
        return ","
    if comma is None:
        for row, cell in enumerate(cells):
            if "," in cell or ("." in cell and not point_is_decimal):
                raise column.error(row, "may hold decimals or thousands. Give --decimal '.' or --decimal ','.")
    return "."
