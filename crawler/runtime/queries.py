"""SQL helpers for the modules that own tables."""

import sqlite3
from collections.abc import Iterable
from typing import Any

from crawler.runtime.database import has_table

Rows = list[dict[str, Any]]


def select(connection: sqlite3.Connection, table: str, query: str, *parameters: object) -> Rows:
    """The query's rows by column name, or none if `table` has not been created."""
    if not has_table(connection, table):
        return []
    cursor = connection.execute(query, parameters)
    columns = [column[0] for column in cursor.description]
    return [dict(zip(columns, row, strict=True)) for row in cursor]


def write_rows(
    connection: sqlite3.Connection, table: str, key: str, rows: Iterable[tuple[tuple, tuple | None]]
) -> None:
    """Write pairs of a key and the other columns' values, or None to delete the row. `key` names the key's columns."""
    replaced, deleted = [], []
    for key_values, values in rows:
        if values:
            replaced.append(key_values + values)
        else:
            deleted.append(key_values)
    delete, replace = f"DELETE FROM {table} WHERE ({key}) =", f"REPLACE INTO {table} VALUES"
    for statement, each in (delete, deleted), (replace, replaced):
        if each:
            connection.executemany(f"{statement} ({','.join('?' * len(each[0]))})", each)
