"""The SQLite file in the state folder."""

import contextlib
import errno
import fcntl
import json
import sqlite3
from collections.abc import Callable, Iterator
from enum import IntEnum
from pathlib import Path
from typing import IO, Any, Protocol

from crawler.errors import InputError, UnavailableError
from crawler.runtime.private_files import create_private, restrict

FORMAT_VERSION = 2
FILE_NAME = "crawler.sqlite3"


class FolderInUse(UnavailableError):
    """The error raised when another daemon holds the state folder."""


class Urgency(IntEnum):
    """How soon a part's changes must be stored. Those that can wait spare the disk."""

    PROMPT, OCCASIONAL, AT_STOP = range(3)


class Saveable(Protocol):
    """A store that gathers changes in memory and writes them in batches."""

    def write(self, connection: sqlite3.Connection) -> None:
        """Write the changes, but keep them: the transaction may yet fail."""

    def written(self) -> None:
        """The transaction was committed."""


class Database:
    """The writer's connection, which migrates an earlier format. `folder=None` keeps everything in memory."""

    def __init__(self, folder: Path | None) -> None:
        self._lock: IO[str] | None = None
        self._parts: list[tuple[Saveable, Urgency]] = []
        self.is_urgent = False
        """Set by a part whose change should not wait for the next routine save."""
        if folder is None:
            self.connection = sqlite3.connect(":memory:")
        else:
            self._lock = _lock(folder)
            self.connection = sqlite3.connect(folder / FILE_NAME, timeout=2)
        try:
            with explained(folder):
                version = _checked_version(self.connection, folder) or FORMAT_VERSION  # a new file has 0
                self.connection.executescript(
                    f"""PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
                    PRAGMA journal_size_limit = 67108864; PRAGMA user_version = {version};
                    CREATE TABLE IF NOT EXISTS notes (topic TEXT PRIMARY KEY, note TEXT NOT NULL);"""
                )
                if version < FORMAT_VERSION:
                    from crawler.runtime.migrations import migrate  # it needs NumPy, which readers do not

                    migrate(self.connection, version)
        except BaseException:
            self.close()
            raise
        self._unsaved_notes: dict[str, Any] = {}

    def attach(self, part: Saveable, schema: str, urgency: Urgency = Urgency.PROMPT) -> None:
        """Create the part's tables if need be, and include it in every save that reaches its urgency."""
        self.connection.executescript(f"BEGIN; {schema} COMMIT;")
        self._parts.append((part, urgency))

    def note(self, topic: str, note: Any) -> None:
        """Remember a small JSON value from the next save on."""
        self._unsaved_notes[topic] = note

    def recall(self, topic: str) -> Any:
        """The newest note on a topic, saved or not, or None."""
        if topic in self._unsaved_notes:
            return self._unsaved_notes[topic]
        return read_note(self.connection, topic)

    def save(self, up_to: Urgency = Urgency.AT_STOP) -> None:
        """Write the changes in one transaction, so that a crash leaves the parts in agreement."""
        parts = [part for part, urgency in self._parts if urgency <= up_to]
        with self.connection:
            for part in parts:
                part.write(self.connection)
            notes = [(topic, json.dumps(note, default=float)) for topic, note in self._unsaved_notes.items()]
            self.connection.executemany("REPLACE INTO notes VALUES (?, ?)", notes)
        self._unsaved_notes.clear()
        self.is_urgent = False
        for part in parts:
            part.written()

    def try_to_save(self, on_fault: Callable[[str, str, object], None], up_to: Urgency = Urgency.PROMPT) -> bool:
        """Changes that cannot be written, as on a full disk, wait in memory for the next try."""
        try:
            self.save(up_to)
        except sqlite3.Error as error:
            on_fault("save_failed", FILE_NAME, error)
            return False
        return True

    def close(self) -> None:
        self.connection.close()
        if self._lock:
            self._lock.close()


@contextlib.contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """One consistent view of a state folder, whether or not a daemon is writing to it. It migrates nothing."""
    path = folder / FILE_NAME
    with explained(folder):
        if not path.exists():
            raise InputError(f"{folder} holds no state yet. Start `crawler run`, or give --state-dir.")
        with contextlib.closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True)) as connection:
            connection.row_factory = sqlite3.Row
            connection.executescript("PRAGMA query_only = ON; BEGIN;")
            _checked_version(connection, folder)
            yield connection


def read_note(connection: sqlite3.Connection, topic: str) -> Any:
    """The saved note on a topic, or None."""
    row = connection.execute("SELECT note FROM notes WHERE topic = ?", [topic]).fetchone()
    return json.loads(row[0]) if row else None


def has_table(connection: sqlite3.Connection, name: str) -> bool:
    return connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [name]).fetchone() is not None


@contextlib.contextmanager
def explained(folder: Path | None) -> Iterator[None]:
    """Turns a database that is full, locked or damaged into a message."""
    try:
        yield
    except (sqlite3.DatabaseError, PermissionError) as error:
        kind = UnavailableError if isinstance(error, sqlite3.OperationalError) else InputError
        raise kind(f"Cannot use {FILE_NAME} in {folder}: {error}.") from error


def _checked_version(connection: sqlite3.Connection, folder: Path | None) -> int:
    version = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise InputError(
            f"The state in {folder} has format {version}, from a newer release; this one reads up to "
            f"format {FORMAT_VERSION}. Upgrade forecast-crawler, or give another --state-dir."
        )
    return version


def _lock(folder: Path) -> IO[str]:
    """Make the folder's files private, and hold it against other daemons."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite gives its side files the database's mode when it creates them.
        for name in ("lock", FILE_NAME):
            create_private(folder / name)
        for suffix in ("-wal", "-shm", "-journal"):
            restrict(folder / f"{FILE_NAME}{suffix}")
        lock = (folder / "lock").open("a")
    except OSError as error:
        kind = UnavailableError if error.errno in (errno.ENOSPC, errno.EDQUOT) else InputError
        raise kind(f"Cannot use {folder} as the state folder: {error.strerror}.") from error
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise FolderInUse(f"Another daemon is using {folder}. Stop it, or give another --state-dir.") from None
    return lock
