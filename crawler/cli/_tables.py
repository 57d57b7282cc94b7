"""Plain tables for the terminal."""

import math
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence

import click
from rich.cells import cell_len

from crawler.runtime.text import printable


def print_table(
    title: str, headings: Sequence[str], rows: Iterable[Sequence[object]], words: int = 1, note: str = ""
) -> None:
    """Print a table whose first `words` columns are aligned left. Cells are text, never markup."""
    cells = [list(map(printable, headings)), *(list(map(_cell, row)) for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    click.secho(printable(title), bold=True)
    if sys.stdout.isatty() and sum(widths) + 2 * (len(widths) - 1) > shutil.get_terminal_size().columns:
        _print_folded(cells, words)
    else:
        heading, *lines = ("  ".join(_padded(row, widths, words)).rstrip() for row in cells)
        click.echo("\n".join([click.style(heading, dim=True), *lines]))
    click.secho(f"{printable(note)}\n" if note else "", dim=True)


def _padded(row: list[str], widths: list[int], words: int) -> Iterator[str]:
    for index, (text, width) in enumerate(zip(row, widths, strict=True)):
        space = " " * (width - cell_len(text))
        yield text + space if index < words else space + text


def _print_folded(cells: list[list[str]], words: int) -> None:
    """Only for a narrow terminal, since rich takes nearly a millisecond a row."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(header_style="dim", box=None, pad_edge=False)
    for index, heading in enumerate(cells[0]):
        table.add_column(Text(heading), justify="left" if index < words else "right", overflow="fold")
    for row in cells[1:]:
        table.add_row(*map(Text, row))
    Console().print(table)


def _cell(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    return f"{value:.6g}" if isinstance(value, float) else printable(str(value))
