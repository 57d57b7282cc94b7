"""Columns of cells: what kind they are, how they are written, and where in the file they stand."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from math import isnan
from typing import Any, NamedTuple

import numpy as np

from crawler.errors import InputError
from crawler.files.model import FileFormat
from crawler.files.spelling import MONTH, read_date, read_dates, read_number, read_numbers

_MISSING = frozenset(
    {"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "...", ":", "?", "\\n", "missing", "none", "null", "nil"}
    | {"na", "n/a", "n.a.", "n/e", "<na>", "nan", "-nan", "nat", "inf", "+inf", "-inf", "infinity", "-infinity"}
    | {"#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
    | {"unavailable", "unknown", "undefined", "no data", "***", "****"}
)
_AS_NAN = {spelled: "nan" for each in _MISSING for spelled in (each, each.upper(), each.title()) if "inf" not in each}


class Convention(NamedTuple):
    """Something that locales write in one of two ways, and the readers of a cell and of many, given either."""

    name: str
    choices: tuple[str, str]
    read: Callable[[str, str], tuple[float, Any]]
    read_all: Callable[[Sequence[str], str], tuple[np.ndarray, np.ndarray]]
    failure: str

    def fitting(self, cell: str) -> list[str]:
        return [choice for choice in self.choices if not isnan(self.read(cell, choice)[0])]

    def vote(self, cells: Iterable[str]) -> tuple[str | None, list[str]]:
        """The choice that most cells need. If none needs either, None and the cells whose meaning depends on it."""
        cells = dict.fromkeys(cells)
        if votes := Counter(islice((fits[0] for fits in map(self.fitting, cells) if len(fits) == 1), 25)):
            return votes.most_common(1)[0][0], []
        return None, [cell for cell in cells if len({self.read(cell, each)[0] for each in self.fitting(cell)}) > 1]


DECIMAL = Convention(
    "decimal mark", (".", ","), read_number, read_numbers, "is not a number. Correct or empty the cell."
)
ORDER = Convention(
    "date order", ("dmy", "mdy"), read_date, read_dates, "is not a date. Write it like 2024-01-31 14:30:00+01:00."
)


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


@dataclass(frozen=True)
class DateCells(Sequence[str]):
    """A pandas DatetimeIndex as cells of text, which are written only when they are looked at."""

    moments: Any

    def __len__(self) -> int:
        return len(self.moments)

    def __getitem__(self, at: Any) -> Any:
        return DateCells(self.moments[at]) if isinstance(at, slice) else self._text(self.moments[at])

    def __iter__(self) -> Iterator[str]:
        return map(self._text, self.moments)

    @staticmethod
    def _text(moment: object) -> str:
        return str(moment).replace("NaT", "")


@dataclass(frozen=True, eq=False)
class Column:
    """One column's cells, with their places in the file for error messages."""

    name: str  # "" where the file gives none
    position: int  # counted from 1
    cells: Any  # a list of text; from a typed table also DateCells or an array of floats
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
        found, qualifiers = convention.read_all(self.cells, choice)
        for row in np.flatnonzero(np.isnan(found) & is_strict).tolist():
            if kind_of(self.cells[row]) != "missing":
                if not convention.fitting(self.cells[row]):
                    raise self.error(row, convention.failure)
                shown = (self.locate(at) for at, cell in enumerate(self.cells) if convention.fitting(cell) == [choice])
                raise self.error(row, f"has another {convention.name} than {next(shown, repr(choice))}.")
        return found, qualifiers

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
        has_no_point = "." not in "".join(self.cells)
        if decimal == "." or (not decimal and self.separator not in (";", "\t")) or has_no_point:
            with suppress(ValueError):
                return _plain_numbers(self.cells)
        if (decimal := decimal or self.find_decimal() or ".") == "," and has_no_point:
            with suppress(ValueError):
                return _plain_numbers([cell.replace(",", ".") for cell in self.cells])
        numbers, units = self.parse(DECIMAL, decimal)
        is_money = set(units) <= {"", *"$€£¥"}  # Spreadsheets put a currency's sign on some rows only.
        rows = np.flatnonzero((np.abs(numbers) > 0) & ((units != "") | (not is_money)))
        if len(others := rows[units[rows] != units[rows[:1]]]):
            first = f"{self.locate(rows[0])}, {self.cells[rows[0]][:60]!r}"
            raise self.error(others[0], f"is in another unit than {first}. Export the numbers in one unit.")
        return numbers


def _plain_numbers(cells: Sequence[str]) -> np.ndarray:
    """The cells as Python reads them, with NaN for a missing one. Raises ValueError."""
    return np.fromiter(map(float, map(_AS_NAN.get, cells, cells)), float, len(cells))
