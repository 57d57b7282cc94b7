"""Finds the rows that a file has gained since a position, through rotation, truncation and rewriting."""

import contextlib
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from crawler.errors import InputError
from crawler.exchange.feeds.csv_times import MAX_ZONE_ERROR, from_local, sound_rows
from crawler.exchange.feeds.feed import FeedError
from crawler.exchange.feeds.offsets import Offsets, summarise_offsets
from crawler.files import FileFormat
from crawler.files.rows import Layout, read_rows, settle_layout
from crawler.game.rules import MAX_VALUE
from strategies.calendars import Region
from strategies.compiled import Floats

BLOCK_BYTES = 2**21
MAX_NEW_BYTES = 2**27
ENDING_BYTES = 256
RECENT_ROWS, MIN_OVERLAP = 16, 3


@dataclass
class Position:
    """How far a file has been read, and what was learned about it."""

    inode: int = 0
    offset: int = 0
    ending: str = ""
    """The bytes before the offset, in hexadecimal, by which the file is known again."""
    layout: Layout | None = None
    options: list[Any] = field(default_factory=list)
    """The settings under which the layout was settled."""
    times: list[float] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    """The latest rows; without times if the file has none."""
    offsets: Offsets = ()
    is_zoneless: bool = False
    may_repeat: bool = False
    """Whether the file was replaced, and has yet to show a row that is new."""
    was_rotated: bool = False
    """Whether the file that it replaced was kept, which makes a fresh start likelier than a rewrite."""

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Position":
        position = cls(**saved)
        position.layout = saved["layout"] and Layout(**saved["layout"])
        position.offsets = tuple((time, offset) for time, offset in position.offsets)
        return position

    def remember(self, times: Floats, values: Floats) -> None:
        """Add rows to the latest."""
        self.times = (self.times + times[-RECENT_ROWS:].tolist())[-RECENT_ROWS:] if np.isfinite(times[0]) else []
        self.values = (self.values + values[-RECENT_ROWS:].tolist())[-RECENT_ROWS:]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


