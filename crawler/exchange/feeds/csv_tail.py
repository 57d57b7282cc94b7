"""A feed from a CSV file that another program appends to."""

import asyncio
import os
import re
import stat
import tempfile
from collections import deque
from pathlib import Path

import numpy as np

from crawler.errors import InputError
from crawler.exchange.feeds.feed import Backfill, ConfiguredFeed, FeedError
from crawler.exchange.feeds.settings import FeedSettings
from crawler.files import FileFormat, Recording, read_recordings

WINDOW = 2**18
"""Of a long file, only its first lines and this many bytes at its end are read."""
HEAD_LINES, CONTEXT_LINES = 8, 200
MAX_WAITING = 1000
MAX_BAD_LINES = 20
EARLIEST_REAL_TIME = 1e8


class CsvFeed(ConfiguredFeed):
    """A feed that follows a CSV file. The rows there at the start are history, and each later row is a new value.

    New lines are parsed after the file's first lines and its recent ones, which show what the columns are.
    """

    def __init__(self, settings: FeedSettings) -> None:
        super().__init__(settings)
        assert settings.csv is not None
        self._path = settings.csv
        time, value = (None if each is None else str(each) for each in (settings.time_column, settings.value_column))
        self._format = FileFormat(
            time, value, date_order=settings.date_order, decimal=settings.decimal, every=self.every
        )
        self._known: list[bytes] = []
        self._offset, self._ending = 0, b""
        self._newest = -np.inf
        self._started = False
        self._waiting: deque[float] = deque(maxlen=MAX_WAITING)
        self._backfill: Backfill = {}
        self._pending_error: FeedError | None = None
        self._scan: asyncio.Future[None] | None = None

    async def backfill(self, now: float) -> Backfill:
        await self._scan_in_thread()
        past, self._backfill = self._backfill, {}
        return {name: (np.minimum(times, times - times[-1] + now), values) for name, (times, values) in past.items()}

    async def read(self) -> dict[str, float]:
        if not self.has_more():
            await self._scan_in_thread()
        if self._pending_error:
            error, self._pending_error = self._pending_error, None
            raise error
        return self.reading(self._waiting.popleft()) if self._waiting else {}

    def has_more(self) -> bool:
        return bool(self._waiting or self._pending_error)

    async def _scan_in_thread(self) -> None:
        """Scan the file in a thread, one scan at a time, so that a stalled disk blocks nothing and loses no row."""
        if self._scan is None or self._scan.done():
            self._scan = asyncio.ensure_future(asyncio.to_thread(self._scan_file))
        await asyncio.shield(self._scan)

    def _scan_file(self) -> None:
        at_start, self._started = not self._started, True
        try:
            status = self._path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise FeedError("that is not an ordinary file")
            lines, continued = self._new_lines(status.st_size)
        except OSError as error:
            raise FeedError(f"cannot read {self._path}: {error.strerror}") from None
        if lines:
            self._parse_new_lines(self._known if continued else [], lines, status if at_start else None)

    def _parse_new_lines(self, earlier: list[bytes], lines: list[bytes], at_start: os.stat_result | None) -> None:
        seen = earlier + lines
        self._known = _excerpt(seen)
        try:
            rows = self._parse_around_bad_lines(seen)
        except FeedError:
            if len(seen) == 1:
                return  # only the header, so far
            raise
        if at_start:
            kept = slice(HEAD_LINES if at_start.st_size > WINDOW else 0, None)
            self._backfill = {self.label: (rows.times[kept] - rows.times[-1] + at_start.st_mtime, rows.values[kept])}
        elif self._newest == -np.inf:
            self._waiting.extend(rows.values[-len(lines) if earlier else -1 :].tolist())
        elif rows.times[-1] > EARLIEST_REAL_TIME:
            self._waiting.extend(rows.values[rows.times > self._newest].tolist())
        else:
            self._waiting.extend(rows.values[self._count(earlier) if earlier else -1 :].tolist())
        self._newest = max(self._newest, rows.times[-1])

    def _parse_around_bad_lines(self, lines: list[bytes]) -> Recording:
        """Parse the lines, leaving out any that cannot be read. The first such is reported once."""
        good, errors = list(lines), []
        while True:
            try:
                rows = self._parse(good)
            except FeedError as error:
                errors.append(error)
                bad_line = re.search(r": line (\d+), column", str(error))
                if not bad_line or len(errors) > MAX_BAD_LINES:
                    raise errors[0] from None
                del good[int(bad_line[1]) - 1]
            else:
                self._known, self._pending_error = _excerpt(good), next(iter(errors), None)
                return rows

    def _new_lines(self, size: int) -> tuple[list[bytes], bool]:
        """The whole lines that were appended, and True; or the lines of a new or replaced file, and False."""
        with self._path.open("rb") as file:
            file.seek(max(self._offset - len(self._ending), 0))
            continued = self._offset > 0 and file.read(len(self._ending)) == self._ending
            if not continued:
                file.seek(0)
            lines = []
            if size - file.tell() > WINDOW:
                lines = [] if continued else [file.readline(WINDOW) for _ in range(HEAD_LINES)]
                file.seek(max(size - WINDOW, file.tell()) - 1)
                file.readline(WINDOW)
            start, text = file.tell(), file.read(WINDOW)
        text = text[: text.rfind(b"\n") + 1]
        if text or not continued:
            self._offset, self._ending = start + len(text), text[-256:]
        return lines + text.splitlines(keepends=True), continued

    def _count(self, lines: list[bytes]) -> int:
        try:
            return len(self._parse(lines).values)
        except FeedError:
            return 0

    def _parse(self, lines: list[bytes]) -> Recording:
        with tempfile.TemporaryDirectory() as folder:
            excerpt = Path(folder) / "rows.csv"
            excerpt.write_bytes(b"".join(lines))
            try:
                recordings = read_recordings([excerpt], self._format)
            except InputError as error:
                message = str(error).replace(str(excerpt), f"{self._path}, first and latest lines")
                as_keys = re.sub(r"--(\w+)-?(\w*)", lambda flag: "_".join(filter(None, flag.groups())), message)
                raise FeedError(as_keys) from None
        if len(recordings) != 1:
            raise FeedError(f"{self._path} holds {len(recordings)} series; a feed takes a file with one")
        return recordings[0]


def _excerpt(lines: list[bytes]) -> list[bytes]:
    return lines[:HEAD_LINES] + lines[HEAD_LINES:][-CONTEXT_LINES:]
