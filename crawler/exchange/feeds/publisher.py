"""Reads live feeds on time and publishes their values."""

import asyncio
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from crawler.exchange.embedded.engine import Engine
from crawler.exchange.feeds import PUBLISHER
from crawler.runtime.digest import Digest
from crawler.runtime.jobs import Job, Tasks
from strategies.compiled import Floats


class Feed(ABC):
    """A source of one or more streams."""

    label: str
    every: float
    """Seconds between readings."""

    @abstractmethod
    async def read(self) -> dict[str, float]:
        """The current value for each stream's name."""

    def history(self) -> dict[str, Floats]:
        """Earlier values for each stream, `every` seconds apart, to start a new stream with."""
        return {}


class Publisher:
    """A feed that fails or hangs costs only its own streams."""

    def __init__(self, engine: Engine, feeds: Sequence[Feed], digest: Digest) -> None:
        self._engine, self._digest = engine, digest
        self._tasks = Tasks()
        now = engine.clock.now()
        self._due = dict.fromkeys(feeds, now)
        for feed in feeds:
            for name, values in feed.history().items():
                if name not in engine.streams:
                    times = now - feed.every * np.arange(len(values), 0, -1)
                    engine.backfill(engine.open_stream(name, PUBLISHER), times, values)

    def job(self) -> Job:
        return Job("feeds", self._start_readings, 0.1, due=lambda: min(self._due.values(), default=math.inf))

    async def _start_readings(self) -> None:
        now = self._engine.clock.now()
        for feed, due in self._due.items():
            if due <= now:
                self._due[feed] = due + feed.every * (1 + (now - due) // feed.every)
                self._tasks.start(self._publish(feed))

    async def _publish(self, feed: Feed) -> None:
        try:
            async with asyncio.timeout(feed.every):
                reading = await feed.read()
            for name, value in reading.items():
                self._engine.publish(self._engine.open_stream(name, PUBLISHER), value)
        except Exception as error:
            self._digest.fault("feed_failed", feed.label, error)
