"""What feeds need on another host, beyond sending their values."""

import contextlib
from collections.abc import Collection
from urllib.parse import quote

from crawler.exchange.feeds.publisher import FeedStatus
from crawler.exchange.interface import ExchangeError
from crawler.exchange.remote.client import HttpExchange
from crawler.exchange.remote.messages import request
from crawler.exchange.remote.sink import HttpSink
from crawler.game.keys import WriteKey
from crawler.runtime.clock import Clock
from crawler.runtime.jobs import Job
from crawler.runtime.log_aggregator import LogAggregator

QUIET_SECONDS = 1800.0
GROUP_DIFFICULTY = 13
"""What the original back end wants of a key that publishes values together."""


class HostSink:
    """A sink that publishes on a host, splits the groups that it would refuse, and keeps streams from lapsing."""

    def __init__(self, exchange: HttpExchange, sponsor: WriteKey, events: LogAggregator) -> None:
        self._exchange, self._sponsor, self._events = exchange, sponsor, events
        self._sink = HttpSink(exchange.http, sponsor)

    async def publish(self, reading: dict[str, float]) -> None:
        if len(reading) == 1 or self._sponsor.difficulty >= GROUP_DIFFICULTY or await self._exchange.is_native():
            await self._sink.publish(reading)
            return
        reason = f"published one by one, with no z2 or z3 streams: this host wants difficulty {GROUP_DIFFICULTY}"
        self._events.fault("feed_warning", ", ".join(reading), f"{reason} of the sponsor's key for a group")
        for name, value in reading.items():
            await self._sink.publish({name: value})

    def keep_alive_job(self, statuses: Collection[FeedStatus], clock: Clock) -> Job:
        """The job that asks the host to keep each stream which has had no value lately."""
        body = f"write_key={quote(self._sponsor.reveal(), safe='')}".encode()

        async def touch_quiet_streams() -> None:
            for status in list(statuses):  # a reload may change them
                if status.last_success is None or clock.now() - status.last_success > QUIET_SECONDS:
                    with contextlib.suppress(ExchangeError):  # it may not exist yet, and the next run tries again
                        await self._exchange.http.call(
                            request("PATCH", "live", status.name, body=body), bool, attempts=1
                        )

        return Job("keep_alive", touch_quiet_streams, QUIET_SECONDS)
