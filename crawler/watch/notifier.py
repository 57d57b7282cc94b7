"""Delivers each alert's start and end to the receivers, however long that takes."""

import asyncio
import hashlib
import itertools
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from crawler.exchange.feeds.feed import FeedError
from crawler.runtime.clock import Clock
from crawler.runtime.database import Database
from crawler.runtime.jobs import Job, TaskSet
from crawler.runtime.log_aggregator import LogAggregator
from crawler.watch.alerts import MAX_RESOLVED, Alert, AlertLog
from crawler.watch.receivers import alertmanager_message, webhook_message
from crawler.watch.settings import ReceiverSettings

CHECK_SECONDS = 1.0
TIMEOUT_SECONDS = 10.0
MAX_RETRY_SECONDS = 60.0
REPEAT_SECONDS = 60.0
"""Alertmanager keeps no alerts over its own restart, so it is told again of those that are firing."""
MAX_BATCH = 100

Post = Callable[[ReceiverSettings, Any], Awaitable[None]]
"""A callback that sends JSON to a receiver, or raises FeedError."""


@dataclass
class Delivery:
    """How far one receiver has been told."""

    settings: ReceiverSettings
    label: str
    """Its place in the configuration, since its address may be a secret."""
    serial: int
    """Of the last change that it took."""
    failures: int = 0
    next_try: float = -math.inf
    next_repeat: float = -math.inf
    is_busy: bool = False


class Notifier:
    """The sender of alerts. Each receiver has its own stored position, so one that is down holds back no other."""

    def __init__(self, alerts: AlertLog, post: Post, clock: Clock, database: Database, events: LogAggregator) -> None:
        self._alerts, self._post, self._clock, self._database, self._events = alerts, post, clock, database, events
        self._deliveries: dict[str, Delivery] = {}
        self._tasks = TaskSet()

    def adopt(self, receivers: Sequence[ReceiverSettings]) -> None:
        """Send to these from now on. A new one hears of what is firing, and of what has ended since that began."""
        saved, before = self._database.recall("deliveries") or {}, self._deliveries
        first = min((alert.serial - 1 for alert in self._alerts.firing.values()), default=self._alerts.serial)
        self._deliveries = {}
        for number, settings in enumerate(receivers):
            # A renewed token or header is still the same receiver.
            key = hashlib.sha256(settings.url.encode()).hexdigest()[:16]
            while key in self._deliveries:
                key += "+"
            delivery = self._deliveries[key] = before.get(key) or Delivery(settings, "", saved.get(key, first))
            delivery.settings, delivery.label, delivery.next_try = settings, f"watch.notify[{number}]", -math.inf
        self._note_positions()

    def job(self) -> Job:
        return Job("notify", self._start_deliveries, CHECK_SECONDS)

    def trouble(self) -> str | None:
        """Which receiver is not getting its alerts, if any."""
        failing = (each.label for each in self._deliveries.values() if each.failures >= 3)
        return next((f"alerts cannot be sent to {label}" for label in failing), None)

    async def stop(self) -> None:
        await self._tasks.cancel()

    async def _start_deliveries(self) -> None:
        now = self._clock.now()
        for delivery in self._deliveries.values():
            if not delivery.is_busy and not now < delivery.next_try <= now + MAX_RETRY_SECONDS:
                delivery.is_busy = True
                self._tasks.start(self._deliver(delivery))

    async def _deliver(self, delivery: Delivery) -> None:
        try:
            await self._send_changes(delivery)
            now = self._clock.now()
            if delivery.settings.alertmanager and not now < delivery.next_repeat <= now + REPEAT_SECONDS:
                firing = iter(list(self._alerts.firing.values()))
                while batch := list(itertools.islice(firing, MAX_BATCH)):
                    await self._send(delivery, batch)
                delivery.next_repeat = now + REPEAT_SECONDS
        except FeedError as error:
            delivery.failures += 1
            delivery.next_try = self._clock.now() + min(2.0 ** min(delivery.failures, 10), MAX_RETRY_SECONDS)
            self._events.fault("notification_failed", delivery.label, str(error))
        else:
            delivery.failures = 0
        finally:
            delivery.is_busy = False

    async def _send_changes(self, delivery: Delivery) -> None:
        if delivery.serial < self._alerts.forgotten:
            reason = f"over {MAX_RESOLVED:,} alerts ended while it was down, and the oldest will not be sent"
            self._events.fault("notification_failed", delivery.label, reason)
        while batch := list(itertools.islice(self._alerts.changed_since(delivery.serial), MAX_BATCH)):
            serial = batch[-1].serial  # the alert may change again while it is being sent
            await self._send(delivery, batch)
            delivery.serial = serial
            self._note_positions()

    async def _send(self, delivery: Delivery, alerts: list[Alert]) -> None:
        settings = delivery.settings
        message = alertmanager_message(alerts, self._clock.now()) if settings.alertmanager else webhook_message(alerts)
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await self._post(settings, message)
        except TimeoutError:
            raise FeedError(f"no reply within {TIMEOUT_SECONDS:g} s") from None

    def _note_positions(self) -> None:
        self._database.note("deliveries", {key: each.serial for key, each in self._deliveries.items()})
