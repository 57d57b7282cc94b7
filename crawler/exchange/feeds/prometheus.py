"""Feeds from a Prometheus server: of a query's one series, or of all its series."""

import contextlib
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson
from yarl import URL

from crawler.exchange.feeds.feed import (
    Cursor,
    FeedError,
    FeedOverrun,
    Gap,
    QueryRefused,
    RangeFeed,
    Reading,
    SeriesValues,
    Update,
)
from crawler.exchange.feeds.settings import FeedSettings
from crawler.exchange.feeds.web import ConnectionPool, WebFeed, describe_status
from crawler.exchange.interface import Labels, StreamFacts
from crawler.exchange.remote.retrying import sanitized
from crawler.game.rules import MAX_VALUE
from strategies.compiled import Floats

MIN_REPLY_LIMIT, REPLY_BYTES_PER_SERIES = 2**26, 2**12
_NOT_PROMETHEUS = "the reply is not Prometheus's"
_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError)


class PrometheusFeed(WebFeed, RangeFeed):
    """A feed of the one series that a PromQL query gives. Its past, and any readings that it misses, are gaps."""

    position_topic = "labels"

    def __init__(self, settings: FeedSettings, pool: ConnectionPool) -> None:
        super().__init__(settings, pool)
        self._pacer = pool.pacer(URL(str(settings.prometheus)))
        self._max_bytes = max(MIN_REPLY_LIMIT, REPLY_BYTES_PER_SERIES * settings.max_series * pool.shards)
        self._labels: Labels = ()
        self._warnings: dict[tuple[str, str], None] = {}

    def facts(self, position: Any) -> StreamFacts:
        return StreamFacts(labels=tuple(sorted((position or {}).items())))

    async def read(self) -> dict[str, float]:
        values = await self._read_series()
        if not values:
            raise FeedError("the query gives no series; check its name and labels, or add `or vector(0)`")
        if len(values) > 1:
            raise FeedError(
                f"the query gives {len(values)} series, not one; set `discover: true` to make a stream of each, "
                "choose by label, or use sum()"
            )
        self._labels, value = values.popitem()
        return self.reading(value)

    async def collect(self, cursor: Cursor) -> Update:
        read_at, update = cursor.now(), await super().collect(cursor)
        if cursor.newest is not None:
            start = max(cursor.newest + self.every / 2, read_at - 86400 * self.settings.history_days)
            if start <= read_at - self.every:
                update.gaps = [Gap([self.label], start, read_at)]
                update.readings = [Reading(update.readings[0].values, read_at)]
        update.position = dict(self._labels)
        return update

    def take_warnings(self) -> list[tuple[str, str]]:
        warnings, self._warnings = list(self._warnings), {}
        return warnings

    async def read_range(self, rows: Mapping[Labels, int], times: Floats, step: float) -> tuple[Floats, Floats]:
        async with self._pacer.turn():
            async with self.attempt():
                data = await self._query("query_range", start=f"{times[0]:.3f}", end=f"{times[-1]:.3f}", step=step)
            try:
                found = {_labels_of(series): series.get("values", ()) for series in data["result"]}
                return self._rows_of(found, rows, times, step)
            except _MISSHAPEN:
                raise FeedError(_NOT_PROMETHEUS) from None

    def _rows_of(
        self, found: dict[Labels, list[Any]], rows: Mapping[Labels, int], asked: Floats, step: float
    ) -> tuple[Floats, Floats]:
        """All series in one row, as when a label has changed. Where several overlap, only today's counts."""
        times, table = _tabulated(found, dict(zip(found, itertools.count())), asked, step)
        counts = np.isfinite(table).sum(axis=0)
        values = np.where(counts == 1, np.nansum(table, axis=0), np.nan)
        if self._labels in found:
            values = np.where(counts > 1, table[list(found).index(self._labels)], values)
        if np.isnan(values[counts > 1]).any():
            self._warnings["history_cut", "times at which the query gave several series were left out"] = None
        return times, values[None]

    async def _read_series(self) -> dict[Labels, float]:
        data = await self._query("query")
        kind, result = data.get("resultType"), data["result"]
        if kind == "matrix":
            raise FeedError("the query gives a range vector; pass it to a function such as rate() or avg_over_time()")
        try:
            if kind != "vector":
                return {(): float(result[1])}
            if any("histogram" in series for series in result):
                raise FeedError("the query gives a histogram; pass it to a function such as histogram_quantile()")
            return {_labels_of(series): float(series["value"][1]) for series in result}
        except _MISSHAPEN:
            raise FeedError("the query gives text, not a number" if kind == "string" else _NOT_PROMETHEUS) from None

    async def _query(self, route: str, **span: object) -> dict[str, Any]:
        url = f"{self.settings.prometheus}/api/v1/{route}"
        status, body = await self.fetch(url, self._max_bytes, query=self.settings.query, **span)
        reply: Any = None
        with contextlib.suppress(orjson.JSONDecodeError):
            reply = orjson.loads(body)
        match reply:
            case {"status": "success", "data": {"result": list()} as data} if status == 200:
                warnings = reply.get("warnings")
                for warning in warnings[:3] if isinstance(warnings, list) else ():
                    self._warnings["feed_warning", f"Prometheus warns: {self._quoted(warning)}"] = None
                return data
            case {"status": "error", "error": str(message)}:
                kind = f" ({self._quoted(reply['errorType'])})" if isinstance(reply.get("errorType"), str) else ""
                reason = f"{describe_status(status)}; Prometheus says{kind}: {self._quoted(message)}"
                if reply.get("errorType") == "timeout":
                    raise FeedOverrun(reason)
            case _:
                reason = _NOT_PROMETHEUS if status == 200 else describe_status(status)
        if status == 504:
            raise FeedOverrun(reason)
        raise (QueryRefused if 400 <= status < 500 and status not in (401, 408, 429) else FeedError)(reason)

    def _quoted(self, text: object) -> str:
        return sanitized(self.without_secrets(text)) if isinstance(text, str) else "[not text]"


