"""The ledger as CSV."""

import csv
import io
from pathlib import Path

from crawler.analysis.status import require_play
from crawler.play.ledger import EXPORTS
from crawler.runtime.database import reading
from crawler.runtime.text import printable


def ledger_csv(folder: Path, table: str) -> str:
    text = io.StringIO()
    with reading(folder) as connection:
        require_play(connection, folder)
        rows, writer = connection.execute(EXPORTS[table]), csv.writer(text)
        writer.writerow(column[0] for column in rows.description)
        writer.writerows([_escape_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue()


def _escape_formula(text: str) -> str:
    """The text, escaped so that no spreadsheet takes it for a formula, even one that splits at semicolons."""
    text = printable(text).replace(";", ",")
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