class Scan:
    """One pass over what is new in a file. It moves `position` on, and gathers `parts`."""

    def __init__(self, path: Path, format: FileFormat, zone: Region, position: Position, now: float) -> None:
        """`zone` is that of times which state none."""
        self._path, self._format, self._zone, self._now = path, format, zone, now
        self.position = position
        self.parts: list[tuple[Floats, Floats]] = []
        self.written_at = now
        self.unreadable = self.skipped_bytes = 0

    def run(self) -> None:
        """Raises OSError, InputError or FeedError, and then nothing of it counts."""
        position, status = self.position, self._path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise FeedError("that is not an ordinary file")
        self.written_at = min(status.st_mtime, self._now)
        with self._path.open("rb") as file:
            inode = os.fstat(file.fileno()).st_ino
            continues = self._continues(file)
            if position.offset and (inode != position.inode or not continues):
                rotated = self._rotated_files(by_inode=continues)
                # A program that saves by renaming may leave its old copy, of which this file is a longer one.
                if not continues or (rotated and not self._extends(file, rotated[0])):
                    for path in rotated:
                        with path.open("rb") as old:
                            self._read(old, is_closed=True)
                        position.offset = 0
                    position.offset, position.was_rotated = 0, bool(rotated)
                    position.may_repeat = not rotated or bool(position.times)
            position.inode = inode
            self._read(file)

    def _continues(self, file: BinaryIO) -> bool:
        ending = bytes.fromhex(self.position.ending)
        file.seek(max(self.position.offset - len(ending), 0))
        return file.read(len(ending)) == ending

    @staticmethod
    def _extends(file: BinaryIO, old: Path) -> bool:
        with old.open("rb") as earlier:
            file.seek(0)
            return all(block == file.read(len(block)) for block in iter(lambda: earlier.read(BLOCK_BYTES), b""))

    def _rotated_files(self, by_inode: bool) -> list[Path]:
        """The file that the position was in, if it was renamed or copied aside, and any rotated since."""
        is_rotated = re.compile(rf"{re.escape(self._path.name)}[-._\d]+").fullmatch
        candidates = []
        with contextlib.suppress(OSError), os.scandir(self._path.parent) as entries:
            for entry in entries:
                is_same = entry.inode() == self.position.inode
                if entry.name != self._path.name and (is_same or is_rotated(entry.name)) and entry.is_file():
                    candidates.append((entry.stat().st_mtime, is_same, Path(entry.path)))
        candidates.sort()
        for index, (_, is_same, path) in reversed(list(enumerate(candidates))):
            with contextlib.suppress(OSError), path.open("rb") as file:
                if (is_same or not by_inode) and self._continues(file):
                    return [path for *_, path in candidates[index:]]
        return []

    def _read(self, file: BinaryIO, is_closed: bool = False) -> None:
        position, options = self.position, list(asdict(self._format).values())
        if not position.offset or position.options != options:
            file.seek(0)
            head = next(_blocks(file, is_closed), b"").splitlines(keepends=True)
            if (skipped := self._settle(head, keep=position.options == options)) is None:
                return
            position.options, position.offset = options, position.offset or len(b"".join(head[:skipped]))
        file.seek(position.offset)
        if (excess := os.fstat(file.fileno()).st_size - position.offset - MAX_NEW_BYTES) > 0:
            file.seek(excess, os.SEEK_CUR)
            self.skipped_bytes += excess + len(file.readline(BLOCK_BYTES))
        start = file.tell()
        for block in _blocks(file, is_closed):
            self._take(block.splitlines())
            position.offset = start = start + len(block)
        file.seek(max(position.offset - ENDING_BYTES, 0))
        position.ending = file.read(min(position.offset, ENDING_BYTES)).hex()

    def _settle(self, head: list[bytes], keep: bool) -> int | None:
        """Settle the layout of a file that starts so. Returns the lines above its data, or None if it has none yet."""
        known = self.position.layout if keep else None
        with contextlib.suppress(InputError):
            if known and head and len(read_rows(head[:1], known, self.written_at)[0].values):
                return 0  # it goes on without a header
        try:
            layout, skipped = settle_layout(head, self._format)
        except InputError:
            if len(head) <= 1:
                return None
            raise
        if known:
            layout = replace(layout, date_order=known.date_order, decimal=known.decimal)
        self.position.layout = layout
        return skipped

    def _take(self, lines: list[bytes]) -> None:
        position = self.position
        assert position.layout is not None
        (times, values, offsets, unreadable), position.layout = read_rows(lines, position.layout, self.written_at)
        if (np.diff(times) < 0).sum() > max(len(times) / 2, 1):  # the newest row comes first
            times, values, offsets = times[::-1], values[::-1], None if offsets is None else offsets[::-1]
        is_timed, new = bool(position.layout.time_columns), np.abs(values) <= MAX_VALUE
        unreadable += int((~new).sum())
        if offsets is not None and (zoneless := np.isnan(offsets)).any():
            position.is_zoneless = True
            times[zoneless] = from_local(times[zoneless], self._zone, np.array(position.times))
        if position.may_repeat:
            new &= self._unseen_times(times, values) if is_timed else self._unseen_values(values)
            position.may_repeat = not (new & ~(times > self._now + MAX_ZONE_ERROR)).any()
        self.unreadable += unreadable
        if new.any():
            self.parts.append((times[new], values[new]))
            if offsets is not None:
                position.offsets = summarise_offsets(times[new], offsets[new], position.offsets)
            position.remember(times[new], values[new])

    def _unseen_times(self, times: Floats, values: Floats) -> np.ndarray:
        """Which rows of a replaced file are later than those that were read."""
        seen, rows = np.array(self.position.times), np.arange(len(times))
        if not len(seen) or not len(times):
            return rows >= 0
        sound = sound_rows(seen, self._now)
        last = sound[-2] if len(sound) > 1 and seen[sound[-2]] <= self._now < seen[sound[-1]] else sound[-1]
        tied = np.flatnonzero(times == seen[last])
        if not len(tied) and self.position.was_rotated:
            return rows >= 0
        if not len(tied) or times[0] > seen[last]:
            return times > seen[last]
        if not tied[0] and values[0] not in self.position.values:
            return rows >= 0  # the file began again between two rows of one time
        end = tied[0] + 1
        for time in seen[np.flatnonzero(seen == seen[last])[0] + 1 :]:
            end += end < len(times) and times[end] == time
        return rows >= end

    def _unseen_values(self, values: Floats) -> np.ndarray:
        """Which rows of a replaced file without times follow the last values that were read. All, if none match."""
        seen, rows = self.position.values, np.arange(len(values))
        for end in np.flatnonzero(values == seen[-1])[::-1] + 1 if seen else ():
            overlap = min(end, len(seen))
            if overlap >= MIN_OVERLAP and values[end - overlap : end].tolist() == seen[-overlap:]:
                return rows >= end
        return rows >= 0


def _blocks(file: BinaryIO, is_closed: bool) -> Iterator[bytes]:
    """Whole lines, many at a time. A last line with no end is still being written, unless the file is closed."""
    while block := file.read(BLOCK_BYTES):
        block += file.readline(BLOCK_BYTES)
        if not block.endswith(b"\n") and len(block) < 2 * BLOCK_BYTES and not is_closed:
            yield block[: block.rfind(b"\n") + 1]
            return
        yield block
