"""What goes into the reader and what comes out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

TIME_UNITS = ("s", "ms", "us", "ns", "excel")

NoteCallback = Callable[[str], None]
"""A callback that receives a sentence on each thing that was left out."""


@dataclass(frozen=True)
class Recording:
    """One series, oldest first."""

    name: str
    times: np.ndarray  # float64 epoch seconds, strictly increasing
    values: np.ndarray  # float64, finite
    group: str | None = None  # the file's stem, when the file holds several series
    skipped: int = 0  # rows left out as missing or duplicate
    # Each time's seconds east of UTC; NaN for a date with no zone, which `times` reads as UTC. None for epochs.
    offsets: np.ndarray | None = None
    # A panel's further numeric columns, by name: one float64 for each time, NaN where it is missing.
    features: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class FileFormat:
    """The choices that settle an ambiguous file. Each field is the command-line option of the same name."""

    time_column: str | None = None
    value_column: str | None = None
    series_column: str | None = None
    date_order: str | None = None  # "dmy" or "mdy"
    decimal: str | None = None  # "." or ","
    encoding: str | None = None
    time_unit: str | None = None  # one of TIME_UNITS
    every: float | None = None  # seconds between rows, for a file with no times
    sheet: str | None = None
    missing: tuple[float, ...] | None = None  # the numbers that stand for no value

    def option(self, field: str) -> str:
        """What the user calls a field, for messages."""
        return f"--{field.replace('_', '-')}"