class DiscoveryFeed(PrometheusFeed):
    """A feed of every series that a PromQL query gives."""

    @property
    def names(self) -> tuple[str, ...]:
        return ()

    async def collect(self, cursor: Cursor) -> Update:
        async with self.attempt():
            read_at, values = cursor.now(), await self._read_series()
        self.series_count = len(values)
        return Update(series=SeriesValues(values, read_at))

    def _rows_of(
        self, found: dict[Labels, list[Any]], rows: Mapping[Labels, int], asked: Floats, step: float
    ) -> tuple[Floats, Floats]:
        return _tabulated({labels: points for labels, points in found.items() if labels in rows}, rows, asked, step)


def _labels_of(series: dict[str, Any]) -> Labels:
    labels = series.get("metric", {})
    "".join(labels.values())  # raises TypeError unless all are text
    return tuple(sorted(labels.items()))


def _tabulated(
    found: dict[Labels, list[Any]], rows: Mapping[Labels, int], asked: Floats, step: float
) -> tuple[Floats, Floats]:
    """The times that have points, and a row of values for each series. A caching proxy may have shifted the times."""
    flatten = itertools.chain.from_iterable
    times, values = np.fromiter(map(float, flatten(flatten(found.values()))), float).reshape(-1, 2).T
    owners = np.repeat(np.array([rows[labels] for labels in found], int), list(map(len, found.values())))
    usable = (times > asked[0] - step) & (times < asked[-1] + step / 2) & (np.abs(values) <= MAX_VALUE)
    distinct, columns = np.unique(times[usable], return_inverse=True)
    if len(distinct) > len(asked) + 2:
        raise ValueError("more times than were asked for")
    table = np.full((max(rows.values(), default=-1) + 1, len(distinct)), np.nan)
    table[owners[usable], columns] = values[usable]
    return distinct, table
