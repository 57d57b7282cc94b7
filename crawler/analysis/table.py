"""A table of text, which the terminal and the report can both show."""

import time
from collections.abc import Sequence
from typing import NamedTuple


class Table(NamedTuple):
    """A table whose first `words` columns are words. A cell of None is unknown."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]
    words: int = 1
    note: str = ""


def utc_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(seconds))
