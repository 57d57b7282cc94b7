"""The small things that a key may store: its repository, its email, its state."""

import json
import sqlite3
from typing import Any

from crawler.runtime.database import Database

SCHEMA = """
CREATE TABLE IF NOT EXISTS exchange_profiles (code TEXT, topic TEXT, note TEXT NOT NULL, PRIMARY KEY (code, topic));
"""


class Profiles:
    """The stored notes of each key, by topic."""

    def __init__(self, database: Database) -> None:
        database.attach(self, SCHEMA)
        self._connection = database.connection
        self._unsaved: dict[tuple[str, str], Any] = {}

    def get(self, code: str, topic: str) -> Any:
        if (code, topic) in self._unsaved:
            return self._unsaved[code, topic]
        query = "SELECT note FROM exchange_profiles WHERE code = ? AND topic = ?"
        row = self._connection.execute(query, [code, topic]).fetchone()
        return json.loads(row[0]) if row else None

    def put(self, code: str, topic: str, note: Any) -> int:
        """Store a note, or remove it if None. Returns how many notes that added or removed, as the protocol does."""
        changed = (self.get(code, topic) is None) != (note is None)
        self._unsaved[code, topic] = note
        return int(changed)

    def write(self, connection: sqlite3.Connection) -> None:
        for place, note in self._unsaved.items():
            connection.execute("REPLACE INTO exchange_profiles VALUES (?, ?, ?)", [*place, json.dumps(note)])

    def written(self) -> None:
        self._unsaved.clear()
