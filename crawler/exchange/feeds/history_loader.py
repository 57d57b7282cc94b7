"""Fills the gaps in feeds' streams from their sources, in pages that a server will bear."""

import asyncio
import contextlib
import math

import numpy as np

from crawler.exchange.embedded.engine import Engine
from crawler.exchange.feeds.feed import FeedError, FeedOverrun, Gap, QueryRefused, RangeFeed, Update
from crawler.exchange.feeds.history_store import Download, HistoryStore
from crawler.exchange.interface import NO_FACTS, Labels
from crawler.runtime.log_aggregator import LogAggregator
from strategies.compiled import Floats
from strategies.memory import FIVE_MINUTES, HOUR, MINUTE, TIERS
from strategies.series import MAX_RECENT_POINTS

PAGE_SAMPLES = 250_000
MAX_PAGE_STEPS = 10_000
"""Prometheus refuses a range of more than 11,000 steps."""
MIN_PAGE_STEPS = 16
"""Each page repeats every series' labels. With fewer steps, the work would grow with the square of the series."""
PAGES_BEFORE_GROWING = 8
MAX_WAIT_SECONDS = 5.0
"""Live values wait so long for a gap of one page's worth, since filling it first spares a rebuild."""
MIN_TRIES, MIN_TRYING_SECONDS = 5, 3600.0
MAX_UNSAVED_BYTES = 2**25
_ROUNDING = 1e-3


def next_page(period: float, start: float, end: float, reached: float, steps: int) -> tuple[Floats, float]:
    """The times of the newest page before `reached`, if there are any, and their step.

    The step grows with age, as the pipeline's memory gets coarser. Coarse steps fall on round times, one in each bin.
    """
    zones = [(period, MAX_RECENT_POINTS * period)]
    zones += [(width, width * TIERS[width][0]) for width in (MINUTE, FIVE_MINUTES)] + [(HOUR, math.inf)]
    for width, span in zones:
        step = max(width, period)
        last = reached - step if step == period else step * math.floor((reached - period / 2) / step)
        count = math.floor((last - max(start, end - span) + _ROUNDING) / step) + 1
        if count > 0:
            return last - step * np.arange(min(count, steps) - 1, -1, -1), step
    return np.empty(0), period


def page_steps(feed: RangeFeed) -> int:
    return min(max(PAGE_SAMPLES // max(feed.series_count, 1), MIN_PAGE_STEPS), MAX_PAGE_STEPS)


class HistoryLoader:
    """Fills a small gap before the reading that follows it is published, and any other while readings go on."""

    def __init__(self, engine: Engine, store: HistoryStore, events: LogAggregator) -> None:
        self._engine, self._store, self._events = engine, store, events

    async def fill_small_gap(self, feed: RangeFeed, update: Update) -> None:
        """Turn the update's gap into its past, if that is quickly done."""
        if gap := next((each for each in update.gaps if not each.is_doubtful), None):
            with contextlib.suppress(FeedError, TimeoutError):
                async with asyncio.timeout(min(feed.every / 4, MAX_WAIT_SECONDS)):
                    if (past := await self._read_whole(feed, gap)) is not None:
                        update.past = past
                        update.gaps.remove(gap)

    async def run(self, feed: RangeFeed) -> None:
        """Fetch pages until no gap is left, or one fails. The newest gap comes first: it is usually the shortest."""
        steps, successes = page_steps(feed), 0
        rows: tuple[Download, dict[Labels, int]] | None = None
        while waiting := self._store.unfinished.get(feed.label):
            download = min(reversed(waiting), key=lambda each: each.is_doubtful)
            if rows is None or rows[0] is not download or download.is_open:
                rows, download.is_open = (download, self._rows(download.rows)), False
            try:
                await (self._probe if download.is_doubtful else self._fetch_page)(feed, download, rows[1], steps)
            except FeedError as error:
                if steps > 1 and isinstance(error, QueryRefused | FeedOverrun):
                    steps, successes = max(steps // 4, 1), 0
                elif not self._gives_up(download, error):
                    return
            else:
                download.failures, successes = [], successes + 1
                if successes % PAGES_BEFORE_GROWING == 0:
                    steps = min(2 * steps, page_steps(feed))
            while self._store.unsaved_bytes > MAX_UNSAVED_BYTES:
                await asyncio.sleep(1)

    async def _read_whole(self, feed: RangeFeed, gap: Gap) -> dict[str, tuple[Floats, Floats]] | None:
        """The points of each stream in the gap, or None if they are more than a page's worth."""
        pages, reached, left = [], gap.end, max(PAGE_SAMPLES // max(feed.series_count, 1), MIN_PAGE_STEPS)
        while len((page := next_page(feed.every, gap.start, gap.end, reached, MAX_PAGE_STEPS))[0]):
            pages.append(page)
            reached, left = page[0][0], left - len(page[0])
            if left < 0:
                return None
        if not pages:
            return {}
        rows = self._rows({name: row for row, name in enumerate(gap.streams)})
        parts = [await feed.read_range(rows, *page) for page in reversed(pages)]
        times, order = np.unique(np.concatenate([times for times, _ in parts]), return_index=True)
        table = np.concatenate([table for _, table in parts], axis=1)[:, order]
        return {name: (times, values) for name, values in zip(gap.streams, table, strict=True)}

    async def _fetch_page(self, feed: RangeFeed, download: Download, rows: dict[Labels, int], steps: int) -> None:
        times, step = next_page(download.period, download.start, download.end, download.reached, steps)
        if len(times):
            self._store.add_page(download, times[0], *await feed.read_range(rows, times, step))
        else:
            days = (download.end - download.start) / 86400
            self._events.add("history_loaded", feed.label, f"{days:.3g} days of {len(download.rows):,} series")
            self._store.finish(download)

    async def _probe(self, feed: RangeFeed, download: Download, rows: dict[Labels, int], steps: int) -> None:
        """Find by one coarse page how far back the series go, since each fine page costs the whole query."""
        last = download.end - download.period
        step = max(math.ceil((last - download.start) / steps), download.period)
        asked = last - step * np.arange(math.floor((last - download.start) / step), -1, -1)[-steps:]
        times, table = await feed.read_range(rows, asked, step)
        oldest = math.inf
        for name, row in download.rows.items():
            found, stream = times[~np.isnan(table[row])], self._engine.streams.get(name)
            if len(found) and stream and found[0] < stream.times[0] - download.period / 2:
                oldest = min(oldest, found[0])
        if oldest == math.inf:
            self._store.finish(download)
        else:
            # While that narrows the span by much, another probe is cheaper than the pages that it may spare.
            start = max(oldest - step, download.start)
            download.is_doubtful = step > download.period and last - start < (last - download.start) / 2
            download.start = start

    def _gives_up(self, download: Download, error: FeedError) -> bool:
        download.failures.append(now := self._engine.clock.now())
        has_tried = len(download.failures) >= MIN_TRIES and now - download.failures[0] >= MIN_TRYING_SECONDS
        if not (has_tried or isinstance(error, QueryRefused)):
            self._events.fault("feed_warning", download.feed, f"its history is still to come: {error}")
            return False
        days = (download.end - download.reached) / 86400
        self._events.fault("history_cut", download.feed, f"only {days:.3g} days came: {error}")
        self._store.finish(download)
        return True

    def _rows(self, by_name: dict[str, int]) -> dict[Labels, int]:
        return {self._engine.facts.get(name, NO_FACTS).labels: row for name, row in by_name.items()}
