"""A feed from a CSV file that another program appends to."""

import asyncio
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from tzlocal import get_localzone_name

from crawler.errors import InputError
from crawler.exchange.feeds.csv_scan import MAX_NEW_BYTES, Position, Scan
from crawler.exchange.feeds.csv_times import Moment, stamp, stamp_evenly
from crawler.exchange.feeds.feed import Cursor, Feed, FeedError, Reading, Update
from crawler.exchange.feeds.settings import FeedSettings
from crawler.exchange.interface import StreamFacts
from crawler.files.rows import FeedFormat
from strategies.calendars import Region
from strategies.compiled import Floats

MAX_LIVE_ROWS = 1000
"""Of the rows that come at once, the newest so many are settled one by one, and the others become history."""


class CsvFeed(Feed):
    """A feed that follows a CSV file by position. The rows found at a start are history, and later ones are live."""

    def __init__(self, settings: FeedSettings, timezone: Callable[[], str | None]) -> None:
        """Times with no zone are in the configured `timezone`, or else in this machine's zone."""
        assert settings.csv is not None
        self.configure(settings)
        self._path, self._timezone = settings.csv, timezone
        time, value = (None if each is None else str(each) for each in (settings.time_column, settings.value_column))
        self._format = FeedFormat(time, value, date_order=settings.date_order, decimal=settings.decimal, every=1.0)
        self._period: float | None = None
        self._started = False
        self._scanning: asyncio.Future[Update] | None = None

    @property
    def period(self) -> float | None:
        """The longest of the latest gaps between rows."""
        return self._period

    @property
    def _zone(self) -> Region:
        return Region(self._timezone() or get_localzone_name() or "UTC")

    def facts(self, position: Any) -> StreamFacts:
        known = Position.from_json(position) if position else Position()
        return StreamFacts(zone=self._zone.name if known.is_zoneless else None, offsets=known.offsets)

    async def collect(self, cursor: Cursor) -> Update:
        """Scan in a thread. A scan that overruns is awaited again next time, so a slow disk or a long file is safe."""
        if self._scanning is None:
            self._scanning = asyncio.ensure_future(asyncio.to_thread(self.scan, cursor))
        async with self.attempt():
            await asyncio.wait([self._scanning])
        finished, self._scanning = self._scanning, None
        return finished.result()

    def scan(self, cursor: Cursor) -> Update:
        """What `collect` gives. It blocks."""
        is_live, self._started = self._started, True
        newest = -math.inf if cursor.newest is None else cursor.newest
        position = Position.from_json(cursor.position) if cursor.position else Position()
        if cursor.newest == -math.inf and position.values:
            position = Position()  # its stream was removed
        is_new_to_stream = cursor.position is None and newest > -math.inf
        if is_new_to_stream:
            position.times, position.may_repeat = [newest], True
        recent, scan = np.array(position.times), Scan(self._path, self._format, self._zone, position, cursor.now())
        try:
            scan.run()
        except OSError as error:
            raise FeedError(f"cannot read {self._path}: {error.strerror}") from None
        except InputError as error:
            raise FeedError(f"{self._path}: {error}") from None
        update = Update()
        if scan.unreadable:
            update.warnings.append(("feed_failed", f"left out lines of {self._path} that are not a time and a number"))
        if scan.skipped_bytes:
            update.warnings.append(("history_cut", f"only the last {MAX_NEW_BYTES // 2**20} MiB of the file are read"))
        if len(position.times) > 2:
            self._period = max(float(np.abs(np.diff(position.times)).max()), self.every)
        # Without times, nothing shows which rows an existing stream already has.
        if scan.parts and (position.times or not is_new_to_stream):
            times, values = map(np.concatenate, zip(*scan.parts, strict=True))
            now = cursor.now()
            moment = Moment(now, scan.written_at, newest, is_live)
            order, stamps, problem = (
                stamp(times, recent, moment) if position.times else stamp_evenly(len(times), self.every, moment)
            )
            if (np.diff(order) < 0).any():
                position.times, position.values = [], []
                position.remember(times[order], values[order])
            self._fill(update, stamps, values[order], is_live)
            if cursor.newest is not None:
                update.warnings += [("feed_warning", problem)] if problem else []
            elif update.past and (cursor.position or is_live):
                update.warnings.append(("history_cut", "rows that were not read live cannot be sent to another host"))
        update.position = position.to_json()
        return update

    def _fill(self, update: Update, stamps: Floats, values: Floats, is_live: bool) -> None:
        first = max(len(values) - MAX_LIVE_ROWS, 0) if is_live else len(values)
        live = zip(stamps[first:].tolist(), values[first:].tolist(), strict=True)
        update.readings = [Reading({self.label: value}, time) for time, value in live]
        update.past = {self.label: (stamps[:first], values[:first])} if first else {}
