"""A feed from a Prometheus server."""

import contextlib
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from crawler.exchange.feeds.feed import Cursor, FeedError, Reading, Update, parsed
from crawler.exchange.feeds.settings import FeedSettings
from crawler.exchange.feeds.web import ConnectionPool, WebFeed, describe_status
from crawler.exchange.remote.retrying import sanitized
from strategies.compiled import Floats

PAGE_POINTS = 10_000
"""Prometheus refuses a range of more than 11,000 steps."""
MIN_OLD_STEP = 15.0
"""Pages before the newest only feed the long memory, which keeps means over a minute or more."""
MIN_TRIES, MIN_TRYING_SECONDS = 3, 60.0
"""Live values wait so long for a page that fails, since history cannot be put in before them."""
_NOT_PROMETHEUS = "the reply is not Prometheus's"


class QueryRefused(FeedError):
    """A query that the server will not answer, however often it is asked."""


@dataclass
class Download:
    """History that is being fetched, newest page first. It outlasts a failed reading."""

    until: float
    next_end: float
    pages: list[Floats] = field(default_factory=list)
    failures: list[float] = field(default_factory=list)
    """When the next page has failed."""


class PrometheusFeed(WebFeed):
    """A feed of the result of a PromQL query. Range queries fill in its past, and any readings that it misses."""

    def __init__(self, settings: FeedSettings, pool: ConnectionPool) -> None:
        super().__init__(settings, pool)
        self._labels: Any = None
        self._download: Download | None = None
        self._warnings: dict[tuple[str, str], None] = {}

    async def read(self) -> dict[str, float]:
        data = await self._query("query")
        kind, result = data.get("resultType"), data["result"]
        if kind == "matrix":
            raise FeedError("the query gives a range vector; pass it to a function such as rate() or avg_over_time()")
        if kind == "vector":
            if not result:
                raise FeedError("the query gives no series; check its name and labels, or add `or vector(0)`")
            if len(result) > 1:
                raise FeedError(f"the query gives {len(result)} series, not one; choose by label, or use sum()")
            if "histogram" in result[0]:
                raise FeedError("the query gives a histogram; pass it to a function such as histogram_quantile()")
            self._labels, result = result[0].get("metric"), result[0]["value"]
        return self.reading(result[1])

    async def collect(self, cursor: Cursor) -> Update:
        read_at, update = cursor.now(), await super().collect(cursor)
        if cursor.newest is not None:
            start = max(cursor.newest + self.every / 2, read_at - 86400 * self.settings.history_days)
            if len(points := await self._history(start, read_at - self.every, cursor)):
                update.past = {self.label: (points[:, 0], points[:, 1])}
                update.readings = [Reading(update.readings[0].values, read_at)]
        update.warnings, self._warnings = list(self._warnings), {}
        return update

    async def _history(self, start: float, end: float, cursor: Cursor) -> Floats:
        """Rows of a time and a value, oldest first."""
        download = self._download = self._download or Download(end, end)
        try:
            await self._fetch_pages(download, start)
        except FeedError as error:
            download.failures.append(cursor.now())
            tries, seconds = len(download.failures), cursor.now() - download.failures[0]
            if not isinstance(error, QueryRefused) and (tries < MIN_TRIES or seconds < MIN_TRYING_SECONDS):
                raise FeedError(f"its history is still to come: {error}") from None
            days = (download.until - download.next_end) / 86400
            self._warnings["history_cut", f"only {days:.3g} days came: {error}"] = None
        later = Download(end, end)
        try:
            await self._fetch_pages(later, download.until + self.every / 2)
        except FeedError as error:
            self._warnings["history_cut", f"the latest minutes did not come: {error}"] = None
        self._download = None
        return np.concatenate([np.empty((0, 2)), *download.pages[::-1], *later.pages[::-1]])

    async def _fetch_pages(self, download: Download, start: float) -> None:
        while (end := download.next_end) >= start:
            step = max(self.every, MIN_OLD_STEP) if download.pages else self.every
            first = end - step * min(math.floor((end - start) / step), PAGE_POINTS - 1)
            async with self.attempt():
                data = await self._query("query_range", start=f"{first:.3f}", end=f"{end:.3f}", step=step)
            points = self._merged(data["result"])
            download.pages.append(points[(points[:, 0] > first - step / 2) & (points[:, 0] < end + step / 2)])
            download.next_end, download.failures = first - step, []

    def _merged(self, result: list[Any]) -> Floats:
        """The points of all series, as when a label has changed. Where several overlap, only today's counts."""
        try:
            parts = [np.array(series.get("values", []), float).reshape(-1, 2) for series in result]
        except (AttributeError, TypeError, ValueError):
            raise QueryRefused(_NOT_PROMETHEUS) from None
        is_current = np.repeat([series.get("metric") == self._labels for series in result], list(map(len, parts)))
        points = np.concatenate([np.empty((0, 2)), *parts])
        times, inverse, counts = np.unique(points[:, 0], return_inverse=True, return_counts=True)
        points = points[(counts[inverse] == 1) | is_current.astype(bool)]
        if len(points) < len(times):
            self._warnings["history_cut", "times at which the query gave several series were left out"] = None
        return points[np.unique(points[:, 0], return_index=True)[1]]

    async def _query(self, route: str, **span: object) -> dict[str, Any]:
        url = f"{self.settings.prometheus}/api/v1/{route}"
        status, body = await self.fetch(url, query=self.settings.query, **span)
        reply: Any = None
        with contextlib.suppress(FeedError):
            reply = parsed(body)
        match reply:
            case {"status": "success", "data": {"result": list()} as data} if status == 200:
                warnings = reply.get("warnings")
                for warning in warnings[:3] if isinstance(warnings, list) else ():
                    self._warnings["feed_warning", f"Prometheus warns: {self._quoted(warning)}"] = None
                return data
            case {"status": "error", "error": str(message)}:
                kind = f" ({self._quoted(reply['errorType'])})" if isinstance(reply.get("errorType"), str) else ""
                reason = f"{describe_status(status)}; Prometheus says{kind}: {self._quoted(message)}"
            case _:
                reason = _NOT_PROMETHEUS if status == 200 else describe_status(status)
        raise (QueryRefused if 400 <= status < 500 and status not in (408, 429) else FeedError)(reason)

    def _quoted(self, text: object) -> str:
        return sanitized(self.without_secrets(text)) if isinstance(text, str) else "[not text]"
