"""Serves Prometheus metrics, the forecasts as JSON and a health check, on loopback."""

import asyncio
import contextlib
import itertools
import os
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from crawler.errors import UnavailableError
from crawler.exchange.feeds.publisher import Publisher
from crawler.game.names import stem_of
from crawler.play.crawler import Crawler
from crawler.runtime.http_server import serving
from crawler.service.health import FINDINGS, STUCK, HealthMonitor
from crawler.service.stream_metrics import StreamMetrics, json_parts

HOST = "127.0.0.1"
MAX_CONNECTIONS = 64
CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class MetricsCollector(Collector):
    """A Prometheus collector that reads a snapshot of the crawler at each scrape."""

    def __init__(
        self,
        crawler: Crawler,
        health: HealthMonitor,
        weights: Callable[[], dict[str, float]],
        publisher: Publisher | None = None,
    ) -> None:
        self._snapshot, self._health, self._weights, self._publisher = crawler.snapshot, health, weights, publisher
        self._watcher, self._streams = crawler.watcher, StreamMetrics(crawler.watcher)

    def stream_parts(self) -> Iterator[bytes]:
        return self._streams.parts(self._snapshot().time)

    def json_parts(self, patterns: tuple[str, ...]) -> Iterator[bytes]:
        return json_parts(self._watcher, self._snapshot().time, patterns)

    def collect(self) -> Iterator[Metric]:
        snapshot, gauge, counter = self._snapshot(), GaugeMetricFamily, CounterMetricFamily
        account, earned, warnings = snapshot.account, snapshot.earnings, self._health.warnings
        playing = {delay: snapshot.horizons[delay] for delay in snapshot.delays}
        yield gauge("crawler_healthy", "1 while /health says so.", float(not self._health.trouble()))
        yield gauge("crawler_streams", "Streams followed.", len(snapshot.streams))
        yield gauge("crawler_silent_feeds", "Feeds whose next value is overdue.", len(self._health.silent_feeds()))
        yield _labelled(gauge, "crawler_horizons", "Horizons played.", "delay", playing)
        yield counter("crawler_submissions", "Submissions.", snapshot.submissions)
        yield counter("crawler_settlements", "Arrivals that were paid or charged for.", earned.settlements)
        yield gauge("crawler_skill", "Credits won from other players.", earned.skill)
        yield gauge("crawler_subsidy", "Credits given for taking part.", earned.subsidy)
        if account:
            yield gauge("crawler_balance", "The key's balance.", account.balance)
            yield gauge("crawler_bankruptcy", "The balance below which it is bankrupt.", account.bankruptcy)
        if snapshot.rank:
            yield gauge("crawler_rank", "Its place among the players.", snapshot.rank)
        yield gauge("crawler_backlog", "Streams that are waiting for their turn.", snapshot.progress.backlog)
        yield gauge("crawler_late_streams", "Streams that have waited too long.", snapshot.progress.late_streams)
        yield counter("crawler_turns", "Turns taken.", snapshot.progress.turns)
        yield counter("crawler_late_turns", "Turns that began over a period late.", snapshot.progress.late_turns)
        yield _labelled(gauge, "crawler_strategy_weight", "Mean weight in the ensembles.", "strategy", self._weights())
        faults = warnings.total() - sum(warnings[event] for event in FINDINGS)
        yield counter("crawler_faults", "Warnings and errors but for surprises and alerts.", faults)
        yield _labelled(counter, "crawler_warnings", "Warnings and errors that were logged.", "event", warnings)
        yield from _feed_metrics(self._publisher)


def _feed_metrics(publisher: Publisher | None) -> Iterator[Metric]:
    awaiting, statuses = (publisher.streams_awaiting_history, publisher.statuses) if publisher else (0, {})
    yield GaugeMetricFamily("crawler_streams_awaiting_history", "Streams whose history is still to come.", awaiting)
    counts = {stem_of(name): status.series for name, status in statuses.items() if status.series}
    for field, name, meaning in (
        ("followed", "crawler_feed_series", "Series of a query that are followed."),
        ("over_limit", "crawler_feed_series_over_limit", "Series that are not followed, for lack of room."),
        ("limit", "crawler_feed_series_limit", "The feed's max_series."),
    ):
        values = {feed: getattr(each, field) for feed, each in counts.items()}
        yield _labelled(GaugeMetricFamily, name, meaning, "feed", values)


def _labelled(
    family: type[GaugeMetricFamily | CounterMetricFamily], name: str, meaning: str, label: str, values: Mapping
) -> Metric:
    metric = family(name, meaning, labels=[label])
    for key, value in values.items():
        metric.add_metric([str(key)], value)
    return metric


async def _streamed(request: web.BaseRequest, content_type: str, parts: Iterable[bytes]) -> web.StreamResponse:
    """Send each part as it is made, and let the loop run in between."""
    response = web.StreamResponse(headers={"Content-Type": content_type})
    await response.prepare(request)
    for part in () if request.method == "HEAD" else parts:
        if request.transport is None or request.transport.is_closing():
            break  # the rest would cost as much with nobody reading
        if part:
            await response.write(part)
        await asyncio.sleep(0)
    return response


@contextlib.asynccontextmanager
async def serving_metrics(collector: MetricsCollector, health: HealthMonitor, port: int) -> AsyncIterator[str]:
    """Serve until the block ends, from the daemon's own loop. Yields the address."""
    registry = CollectorRegistry()
    registry.register(collector)
    ProcessCollector(registry=registry)

    async def answer(request: web.BaseRequest) -> web.StreamResponse:
        if request.path == "/metrics":
            parts = itertools.chain([generate_latest(registry)], collector.stream_parts())
            return await _streamed(request, CONTENT_TYPE, parts)
        if request.path == "/forecasts":
            patterns = tuple(request.query.getall("match", ()))
            return await _streamed(request, "application/json", collector.json_parts(patterns))
        if request.path in ("/health", "/health/live"):
            trouble = health.trouble() if request.path == "/health" else STUCK if health.is_stuck() else None
            return web.json_response({"healthy": not trouble, "trouble": trouble}, status=503 if trouble else 200)
        return web.Response(status=404, text="Try /metrics, /forecasts or /health.")

    async with contextlib.AsyncExitStack() as stack:
        try:
            port = await stack.enter_async_context(serving(answer, HOST, port, MAX_CONNECTIONS))
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            raise UnavailableError(f"Cannot serve metrics on port {port}: {cause}. See monitoring.port.") from None
        yield f"http://{HOST}:{port}"
