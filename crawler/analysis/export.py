"""A state folder's tables as CSV."""

import csv
import io
import sqlite3
from pathlib import Path

from crawler.analysis import contest
from crawler.analysis.status import require_play
from crawler.errors import InputError
from crawler.play.ledger import EXPORTS
from crawler.runtime.database import has_table, reading
from crawler.runtime.text import escape_formula


def ledger_csv(folder: Path, table: str) -> str:
    with reading(folder) as connection:
        require_play(connection, folder)
        return query_csv(connection, EXPORTS[table])


def exchange_csv(folder: Path, table: str) -> str:
    """A table of every player on the folder's own exchange."""
    with reading(folder) as connection:
        if not has_table(connection, "exchange_players"):
            raise InputError(f"{folder} holds no exchange, so it has no standings. Its host has them.")
        contest.add_missing_tables(connection)
        return query_csv(connection, contest.EXPORTS[table])


def query_csv(connection: sqlite3.Connection, query: str) -> str:
    text = io.StringIO()
    rows, writer = connection.execute(query), csv.writer(text)
    writer.writerow(column[0] for column in rows.description)
    writer.writerows([escape_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue()
