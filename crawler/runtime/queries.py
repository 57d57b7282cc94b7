"""Reading rows from a state folder in which some tables may not exist yet."""

import sqlite3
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
