"""Keeps downloaded history on disk until its streams' pipelines have learned it."""

import itertools
import sqlite3
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from crawler.exchange.embedded.engine import HOLD_SECONDS, Engine
from crawler.exchange.feeds.feed import Gap
from crawler.runtime.database import Database
from crawler.runtime.queries import write_rows
from crawler.runtime.retention import RETENTION_SECONDS
from strategies.compiled import Floats

BLOCK_STREAMS = 32
"""So many streams are stored in one row of a page, read into memory together, and offered to the crawler at once."""
OFFER_SECONDS = 5.0
"""If none of the offered streams is taken for so long, the crawler does not follow them, and the next are offered."""

SCHEMA = """
CREATE TABLE IF NOT EXISTS history_downloads (
    serial INTEGER PRIMARY KEY, feed TEXT NOT NULL, period REAL NOT NULL, start REAL NOT NULL, end REAL NOT NULL,
    reached REAL NOT NULL, is_doubtful INTEGER NOT NULL, is_finished INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS history_streams (
    download INTEGER, stream TEXT, row INTEGER NOT NULL, PRIMARY KEY (download, stream)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS history_pages (download INTEGER NOT NULL, block INTEGER NOT NULL, points BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS history_blocks ON history_pages (download, block);
"""


@dataclass(eq=False)
class Download:
    """The filling of one gap, from its end back to its start."""

    serial: int
    feed: str
    period: float
    start: float
    end: float
    reached: float
    """The oldest time that has been fetched."""
    is_doubtful: bool
    is_finished: bool = False
    rows: dict[str, int] = field(default_factory=dict)
    """Each stream's row in the pages."""
    is_open: bool = False
    """Whether nothing has been asked yet, so that another gap may join it."""
    failures: list[float] = field(default_factory=list)
    """When its next page has failed."""


