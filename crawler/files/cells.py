"""Columns of cells: what kind they are, how they are written, and where in the file they stand."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from math import isnan
from typing import Any, NamedTuple

import numpy as np

from crawler.errors import InputError
from crawler.files.model import FileFormat
from crawler.files.spelling import MONTH, read_date, read_number

_MISSING = frozenset(
    {"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "...", ":", "?", "\\n", "missing", "none", "null", "nil"}
    | {"na", "n/a", "n.a.", "n/e", "<na>", "nan", "-nan", "nat", "inf", "+inf", "-inf", "infinity", "-infinity"}
    | {"#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
    | {"unavailable", "unknown", "undefined", "no data", "***", "****"}
)


class Convention(NamedTuple):
    """Something that locales write in one of two ways, and the reader of a cell, given either."""

    name: str
    choices: tuple[str, str]
    read: Callable[[str, str], tuple[float, Any]]
    failure: str

    def fitting(self, cell: str) -> list[str]:
        return [choice for choice in self.choices if not isnan(self.read(cell, choice)[0])]

    def vote(self, cells: Iterable[str]) -> tuple[str | None, list[str]]:
        """The choice that most cells need. If none needs either, None and the cells whose meaning depends on it."""
        cells = dict.fromkeys(cells)
        if votes := Counter(islice((fits[0] for fits in map(self.fitting, cells) if len(fits) == 1), 25)):
            return votes.most_common(1)[0][0], []
        return None, [cell for cell in cells if len({self.read(cell, each)[0] for each in self.fitting(cell)}) > 1]


DECIMAL = Convention("decimal mark", (".", ","), read_number, "is not a number. Correct or empty the cell.")
ORDER = Convention("date order", ("dmy", "mdy"), read_date, "is not a date. Write it like 2024-01-31 14:30:00+01:00.")


@lru_cache(2**12)
def kind_of(cell: object) -> str:
    """A cell's kind: missing, epoch, number, clock, date or text."""
    if (text := str(cell).strip()[:99]).lower() in _MISSING:
        return "missing"
    if plain := re.fullmatch(r"(\d{9,19}(?:[.,]\d+)?)|-?\d+(?:\.\d+)?", text):
        return "epoch" if plain[1] else "number"
    if DECIMAL.fitting(text) and not re.search(rf"\d ({MONTH}|Q\d)", text):
        return "number"
    return "date" if ORDER.fitting(text) else "clock" if re.match(r"\d\d?:\d\d", text) else "text"


@dataclass(frozen=True, eq=False)
class Column:
    """One column's cells, with their places in the file for error messages."""

    name: str  # "" where the file gives none
    position: int  # counted from 1
    cells: Any  # a list of text, or an array of floats from a typed table
    places: Sequence[int]
    format: FileFormat
    separator: str = ""  # of a delimited file, whose places are lines

    @property
    def label(self) -> str:
        """What a user types to pick this column."""
        return repr(self.name) if 0 < len(self.name) <= 120 and self.name.isprintable() else str(self.position)

    @cached_property
    def kind(self) -> str:
        """The commonest kind among cells from all over the column."""
        samples = (self.cells[:: len(self.cells) // 40 + 1], self.cells)
        filled = (Counter(islice(filter("missing".__ne__, map(kind_of, cells)), 40)) for cells in samples)
        return next((counts.most_common(1)[0][0] for counts in filled if counts), "missing")

    def locate(self, row: int) -> str:
        return f"{'line' if self.separator else 'row'} {self.places[row]}"

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.locate(row)}, column {self.label}: {str(self.cells[row])[:60]!r} {problem}")

    def parse(self, convention: Convention, choice: str, is_strict: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Both things that the convention reads in each cell. If strict, only a missing cell may give NaN."""
        read = lru_cache(2**16)(lambda cell: convention.read(cell, choice))
        pairs = np.fromiter(map(read, self.cells), "f8,O", len(self.cells))
        for row in np.flatnonzero(np.isnan(pairs["f0"]) & is_strict).tolist():
            if kind_of(self.cells[row]) != "missing":
                if not convention.fitting(self.cells[row]):
                    raise self.error(row, convention.failure)
                shown = (self.locate(at) for at, cell in enumerate(self.cells) if convention.fitting(cell) == [choice])
                raise self.error(row, f"has another {convention.name} than {next(shown, repr(choice))}.")
        return pairs["f0"].copy(), pairs["f1"]

    def find_decimal(self) -> str | None:
        """The decimal mark, or None if it makes no difference. Raises InputError if no cell shows it."""
        mark, unclear = DECIMAL.vote(cell for cell in self.cells if "," in cell or "." in cell)
        for cell in unclear:
            if "," in cell or self.separator in (";", "\t"):  # Locales that write 1.234 for 1234 save with these.
                problem = f"may hold decimals or thousands. Choose '.' or ',' with {self.format.option('decimal')}."
                raise self.error(self.cells.index(cell), problem)
        return "." if unclear else mark

    def numbers(self, decimal: str | None) -> np.ndarray:
        """The cells as float64, with NaN where a number is missing."""
        if isinstance(self.cells, np.ndarray):
            return self.cells
        if decimal == "." or (not decimal and self.separator not in (";", "\t")) or "." not in "".join(self.cells):
            with suppress(ValueError):
                return np.array([cell or "nan" for cell in self.cells], float)
        numbers, units = self.parse(DECIMAL, decimal or self.find_decimal() or ".")
        is_money = set(units) <= {"", *"$€£¥"}  # Spreadsheets put a currency's sign on some rows only.
        rows = np.flatnonzero((np.abs(numbers) > 0) & ((units != "") | (not is_money)))
        if len(others := rows[units[rows] != units[rows[:1]]]):
            first = f"{self.locate(rows[0])}, {self.cells[rows[0]][:60]!r}"
            raise self.error(others[0], f"is in another unit than {first}. Export the numbers in one unit.")
        return numbers
