"""Cells of text, what they look like, and where in the file they stand."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from crawler.errors import InputError

MISSING = frozenset(
    {"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "?", "\\n", "missing", "none", "null"}
    | {"na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "inf", "+inf", "-inf", "infinity", "-infinity"}
    | {"#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
CLOCK = r"\d\d?:\d\d"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_KINDS = re.compile(
    r"(?P<epoch>\d{9,19}(?:[.,]\d+)?$)"
    r"|(?P<date>\d{4}(?:[-/年]\d|-?q\d|\.\d\d?\.\d\d?(?!\d)|\d{4}t\d)|\d\d?[-/]\d\d"
    r"|\d\d?[-/.]\d\d?[-/.]\d\d"
    rf"|(?:[a-z]{{3,9}},? )?(?:\d\d?\.?[- ])?{_MONTH}[- ]\d\d?)"
    rf"|(?P<clock>{CLOCK})"
    r"|(?P<number>[-+\u2212($€£¥ ]{0,4}(?:\d{1,3}(?:\s\d{3})+|[.,]?\d)[\d.,'\u2019]*(?:e[-+]?\d+)?"
    r"(?:[-)%$€£¥\s]{0,4}|\s?°[cf]?|\s[a-z]{1,3})$)",
    re.IGNORECASE,
)


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def kind_of(cell: str) -> str:
    """A quick guess at a cell's kind: epoch, date, clock, number, text or missing. Parsing checks it later."""
    if match := _KINDS.match(cell.strip()[:64]):
        return str(match.lastgroup)
    return "missing" if is_missing(cell) else "text"


@dataclass(frozen=True)
class Column:
    """One column's cells, with their places in the file for error messages."""

    name: str  # "" where the file gives none
    position: int  # counted from 1
    cells: list[str]
    places: Sequence[int]
    place_word: str = "line"

    @property
    def label(self) -> str:
        """What a user types to pick this column."""
        return repr(self.name[:40]) if self.name else str(self.position)

    def locate(self, row: int) -> str:
        return f"{self.place_word} {self.places[row]}"

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.locate(row)}, column {self.label}: {self.cells[row][:60]!r} {problem}")


@dataclass(frozen=True)
class Table:
    """A file's columns, and the separator that it uses."""

    columns: list[Column]
    separator: str = ","