class HistoryStore:
    """The exchange's LateHistory. A stream's is awaited until all its downloads have finished and it is offered.

    Streams are offered a block at a time, so that memory stays bounded and rebuilding does not hold up live turns.
    """

    def __init__(self, engine: Engine, database: Database) -> None:
        self._engine, self._database, self._connection = engine, database, database.connection
        self.unfinished: dict[str, list[Download]] = {}
        """By feed, oldest first."""
        self.unsaved_bytes = 0
        self._by_stream: dict[str, list[Download]] = {}
        self._to_offer: deque[str] = deque()
        self._offered_at: dict[str, float] = {}
        self._on_offer: set[str] = set()
        self._offer_ends = 0.0
        self._cache: tuple[tuple[int, int], Floats] | None = None
        self._changed: set[Download] = set()
        self._changed_rows: dict[tuple[int, str], tuple[int] | None] = {}
        self._new_pages: dict[tuple[int, int], list[bytes]] = {}
        self._block_sizes: dict[tuple[int, int], int] = {}
        self._spent_blocks: list[tuple[int, int]] = []
        database.attach(self, SCHEMA)
        self._serials = itertools.count(self._load() + 1)
        engine.late_history = self

    def __contains__(self, stream: str) -> bool:
        return stream in self._by_stream

    @property
    def awaited(self) -> int:
        """How many streams still wait for history."""
        return len(self._by_stream) - len(self._offered_at)

    @property
    def has_offers(self) -> bool:
        return bool(self._to_offer)

    def is_awaited(self, stream: str) -> bool:
        return stream in self._by_stream and stream not in self._offered_at

    def is_ready(self, stream: str) -> bool:
        return stream in self._offered_at

    def add(self, feed: str, period: float, gap: Gap) -> None:
        """Have a gap filled. It joins one of its kind that has yet to begin, so that work cannot pile up."""
        waiting = self.unfinished.setdefault(feed, [])
        download = next((each for each in waiting if each.is_open and each.is_doubtful == gap.is_doubtful), None)
        if download is None:
            download = Download(next(self._serials), feed, period, gap.start, gap.end, gap.end, gap.is_doubtful)
            waiting.append(download)
        download.start, download.end, download.reached = min(download.start, gap.start), gap.end, gap.end
        download.is_open = True
        self._changed.add(download)
        rows = itertools.count(max(download.rows.values(), default=-1) + 1)
        for stream in gap.streams:
            if stream not in download.rows:
                self._enter(download, stream, row := next(rows))
                self._changed_rows[download.serial, stream] = (row,)

    def add_page(self, download: Download, reached: float, times: Floats, table: Floats) -> None:
        """Store a page as rows of a time and a value for each stream of a block."""
        download.reached, self._database.is_urgent = reached, True  # the next pages wait until these are on disk
        self._changed.add(download)
        for block, first in enumerate(range(0, len(table), BLOCK_STREAMS)):
            part = table[first : first + BLOCK_STREAMS]
            if (download.serial, block) in self._block_sizes and not np.isnan(part).all():
                points = np.column_stack([times, part.T]).tobytes()
                self._new_pages.setdefault((download.serial, block), []).append(bytes([len(part)]) + points)
                self.unsaved_bytes += len(points)

    def finish(self, download: Download) -> None:
        if not download.is_finished:
            download.is_finished = True
            self.unfinished[download.feed].remove(download)
            self._changed.add(download)
            self._to_offer.extend(download.rows)

    def offer_next(self) -> None:
        """Make the next block of streams ready, once the crawler has taken the last."""
        engine, now = self._engine, self._engine.clock.now()
        if self._on_offer and now < self._offer_ends:
            return
        self._on_offer, self._offer_ends = set(), now + OFFER_SECONDS
        while self._to_offer and len(self._on_offer) < BLOCK_STREAMS:
            name = self._to_offer.popleft()
            if self.is_awaited(name) and all(download.is_finished for download in self._by_stream[name]):
                self._offered_at[name] = now
                self._on_offer.add(name)
                if stream := engine.streams.get(name):
                    if not engine.is_discovered(stream):  # other players can get it only from the exchange
                        times, values = self.merge(name, *stream.newest_points(len(stream.times)))
                        first = min(max(len(times) - engine.points_kept, 0), times.searchsorted(stream.times[0]))
                        engine.insert(stream, times[first:], values[first:])
                    for callback in engine.on_late_history:
                        callback(stream)

    def merge(self, stream: str, times: Floats, values: Floats) -> tuple[Floats, Floats]:
        for download in self._by_stream[stream]:
            block, row = divmod(download.rows[stream], BLOCK_STREAMS)
            points = self._read_block((download.serial, block))[:, [0, row + 1]]
            new_times, new_values = points[~np.isnan(points[:, 1])].T
            # Downloads and readings may overlap, at times that differ by part of a period.
            slack = download.period / 2
            is_new = times.searchsorted(new_times - slack, "right") == times.searchsorted(new_times + slack)
            times, order = np.unique(np.concatenate([times, new_times[is_new]]), return_index=True)
            values = np.concatenate([values, new_values[is_new]])[order]
        return times, values

    def discard(self, stream: str) -> None:
        self._engine.untrimmed.discard(stream)
        self._offered_at.pop(stream, None)
        if stream in self._on_offer:
            self._on_offer.remove(stream)
            self._offer_ends = self._engine.clock.now() + OFFER_SECONDS
        for download in self._by_stream.pop(stream, ()):
            block = download.serial, download.rows.pop(stream) // BLOCK_STREAMS
            self._changed_rows[download.serial, stream] = None
            self._block_sizes[block] -= 1
            if not self._block_sizes[block]:
                del self._block_sizes[block]
                self._new_pages.pop(block, None)
                self._spent_blocks.append(block)
                self._cache = None
            if not download.rows:
                self.finish(download)
                self._changed.add(download)

    def sweep(self) -> None:
        """Let go of the history of streams that are gone, and of what nobody has taken."""
        engine, now = self._engine, self._engine.clock.now()
        for name, downloads in list(self._by_stream.items()):
            if name not in engine.streams:
                self.discard(name)
            elif now - self._offered_at.get(name, now) > HOLD_SECONDS:
                engine.untrimmed.discard(name)
                if now - downloads[-1].end > RETENTION_SECONDS:
                    self.discard(name)

    def write(self, connection: sqlite3.Connection) -> None:
        downloads = (((each.serial,), _columns(each) if each.rows else None) for each in self._changed)
        write_rows(connection, "history_downloads", "serial", downloads)
        write_rows(connection, "history_streams", "download, stream", self._changed_rows.items())
        connection.executemany("DELETE FROM history_pages WHERE download = ? AND block = ?", self._spent_blocks)
        pages = ((*block, page) for block, pages in self._new_pages.items() for page in pages)
        connection.executemany("INSERT INTO history_pages VALUES (?, ?, ?)", pages)

    def written(self) -> None:
        for changes in (self._changed, self._changed_rows, self._new_pages, self._spent_blocks):
            changes.clear()
        self.unsaved_bytes = 0

    def _enter(self, download: Download, stream: str, row: int) -> None:
        download.rows[stream], block = row, (download.serial, row // BLOCK_STREAMS)
        self._block_sizes[block] = self._block_sizes.get(block, 0) + 1
        self._by_stream.setdefault(stream, []).append(download)
        self._offered_at.pop(stream, None)
        self._engine.untrimmed.add(stream)

    def _read_block(self, block: tuple[int, int]) -> Floats:
        if self._cache is None or self._cache[0] != block:
            saved = self._connection.execute("SELECT points FROM history_pages WHERE download = ? AND block = ?", block)
            pages = itertools.chain((row[0] for row in saved), self._new_pages.get(block, ()))
            parts = [np.frombuffer(page[1:]).reshape(-1, page[0] + 1) for page in pages]
            points, at = np.full((sum(map(len, parts)), BLOCK_STREAMS + 1), np.nan), 0
            for part in parts:
                points[at : at + len(part), : part.shape[1]] = part
                at += len(part)
            self._cache = block, points
        return self._cache[1]

    def _load(self) -> int:
        """Resume the stored downloads, and return the highest serial number."""
        downloads = {row[0]: Download(*row) for row in self._connection.execute("SELECT * FROM history_downloads")}
        for serial, stream, row in self._connection.execute("SELECT * FROM history_streams ORDER BY download, row"):
            self._enter(downloads[serial], stream, row)
        for download in downloads.values():
            if download.is_finished:
                self._to_offer.extendleft(reversed(download.rows))
            else:
                self.unfinished.setdefault(download.feed, []).append(download)
        return max(downloads, default=0)


def _columns(each: Download) -> tuple[object, ...]:
    return each.feed, each.period, each.start, each.end, each.reached, each.is_doubtful, each.is_finished
