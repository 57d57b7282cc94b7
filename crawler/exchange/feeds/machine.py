"""This machine's live metrics."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable

import psutil

from crawler.exchange.feeds.feed import ConfiguredFeed, FeedError
from crawler.exchange.feeds.settings import FeedSettings, Metric
from crawler.exchange.interface import StreamFacts

Gauge = Callable[[], Awaitable[float]]
MIN_SPAN = 0.15


def gauge(metric: Metric) -> Gauge:
    match metric:
        case "cpu_percent":
            return _rate(lambda: 100 * _busy_seconds() / (psutil.cpu_count() or 1), limit=100.0)
        case "load":
            return _level(lambda: round(psutil.getloadavg()[0], 2))
        case "memory_megabytes":
            return _level(lambda: psutil.virtual_memory().used // 2**20)
        case "memory_percent":
            return _level(lambda: psutil.virtual_memory().percent)
        case "disk_percent":
            return _level(lambda: psutil.disk_usage("/").percent)
        case "processes":
            return _level(_count_processes)
        case "received_bytes_per_second":
            return _rate(lambda: sum(each.bytes_recv for each in psutil.net_io_counters(pernic=True).values()))
        case "sent_bytes_per_second":
            return _rate(lambda: sum(each.bytes_sent for each in psutil.net_io_counters(pernic=True).values()))


def _count_processes() -> int:
    if 1 not in (pids := psutil.pids()):
        raise FeedError("/proc hides other users' processes; under systemd, set ProtectProc=default")
    return len(pids)


def _busy_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system + times.irq + times.softirq + times.steal


def _level(measure: Callable[[], float]) -> Gauge:
    async def read() -> float:
        return measure()

    return read


def _rate(counter: Callable[[], float], limit: float = math.inf) -> Gauge:
    """The counter's rise each second. One that moves in ticks may seem to pass its `limit`."""
    last = time.monotonic(), counter()

    async def read() -> float:
        nonlocal last
        await asyncio.sleep(last[0] + MIN_SPAN - time.monotonic())
        before, last = last, (time.monotonic(), counter())
        return min(round(max(last[1] - before[1], 0) / (last[0] - before[0]), 1), limit)

    return read


class MachineFeed(ConfiguredFeed):
    """A feed of one metric of this machine."""

    def __init__(self, settings: FeedSettings) -> None:
        super().__init__(settings)
        assert settings.machine is not None
        self._gauge = gauge(settings.machine)

    def facts(self, position: object) -> StreamFacts:
        return StreamFacts(bounds=(0.0, 100.0 if str(self.settings.machine).endswith("_percent") else math.inf))

    async def read(self) -> dict[str, float]:
        return self.reading(await self._gauge())
