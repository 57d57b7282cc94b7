"""Plain tables for the terminal."""

import math
import shutil
import sys
from collections.abc import Iterable, Sequence

from crawler.runtime.text import printable


def print_table(
    title: str, headings: Sequence[str], rows: Iterable[Sequence[object]], words: int = 1, note: str = ""
) -> None:
    """Print a table whose first `words` columns are aligned left. Cells are text, never markup."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(header_style="dim", box=None, pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(Text(printable(heading)), justify="left" if index < words else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    console = Console(width=shutil.get_terminal_size().columns if sys.stdout.isatty() else 220)
    console.print(Text(printable(title), style="bold"))
    console.print(table)
    if note:
        console.print(Text(printable(note), style="dim"))
    console.print()


def _cell(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    return f"{value:.6g}" if isinstance(value, float) else printable(str(value))
